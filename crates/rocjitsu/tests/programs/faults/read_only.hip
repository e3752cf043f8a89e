// A store to device memory that is mapped for reading only.
#include "fault.h"

__global__ void read_only(int* constant) {
  if (chosen()) *constant = 1;  // FAULT
}

int main() {
  hipMemAllocationProp kind = {};
  kind.type = hipMemAllocationTypePinned;
  kind.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtRead};
  size_t size = 2 << 20;
  hipMemGenericAllocationHandle_t memory;
  void* address;
  must(hipMemCreate(&memory, size, &kind, 0), "create");
  must(hipMemAddressReserve(&address, size, 0, nullptr, 0), "reserve");
  must(hipMemMap(address, size, 0, memory, 0), "map");
  must(hipMemSetAccess(address, size, &access, 1), "protect");
  provoke(read_only, static_cast<int*>(address));
  return 0;
}
