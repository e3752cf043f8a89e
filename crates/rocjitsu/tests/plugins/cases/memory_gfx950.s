; gfx950 --block 64 --plugin events:values=true
; A lane is followed by @address, <data and >results.
  s_load_dwordx2 s[4:5], s[0:1], 0
  s_mov_b32 exec_lo, 6
  s_mov_b32 exec_hi, 1
  v_lshlrev_b32 v1, 3, v0
  v_add_u32 v2, 0x100, v0
  v_mov_b32 v3, 9
  s_waitcnt lgkmcnt(0)
  global_store_dwordx2 v1, v[2:3], s[4:5] offset:16  ;= store global 8 1@18<101,9 2@20<102,9 32@110<120,9
  global_load_ubyte v4, v1, s[4:5] offset:17         ;= load global 1 1@19>1 2@21>1 32@111>1
  s_load_dwordx2 s[6:7], s[4:5], 24                  ;= load global 8 0@18>101,9
  v_mul_u32_u24 v4, v0, v0
  ds_write_b8 v4, v0                                 ;= store lds 1 listed 1@1<1 2@4<2 32@400<20
  ds_write2_b32 v1, v2, v3 offset0:1 offset1:100     ;= store lds 4 1@c<101 2@14<102 32@104<120; store lds 4 1@198<9 2@1a0<9 32@290<9
  v_mov_b32 v4, 64
  ds_add_rtn_u32 v5, v4, v3                          ;= atomic lds 4 1@40<9>0 2@40<9>9 32@40<9>12
  scratch_store_dword off, v3, off offset:8          ;= store scratch 4 1@8<9 2@8<9 32@8<9

  ; Only lane 1 is wholly in the buffer's range, and lane 2 has one dword there.
  s_mov_b32 s6, 20
  s_mov_b32 s7, 0x20000
  buffer_store_dwordx2 v[2:3], v1, s[4:7], 0 offen   ;= store global 8 1@8<101,9; store global 4 2@10<102

  ; One flat access, to LDS in lane 1 and to global memory in the others.
  s_mov_b64 s[8:9], src_shared_base
  v_mov_b32 v7, s5
  v_add_u32 v6, s4, v1
  v_writelane_b32 v6, 12, 1
  v_writelane_b32 v7, s9, 1
  flat_load_dword v8, v[6:7]                         ;= load lds 4 1@c>101; load global 4 2@10>102 32@100>0

  s_mov_b32 m0, 0x200
  global_load_lds_dword v1, s[4:5]                   ;= load global 4 1@8>101 2@10>102 32@100>0; store lds 4 1@204<101 2@208<102 32@280<0
  s_mov_b64 exec, 0
  global_store_dword v1, v2, s[4:5]                  ;=
  s_endpgm
