; Register writes under a partial EXEC, which a block forwards and merges only at its end.

; case: inactive lanes keep their value through a chain of writes
; on: gfx950 gfx1201 gfx1201/64
; set exec = 0x5
; set v1 = 9 ...
v_mov_b32 v1, 1
v_lshlrev_b32 v1, 2, v1
v_mov_b32 v2, v1
; expect v1 = 4 9 4 9 ...
; expect v2 = 4 0 4 0 ...

; case: a lane read sees the old value of an inactive lane, and the new one of an active lane
; on: gfx950 gfx1201
; set exec = 0x1
; set v1 = lane
v_xor_b32 v1, 16, v1
v_readlane_b32 s0, v1, 0
v_readlane_b32 s1, v1, 3
; expect s0 = 16
; expect s1 = 3

; case: a lane write ignores EXEC, and a later masked write keeps it
; on: gfx950 gfx1201
; set exec = 0x1
v_writelane_b32 v1, 7, 2
v_mov_b32 v2, v1
v_or_b32 v1, 1, v1
; expect v1 = 1 0 7 0 ...
; expect v2 = 0 ...

; case: registers that trade places
; on: gfx950 gfx1201
; set v1 = 1 ...
; set v2 = 2 ...
; set s1 = 1
; set s2 = 2
v_mov_b32 v3, v1
v_mov_b32 v1, v2
v_mov_b32 v2, v3
s_mov_b32 s3, s1
s_mov_b32 s1, s2
s_mov_b32 s2, s3
; expect v1 = 2 ...
; expect v2 = 1 ...
; expect s1 = 2
; expect s2 = 1

; case: each half of a dual-issue pair reads before either writes
; on: gfx1100 gfx1201
; set v0 = 1 ...
; set v1 = 2 ...
v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0
; expect v0 = 2 ...
; expect v1 = 1 ...

; case: a compare clears the bits of inactive lanes, and a wave32 one writes one SGPR
; on: gfx1201
; set exec = 0x6
; set s5 = 77
v_cmp_eq_u32 s4, 0, v1
; expect s4 = 6
; expect s5 = 77

; case: instructions after a change of EXEC run under the new one
; on: gfx950 gfx1201/64
; set v1 = lane
v_mov_b32 v2, 1
v_cmpx_gt_u32 2, v1
v_mov_b32 v2, 5
; expect v2 = 5 5 1 ...
; expect exec = 3

; case: with no lane active, a vector load touches nothing and readfirstlane reads lane 0
; on: gfx950 gfx1201
; set exec = 0
; set v2 = 3 4 ...
global_load_dword v2, v[0:1], off
v_readfirstlane_b32 s0, v2
; expect s0 = 3
