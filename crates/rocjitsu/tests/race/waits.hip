// Each target's wait counters. The registers are named outright, so the compiler adds no wait of its own.
#include "prelude.h"

#if defined(__GFX11__) || defined(__GFX12__)
#define B32 "b32"
#define DS_LOAD "ds_load_b32"
#define DS_STORE "ds_store_b32"
#else
#define B32 "dword"
#define DS_LOAD "ds_read_b32"
#define DS_STORE "ds_write_b32"
#endif
#ifdef __GFX12__
#define VM(n) "s_wait_loadcnt " #n "\n"
#define DS(n) "s_wait_dscnt " #n "\n"
#define KM(n) "s_wait_kmcnt " #n "\n"
#define BARRIER "s_barrier_signal -1\n s_barrier_wait -1\n"
#else
#define VM(n) "s_waitcnt vmcnt(" #n ")\n"
#define DS(n) "s_waitcnt lgkmcnt(" #n ")\n"
#define KM DS
#define BARRIER "s_barrier\n"
#endif
#ifndef __GFX9__
#define LANES(mask) "s_mov_b32 exec_lo, " #mask "\n"
#else
#define LANES(mask) "s_mov_b64 exec, " #mask "\n"
#endif

#define LOAD(to) "global_load_" B32 " " #to ", %0, off\n"
#define STORE "global_store_" B32 " %0, %2, off offset:512\n"
#define LDS_LOAD(to) DS_LOAD " " #to ", %2\n"
#define SCALAR_LOAD(to) "s_load_" B32 " " #to ", %1, 0\n"
#define READ(from) "v_mov_b32 v29, " #from "\n"
#define RUN(code)                                                                                  \
  {                                                                                                \
    SHARED u32 lds[256];                                                                           \
    asm volatile(VM(0) KM(0) code VM(0) DS(0) KM(0)                                                \
                 :                                                                                 \
                 : "v"(data + GROUP * 256 + TID), "s"(flags), "v"(in_lds(lds + TID)),              \
                   "v"(in_lds(lds + 127 - TID)), "s"(in_lds(lds)), "v"(lds + TID)                  \
                 : "v20", "v21", "v29", "s20", "s21", "vcc", "memory");                            \
  }

CASE(loads_finish_in_order, "clean") RUN(LOAD(v20) LOAD(v21) VM(1) READ(v20))
CASE(the_later_load, "Race on VGPR v21 ") RUN(LOAD(v20) LOAD(v21) VM(1) READ(v21))
CASE(the_wrong_counter, "type=VGPR access=read reg=20") RUN(LOAD(v20) DS(0) KM(0) READ(v20))
CASE(a_write_under_a_load, "type=VGPR access=write") RUN(LOAD(v20) "v_mov_b32 v20, 0\n")
CASE(an_lds_load_over_another, "clean") RUN(LDS_LOAD(v21) LDS_LOAD(v21))
CASE(an_lds_load_over_a_load, "type=VGPR access=write") RUN(LOAD(v20) LDS_LOAD(v20))
CASE(lds_loads_finish_in_order, "clean") RUN(LDS_LOAD(v20) LDS_LOAD(v21) DS(1) READ(v20))
CASE(the_later_lds_load, "Race on VGPR v21 ") RUN(LDS_LOAD(v20) LDS_LOAD(v21) DS(1) READ(v21))
CASE(scalar_loads_waited_for, "clean") RUN(SCALAR_LOAD(s20) SCALAR_LOAD(s21) KM(0) READ(s20))
CASE(scalar_loads_have_no_order, "Race on SGPR s20 ") RUN(SCALAR_LOAD(s20) SCALAR_LOAD(s21) KM(1) READ(s20))
CASE(two_scalar_loads_of_one_register, "type=SGPR access=write") RUN(SCALAR_LOAD(s20) SCALAR_LOAD(s20))
CASE(a_flat_load_of_lds, "Race on VGPR v20 ") RUN("flat_load_" B32 " v20, %5\n" VM(0) READ(v20))
CASE(a_flat_load_of_global_memory, "clean") RUN("flat_load_" B32 " v20, %0\n" VM(0) READ(v20))
CASE(other_lanes, "clean") RUN(LANES(3) LOAD(v20) LANES(12) READ(v20) LANES(-1))
CASE(one_lane_in_common, "reg=20 wave=0 lane=1") RUN(LANES(3) LOAD(v20) LANES(6) READ(v20) LANES(-1))
CASE(a_full_counter_stalls, "clean") RUN(LDS_LOAD(v20) ".rept 63\n" LDS_LOAD(v21) ".endr\n" READ(v20))
CASE(a_long_trace, "... 8 instructions elided ...") RUN(LOAD(v20) ".rept 40\n s_nop 0\n .endr\n" READ(v20))
CASE(a_longer_trace, "(before trace window)") RUN(LOAD(v20) ".rept 300\n s_nop 0\n .endr\n" READ(v20))

#ifdef __GFX12__
CASE(loads_fill_registers_in_any_order, "type=VGPR access=write") RUN(LOAD(v20) LOAD(v20))
#else
CASE(loads_fill_registers_in_order, "clean") RUN(LOAD(v20) LOAD(v20))
#endif

#ifdef __GFX9__
CASE(stores_count_with_loads, "clean") RUN(LOAD(v20) STORE VM(1) READ(v20))
#else
CASE(stores_count_apart, "Race on VGPR v20 ") RUN(LOAD(v20) STORE VM(1) READ(v20))
#endif

#if defined(__gfx1030__) || defined(__gfx1010__)
CASE(the_other_half, "clean") RUN("ds_read_u16_d16_hi v20, %2\n v_mov_b32_sdwa v29, v20 src0_sel:WORD_0\n")
CASE(the_same_half, "Race on VGPR v20 ") RUN("ds_read_u16_d16_hi v20, %2\n v_mov_b32_sdwa v29, v20 src0_sel:BYTE_2\n")
#endif

#define EXCHANGE(wait) DS_STORE " %2, %2\n" wait BARRIER DS_LOAD " v20, %3\n"
CASE(a_store_complete_at_the_barrier, "clean") RUN(EXCHANGE(DS(0)))
CASE(a_store_pending_at_the_barrier, "missing: a wait for the write before the barrier") RUN(EXCHANGE(""))
CASE(a_store_waited_for_by_the_next_barrier, "clean") RUN(EXCHANGE(BARRIER DS(0)))
CASE(a_load_pending_at_the_barrier, "missing: a wait for the read before the barrier")
RUN(DS_LOAD " v20, %3\n" BARRIER DS_STORE " %2, %2\n")

// The first wave copies to the start of LDS.
#if defined(__gfx950__)
#define COPY "s_mov_b32 m0, %4\n s_nop 0\n global_load_lds_dword %0, off\n"
#define COPIED VM(0)
#elif defined(__gfx1250__)
#define COPY "global_load_async_to_lds_b32 %2, %0, off\n"
#define COPIED "s_wait_asynccnt 0\n"
#endif
#ifdef COPY
#define FIRST_WAVE(code) "v_cmp_gt_u32 " VCC ", 128, %2\n s_cbranch_vccz 1f\n" code "1:\n"
#ifdef __GFX9__
#define VCC "vcc"
#else
#define VCC "vcc_lo"
#endif
CASE(an_own_copy_waited_for, "clean") RUN(FIRST_WAVE(COPY COPIED LDS_LOAD(v20)))
CASE(an_own_copy_pending, "missing: a wait for the copy, such as") RUN(FIRST_WAVE(COPY DS(0) LDS_LOAD(v20)))
CASE(a_copy_complete_at_the_barrier, "clean") RUN(FIRST_WAVE(COPY) COPIED BARRIER DS_LOAD " v20, %3\n")
CASE(a_copy_pending_at_the_barrier, "missing: a wait for the copy before the barrier")
RUN(FIRST_WAVE(COPY) DS(0) BARRIER DS_LOAD " v20, %3\n" COPIED)
#endif
