// For memcheck: an overrun of each kind of allocation by one element, and a use after free.
#include <hip/hip_runtime.h>

__global__ void scale(float* data, int n) {
  if (int i = threadIdx.x; i <= n) data[i] = 2;
}

__global__ void sum(const float* data, float* total) { atomicAdd(total, data[threadIdx.x]); }

int main() {
  float *plain, *managed, *pooled, *total;
  if (hipMallocManaged(&managed, 400) || hipMalloc(&plain, 1024) || hipMallocAsync(&pooled, 400, 0)) return 3;
  scale<<<1, 257>>>(plain, 256);
  scale<<<1, 257>>>(managed, 100);
  scale<<<1, 257>>>(pooled, 100);
  if (hipFree(plain) || hipMalloc(&total, 1024)) return 3;
  sum<<<1, 256>>>(plain, total);
  return hipDeviceSynchronize();
}
