; gfx1250 --block 64 --plugin events
  s_barrier_signal -1  ;= wave 0 arrive workgroup 0; wave 1 arrive workgroup 0; wave 1 complete workgroup 0 for 3
  s_barrier_wait -1    ;= wave 0 depart workgroup 0; wave 1 depart workgroup 0
  s_barrier_join 2     ;= wave 0 join named 2; wave 1 join named 2
  s_mov_b32 m0, 0x20002
  s_barrier_signal m0  ;= wave 1 arrive named 2; wave 0 arrive named 2; wave 0 complete named 2 for 3
  s_barrier_wait 2     ;= wave 0 depart named 2; wave 1 depart named 2

  ; A tile of two rows of 8 bytes, 32 bytes apart.
  v_readfirstlane_b32 s8, v0
  s_cmp_eq_u32 s8, 0
  s_cbranch_scc0 done
  s_load_b64 s[10:11], s[0:1], 0
  s_mov_b32 s8, 1
  s_mov_b32 s9, 0x40
  s_mov_b32 s12, 0
  s_mov_b32 s13, 0x80000
  s_mov_b32 s14, 0x20000
  s_mov_b32 s15, 0x80000
  s_mov_b32 s16, 2
  s_mov_b32 s17, 32
  s_mov_b64 s[18:19], 0
  s_wait_kmcnt 0
  tensor_load_to_lds s[8:11], s[12:19]  ;= load global 8 0@0; store lds 8 0@40; load global 8 0@20; store lds 8 0@48
done:
  s_endpgm
