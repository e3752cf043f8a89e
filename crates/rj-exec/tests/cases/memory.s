; What memory accesses do at the edges.

; case: LDS out of range reads zero and drops writes
; on: gfx1201
; set v1 = 0xfffc 0x10000 0xfffffff0 0 ...
; set v2 = 7 ...
ds_store_b32 v1, v2
ds_load_b32 v3, v1
; expect v3 = 7 0 0 7 ...

; case: one flat access reaches LDS, scratch and global memory in different lanes
; on: gfx950 gfx1030 gfx1201
; set exec = 7
; set s[0:1] = buffer 0
; set v4 = 11 22 33
s_mov_b64 s[2:3], src_shared_base
s_mov_b64 s[4:5], src_private_base
v_writelane_b32 v1, s3, 0
v_writelane_b32 v1, s5, 1
v_writelane_b32 v1, s1, 2
v_writelane_b32 v0, s0, 2
flat_store_dword v[0:1], v4 offset:8
flat_load_dword v5, v[0:1] offset:8
v_mov_b32 v6, 8
ds_read_b32 v7, v6
scratch_load_dword v8, v6, off
global_load_dword v9, v6, s[0:1]
; expect v5 = 11 22 33
; expect v7 = 11 11 11
; expect v8 = 0 22 0
; expect v9 = 33 33 33

; case: a load that runs off the end of a buffer faults
; on: gfx950 gfx1201
; set s[0:1] = buffer 0
; set v0 = 1018 ...
global_load_dwordx2 v[2:3], v0, s[0:1]
; expect fault = load from unmapped address

; case: so does a scalar load
; on: gfx950 gfx1201
; set s[0:1] = buffer 0
s_load_dwordx4 s[4:7], s[0:1], 1012
; expect fault = load from unmapped address

; case: a misaligned atomic faults
; on: gfx1201
; set s[0:1] = buffer 0
; set v0 = 2 ...
global_atomic_add_u32 v0, v1, s[0:1]
; expect fault = misaligned

; case: running off the end of scratch memory faults
; on: gfx950 gfx1201
; set v0 = 256 ...
scratch_store_dword v0, v1, off
; expect fault = stack overflow

; case: lanes take turns at an atomic, lowest first
; on: gfx1201 gfx1201/64
; set exec = 0xd
; set s[0:1] = buffer 100
; set v1 = 1 2 3 4
global_atomic_add_u32 v2, v0, v1, s[0:1] th:TH_ATOMIC_RETURN
ds_add_rtn_u32 v3, v0, v1
s_load_b32 s2, s[0:1], 0
; expect v2 = 100 0 101 104
; expect v3 = 0 0 1 4
; expect s2 = 108

; case: a jump to where there is no code faults
; on: gfx950 gfx1201
; set s[0:1] = buffer 0
s_setpc_b64 s[0:1]
; expect fault = non-executable
