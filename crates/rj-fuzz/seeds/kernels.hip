// Small, with each thing that a code object can hold. Needs no ROCm: compile with -nogpuinc -nogpulib.
#define DEVICE __attribute__((device))
#define KERNEL __attribute__((global)) void
#define LANE __builtin_amdgcn_workitem_id_x()

struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);

DEVICE const unsigned primes[4] = {2, 3, 5, 7};
DEVICE __attribute__((noinline)) unsigned pick(unsigned n) {
  volatile unsigned own[2] = {n};
  return own[n & 1];
}
DEVICE unsigned (*step)(unsigned) = pick;

// With many rounds, it is still running when a checkpoint is saved.
KERNEL exchange(unsigned* out, unsigned rounds) {
  __attribute__((shared)) unsigned tile[64];
  unsigned value = LANE + __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x();
#pragma nounroll
  for (unsigned round = 0; round < rounds; ++round) {
    tile[LANE] = value * primes[round & 3];
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
    if (LANE & 1) value += tile[63 - LANE] * 0.5f;
  }
  __atomic_fetch_add(out + LANE, value, __ATOMIC_RELAXED);
}

KERNEL calls(unsigned* out, unsigned n) { out[LANE] = step(n) + pick(LANE); }
