// Streams ordered by events, a host callback, event times, and two kernels that must run at once.
#include "harness.h"

constexpr int N = 1 << 14, STREAMS = 3;

__global__ void mix(uint32_t* data, uint32_t salt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = data[i] * 3 + salt;
}

__global__ void await(uint32_t* flag) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != 1) {}
  *flag = 2;
}

__global__ void release(uint32_t* flag) { __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT); }

int main() {
  hipStream_t streams[STREAMS];
  for (auto& stream : streams) must(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "create a stream");
  hipEvent_t start, done;
  must(hipEventCreate(&start), "create an event");
  must(hipEventCreate(&done), "create an event");

  // The steps do not commute, and each is on another stream than the last.
  auto want = random_words(N, 1);
  Buffer<uint32_t> data(want), flag(1);
  must(hipEventRecord(start, streams[0]), "record");
  for (uint32_t step = 0; step < 12; ++step) {
    hipStream_t stream = streams[step % STREAMS];
    if (step) must(hipStreamWaitEvent(stream, done), "wait for an event");
    mix<<<N / 256, 256, 0, stream>>>(data.data, step);
    must(hipEventRecord(done, stream), "record");
    for (auto& word : want) word = word * 3 + step;
  }
  bool called = false;
  must(hipLaunchHostFunc(streams[0], [](void* called) { *static_cast<bool*>(called) = true; }, &called), "call back");
  must(hipEventSynchronize(done), "synchronize an event");
  bool ordered = agrees(data.read(), want);
  float elapsed = 0;
  must(hipEventElapsedTime(&elapsed, start, done), "read the time");

  await<<<1, 1, 0, streams[0]>>>(flag.data);
  release<<<1, 1, 0, streams[1]>>>(flag.data);
  finish();
  for (auto stream : streams) must(hipStreamDestroy(stream), "destroy a stream");
  return verdict(ordered && called && elapsed > 0 && flag.read()[0] == 2);
}
