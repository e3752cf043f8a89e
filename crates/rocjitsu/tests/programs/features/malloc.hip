// Device malloc and free: blocks are disjoint, and outlive the kernel that allocated them.
#include "harness.h"

constexpr int THREADS = 96;

// One block is larger than the allocator's slabs serve, so that it comes from the host.
__host__ __device__ int words(int id) { return id == 5 ? 5000 : 1 + id % 40; }

__global__ void fill(int** blocks) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int* block = blocks[id] = static_cast<int*>(malloc(words(id) * sizeof(int)));
  for (int i = 0; block && i < words(id); ++i) block[i] = id + i;
}

__global__ void drain(int** blocks, int* sums) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  if (!blocks[id]) return;
  for (int i = 0; i < words(id); ++i) sums[id] += blocks[id][i];
  free(blocks[id]);
}

int main() {
  Buffer<int*> blocks(THREADS);
  Buffer<int> sums(THREADS);
  fill<<<2, THREADS / 2>>>(blocks.data);
  drain<<<2, THREADS / 2>>>(blocks.data, sums.data);
  finish();
  std::vector<int> want;
  for (int id = 0; id < THREADS; ++id) want.push_back(words(id) * id + words(id) * (words(id) - 1) / 2);
  return verdict(agrees(sums.read(), want));
}
