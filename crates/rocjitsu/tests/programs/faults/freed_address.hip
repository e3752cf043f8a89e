// A store to memory that has been freed.
#include "fault.h"

__global__ void freed_address(int* freed) {
  if (chosen()) *freed = 1;  // FAULT
}

int main() {
  // The runtime keeps small blocks mapped for reuse; a large one goes back to the driver.
  int* block;
  must(hipMalloc(&block, 64 << 20), "allocate");
  // A first launch allocates memory, which could take the freed block's place.
  freed_address<<<4, 64>>>(block);
  finish();
  must(hipFree(block), "free");
  provoke(freed_address, block + (8 << 20));
  return 0;
}
