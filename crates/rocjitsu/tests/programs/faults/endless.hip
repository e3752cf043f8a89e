// A kernel that never ends. The host says when it has started.
#include <csignal>

#include "harness.h"

__global__ void endless(volatile int* started) {
  for (;;) *started = 1;
}

int main() {
  // A shell starts background jobs, and so perhaps the tests, with this signal ignored.
  std::signal(SIGINT, SIG_DFL);
  int* started;
  must(hipHostMalloc(&started, sizeof(int), hipHostMallocCoherent), "allocate");
  *started = 0;
  endless<<<8, 64>>>(started);
  while (!__atomic_load_n(started, __ATOMIC_ACQUIRE)) {}
  std::puts("running");
  std::fflush(stdout);
  finish();
  return 0;
}
