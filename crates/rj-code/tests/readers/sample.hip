// Needs no ROCm: compile with -nogpuinc -nogpulib.
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);

__device__ inline int square(int x) { return x * x; }
__device__ __attribute__((noinline)) int twice(int x) { return x + square(x + 1); }
__device__ int (*hook)(int) = twice;

__global__ void apply(int* out, float scale) {
  __shared__ int tile[64];
  int lane = __builtin_amdgcn_workitem_id_x() + __builtin_amdgcn_workitem_id_y();
  tile[lane] = square(out[lane]);
  __builtin_amdgcn_s_barrier();
  out[lane] = hook(tile[63 - lane]) * scale + __builtin_amdgcn_workgroup_id_y();
}
