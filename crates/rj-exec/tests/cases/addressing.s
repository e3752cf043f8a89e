; Addresses and ranges of memory instructions, which the pseudo-code leaves to its prose.

; case: an LDS operation with its operand in LDS, at a distance in the offset or in the address
; on: gfx908 gfx1010
; set exec = 1
; set v0 = 16 ...
; set v1 = 5 ...
; set v2 = 0x00040010 ...
ds_write2_b32 v0, v1, v0 offset1:1
ds_add_src2_u32 v0 offset:1
v_mov_b32 v3, 24
ds_write_src2_b32 v3 offset:0x7ffe
ds_add_src2_u32 v2 offset:0x8000
ds_read2_b32 v[4:5], v0 offset1:2
; expect v4 = 42
; expect v5 = 21

; case: append and consume count the active lanes
; on: gfx950 gfx1100 gfx1201
; set exec = 0x16
ds_append v1 offset:8
ds_append v2 offset:8
ds_consume v3 offset:8
ds_read_b32 v4, v0 offset:8
; expect v2 = 0 3 3 0 3 0 ...
; expect v3 = 0 6 6 0 6 0 ...
; expect v4 = 0 3 3 0 3 0 ...

; case: a conditional exchange writes each dword whose top bit is set
; on: gfx950 gfx1100 gfx1201
; set exec = 1
; set v2 = 7 ...
; set v3 = 0x80000009 ...
ds_condxchg32_rtn_b64 v[4:5], v0, v[2:3]
ds_read_b64 v[4:5], v0
; expect v4 = 0
; expect v5 = 9

; case: beyond the end of LDS, a store is dropped and a load gives zero
; on: gfx950 gfx1201
; set v0 = 0x100000 ...
; set v1 = 7 ...
ds_write_b32 v0, v1
ds_read_b32 v1, v0
; expect v1 = 0 ...

; case: a scalar scratch access counts its register offset in 64 bytes
; on: gfx908 gfx950 gfx1010
; set s[2:3] = buffer 1 2 3
; set s4 = 1
s_scratch_store_dword s4, s[2:3], s4
s_load_dword s0, s[2:3], 64
s_scratch_load_dword s1, s[2:3], 8
; expect s0 = 1
; expect s1 = 3

; case: a raw buffer is checked dword by dword
; on: gfx950
; set s[4:5] = buffer 1 2 3 4
; set s6 = 12
; set v0 = 0 8 12 ...
buffer_load_dwordx2 v[2:3], v0, s[4:7], 0 offen
s_buffer_load_dwordx2 s[0:1], s[4:7], 8
; expect v2 = 1 3 0 ...
; expect v3 = 2 0 ...
; expect s0 = 3
; expect s1 = 0

; case: an indexed buffer is checked by record
; on: gfx1030 gfx1201
; set s[4:5] = buffer 1 2 3 4 5 6
; set s6 = 2
; set s7 = 0x10000000
; set v0 = lane
s_or_b32 s5, s5, 0x80000
buffer_load_dword v1, v0, s[4:7], s8 idxen offset:4
; expect v1 = 2 4 0 ...

; case: a load to LDS gives each lane its own dword after M0
; on: gfx942 gfx950
; set s[4:5] = buffer 1 2 3 4
; set exec = 7
; set m0 = 64
; set v0 = 8 4 0 ...
; set v1 = 64 68 72 ...
global_load_lds_dword v0, s[4:5]
ds_read_b32 v2, v1
; expect v2 = 3 2 1

; case: with no base, an addtid access starts at its offset
; on: gfx1100 gfx1201
global_load_addtid_b32 v0, off offset:16
; expect fault = unmapped address 0x10

; case: a block transfer moves the registers that M0 picks
; on: gfx1201 gfx1250
; set s[4:5] = buffer 1 2 3 4
; set exec = 1
; set m0 = 5
; set v1 = 9 ...
v_mov_b32 v40, 0
global_load_block v[0:31], v40, s[4:5]
global_store_block v40, v[0:31], s[4:5] offset:4
global_load_b128 v[4:7], v40, s[4:5]
; expect v0 = 1
; expect v1 = 9
; expect v2 = 3
; expect v5 = 1
; expect v6 = 3
; expect v7 = 3
