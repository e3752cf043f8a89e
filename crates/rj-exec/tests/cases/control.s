; Branches, calls, and instructions that skip or split the lanes of a wave.

; case: each conditional branch tests its own flag
; on: gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1150 gfx1151 gfx1200 gfx1201 gfx1250
; set vcc = 4
s_cbranch_scc0 1
s_bitset1_b32 s0, 0
s_cbranch_scc1 1
s_bitset1_b32 s0, 1
s_cbranch_vccz 1
s_bitset1_b32 s0, 2
s_cbranch_vccnz 1
s_bitset1_b32 s0, 3
s_cbranch_execz 1
s_bitset1_b32 s0, 4
s_cbranch_execnz 1
s_bitset1_b32 s0, 5
s_branch 1
s_bitset1_b32 s0, 6
s_sleep 1
s_trap 3
; expect s0 = 0x16

; case: a call returns to the next instruction
; on: gfx950 gfx1030 gfx1100 gfx1201
s_call_b64 s[2:3], 2
s_swappc_b64 s[6:7], s[4:5]
s_branch 5
s_getpc_b64 s[4:5]
s_add_u32 s4, s4, 8
s_setpc_b64 s[2:3]
s_mov_b32 s0, 7
s_setpc_b64 s[6:7]
; expect s0 = 7

; case: gfx1250's spelling of calls, and its relative jump
; on: gfx1250
s_call_i64 s[2:3], 3
s_swap_pc_i64 s[6:7], s[4:5]
s_add_pc_i64 24
s_mov_b32 s0, 1
s_get_pc_i64 s[4:5]
s_add_co_u32 s4, s4, 8
s_set_pc_i64 s[2:3]
s_mov_b32 s0, 7
s_set_pc_i64 s[6:7]
; expect s0 = 7

; case: VSKIP skips vector and memory instructions, and no scalar ones
; on: gfx908 gfx90a gfx942 gfx950
; set s1 = 4
s_setvskip s1, 2
v_mov_b32 v1, 1
global_load_dword v1, v[4:5], off
s_mov_b32 s0, 3
s_setvskip s1, 1
v_mov_b32 v2, 2
; expect v1 = 0 ...
; expect v2 = 2 ...
; expect s0 = 3

; case: a fork runs the fewer lanes first, and the join the others
; on: gfx908 gfx90a gfx942 gfx950
; set s[10:11] = 0x3
s_cbranch_i_fork s[10:11], taken
s_add_u32 s12, s12, 1
v_mov_b32 v1, s12
s_cbranch_join s13
s_branch done
taken:
s_add_u32 s12, s12, 10
v_mov_b32 v1, s12
s_cbranch_join s13
done:
; expect v1 = 10 10 11 ...
; expect exec = 0xfffffffffffffffc

; case: a fork that all lanes take pushes nothing
; on: gfx908 gfx90a gfx942 gfx950
s_getpc_b64 s[10:11]
s_add_u32 s10, s10, 12
s_cbranch_g_fork exec, s[10:11]
s_mov_b32 s12, 1
s_getreg_b32 s13, hwreg(1, 29, 3)
; expect s0 = 0
; expect s12 = 0
; expect s13 = 0

; case: a subvector loop runs once for each half of EXEC, and restores it
; on: gfx1010/64 gfx1030/64 gfx1100/64
; set exec = 0x500000003
s_subvector_loop_begin s4, done
again:
s_add_u32 s0, s0, 1
v_mov_b32 v1, s0
s_subvector_loop_end s4, again
done:
v_readlane_b32 s1, v1, 34
; expect v1 = 1 1 0
; expect s1 = 2
; expect exec = 0x500000003

; case: a subvector loop skips an empty half
; on: gfx1030/64
; set exec = 0x500000000
; set s4 = 9
s_subvector_loop_begin s4, done
again:
s_add_u32 s0, s0, 1
s_subvector_loop_end s4, again
done:
; expect s0 = 1
; expect exec = 0x500000000

; case: v_illegal is illegal
; on: gfx1030 gfx1100 gfx1201
v_illegal
; expect fault = illegal instruction

; case: so is the padding after a program
; on: gfx1030 gfx1100 gfx1201 gfx1250
s_code_end
; expect fault = illegal instruction 0xbf9f0000

; case: a graphics instruction is refused by name
; on: gfx1100 gfx1201
v_interp_p10_f32 v0, v1, v2, v3
; expect fault = does not implement v_interp_p10_f32

; case: the clocks have started, and a wave alone passes a barrier
; on: gfx908 gfx950 gfx1010 gfx1030
s_memrealtime s[0:1]
s_barrier
s_memtime s[2:3]
s_cmp_lg_u64 s[0:1], 0
s_cselect_b32 s4, 1, 0
s_cmp_lg_u64 s[2:3], 0
; expect s4 = 1
; expect scc = 1

; case: the same on gfx12, where the only wave is the first
; on: gfx1201 gfx1250
s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)
s_sleep_var s2
s_barrier_signal_isfirst -1
s_cselect_b32 s4, 1, 0
s_barrier_wait -1
s_barrier_signal -1
s_barrier_wait -1
s_cmp_lg_u64 s[0:1], 0
; expect s4 = 1
; expect scc = 1
