; DPP, swizzles and the permutations that the pseudo-code does not describe.

; case: the row controls of DPP; a lane with no source keeps its value, or reads zero with bound_ctrl
; on: gfx950 gfx1030 gfx1201/64
; set v0 = lane
; set v2 = 99 ...
; set v3 = 99 ...
v_mov_b32_dpp v1, v0 quad_perm:[3,2,1,0]
v_mov_b32_dpp v2, v0 row_shr:2
v_mov_b32_dpp v3, v0 row_shl:14 bound_ctrl:1
v_mov_b32_dpp v4, v0 row_ror:1
v_mov_b32_dpp v5, v0 row_mirror
v_mov_b32_dpp v6, v0 row_half_mirror
; expect v1 = 3 2 1 0 7
; expect v2 = 99 99 0 1 2 3 4 5 6 7 8 9 10 11 12 13 99 99 16
; expect v3 = 14 15 0 0 0 0 0 0 0 0 0 0 0 0 0 0 30
; expect v4 = 15 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 31
; expect v5 = 15 14 13
; expect v6 = 7 6 5 4 3 2 1 0 15

; case: the row and bank masks stop writes even with bound_ctrl
; on: gfx950 gfx1201
; set v0 = lane
; set v1 = 99 ...
v_mov_b32_dpp v1, v0 row_shl:1 row_mask:0x1 bank_mask:0x9 bound_ctrl:1
; expect v1 = 1 2 3 4 99 99 99 99 99 99 99 99 13 14 15 0 99 ...

; case: gfx9 shifts and broadcasts across rows
; on: gfx908 gfx950
; set v0 = lane
v_mov_b32_dpp v1, v0 wave_ror:1
v_mov_b32_dpp v2, v0 wave_shl:1
v_mov_b32_dpp v3, v0 row_bcast:15 row_mask:0xa
v_mov_b32_dpp v4, v0 row_bcast:31 row_mask:0xc
v_readlane_b32 s0, v2, 15
v_readlane_b32 s1, v3, 16
v_readlane_b32 s2, v3, 32
v_readlane_b32 s3, v3, 63
v_readlane_b32 s4, v4, 63
; expect v1 = 63 0 1
; expect s0 = 16
; expect s1 = 15
; expect s2 = 0
; expect s3 = 47
; expect s4 = 31

; case: an inactive source lane is missing, unless the instruction fetches inactive lanes
; on: gfx1030 gfx1201
; set exec = 0x1
; set v0 = 5 6 ...
; set v1 = 99 ...
; set v3 = 99 ...
v_mov_b32_dpp v1, v0 row_xmask:1
v_mov_b32_dpp v2, v0 row_share:1 fi:1
v_mov_b32_dpp v3, v0 dpp8:[1,0,0,0,0,0,0,0]
v_mov_b32_dpp v4, v0 dpp8:[1,0,0,0,0,0,0,0] fi:1
; expect v1 = 99 ...
; expect v2 = 6 0 ...
; expect v3 = 0 99 ...
; expect v4 = 6 0 ...

; case: the swizzle modes
; on: gfx950 gfx1030 gfx1201
; set v0 = lane
ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,1,1,3,0)
ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,2)
ds_swizzle_b32 v3, v0 offset:swizzle(BROADCAST,4,3)
ds_swizzle_b32 v4, v0 offset:swizzle(ROTATE,0,3)
ds_swizzle_b32 v5, v0 offset:swizzle(FFT,0)
ds_swizzle_b32 v6, v0 offset:swizzle(FFT,16)
; expect v1 = 1 1 3 0 5
; expect v2 = 2 3 0 1 6
; expect v3 = 3 3 3 3 7
; expect v4 = 3 4 5
; expect v5 = 0 16 8 24 4
; expect v6 = 0 8 4 12 2

; case: shuffles within groups of lanes
; on: gfx1250
; set v0 = lane
v_permlane_bcast_b32 v1, v0, 6, 4
v_permlane_up_b32 v2, v0, 1, 4
v_permlane_down_b32 v3, v0, 3, 4
v_permlane_xor_b32 v4, v0, 5, 8
v_permlane_idx_gen_b32 v5, v3, 2
; expect v1 = 2 2 2 2 6
; expect v2 = 0 0 1 2 4 4
; expect v3 = 3 1 2 3 7 5
; expect v4 = 5 4 7 6 1 0 3 2 13
; expect v5 = 4 4 8 12 20
