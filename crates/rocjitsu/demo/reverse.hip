// The kernels of `rocjitsu demo`. They use no header, so reverse.co holds nothing but them.
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __syncthreads()                                  \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), \
   __builtin_amdgcn_s_barrier(),                          \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))

extern "C" __global__ void reverse(int* values) {
  __shared__ int tile[128];
  int i = __builtin_amdgcn_workitem_id_x();
  tile[i] = values[i];
  values[i] = tile[127 - i];
}

extern "C" __global__ void reverse_with_barrier(int* values) {
  __shared__ int tile[128];
  int i = __builtin_amdgcn_workitem_id_x();
  tile[i] = values[i];
  __syncthreads();
  values[i] = tile[127 - i];
}
