// Needs no ROCm: compile with -nogpuinc -nogpulib. A comment in capitals marks a line that a report must name.
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define KERNEL extern "C" __attribute__((global)) void
#define LANE __builtin_amdgcn_workitem_id_x()

__device__ static void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ __attribute__((always_inline)) static void put(int* at, int value) {
  *at = value;  // PUT
}

KERNEL fill(int* out, int first) {
  put(out + first + LANE, 7);  // FILL
}

KERNEL fetch(int* data, int first) {
  int value = ((volatile int*)data)[first + int(LANE)];  // FETCH
  asm volatile("" ::"v"(value));
}

KERNEL copy_even(int* out, const int* in) {
  if (LANE % 2 == 0) out[LANE] = in[LANE];
}

KERNEL count(unsigned* counter, int times) {
  for (int i = 0; i < times; ++i) {
    unsigned old = __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    asm volatile("" ::"v"(old));
  }
}

KERNEL matrix(float* out, int enabled) {
#ifdef __gfx950__
  float __attribute__((ext_vector_type(4))) sums = {};
  for (int i = 0; i < enabled; ++i) sums = __builtin_amdgcn_mfma_f32_16x16x4f32(out[i], 2, sums, 0, 0, 0);
  out[LANE] = sums[0];
#elif defined(__gfx1201__)
  float __attribute__((ext_vector_type(8))) sums = {};
  _Float16 __attribute__((ext_vector_type(8))) halves = 1;
  for (int i = 0; i < enabled; ++i) sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(halves, halves, sums);
  out[LANE] = sums[0];
#endif
}

// With n = 0 each of the rest is correct, and with n = 1 it is not.

KERNEL lds_overrun(int* out, int n) {
  __shared__ int tile[64];
  ((volatile int*)tile)[LANE + n] = 1;  // LDS_OVERRUN
}

KERNEL scratch_overrun(int* out, int n) {
  volatile int local[8];
  local[7 - 200 * n] = 1;  // SCRATCH_OVERRUN
}

KERNEL lds_hole(int* out, int n) {
  __shared__ int tile[64];
  if (LANE >= n) tile[LANE] = LANE;
  barrier();
  int value = tile[63 - LANE];  // LDS_HOLE
  out[LANE] = 3 * value;
}

KERNEL lds_counter(int* out, int n) {
  __shared__ int total;
  if (LANE == 0 && n == 0) total = 0;
  barrier();
  __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED);  // LDS_COUNTER
  barrier();
  out[LANE] = total;
}

// On hardware the hole may hold a NaN, which no factor of zero removes.
KERNEL lds_times_zero(float* out, int n) {
  __shared__ float tile[64];
  if (LANE >= n) tile[LANE] = 1;
  barrier();
  float value = tile[63 - LANE];  // LDS_TIMES_ZERO
  out[LANE] *= value;
}

KERNEL lds_branch(int* out, int n) {
  __shared__ int tile[64];
  if (LANE >= n) tile[LANE] = 5;
  barrier();
  int value = tile[63 - LANE];  // LDS_BRANCH
  if (value > 1000) out[LANE] = 1;
}

KERNEL lds_index(int* out, int n) {
  __shared__ int tile[64];
  if (LANE >= n) tile[LANE] = LANE;
  barrier();
  int value = tile[63 - LANE];  // LDS_INDEX
  out[value] = 1;
}

// Reading what was never written is harmless as long as it is masked off or selected away.
KERNEL lds_bytes(int* out, int n) {
  __shared__ int tile[64];
  ((volatile char*)&tile[LANE])[1] = LANE;
  barrier();
  int value = ((volatile int*)tile)[63 - LANE];  // LDS_BYTES
  out[LANE] = LANE < n ? value : value >> 8 & 0xff;
}

KERNEL scratch_hole(int* out, int n) {
  volatile int local[8];
  for (int i = n; i < 8; ++i) local[i] = i;
  int value = local[LANE % 8];  // SCRATCH_HOLE
  out[LANE] = value;
}

KERNEL register_hole(int* out, int n) {
  int value;
  asm volatile("v_mov_b32 %0, v40" : "=v"(value)::"v40");  // REGISTER_HOLE
  out[LANE] = LANE < n ? value : 0;
}
