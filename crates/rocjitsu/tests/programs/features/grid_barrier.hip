// A cooperative launch with a workgroup on every compute unit, which all meet at grid-wide barriers.
#include <hip/hip_cooperative_groups.h>

#include "harness.h"

constexpr int BLOCK = 128, ROUNDS = 3;

__global__ void rotate(uint32_t* data) {
  auto grid = cooperative_groups::this_grid();
  uint32_t i = grid.thread_rank();
  for (int round = 0; round < ROUNDS; ++round) {
    uint32_t next = data[(i + BLOCK) % grid.size()];
    grid.sync();
    data[i] = next + 1;
    grid.sync();
  }
}

int main() {
  hipDeviceProp_t device;
  must(hipGetDeviceProperties(&device, 0), "ask for properties");
  size_t count = device.multiProcessorCount * BLOCK;
  auto in = random_words(count, 1), want = in;
  for (size_t i = 0; i < count; ++i) want[i] = in[(i + ROUNDS * BLOCK) % count] + ROUNDS;
  Buffer<uint32_t> data(in);
  void* arguments[] = {&data.data};
  must(hipLaunchCooperativeKernel(rotate, dim3(count / BLOCK), dim3(BLOCK), arguments, 0, nullptr), "launch");
  finish();
  return verdict(device.cooperativeLaunch && agrees(data.read(), want));
}
