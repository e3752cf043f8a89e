// Eight host threads launch kernels, allocate, and load and unload a module, in rounds that end with a reading of usage.
// Its arguments are a code object of this same file, and the number of dispatches.
#include <malloc.h>

#include <thread>

#include "harness.h"
#include "usage.h"

extern "C" __global__ void add(unsigned* sums, unsigned step) { sums[threadIdx.x] += step; }

constexpr int THREADS = 8, ROUNDS = 10, LANES = 64;
// A batch has its own memory, and every tenth its own stream and module.
constexpr unsigned BATCH = 125, MODULE_EVERY = 10;

static bool run_batch(hipStream_t stream, hipFunction_t function, size_t bytes) {
  unsigned *sums, *seen;
  must(hipMalloc(&sums, bytes), "allocate");
  must(hipHostMalloc(&seen, bytes), "pin");
  std::fill_n(seen, LANES, 0);
  must(hipMemcpyAsync(sums, seen, LANES * sizeof *sums, hipMemcpyHostToDevice, stream), "upload");
  for (unsigned step = 1; step <= BATCH; ++step) {
    void* arguments[] = {&sums, &step};
    must(function ? hipModuleLaunchKernel(function, 1, 1, 1, LANES, 1, 1, 0, stream, arguments, nullptr)
                  : hipLaunchKernel((void*)add, 1, LANES, arguments, 0, stream),
         "launch");
  }
  must(hipMemcpyAsync(seen, sums, LANES * sizeof *sums, hipMemcpyDeviceToHost, stream), "download");
  must(hipStreamSynchronize(stream), "wait");
  bool ok = std::count(seen, seen + LANES, BATCH * (BATCH + 1) / 2) == LANES;
  must(hipHostFree(seen), "unpin");
  must(hipFree(sums), "free");
  return ok;
}

static bool run_batches(const char* image, unsigned count) {
  bool ok = true;
  for (unsigned first = 0; first < count; first += MODULE_EVERY) {
    hipStream_t stream;
    hipModule_t module;
    hipFunction_t loaded;
    must(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "stream");
    must(hipModuleLoadData(&module, image), "load");
    must(hipModuleGetFunction(&loaded, module, "add"), "find");
    // The runtime carves the small sizes out of its own blocks, and asks the driver for the large ones.
    for (unsigned batch = first; batch < std::min(count, first + MODULE_EVERY); ++batch)
      ok &= run_batch(stream, batch % 2 ? nullptr : loaded, size_t(4096) << 3 * (batch % 5));
    must(hipModuleUnload(module), "unload");
    must(hipStreamDestroy(stream), "stream");
  }
  return ok;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::ifstream file(argv[1], std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});
  unsigned batches = std::atol(argv[2]) / (THREADS * ROUNDS * BATCH);
  bool ok[THREADS], all_ok = true;
  for (int round = 1; round <= ROUNDS; ++round) {
    std::vector<std::thread> threads;
    for (bool& own : ok) threads.emplace_back([&, result = &own] { *result = run_batches(image.data(), batches); });
    for (auto& thread : threads) thread.join();
    all_ok &= std::count(ok, ok + THREADS, true) == THREADS;
    // What malloc keeps of freed memory varies by 10 MiB with the timing of the threads.
    malloc_trim(0);
    Usage usage;
    auto print = [&](const char* name, double figure) { std::printf("%s_%d=%.1f ", name, round, figure); };
    print("mib", usage.mib), print("descriptors", usage.descriptors), print("threads", usage.threads);
    print("mappings", usage.mappings), print("heap_kib", mallinfo2().uordblks / 1024.0);
    std::puts("");
    std::fflush(stdout);
  }
  std::printf("dispatches=%u\n", THREADS * ROUNDS * BATCH * batches);
  return verdict(all_ok);
}
