// The share of a core that the whole process uses while its queues exist and have no work.
#include <ctime>
#include <thread>

#include "harness.h"

__global__ void empty() {}

int main() {
  Buffer<char> large_enough_for_a_copy_queue(4 << 20);
  empty<<<1, 1>>>();
  finish();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  std::clock_t before = std::clock();
  double wall = seconds([] { std::this_thread::sleep_for(std::chrono::seconds(2)); });
  std::printf("idle cpu_share=%.5f\n", double(std::clock() - before) / CLOCKS_PER_SEC / wall);
  return 0;
}
