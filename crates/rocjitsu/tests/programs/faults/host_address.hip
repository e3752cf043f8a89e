// A store to host memory that the GPU was never given, which must stay as it was.
#include "fault.h"

__global__ void host_address(int* host) {
  if (chosen()) *host = 1;  // FAULT
}

int main() {
  std::vector<int> host(1 << 20, 7);
  provoke(host_address, &host[1 << 19]);
  return host[1 << 19] != 7;
}
