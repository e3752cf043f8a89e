; Plain buffer accesses: addressing, what is out of range, and copies to and from LDS.
; A descriptor is s[0:3]. On gfx10 and later, bits 28 and 29 of s3 choose the range check.

; case: a raw buffer is checked dword by dword
; on: gfx908 gfx950 gfx1030 gfx1100 gfx1201 gfx1201/64
; set s[0:1] = buffer 1 2 3 4 5 6
; set s2 = 18
; set s3 = 0x31027000
; set v0 = 0 8 12 16 -4 0x80000000 ...
buffer_load_dwordx3 v[6:8], v0, s[0:3], s8 offen
buffer_load_ushort v4, v0, s[0:3], s8 offen
; expect v6 = 1 3 4 0 0 0 ...
; expect v7 = 2 4 0 0 ? 0 ...
; expect v8 = 3 0 0 0 ? 0 ...
; expect v4 = 1 3 4 5 0 0 ...

; case: both offsets count against a raw buffer's size
; on: gfx950 gfx1030 gfx1201
; set s[0:1] = buffer 1 2 3 4 5 6
; set s2 = 16
; set s3 = 0x31027000
; set s8 = 4
; set s9 = 32
; set v0 = 0 4 8 ...
buffer_load_dword v1, v0, s[0:3], s8 offen offset:4
buffer_load_dword v2, v0, s[0:3], s9 offen
; expect v1 = 3 4 0 ...
; expect v2 = 0 ...

; case: stores and atomics out of range are dropped, and such an atomic gives zero
; on: gfx90a gfx1030 gfx1100
; set s[0:1] = buffer 1 2 3 4
; set s2 = 12
; set s3 = 0x31027000
; set exec = 3
; set v0 = 8 12
; set v6 = 7 8
; set v7 = 9 9
; set v3 = 10 10
buffer_store_dwordx2 v[6:7], v0, s[0:3], 0 offen
buffer_atomic_add v3, v0, s[0:3], 0 offen glc
global_load_dword v4, v0, s[0:1]
; expect v3 = 7 0
; expect v4 = 17 4

; case: with an index, gfx9 counts records and does not limit the offset
; on: gfx908 gfx950
; set s[0:1] = buffer 1 2 3 4 5 6 7 8
; set s2 = 2
; set v0 = 0 1 1 2 ...
; set v1 = 4 4 8 0 ...
s_or_b32 s1, s1, 8 << 16
buffer_load_dword v2, v[0:1], s[0:3], 0 idxen offen
; expect v2 = 2 4 5 0 ...

; case: the checks of index and offset, of the index, and of an empty buffer
; on: gfx1010 gfx1100 gfx1201
; set s[0:1] = buffer 1 2 3 4 5 6 7 8
; set s2 = 2
; set s3 = 0x01016000
; set v0 = 0 1 1 2 ...
; set v1 = 4 4 8 0 ...
s_or_b32 s1, s1, 8 << 16
buffer_load_dword v2, v[0:1], s[0:3], s8 idxen offen
s_bitset1_b32 s3, 28
buffer_load_dword v3, v[0:1], s[0:3], s8 idxen offen
s_xor_b32 s3, s3, 3 << 28
buffer_load_dword v4, v[0:1], s[0:3], s8 idxen offen
s_mov_b32 s2, 0
buffer_load_dword v5, v[0:1], s[0:3], s8 idxen offen
; expect v2 = 2 4 0 0 ...
; expect v3 = 2 4 5 0 ...
; expect v4 = 2 4 5 5 ...
; expect v5 = 0 ...

; case: a swizzled buffer interleaves the dwords of eight records
; on: gfx950 gfx1030 gfx1201
; set s[0:1] = buffer lane
; set s2 = 16
; set s3 = 0x01016000
; set v0 = 0 1 7 8 9 16 ...
.if .amdgcn.gfx_generation_number >= 11
s_or_b32 s1, s1, 0x40080000
.else
s_or_b32 s1, s1, 0x80080000
.endif
buffer_load_dwordx2 v[2:3], v0, s[0:3], s8 idxen
; expect v2 = 0 1 7 16 17 0 ...
; expect v3 = 8 9 15 24 25 0 ...

; case: gfx1250 keeps the size in 45 bits, after a base of 57
; on: gfx1250
; set s[0:1] = buffer lane
; set s2 = 1
; set v0 = 4 128 132 136 ...
s_or_b32 s1, s1, 8 << 25
buffer_load_b32 v1, v0, s[0:3], null offen
; expect v1 = 1 32 33 0 ...

; case: a load to LDS fills the lane's slot, with zero if it is out of range
; on: gfx908 gfx950 gfx1030
; set s[0:1] = buffer 1 2 3 4
; set s2 = 12
; set s3 = 0x31027000
; set m0 = 64
; set v0 = 4 0 8 ...
; set v1 = 68 72 76 80 ...
; set v2 = 9 ...
ds_write_b32 v1, v2
s_mov_b64 exec, 7
buffer_load_dword v0, s[0:3], 0 offen offset:4 lds
s_mov_b64 exec, 15
ds_read_b32 v2, v1
; expect v2 = 3 2 0 9

; case: a byte that is loaded to LDS takes a dword
; on: gfx942 gfx950
; set s[0:1] = buffer 0x8281
; set exec = 3
; set v0 = 1 0
; set v1 = 0 4
global_load_lds_ubyte v0, s[0:1]
ds_read_b32 v2, v1
; expect v2 = 0x82 0x81

; case: three dwords that are loaded to LDS take the room of four
; on: gfx950
; set s[0:1] = buffer lane
; set exec = 3
; set v0 = 32 4
; set v1 = 0 16
global_load_lds_dwordx3 v0, s[0:1]
ds_read_b128 v[4:7], v1
s_mov_b32 m0, 256
global_load_lds_dwordx4 v0, s[0:1]
ds_read_b32 v8, v1 offset:268
; expect v4 = 8 1
; expect v6 = 10 3
; expect v7 = 0 0
; expect v8 = 11 4

; case: the older spelling of a global load to LDS
; on: gfx90a gfx1030
; set s[0:1] = buffer lane
; set m0 = 16
; set exec = 3
; set v0 = 32 4
; set v1 = 20 24
global_load_dword v0, s[0:1] offset:4 lds
ds_read_b32 v2, v1
; expect v2 = 9 2

; case: a store from LDS, through a descriptor that adds the lane's number
; on: gfx908 gfx90a
; set s[0:1] = buffer 0
; set s2 = 1024
; set s3 = 0x800000
; set m0 = 64
; set v0 = lane
s_mov_b64 s[4:5], s[0:1]
s_or_b32 s1, s1, 4 << 16
v_lshlrev_b32 v1, 2, v0
ds_write_b32 v1, v0 offset:72
buffer_store_lds_dword s[0:3], 16 offset:8 lds
global_load_dword v2, v1, s[4:5] offset:24
; expect v2 = lane
