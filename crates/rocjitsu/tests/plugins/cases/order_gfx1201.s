; gfx1201 --block 1 --plugin events:order=true
; After the slash is what memory holds when a store is delivered: still the old value.
  s_load_b64 s[4:5], s[0:1], 0
  v_mov_b32 v1, 5
  v_mov_b32 v2, 6
  s_wait_kmcnt 0
  global_store_b32 v0, v1, s[4:5]                    ;= store global 4 0@0/0
  global_store_b32 v0, v2, s[4:5]                    ;= store global 4 0@0/5
  global_atomic_add_u32 v0, v1, s[4:5]               ;= atomic global 4 0@0>6
  global_load_b32 v3, v0, s[4:5] scope:SCOPE_DEV     ;= load global 4 0@0>b
  global_load_b32 v3, v0, s[4:5]                     ;= load global 4 0@0
  ds_store_b32 v0, v1                                ;= store lds 4 0@0/0
  ds_store_b32 v0, v2                                ;= store lds 4 0@0/5
  s_mov_b32 s6, 64
  s_mov_b32 s7, 0x31016fac
  tbuffer_load_format_xy v[4:5], off, s[4:7], null format:[BUF_FMT_32_32_UINT] offset:8  ;= load global 4 0@8; load global 4 0@c
  s_endpgm
