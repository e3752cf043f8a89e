// The time and the memory of one kernel at two sizes, the second ten times the first.
#include <fstream>
#include <string>

#include "harness.h"

__global__ void smooth(const float* in, float* out) {
  __shared__ float tile[256];
  size_t at = size_t(blockIdx.x) * 256 + threadIdx.x;
  tile[threadIdx.x] = in[at];
  __syncthreads();
  out[at] = sqrtf(tile[threadIdx.x] * tile[threadIdx.x ^ 1]) + 1;
}

// The most that the process has ever had resident.
double peak_mib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;)
    if (double kib; word == "VmHWM:" && status >> kib) return kib / 1024;
  return NAN;
}

int main() {
  const size_t small = 1 << 22, large = 10 * small;
  float *in, *out;
  must(hipMalloc(&in, large * sizeof(float)), "allocate");
  must(hipMalloc(&out, large * sizeof(float)), "allocate");
  must(hipMemsetD32(in, 0x40000000, large), "fill");
  must(hipMemset(out, 0, large * sizeof(float)), "fill");
  auto run = [&](size_t first, size_t count) {
    return seconds([&] { smooth<<<count / 256, 256>>>(in + first, out + first), finish(); });
  };
  run(0, small);
  double before = peak_mib();
  // The host's speed drifts, so each large run is set against ten small ones over the same memory.
  std::vector<double> ratios;
  for (int round = 0; round < 5; ++round) {
    double small_s = 0;
    for (size_t first = 0; first < large; first += small) small_s += run(first, small) / 10;
    ratios.push_back(run(0, large) / small_s);
  }
  std::sort(ratios.begin(), ratios.end());
  double growth = peak_mib() - before;
  float last;
  must(hipMemcpy(&last, out + large - 1, sizeof last, hipMemcpyDeviceToHost), "download");
  std::printf("scaling ratio=%.2f growth_mib=%.2f\n", ratios[2], growth);
  return last == 3 ? 0 : 1;
}
