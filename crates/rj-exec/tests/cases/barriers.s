; What one wave sees of barriers. tests/waves/sync.rs has several.

; case: the workgroup's barrier tells its members
; on: gfx1201 gfx1250
s_get_barrier_state s0, -1
; expect s0 = 0x11

; case: a named barrier counts signals, and a signal can say how many are needed
; on: gfx1250
s_mov_b32 m0, 0x30005
s_barrier_init m0
s_barrier_join 5
s_barrier_signal_isfirst 5
s_cselect_b32 s0, 1, 0
s_barrier_signal_isfirst 5
s_cselect_b32 s1, 1, 0
s_get_barrier_state s2, m0
s_barrier_signal 5
s_barrier_wait 5
s_mov_b32 m0, 0x10005
s_barrier_signal m0
s_barrier_wait 1
s_get_barrier_state s3, 5
s_barrier_leave
; expect s0 = 1
; expect s1 = 0
; expect s2 = 0x20031
; expect s3 = 0x11
; expect scc = 1

; case: a named barrier that lacks a signal
; on: gfx1250
s_mov_b32 m0, 0x20001
s_barrier_join m0
s_barrier_signal m0
s_barrier_wait 1
; expect fault = deadlock

; case: barrier 0 does nothing, and nor does the cluster's outside a cluster
; on: gfx1250
; set s0 = 9
s_barrier_signal 0
s_barrier_wait 0
s_barrier_signal -3
s_barrier_wait -3
s_getreg_b32 s0, hwreg(HW_REG_IB_STS2)
; expect s0 = 0

; case: there are 16 named barriers
; on: gfx1250
s_barrier_join 17
; expect fault = named barrier 17

; case: and none before gfx1250
; on: gfx1201
s_barrier_signal 1
; expect fault = a barrier other than the workgroup's
