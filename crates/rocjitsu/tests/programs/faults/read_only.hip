// A store to registered host memory that the host itself may only read.
#include <sys/mman.h>

#include "fault.h"

__global__ void read_only(int* constant) {
  if (chosen()) *constant = 1;  // FAULT
}

int main() {
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* address;
  must(hipHostRegister(page, 4096, hipHostRegisterDefault), "register");
  must(hipHostGetDevicePointer(&address, page, 0), "map");
  provoke(read_only, static_cast<int*>(address));
  return *static_cast<int*>(page);
}
