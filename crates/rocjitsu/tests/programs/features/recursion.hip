// Recursion to a different depth in each lane, with locals that live across the calls.
#include "harness.h"

__host__ __device__ __attribute__((noinline)) uint32_t walk(uint32_t depth, const uint32_t* parent) {
  uint32_t local[2] = {parent[0] * 3 + depth, parent[1] ^ depth};
  if (depth < 2) return local[depth];
  return walk(depth - 1, local) * 7 + walk(depth - 2, local) + local[depth % 2];
}

__global__ void descend(uint32_t* out) {
  uint32_t id = blockIdx.x * blockDim.x + threadIdx.x, root[2] = {id, ~id};
  out[id] = walk(id % 11, root);
}

int main() {
  must(hipDeviceSetLimit(hipLimitStackSize, 4096), "set the stack size");
  Buffer<uint32_t> out(200);
  descend<<<2, 100>>>(out.data);
  finish();
  std::vector<uint32_t> want;
  for (uint32_t id = 0; id < 200; ++id) {
    uint32_t root[2] = {id, ~id};
    want.push_back(walk(id % 11, root));
  }
  return verdict(agrees(out.read(), want));
}
