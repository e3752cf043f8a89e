// Ways to synchronise, as the compiler emits them for each target, and each with a part left out.
#include "prelude.h"

template <bool Release, bool Acquire>
DEVICE void last_adds_up(u32* data, u32* flags) {
  SHARED bool is_last;
  data[GROUP * 128 + TID] = TID + 1;
  barrier();
  if (TID == 0) {
    if (Release) fence(RELEASE, "agent");
    is_last = __hip_atomic_fetch_add(flags, 1, RELAXED, AGENT) == 7;
    if (Acquire) fence(ACQUIRE, "agent");
    if (is_last) *flags = 0;
  }
  barrier();
  for (u32 group = 0; is_last && group < 8; ++group) use(data[group * 128 + 127 - TID]);
}
CASE(last_group, "clean") { last_adds_up<true, true>(data, flags); }
CASE(last_group_without_acquire, "missing: an acquire fence") { last_adds_up<true, false>(data, flags); }
#if defined(__gfx950__) || defined(__gfx1250__)
CASE(last_group_without_write_back, "missing: a release fence") { last_adds_up<false, true>(data, flags); }
#endif

// Each workgroup waits for the one before, and reads what the first one wrote.
template <int Store, int Load>
DEVICE void chain(u32* data, u32* flags) {
  if (TID != 0) return;
  if (GROUP != 0) {
    while (__hip_atomic_load(&flags[GROUP - 1], Load, AGENT) == 0) __builtin_amdgcn_s_sleep(1);
    keep();
    use(data[TID]);
  }
  data[GROUP] = GROUP + 1;
  keep();
  __hip_atomic_store(&flags[GROUP], 1, Store, AGENT);
}
CASE(flag_chain, "clean") { chain<RELEASE, ACQUIRE>(data, flags); }
CASE(flag_chain_with_relaxed_store, "missing: a release fence") { chain<RELAXED, ACQUIRE>(data, flags); }
CASE(flag_chain_with_relaxed_load, "missing: an acquire fence") { chain<RELEASE, RELAXED>(data, flags); }

// As rocBLAS's trsv does it.
CASE(plain_flag_between_fences, "clean") {
  if (TID != 0) return;
  while (flags[TID] < GROUP) fence(__ATOMIC_SEQ_CST, "agent");
  fence(__ATOMIC_SEQ_CST, "agent");
  data[TID] += 1;
  fence(__ATOMIC_SEQ_CST, "agent");
  flags[TID] += 1;
  fence(__ATOMIC_SEQ_CST, "agent");
}

CASE(flag_for_each_lane, "clean") {
  if (GROUP == 0) {
    data[TID] = TID + 1;
    __hip_atomic_fetch_add(&flags[TID], 1, RELEASE, AGENT);
  } else {
    while (__hip_atomic_load(&flags[TID], ACQUIRE, AGENT) == 0) {}
    use(data[TID]);
  }
}

CASE(other_flag, "missing: an order between the workgroups") {
  if (TID != 0 || GROUP > 2) return;
  if (GROUP < 2) {
    data[GROUP] = 1;
    __hip_atomic_fetch_add(&flags[GROUP], 1, RELEASE, AGENT);
  } else {
    while (__hip_atomic_load(&flags[1], ACQUIRE, AGENT) == 0) {}
    use(data[TID]);
  }
}

CASE(spin_lock, "clean") {
  if (TID % 64 != 0) return;
  for (u32 round = 0; round < rounds; ++round) {
    for (u32 free = 0; !__hip_atomic_compare_exchange_strong(flags, &free, 1, ACQUIRE, RELAXED, AGENT);) free = 0;
    data[0] += 1;
    __hip_atomic_store(flags, 0, RELEASE, AGENT);
  }
}

template <bool ThenInPlace>
DEVICE void rotate_across_the_grid(u32* data, u32* flags, u32 rounds) {
  u32 passed = 0;
  auto grid_barrier = [&] {
    barrier();
    passed += 8;
    if (TID == 0) {
      __hip_atomic_fetch_add(flags, 1, RELEASE, AGENT);
      while (__hip_atomic_load(flags, ACQUIRE, AGENT) < passed) {}
    }
    barrier();
  };
  for (u32 round = 0; round < rounds; ++round) {
    u32 value = data[(GROUP + 1) % 8 * 128 + TID];
    grid_barrier();
    data[GROUP * 128 + TID] = value + 1;
    grid_barrier();
  }
  if (ThenInPlace) data[GROUP * 128 + TID] = data[(GROUP + 1) % 8 * 128 + TID] + 1;
}
CASE(grid_barriers, "clean") { rotate_across_the_grid<false>(data, flags, rounds); }
CASE(grid_barriers_but_the_last, "type=GLOBAL") { rotate_across_the_grid<true>(data, flags, rounds); }

CASE(atomics_of_every_kind, "clean") {
  SHARED float most;
  __hip_atomic_fetch_add(&data[TID], 1, RELAXED, AGENT);
  __hip_atomic_fetch_add((float*)&flags[TID], 1, RELAXED, AGENT);
  __atomic_fetch_nand(&flags[200], TID, RELAXED);
  __hip_atomic_fetch_max(&most, TID, RELAXED, WORKGROUP);
  __atomic_fetch_nand((u32*)&most, TID, RELAXED);
}
CASE(plain_write_against_atomics, "atomic write by") {
  if (GROUP == 7) data[TID] = 0;
  else __hip_atomic_fetch_add(&data[TID], 1, RELAXED, AGENT);
}
#ifdef __GFX12__
CASE(atomics_of_too_narrow_a_scope, "missing: device scope") { __hip_atomic_fetch_add(data, 1, RELAXED, WORKGROUP); }
#endif

CASE(one_value_everywhere, "harmless") {
  SHARED u32 copy[64];
  data[TID % 32] = copy[TID % 32] = TID % 32 + 1;
  keep();
  use(copy[(TID + 1) % 32] + data[(TID + 1) % 32]);
}
CASE(one_value_but_in_one_byte, "Race on LDS byte 2 ") {
  SHARED u32 word;
  word = TID < 64 ? 0x01020304 : 0x01ff0304;
  barrier();
  use(word);
}
CASE(one_value_read_too_early, "missing: a barrier") {
  SHARED u32 word;
  if (TID % 64 != 0) return;
  if (TID == 64) use(word);
  keep();
  word = 0;
  keep();
}
CASE(a_byte_for_each_workgroup, "clean") { ((u8*)data)[TID * 8 + GROUP] += 1; }
CASE(a_byte_for_two_workgroups, "type=GLOBAL access=write") { ((u8*)data)[TID * 8 + GROUP / 2] = GROUP + 1; }
CASE(read_by_all_and_written_by_the_last, "type=GLOBAL") {
  use(data[TID * 5 % 64 + GROUP % 2 * 64]);
  barrier();
  if (GROUP == 7 && TID == 0) data[9] = 1;
}

// Each word is read by one instruction of one workgroup, which leaves many records in each line.
template <u32 Written>
DEVICE void gather(u32* data) {
#pragma unroll
  for (u32 i = 0; i < 3; ++i) use(data[TID * 32 + GROUP * 4 + i]);
  if (GROUP == 7 && TID == 0) data[Written] = 1;
}
CASE(a_write_between_scattered_reads, "clean") { gather<32 * 50 + 11>(data); }
CASE(a_write_over_a_scattered_read, "type=GLOBAL") { gather<32 * 50 + 10>(data); }

template <bool Barrier>
DEVICE void reverse_in_global_memory(u32* data) {
  data[GROUP * 128 + TID] = TID + 1;
  Barrier ? barrier() : keep();
  use(data[GROUP * 128 + 127 - TID]);
}
CASE(global_memory_and_a_barrier, "clean") { reverse_in_global_memory<true>(data); }
CASE(global_memory_and_no_barrier, "missing: a barrier") { reverse_in_global_memory<false>(data); }

// Whichever wave runs first, the verdict is the same.
template <u32 Writer, bool Early>
DEVICE void hand_over(u32* data) {
  SHARED u32 values[64], ready;
  if (TID == 0) ready = 0;
  barrier();
  if (TID == Writer) {
    if (Early) __hip_atomic_store(&ready, 1, RELEASE, WORKGROUP), keep();
    values[0] = data[GROUP * 64] = TID + 1;
    if (!Early) __hip_atomic_store(&ready, 1, RELEASE, WORKGROUP);
  } else if (TID / 64 != Writer / 64) {
    while (__hip_atomic_load(&ready, ACQUIRE, WORKGROUP) == 0) __builtin_amdgcn_s_sleep(1);
    use(values[0] + data[GROUP * 64 + TID % 2]);
  }
}
CASE(lds_flag_from_the_first_wave, "clean") { hand_over<0, false>(data); }
CASE(lds_flag_from_the_last_wave, "clean") { hand_over<127, false>(data); }
CASE(lds_flag_raised_early_by_the_first_wave, "type=LDS") { hand_over<0, true>(data); }
CASE(lds_flag_raised_early_by_the_last_wave, "type=LDS") { hand_over<127, true>(data); }

CASE(a_wave_that_ends_before_the_barrier, "clean") {
  SHARED u32 values[64];
  if (TID >= 64) return void(values[TID - 64] = TID);
  barrier();
  use(values[TID]);
}

template <bool Last>
DEVICE void swap_halves(u32 rounds) {
  SHARED u32 values[128];
  for (u32 round = 0; round < rounds; ++round) {
    values[TID] = round;
    barrier();
    use(values[127 - TID]);
    if (Last || round + 2 != rounds) barrier();
  }
}
CASE(barriers, "clean") { swap_halves<true>(rounds); }
CASE(barriers_but_the_last, "missing: a barrier") { swap_halves<false>(rounds); }

// More reads than the detector logs, and then a write of the byte that only the first one touched.
CASE(a_write_after_many_reads, "Race on LDS byte 4092 ") {
  SHARED u32 table[1024];
  if (GROUP != 0) return;
  for (u32 i = 0; TID < 64 && i < 5000; ++i) use(table[i == 0 ? 1023 : (i * 7 + TID * TID) % 1000]);
  if (TID == 127) table[1023] = 1;
}

#ifdef __GFX12__
template <bool Between>
DEVICE void split_barrier() {
  SHARED u32 values[128];
  values[TID] = TID;
  fence(RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier_signal(-1);
  if (Between && TID >= 96) use(values[127 - TID]);
  __builtin_amdgcn_s_barrier_wait(-1);
  fence(ACQUIRE, "workgroup");
  use(values[127 - TID]);
}
CASE(read_after_the_wait, "clean") { split_barrier<false>(); }
CASE(read_between_signal_and_wait, "type=LDS access=read") { split_barrier<true>(); }
#endif

#ifdef __gfx1250__
template <u32 Waves>
DEVICE void named_barrier() {
  SHARED u32 values[128];
  SHARED __amdgpu_named_workgroup_barrier_t named[2];
  values[TID] = TID;
  fence(RELEASE, "workgroup");
  auto* own = &named[__builtin_amdgcn_readfirstlane(TID / 32 / Waves)];
  __builtin_amdgcn_s_barrier_join(own);
  __builtin_amdgcn_s_barrier_signal_var(own, Waves);
  __builtin_amdgcn_s_barrier_wait(1);
  fence(ACQUIRE, "workgroup");
  use(values[127 - TID]);
}
CASE(named_barrier_of_all, "clean") { named_barrier<4>(); }
CASE(named_barriers_of_halves, "missing: a barrier") { named_barrier<2>(); }
#endif
