// A load from an address that nothing was ever mapped at.
#include "fault.h"

__global__ void wild_address(const int* wild, int* out) {
  if (chosen()) *out = *wild;  // FAULT
}

int main() {
  Buffer<int> out(1);
  provoke(wild_address, reinterpret_cast<const int*>(0x1234000), out.data);
  return 0;
}
