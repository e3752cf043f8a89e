// Every fault happens in lane 5 of workgroup 2, on the line that is marked in each program.
#pragma once
#include "harness.h"

__device__ inline bool chosen() { return blockIdx.x == 2 && threadIdx.x == 5; }

// Prints what HIP says about the kernel.
template <class... Arguments>
void provoke(void (*kernel)(Arguments...), Arguments... arguments) {
  kernel<<<4, 64>>>(arguments...);
  std::printf("status=%s\n", hipGetErrorName(hipDeviceSynchronize()));
  std::fflush(stdout);
}
