// Needs no ROCm: compile with -nogpuinc -nogpulib.
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define LANE __builtin_amdgcn_workitem_id_x()
#define INDEX (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + LANE)

__global__ void saxpy(float a, const float* x, float* y, int n) {
  if (INDEX < n) y[INDEX] += a * x[INDEX];
}

struct Job {
  char step;
  unsigned* out;
  short base;
};

// Reports its launch as the hidden arguments, the packet and the registers give it.
__global__ void shape(Job job) {
  extern __shared__ unsigned reversed[];
  reversed[LANE] = job.base + job.step * LANE;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  if (INDEX != 8 || __builtin_amdgcn_workitem_id_y() != 1 || __builtin_amdgcn_workgroup_id_z() != 4) return;
  unsigned seen[] = {reversed[7], __builtin_amdgcn_workgroup_size_y(), __builtin_amdgcn_grid_size_z(),
                     ((const unsigned*)__builtin_amdgcn_dispatch_ptr())[3]};
  for (int i = 0; i < 4; ++i) job.out[i] = seen[i];
}

// Every way of reaching an address: constants, variables, calls, a table of pointers and a loop.
__device__ const unsigned primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ unsigned bias = 1000;
__device__ unsigned zeros[8];
__device__ __attribute__((noinline)) unsigned triple(unsigned x) { return 3 * x; }
static __device__ __attribute__((noinline)) unsigned square(unsigned x) { return x * x; }
__device__ unsigned (*steps[2])(unsigned) = {triple, square};

__global__ void addresses(unsigned* out, unsigned rounds) {
  unsigned value = square(primes[LANE]) + zeros[LANE];
  for (unsigned round = 0; round < rounds; ++round) value = steps[round % 2](value);
  out[LANE] = value + bias;
}

// What printf does first.
__global__ void hostcall() { **(int**)((char*)__builtin_amdgcn_implicitarg_ptr() + 80) = 1; }
