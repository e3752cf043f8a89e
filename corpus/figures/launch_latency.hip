// The time to launch an empty kernel and wait for it: the median of 1,000 in a row.
#include "harness.h"

__global__ void empty() {}

int main() {
  std::vector<double> times(1000);
  for (double& time : times) time = seconds([] { empty<<<1, 1>>>(), finish(); });
  std::sort(times.begin(), times.end());
  std::printf("latency median_s=%.7f p99_s=%.7f\n", times[500], times[990]);
  return 0;
}
