// Workgroups share a spin lock, and the first to take it holds it until every other one is waiting.
#include "harness.h"

constexpr uint32_t BLOCKS = 24;

struct Shared {
  uint32_t lock, arrived, total;
};

__global__ void contend(Shared* shared) {
  if (threadIdx.x == 0) {
    atomicAdd(&shared->arrived, 1u);
    while (atomicCAS(&shared->lock, 0u, 1u) != 0) {}
    while (atomicAdd(&shared->arrived, 0u) != BLOCKS) {}
    __threadfence();
    shared->total += blockIdx.x + 1;
    __threadfence();
    atomicExch(&shared->lock, 0u);
  }
  __syncthreads();
}

int main() {
  Buffer<Shared> shared(1);
  contend<<<BLOCKS, 128>>>(shared.data);
  finish();
  return verdict(shared.read()[0].total == BLOCKS * (BLOCKS + 1) / 2);
}
