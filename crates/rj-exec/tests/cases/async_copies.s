; gfx1250's copies between global memory and LDS, and its barriers in LDS.

; case: the offset moves both addresses, and a lane whose LDS address is out of range does not fault
; on: gfx1250
; set s[0:1] = buffer lane
; set exec = 7
; set v0 = 0 32 0x40000000
; set v1 = 64 -16 0x7fffffff
; set v2 = 80 0 16
global_load_async_to_lds_b128 v1, v0, s[0:1] offset:16
ds_load_b128 v[4:7], v2
; expect v4 = 4 12 0
; expect v7 = 7 15 0

; case: a byte takes a byte, there and back
; on: gfx1250
; set s[0:1] = buffer 0x04030201 0x77777777
; set exec = 3
; set v0 = 0 2
; set v1 = 9 8
global_load_async_to_lds_b8 v1, v0, s[0:1]
ds_load_b32 v2, v20 offset:8
v_add_nc_u32 v1, -4, v1
global_store_async_from_lds_b8 v0, v1, s[0:1] offset:4
global_load_b32 v3, v20, s[0:1] offset:4
; expect v2 = 0x0103 0x0103
; expect v3 = 0x77037701 0x77037701

; case: the LDS address is in the destination's bank for a load, and in the second source's for a store
; on: gfx1250
; set s[0:1] = buffer 7
; set exec = 1
s_set_vgpr_msb 0x40
v_mov_b32 v1, 64
global_load_async_to_lds_b32 v1, v0, s[0:1]
s_set_vgpr_msb 4
global_store_async_from_lds_b32 v0, v1, s[0:1]
s_set_vgpr_msb 0
ds_load_b32 v2, v0 offset:64
global_load_b32 v3, v0, s[0:1]
; expect v2 = 7
; expect v3 = 7

; case: outside a cluster, its loads are ordinary ones
; on: gfx1250
; set s[0:1] = buffer lane
; set m0 = 3
; set exec = 3
; set v0 = 1 5
; set v1 = 0 8
cluster_load_b64 v[2:3], v0, s[0:1] scale_offset
cluster_load_async_to_lds_b64 v1, v0, s[0:1] scale_offset
ds_load_b32 v4, v1 offset:4
; expect v2 = 2 10
; expect v4 = 3 11

; case: the third arrival at a barrier for three turns its phase, and each lane arrives
; on: gfx1250
; set exec = 15
; set v2 = 2 ...
; set v3 = 2 ...
; set v4 = 1 ...
ds_store_b64 v0, v[2:3] offset:8
ds_atomic_barrier_arrive_rtn_b64 v[6:7], v0, v[4:5] offset:8
ds_atomic_async_barrier_arrive_b64 v0 offset:8
ds_load_b64 v[8:9], v0 offset:8
; expect v6 = 2 1 0 0xe0000002
; expect v8 = 0xc0000000
; expect v9 = 2
