// Kernels that update one array from two streams: `unordered`, `event`, `synchronize`, or `one` stream for both.
// The second argument is how many dispatches the first stream gets.
#include "harness.h"

__global__ void increment(uint32_t* values) { values[blockIdx.x * 64 + threadIdx.x] += 1; }

int main(int, char** argv) {
  auto is = [&](const char* way) { return !std::strcmp(argv[1], way); };
  Buffer<uint32_t> values(256);
  hipStream_t first, second;
  hipEvent_t done;
  must(hipStreamCreate(&first), "stream");
  must(hipStreamCreate(&second), "stream");
  must(hipEventCreateWithFlags(&done, hipEventDisableTiming), "event");
  // The runtime signals while it sets a stream up.
  for (hipStream_t stream : {first, second}) increment<<<4, 64, 0, stream>>>(values.data), finish();

  int count = std::atoi(argv[2]);
  for (int i = 0; i < count; ++i) increment<<<4, 64, 0, first>>>(values.data);
  if (is("event")) must(hipEventRecord(done, first), "record"), must(hipStreamWaitEvent(second, done), "wait");
  if (is("synchronize")) must(hipStreamSynchronize(first), "synchronize");
  increment<<<4, 64, 0, is("one") ? first : second>>>(values.data);
  finish();
  return verdict(is("unordered") || values.read()[0] == count + 3);
}
