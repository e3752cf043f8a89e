// Dynamic LDS beside static LDS, up to all that the device reports.
#include "harness.h"

__global__ void reverse(uint32_t* data, int count) {
  __shared__ uint32_t offsets[64];
  extern __shared__ uint32_t stage[];
  data += blockIdx.x * count;
  if (threadIdx.x < 64) offsets[threadIdx.x] = threadIdx.x + blockIdx.x;
  for (int i = threadIdx.x; i < count; i += blockDim.x) stage[i] = data[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) data[i] = stage[count - 1 - i] + offsets[i % 64];
}

bool reverses(int count) {
  auto in = random_words(3 * count, 1), want = in;
  for (int block = 0; block < 3; ++block)
    for (int i = 0; i < count; ++i) want[block * count + i] = in[(block + 1) * count - 1 - i] + i % 64 + block;
  Buffer<uint32_t> data(in);
  reverse<<<3, 256, count * sizeof(uint32_t)>>>(data.data, count);
  finish();
  return agrees(data.read(), want);
}

int main() {
  int limit;
  must(hipDeviceGetAttribute(&limit, hipDeviceAttributeMaxSharedMemoryPerBlock, 0), "ask for the limit");
  return verdict(limit >= 65536 && reverses(100) && reverses(limit / 4 - 64));
}
