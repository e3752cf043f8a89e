// Kernels work in place on pinned, registered and managed memory, and talk to the host as they run.
#include "harness.h"

constexpr int N = 5000;

__managed__ int launches;

__global__ void triple(int* data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N) data[i] *= 3;
  if (i == 0) ++launches;
}

__global__ void converse(int* word) {
  __hip_atomic_store(word, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  while (__hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != 2) {}
  *word = 3;
}

bool triples(int* host, int* device) {
  std::vector<int> want;
  for (int i = 0; i < N; ++i) host[i] = i, want.push_back(3 * i);
  triple<<<(N + 255) / 256, 256>>>(device);
  finish();
  return agrees(std::vector<int>(host, host + N), want);
}

int main() {
  int *pinned, *managed, *registered;
  std::vector<int> ordinary(N);
  must(hipHostMalloc(&pinned, N * sizeof(int), hipHostMallocCoherent), "allocate pinned memory");
  must(hipMallocManaged(&managed, N * sizeof(int)), "allocate managed memory");
  must(hipHostRegister(ordinary.data(), N * sizeof(int), hipHostRegisterDefault), "register");
  must(hipHostGetDevicePointer(reinterpret_cast<void**>(&registered), ordinary.data(), 0), "map");
  bool ok = triples(pinned, pinned) && triples(managed, managed) && triples(ordinary.data(), registered);

  *pinned = 0;
  converse<<<1, 1>>>(pinned);
  while (__atomic_load_n(pinned, __ATOMIC_ACQUIRE) != 1) {}
  __atomic_store_n(pinned, 2, __ATOMIC_RELEASE);
  finish();
  ok = ok && *pinned == 3 && launches == 3;

  must(hipHostUnregister(ordinary.data()), "unregister");
  must(hipFree(managed), "free");
  must(hipHostFree(pinned), "free");
  return verdict(ok);
}
