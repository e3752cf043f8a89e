// An assert that holds leaves the kernel running.
#include <cassert>

#include "harness.h"

__global__ void halve(const int* in, int* out) {
  assert(in[threadIdx.x] % 2 == 0);
  out[threadIdx.x] = in[threadIdx.x] / 2;
}

int main() {
  std::vector<int> in, want;
  for (int i = 0; i < 100; ++i) in.push_back(2 * i), want.push_back(i);
  Buffer<int> din(in), out(100);
  halve<<<1, 100>>>(din.data, out.data);
  finish();
  return verdict(agrees(out.read(), want));
}
