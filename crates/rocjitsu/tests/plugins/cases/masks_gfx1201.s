; gfx1201 --block 32 --plugin registers
  s_mov_b32 exec_lo, 0xff00
  v_add_f16 v1.h, v2.l, v3.h    ;= read v2 ff00 3; read v3 ff00 c; write v1 ff00 c
  v_dual_mov_b32 v4, v1 :: v_dual_add_f32 v5, v2, v3  ;= read v1 ff00 f; read v2 ff00 f; read v3 ff00 f; write v4 ff00 f; write v5 ff00 f
  v_cmp_eq_u32 s8, v0, v1       ;= read v0 ff00 f; read v1 ff00 f; write s8
  v_mov_b32 v2, 0
  global_load_d16_hi_b16 v1, v2, s[0:1]  ;= count in 0 ordered; pending 1; read v2 ff00 f; read s0; read s1; write v1 ff00 c
  s_wait_loadcnt_dscnt 0x102    ;= wait 0 for 1; wait 4 for 2
  s_mov_b32 m0, 3
  v_movrels_b32 v1, v4          ;= read v7 ff00 f; write v1 ff00 f
  v_movreld_b32 v4, v1          ;= read v1 ff00 f; write v7 ff00 f
  ; Lanes 8 to 15 all name lane 9.
  s_mov_b32 s8, 0x99999999
  v_permlane16_b32 v1, v0, s8, s8  ;= read v0 200 f; read s8; write v1 ff00 f
  s_mov_b32 exec_lo, 1
  v_wmma_i32_16x16x16_iu4 v[8:15], v1, v2, 0  ;= read v1 ffffffff f; read v2 ffffffff f; write v8 ffffffff f; write v9 ffffffff f; write v10 ffffffff f; write v11 ffffffff f; write v12 ffffffff f; write v13 ffffffff f; write v14 ffffffff f; write v15 ffffffff f
  s_endpgm
