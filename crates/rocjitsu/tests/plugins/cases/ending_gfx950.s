; gfx950 --block 192 --plugin registers
; The last wave ends instead of arriving, which releases the other two.
  v_cmp_gt_u32 vcc, 128, v0
  s_cbranch_vccnz wait
  s_endpgm   ;= resolved 2; halted 2
wait:
  s_barrier  ;=
  s_barrier  ;= resolved 2
  s_endpgm   ;= halted 0; halted 1
