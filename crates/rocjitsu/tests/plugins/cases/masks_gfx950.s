; gfx950 --block 64 --plugin registers
; A register is followed by its lane mask and its byte mask. s106 and s107 are VCC.
  s_mov_b32 s8, 0xf0            ;= write s8
  s_mov_b32 s9, 1
  s_mov_b64 exec, s[8:9]        ;= read s8; read s9
  v_add_u32 v1, v0, v2          ;= read v0 1000000f0 f; read v2 1000000f0 f; write v1 1000000f0 f
  ; It changes nothing, and is still a read and a write.
  v_mov_b32 v1, v1              ;= read v1 1000000f0 f; write v1 1000000f0 f
  v_cmp_eq_u32 vcc, 0, v1       ;= read v1 1000000f0 f; write s106; write s107
  v_add_f64 v[4:5], v[6:7], s[8:9]  ;= read v6 1000000f0 f; read v7 1000000f0 f; read s8; read s9; write v4 1000000f0 f; write v5 1000000f0 f
  v_accvgpr_write_b32 a2, v0    ;= read v0 1000000f0 f; write v34 1000000f0 f

  ; Parts of registers. Preserving the rest is no read.
  v_mov_b32_sdwa v1, v0 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1  ;= read v0 1000000f0 2; write v1 1000000f0 4
  v_mov_b32_sdwa v1, v0 dst_sel:WORD_0 dst_unused:UNUSED_PAD src0_sel:WORD_1       ;= read v0 1000000f0 c; write v1 1000000f0 f
  v_fma_mixhi_f16 v1, v2, v3, v4 op_sel_hi:[1,0,0]  ;= read v2 1000000f0 3; read v3 1000000f0 f; read v4 1000000f0 f; write v1 1000000f0 c

  ; Single lanes, whatever EXEC holds.
  v_readlane_b32 s10, v0, 40    ;= read v0 10000000000 f; write s10
  v_writelane_b32 v1, 7, s10    ;= read s10; write v1 10000000000 f
  v_readfirstlane_b32 s10, v0   ;= read v0 10 f; write s10

  ; Lane 4 and lane 32 have no active lane to take from, and so keep their values.
  v_mov_b32_dpp v1, v0 row_shr:1 row_mask:0xf bank_mask:0xf  ;= read v0 70 f; write v1 e0 f
  ; Every lane names lane 5.
  v_mov_b32 v2, 20
  ds_bpermute_b32 v1, v2, v0    ;= count in 4 ordered; pending 1; read v2 1000000f0 f; read v0 20 f; write v1 1000000f0 f

  ; A load writes at issue, and its wait is no second write.
  v_mov_b32 v2, 0
  global_load_dwordx2 v[4:5], v2, s[0:1]  ;= count in 0 ordered; pending 4; pending 5; read v2 1000000f0 f; read s0; read s1; write v4 1000000f0 f; write v5 1000000f0 f
  s_load_dword s10, s[0:1], 0   ;= count in 4 unordered; pending 10; read s0; read s1; write s10
  s_waitcnt vmcnt(1) lgkmcnt(0) ;= wait 0 for 1; wait 4 for 0
  ds_write_b8_d16_hi v2, v4     ;= count in 4 ordered; read v2 1000000f0 f; read v4 1000000f0 4

  ; With no lane active, no vector register is touched.
  s_mov_b64 exec, 0
  v_add_u32 v1, s8, v2          ;= read s8
  s_endpgm                      ;= halted 0
