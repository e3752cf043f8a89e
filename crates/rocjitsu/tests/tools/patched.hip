// Kernels to rewrite. Needs no ROCm: compile with -nogpuinc -nogpulib.
#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 256))) void
#define SHARED __attribute__((shared))
#define T __builtin_amdgcn_workitem_id_x()

static DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}

DEVICE const unsigned primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

// Carries, lane masks, partial and empty EXEC, cross-lane reads and data beside the code. It has no scratch memory.
KERNEL plain(unsigned* out, unsigned n) {
  SHARED unsigned tile[256];
  unsigned long long x = T * 0x9e3779b97f4a7c15ull + n + __builtin_amdgcn_workgroup_id_x();
  for (unsigned i = 0; i < T % 5 + n; ++i) x = x % 3 ? x * primes[x >> 61] + i : ~x >> 3;
  if (T == 1000 + n) x += __builtin_amdgcn_readfirstlane(T);
  tile[T] = x >> 20;
  barrier();
  x += tile[(T + 33) % 100] + __builtin_amdgcn_readlane(unsigned(x), 3);
  out[T] = x ^ x >> 32 ^ __builtin_amdgcn_ds_bpermute(4 * (T ^ 1), x);
}

__attribute__((noinline)) DEVICE unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) * 3 + fibonacci(n - 2); }
__attribute__((noinline)) DEVICE unsigned pick(unsigned n) {
  volatile unsigned own[9];
  for (unsigned i = 0; i < 9; ++i) own[i] = i * n;
  return own[n % 9];
}
DEVICE unsigned (*steps[2])(unsigned) = {fibonacci, pick};

// A dynamic stack, and calls through a table.
KERNEL calls(unsigned* out, unsigned n) { out[T] = steps[T % 2](T % 4 + n) + pick(T); }

// Each width, written by one wave and read by another. With `racy`, nothing orders the two.
template <class V>
static DEVICE unsigned exchange(V* slots, unsigned racy) {
  unsigned sum = 0;
  for (unsigned round = 1; round < 9; ++round) {
    slots[T] = V{} + char(T + round);
    if (!racy) barrier();
    V seen = slots[255 - T];
    sum += *(unsigned char*)&seen + ((unsigned char*)&seen)[sizeof seen - 1];
    if (!racy) barrier();
  }
  return sum;
}
template <int N>
using Words = unsigned __attribute__((ext_vector_type(N)));

#define WIDTH(name, V) \
  KERNEL name(unsigned* out, unsigned racy) { \
    SHARED V slots[256]; \
    out[T] = exchange(slots, racy); \
  }
WIDTH(bits8, signed char)
WIDTH(bits16, short)
WIDTH(bits32, unsigned)
WIDTH(bits64, Words<2>)
WIDTH(bits128, Words<4>)

KERNEL collide(unsigned* out, unsigned n) {
  SHARED unsigned slots[256];
  slots[T / n] = T;
  barrier();
  out[T] = slots[0];
}

KERNEL poll(unsigned* out, unsigned) {
  SHARED unsigned flag;
  if (T == 0) flag = 0;
  barrier();
  if (T == 255) __builtin_amdgcn_s_sleep(40), __hip_atomic_store(&flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  if (T < 64) while (!__hip_atomic_load(&flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP)) {}
  out[T] = 1;
}

KERNEL global_race(unsigned* out, unsigned racy) {
  for (unsigned round = 0; round < 8; ++round) {
    out[racy ? T % 64 : T] = T + round;
    asm volatile("" ::: "memory");
  }
}
