// The memory of this process, its daemon and the device process, once every GPU is open and once each has run a kernel.
#include <fstream>
#include <string>

#include "harness.h"

__global__ void empty() {}

// Mapped libraries are left out: their share depends on what else runs.
static double proportional_mib(const std::string& pid) {
  std::ifstream rollup("/proc/" + pid + "/smaps_rollup");
  double kib = 0;
  for (std::string word; rollup >> word;)
    if (double more; (word == "Pss_Anon:" || word == "Pss_Shmem:") && rollup >> more) kib += more;
  return kib / 1024;
}

static double total_mib() {
  double sum = proportional_mib("self");
  if (const char* daemon = std::getenv("ROCJITSU_DAEMON_PID")) {
    sum += proportional_mib(daemon);
    std::ifstream children(std::string("/proc/") + daemon + "/task/" + daemon + "/children");
    for (std::string child; children >> child;) sum += proportional_mib(child);
  }
  return sum;
}

int main() {
  int count;
  must(hipGetDeviceCount(&count), "count");
  for (int gpu = 0; gpu < count; ++gpu) must(hipSetDevice(gpu), "device"), must(hipFree(nullptr), "open");
  std::printf("open_mib=%.1f\n", total_mib());
  for (int gpu = 0; gpu < count; ++gpu) must(hipSetDevice(gpu), "device"), empty<<<1, 1>>>(), finish();
  std::printf("used_mib=%.1f\n", total_mib());
  return 0;
}
