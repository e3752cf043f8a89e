// Turns 256 numbers into their shares of the total. It has a race, which docs/race-tutorial.md finds and fixes.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void share(float* values) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  atomicAdd(&total, values[threadIdx.x]);
  __syncthreads();
  values[threadIdx.x] /= total;
}

int main() {
  float* values;
  if (hipMallocManaged(&values, 256 * sizeof(float)) != hipSuccess) return 1;
  for (int i = 0; i < 256; ++i) values[i] = 2;
  share<<<1, 256>>>(values);
  if (hipDeviceSynchronize() != hipSuccess) return 1;
  std::printf("each share is 1/%g\n", 1 / values[0]);
}
