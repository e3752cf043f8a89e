// Launches a kernel that any host can run, and then makes the launches that the first argument names.
#include "harness.h"

__global__ void count(uint32_t* total) { atomicAdd(total, 1); }
__global__ void wild(uint64_t to) { asm volatile("s_setpc_b64 %0" ::"s"(to)); }

constexpr int BLOCK = 192, STRIDE = 200, WORDS = BLOCK * STRIDE;

// Each work-item's word is read by another wave through a generic pointer, and the last word sums them all.
__device__ inline void exchange(uint32_t* stage, uint32_t* out, uint32_t* elsewhere) {
  stage[threadIdx.x * STRIDE] = blockIdx.x + threadIdx.x;
  if (threadIdx.x == 0) stage[WORDS - 1] = 0;
  __syncthreads();
  atomicAdd(&stage[WORDS - 1], threadIdx.x);
  __syncthreads();
  if (threadIdx.x >= 128) return;
  uint32_t* from = elsewhere ? elsewhere : &stage[(BLOCK - 1 - threadIdx.x) * STRIDE];
  out[blockIdx.x * 128 + threadIdx.x] = *from + stage[WORDS - 1];
}

__global__ void with_static_lds(uint32_t* out, uint32_t* elsewhere) {
#ifdef __gfx950__
  __shared__ uint32_t stage[WORDS];
  exchange(stage, out, elsewhere);
#endif
}

__global__ void with_dynamic_lds(uint32_t* out, uint32_t* elsewhere) {
  extern __shared__ uint32_t dynamic[];
  exchange(dynamic, out, elsewhere);
}

// There are more workgroups than slots, so each must give its own back.
bool exchanges(bool is_dynamic) {
  constexpr int GROUPS = 300;
  std::vector<uint32_t> want;
  for (int i = 0; i < GROUPS * 128; ++i) want.push_back(i / 128 + BLOCK - 1 - i % 128 + BLOCK * (BLOCK - 1) / 2);
  Buffer<uint32_t> out(want.size());
  (is_dynamic ? with_dynamic_lds : with_static_lds)<<<GROUPS, BLOCK, is_dynamic * 4 * WORDS>>>(out.data, nullptr);
  finish();
  return agrees(out.read(), want);
}

int main(int, char** argv) {
  Buffer<uint32_t> total(1);
  count<<<3, 512>>>(total.data);
  finish();
  verdict(total.read()[0] == 3 * 512);
  std::fflush(stdout);
  if (!std::strcmp(argv[1], "lds")) return verdict(exchanges(false) && exchanges(true) && exchanges(true));
  if (!std::strcmp(argv[1], "jump")) wild<<<1, 1>>>(0);
  if (!std::strcmp(argv[1], "large")) count<<<1, 544>>>(total.data);
  if (!std::strcmp(argv[1], "cooperative")) {
    void* arguments[] = {&total.data, &total.data};
    must(hipLaunchCooperativeKernel(with_static_lds, dim3(257), dim3(BLOCK), arguments, 0, nullptr), "launch");
  }
  finish();
  return 0;
}
