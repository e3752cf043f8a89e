// The memory of this process, its daemon and the device process, once every GPU is open and once each has run a kernel.
#include "harness.h"
#include "usage.h"

__global__ void empty() {}

int main() {
  int count;
  must(hipGetDeviceCount(&count), "count");
  for (int gpu = 0; gpu < count; ++gpu) must(hipSetDevice(gpu), "device"), must(hipFree(nullptr), "open");
  std::printf("open_mib=%.1f\n", Usage().mib);
  for (int gpu = 0; gpu < count; ++gpu) must(hipSetDevice(gpu), "device"), empty<<<1, 1>>>(), finish();
  std::printf("used_mib=%.1f\n", Usage().mib);
  return 0;
}
