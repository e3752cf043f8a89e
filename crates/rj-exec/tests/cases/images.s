; What HIP cannot reach of images: levels, cube maps, atomics and the rarer sampler settings.
; The image's descriptor is s[0:7] and the sampler's s[8:11]. Texels are 32_FLOAT or 32_UINT.

; case: gfx9 takes the number of coordinates from the descriptor; these are two layers of 4x2, with levels
; on: gfx908 gfx90a
; set s[0:1] = buffer lane
; set s2 = 0x4003
; set s3 = 0xd0910204
; set s4 = 1
; set v0 = 3 1 1 2 0 0 ...
; set v1 = 1 0 0 0 0 0 ...
; set v2 = 0 1 1 0 2 0 ...
; set v3 = 0 0 1 1 0 2 ...
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, (4 << 20) | (4 << 26)
image_load_mip v[4:5], v[0:3], s[0:7] dmask:9 unorm da
image_get_resinfo v[8:11], v3, s[0:7] dmask:15 da
; expect v4 = 7 11 19 0 0 0 ...
; expect v5 = 1 ...
; expect v8 = 4 4 2 2 4 0 ...
; expect v9 = 2 2 1 1 2 0 ...
; expect v10 = 2 2 2 2 2 0 ...
; expect v11 = 2 ...

; case: levels of a line of 4, 2 and 1 texels are chosen, blended and limited
; on: gfx1010 gfx1100 gfx1100/64
; set s[0:1] = buffer 1.0 1.0 1.0 1.0 3.0 3.0 7.0
; set s3 = 0x80020004
; set s9 = 0xfff000
; set s10 = 0x8000000
; set v0 = 0.5 ...
; set v1 = -1.0 0.25 1.0 1.5 9.0 ...
; set v2 = 0.25 0.5 1.0 0 ...
; set v3 = 1.0 ...
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, (22 << 20) | (3 << 30)
image_sample_l v4, v[0:1], s[0:7], s[8:11] dmask:1 dim:1D
image_sample_d v5, [v2, v20, v0], s[0:7], s[8:11] dmask:1 dim:1D
image_sample_d_cl v6, [v20, v2, v0, v3], s[0:7], s[8:11] dmask:1 dim:1D
s_mov_b32 s10, 0x4000000
image_sample_l v7, v[0:1], s[0:7], s[8:11] dmask:1 dim:1D
s_mov_b32 s9, 0x100000
image_sample_l v8, v[0:1], s[0:7], s[8:11] dmask:1 dim:1D
s_bitset1_b32 s3, 12
image_sample_lz v9, v0, s[0:7], s[8:11] dmask:1 dim:1D
; expect v4 = 1.0 1.5 3.0 5.0 7.0 ...
; expect v5 = 1.0 3.0 7.0 1.0 ...
; expect v6 = 3.0 3.0 7.0 3.0 ...
; expect v7 = 1.0 1.0 3.0 7.0 7.0 ...
; expect v8 = 1.0 1.0 3.0 3.0 3.0 ...
; expect v9 = 3.0 ...

; case: gfx12 has its levels elsewhere in the descriptors
; on: gfx1201
; set s[0:1] = buffer 1.0 1.0 1.0 1.0 3.0 3.0 7.0
; set s3 = 0x80010004
; set s9 = 0x200000
; set s10 = 0x8000000
; set v0 = 0.5 ...
; set v1 = 0 0.25 1.0 9.0 ...
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, (22 << 17) | (3 << 30) | (1 << 25)
image_sample_l v4, [v0, v1], s[0:7], s[8:11] dmask:1 dim:1D
; expect v4 = 3.0 4.0 7.0 7.0 ...

; case: a gather at the middle of each edge of a cube's +X and -Y faces reaches the neighbouring face
; on: gfx1030 gfx1100
; set s[0:1] = buffer lane
; set s2 = 0x4000
; set s3 = 0xb0100004
; set s4 = 5
; set v0 = 1.1 1.9 1.5 1.5 0.1 0.9 0.5 0.5 ...
; set v1 = 1.5 1.5 1.1 1.9 0.5 0.5 0.1 0.9 ...
; set v2 = 0 0 0 0 3.0 ...
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, (20 << 20) | (1 << 30)
image_gather4_lz v[4:7], v[0:2], s[0:7], s[8:11] dmask:1 dim:CUBE
image_sample_lz v8, v[0:2], s[0:7], s[8:11] dmask:1 dim:CUBE
; Texel 4 * face + 2 * y + x. The results are the lower left, lower right, upper right and upper left.
; expect v4 = 19 3 0 13 6 15 12 23
; expect v5 = 2 22 1 15 14 3 13 22
; expect v6 = 0 20 9 3 12 2 19 15
; expect v7 = 17 1 11 2 7 13 18 14
; expect v8 = 2 3 1 3 14 15 13 15

; case: the mean of three faces stands in at a cube's corner, in the second cube of an array
; on: gfx1030
; set s[0:1] = buffer 0 0 0 0 0 0 3.0 0 6.0 0 12.0 0
; set s3 = 0xb0100004
; set s4 = 11
; set s10 = 0x500000
; set v0 = 0 ...
; set v1 = 0 ...
; set v2 = 8.0 ...
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, 22 << 20
image_sample_lz v4, v[0:2], s[0:7], s[8:11] dmask:1 dim:CUBE
s_mov_b32 s8, 0x10000012
image_sample_lz v5, v[0:2], s[0:7], s[8:11] dmask:1 dim:CUBE
; expect v4 = 7.0 ...
; expect v5 = 3.0 ...

; case: mirroring once, half borders, a white border, texel offsets, comparison and a minimum filter
; on: gfx1030 gfx1100
; set s[0:1] = buffer 2.0 4.0 6.0 8.0
; set s3 = 0x80000004
; set s10 = 0x500000
; set s11 = 0x80000000
; set v0 = -9.0 -1.5 1.0 2.5 9.0 ...
; set v1 = 0x3f ...
; set v2 = 5.0 ...
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, (22 << 20) | (3 << 30)
s_mov_b32 s8, 3
image_sample_lz v4, v0, s[0:7], s[8:11] dmask:1 dim:1D unorm
s_mov_b32 s8, 4
image_sample_lz v5, v0, s[0:7], s[8:11] dmask:1 dim:1D unorm
s_mov_b32 s8, 7
image_sample_lz v6, v0, s[0:7], s[8:11] dmask:1 dim:1D unorm
s_mov_b32 s8, 0x20001002
image_sample_lz_o v7, [v1, v0], s[0:7], s[8:11] dmask:1 dim:1D unorm
image_sample_c_lz v8, [v2, v0], s[0:7], s[8:11] dmask:1 dim:1D unorm
image_sample_lz v9, v0, s[0:7], s[8:11] dmask:1 dim:1D unorm
; expect v4 = 8.0 4.0 3.0 6.0 8.0 ...
; expect v5 = 1.5 1.5 3.0 6.0 4.5 ...
; expect v6 = 1.0 4.0 3.0 6.0 1.0 ...
; expect v7 = 2.0 2.0 2.0 4.0 8.0 ...
; expect v8 = 0 0 0 1.0 1.0 ...
; expect v9 = 2.0 2.0 2.0 6.0 8.0 ...

; case: 16-bit addresses and data, and texels as they are stored
; on: gfx1030 gfx1100
; set s[0:1] = buffer 1.0 2.0 3.0 4.0
; set s2 = 0x4000
; set s3 = 0x90100204
; set v0 = 0x10000 1 ...
; set v1 = 0x3a003400 ...
; set v2 = 0x4500 ...
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, (22 << 20) | (1 << 30)
image_load v4, v0, s[0:7] dmask:9 dim:2D a16 d16
image_sample_lz v5, v1, s[0:7], s[8:11] dmask:1 dim:2D a16
image_store v2, v0, s[0:7] dmask:1 dim:2D a16 d16
image_load_pck v6, v0, s[0:7] dmask:1 dim:2D a16
; With 8_8_UNORM instead, the last texel of four is the upper half of 5.0 and then of 0xbeef.
s_xor_b32 s1, s1, (22 ^ 14) << 20
v_mov_b32 v0, 0x10001
v_mov_b32 v2, 0xbeef
image_load_pck_sgn v7, v0, s[0:7] dmask:1 dim:2D a16
image_store_pck v2, v0, s[0:7] dmask:1 dim:2D a16
image_load_pck_sgn v8, v0, s[0:7] dmask:1 dim:2D a16
; expect v4 = 0x3c004200 0x3c004000 ...
; expect v5 = 3.0 ...
; expect v6 = 5.0 ...
; expect v7 = 0x40a0 ...
; expect v8 = 0xffffbeef ...

; case: atomics take turns, and give zero out of range
; on: gfx1030 gfx1100
; set s[0:1] = buffer 10 20
; set s3 = 0x80000004
; set exec = 15
; set v0 = 0 0 1 2
; set v1 = 1 2 3 4
; set v2 = 7 8 9 9
; set v3 = 13 13 0 0
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, (20 << 20) | (1 << 30)
image_atomic_add v1, v0, s[0:7] dmask:1 dim:1D glc
image_atomic_cmpswap v[2:3], v0, s[0:7] dmask:3 dim:1D glc
image_load v4, v0, s[0:7] dmask:1 dim:1D
; expect v1 = 10 11 20 0
; expect v2 = 13 7 23 0
; expect v4 = 7 7 23 0

; case: a 64-bit atomic on texels of 32_32_UINT
; on: gfx1201
; set s[0:1] = buffer -1 5
; set s3 = 0x8000002c
; set exec = 1
; set v2 = 1
s_lshr_b64 s[0:1], s[0:1], 8
s_or_b32 s1, s1, 48 << 17
image_atomic_add_uint v[2:3], v0, s[0:7] dmask:3 dim:1D th:TH_ATOMIC_RETURN
image_load v[4:5], v0, s[0:7] dmask:3 dim:1D
; expect v2 = -1
; expect v3 = 5
; expect v4 = 0
; expect v5 = 6

; case: a descriptor of zeros loads zeros
; on: gfx1030
; set v1 = 9 ...
image_load v1, v0, s[0:7] dmask:1 dim:1D
; expect v1 = 0 ...

; case: an image in unmapped memory
; on: gfx1030
; set s0 = 1
; set s1 = 0x1400000
; set s3 = 0x80000004
image_load v1, v0, s[0:7] dmask:1 dim:1D
; expect fault = load from unmapped address 0x100

; case: implicit derivatives that would choose a level
; on: gfx1030
; set s1 = 0x1600000
; set s3 = 0x80010004
; set s10 = 0x4000000
image_sample v1, v0, s[0:7], s[8:11] dmask:1 dim:1D
; expect fault = implicit derivatives

; case: a bias is for implicit derivatives
; on: gfx1030
image_sample_b v2, v[0:1], s[0:7], s[8:11] dmask:1 dim:1D
; expect fault = does not implement image_sample_b

; case: multisampling
; on: gfx1030
image_load v4, v[0:2], s[0:7] dmask:1 dim:2D_MSAA
; expect fault = image_load with a multisampled image
