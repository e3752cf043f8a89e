// Spells the HIP of corpus/bench in OpenCL C. peer_pocl.py defines GRID, and warpSize where a kernel uses it.
typedef uint uint32_t;
typedef ulong uint64_t;
typedef struct { uint x, y, z; } Dim3;

#define EACH_AXIS(get) ((Dim3){get(0), get(1), get(2)})
#define threadIdx EACH_AXIS(get_local_id)
#define blockIdx EACH_AXIS(get_group_id)
#define blockDim EACH_AXIS(get_local_size)
// A constant, so that the first workgroups can run alone.
#define gridDim ((Dim3){GRID})

#ifdef warpSize
#define __global__ __kernel __attribute__((intel_reqd_sub_group_size(warpSize)))
#else
#define __global__ __kernel
#endif
#define __host__
#define __device__ static
#define __shared__ __local
#define __launch_bounds__(threads)
#define int(value) ((int)(value))
// A keyword of OpenCL's, and an ordinary name in HIP.
#define local local_

#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define LANE get_sub_group_local_id()
#define __shfl_xor(value, mask) sub_group_shuffle(value, LANE ^ (mask))
#define __shfl_down(value, step) sub_group_shuffle(value, LANE + (step) < warpSize ? LANE + (step) : LANE)
#define atomicAdd atomic_add
#define expf exp
#define fmaxf fmax
#define rsqrtf rsqrt
