// The corners of the driver, through the real runtime.
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <atomic>
#include <cfenv>
#include <numeric>
#include <thread>

#include "case.h"

CASE(large_copies) {
  for (size_t count : {MiB / 4 + 1, 20 * MiB + 3}) {
    std::vector<int> in(count), out(count);
    std::iota(in.begin(), in.end(), 0);
    int* device = device_memory<int>(count);
    HIP(hipMemcpy(device, in.data(), count * 4, hipMemcpyHostToDevice));
    HIP(hipMemcpy(out.data(), device, count * 4, hipMemcpyDeviceToHost));
    EXPECT(in == out);
    HIP(hipFree(device));
  }
}

CASE(pitched_copies) {
  const size_t width = 1000, rows = 600, host_pitch = 1028;
  char *in, *out, *device;
  size_t pitch;
  HIP(hipHostMalloc(&in, host_pitch * rows));
  HIP(hipHostMalloc(&out, host_pitch * rows));
  HIP(hipMallocPitch(reinterpret_cast<void**>(&device), &pitch, width, rows));
  for (size_t i = 0; i < host_pitch * rows; ++i) in[i] = i % 101 + 1, out[i] = 0;
  HIP(hipMemcpy2D(device, pitch, in, host_pitch, width, rows, hipMemcpyHostToDevice));
  HIP(hipMemcpy2D(out, host_pitch, device, pitch, width, rows, hipMemcpyDeviceToHost));
  for (size_t i = 0; i < host_pitch * rows; ++i) EXPECT(out[i] == (i % host_pitch < width ? in[i] : 0));
}

CASE(vram_is_counted_and_lazy) {
  size_t before, during, after, total;
  void *most, *too_much;
  HIP(hipMemGetInfo(&before, &total));
  HIP(hipMalloc(&most, total / 4 * 3));
  HIP(hipMemGetInfo(&during, &total));
  EXPECT(before - during >= total / 4 * 3);
  EXPECT(hipMalloc(&too_much, total / 2) == hipErrorOutOfMemory);
  HIP(hipFree(most));
  HIP(hipMemGetInfo(&after, &total));
  EXPECT(after + 64 * MiB > before);
}

CASE(one_buffer_at_two_addresses) {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t handle;
  int* base;
  const size_t bytes = 2 * MiB;
  HIP(hipMemCreate(&handle, bytes, &properties, 0));
  HIP(hipMemAddressReserve(reinterpret_cast<void**>(&base), 2 * bytes, 0, nullptr, 0));
  for (int* view : {base, base + bytes / 4}) {
    HIP(hipMemMap(view, bytes, 0, handle, 0));
    HIP(hipMemSetAccess(view, bytes, &access, 1));
    add<<<1, 64>>>(view, 21);
  }
  EXPECT(fetch(base + 63) == 42);
  for (int* view : {base, base + bytes / 4}) HIP(hipMemUnmap(view, bytes));
  HIP(hipMemRelease(handle));
  HIP(hipMemAddressFree(base, 2 * bytes));
}

CASE(exported_memory_is_shared) {
  int* device = device_memory<int>(MiB);
  add<<<1, 1>>>(device + 5000, 7);
  finish();
  int file;
  uint64_t offset;
  HSA(hsa_amd_portable_export_dmabuf(device, 4 * MiB, &file, &offset));
  int* view = static_cast<int*>(mmap(nullptr, 4 * MiB, PROT_READ, MAP_SHARED, file, offset));
  add<<<1, 1>>>(device + 5000, 1);
  finish();
  EXPECT(view != MAP_FAILED && view[5000] == 8 && device[5000] == 8);
}

CASE(managed_attributes) {
  int *managed, location = -5, read_mostly = 0;
  HIP(hipMallocManaged(&managed, 4 * MiB));
  HIP(hipMemAdvise(managed, MiB, hipMemAdviseSetReadMostly, 0));
  HIP(hipMemPrefetchAsync(managed, 4 * MiB, 0));
  managed[9] = 1;
  add<<<1, 64>>>(managed, 2);
  finish();
  EXPECT(managed[9] == 3);
  HIP(hipMemRangeGetAttribute(&read_mostly, 4, hipMemRangeAttributeReadMostly, managed, MiB));
  EXPECT(read_mostly == 1);
  HIP(hipMemRangeGetAttribute(&read_mostly, 4, hipMemRangeAttributeReadMostly, managed, 2 * MiB));
  EXPECT(read_mostly == 0);
  HIP(hipMemRangeGetAttribute(&location, 4, hipMemRangeAttributeLastPrefetchLocation, managed, 4 * MiB));
  EXPECT(location == 0);
  HIP(hipFree(managed));
}

// Needs HSA_XNACK=1.
CASE(pageable_memory) {
  std::vector<int> plain(64, 1);
  add<<<1, 64>>>(plain.data(), 2);
  finish();
  EXPECT(plain[63] == 3);
}

CASE(two_gpus) {
  int count, *on[2];
  HIP(hipGetDeviceCount(&count));
  EXPECT(count == 2);
  for (int gpu : {0, 1}) {
    HIP(hipSetDevice(gpu));
    HIP(hipDeviceEnablePeerAccess(1 - gpu, 0));
    on[gpu] = device_memory<int>(MiB);
    add<<<1, 64>>>(on[gpu], 1 + gpu);
    finish();
  }
  add<<<1, 64>>>(on[0], 10);
  finish();
  EXPECT(fetch(on[0]) == 11 && fetch(on[1]) == 2);
  HIP(hipMemcpyPeer(on[1], 1, on[0], 0, 4 * MiB));
  EXPECT(fetch(on[1]) == 11);
}

CASE(queues_run_side_by_side) {
  hipStream_t first, second;
  int* flag = pinned_zero();
  for (hipStream_t* stream : {&first, &second}) HIP(hipStreamCreateWithFlags(stream, hipStreamNonBlocking));
  await<<<1, 1, 0, first>>>(flag);
  add<<<1, 1, 0, second>>>(flag, 1);
  finish();
}

CASE(stream_waits_for_a_value) {
  int *flag = pinned_zero(), *value = pinned_zero();
  hipStream_t stream;
  HIP(hipStreamCreate(&stream));
  HIP(hipStreamWaitValue32(stream, flag, 5, hipStreamWaitValueEq));
  add<<<1, 1, 0, stream>>>(value, 1);
  usleep(20000);
  EXPECT(*value == 0);
  *flag = 5;
  finish();
  EXPECT(*value == 1);
}

CASE(timestamps_follow_the_host_clock) {
  hipEvent_t start, end;
  int* flag = pinned_zero();
  float milliseconds;
  for (hipEvent_t* event : {&start, &end}) HIP(hipEventCreate(event));
  double wall = seconds([&] {
    HIP(hipEventRecord(start));
    HIP(hipEventSynchronize(start));
    await<<<1, 1>>>(flag);
    HIP(hipEventRecord(end));
    usleep(50000);
    *flag = 1;
    HIP(hipEventSynchronize(end));
  });
  HIP(hipEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds > 40 && milliseconds < wall * 1200);
}

CASE(ring_wraps_around) {
  int* value = pinned_zero();
  for (int i = 0; i < 20000; ++i) add<<<1, 1>>>(value, 1);
  finish();
  EXPECT(*value == 20000);
}

CASE(threads_share_the_device) {
  std::vector<std::thread> threads;
  for (int id = 1; id <= 4; ++id)
    threads.emplace_back([id] {
      hipStream_t stream;
      HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
      for (int round = 0; round < 30; ++round) {
        std::vector<int> host(MiB / 2 + round, round);
        int* device = device_memory<int>(host.size());
        HIP(hipMemcpyAsync(device, host.data(), host.size() * 4, hipMemcpyHostToDevice, stream));
        add<<<256, 256, 0, stream>>>(device, id);
        HIP(hipMemcpyAsync(host.data(), device, host.size() * 4, hipMemcpyDeviceToHost, stream));
        HIP(hipStreamSynchronize(stream));
        EXPECT(host[65535] == round + id && host[65536] == round);
        HIP(hipFree(device));
      }
    });
  for (std::thread& thread : threads) thread.join();
}

__global__ void multiply(volatile float* values) { values[2] = values[0] * values[1]; }

CASE(host_float_modes_stay_on_the_host) {
  std::fesetround(FE_UPWARD);
  float* values = reinterpret_cast<float*>(pinned_zero());
  values[0] = values[1] = 0x1.000002p0f;
  multiply<<<1, 1>>>(values);
  finish();
  EXPECT(values[2] == 0x1.000004p0f);
}

CASE(fork_before_and_after_first_use) {
  EXPECT(in_child(run_a_kernel) == 0);
  run_a_kernel();
  EXPECT(in_child([] { munmap(host_pages(MiB), MiB); }) == 0);
  EXPECT(in_child([] { execl("/proc/self/exe", arguments[0], "large_copies", nullptr), _exit(1); }) == 0);
  run_a_kernel();
}

CASE(runtime_restarts) {
  for (int i = 0; i < 2; ++i) {
    HSA(hsa_init());
    HSA(hsa_shut_down());
  }
  run_a_kernel();
}

CASE(descriptors) {
  const unsigned long get_version = _IOR('K', 1, uint64_t), debug_trap = _IOWR('K', 0x26, uint64_t);
  uint32_t version[2] = {};
  int kfd = open("/dev/kfd", O_RDWR), copy = fcntl(kfd, F_DUPFD, 100);
  close(kfd);
  EXPECT(ioctl(copy, get_version, version) == 0 && version[0] == 1);
  auto from_libc = reinterpret_cast<decltype(&ioctl)>(dlsym(dlopen("libc.so.6", RTLD_LAZY), "ioctl"));
  EXPECT(from_libc(copy, get_version, version) == 0);
  EXPECT(dlsym(RTLD_NEXT, "ioctl") == dlsym(RTLD_DEFAULT, "ioctl"));
  EXPECT(ioctl(copy, get_version, nullptr) == -1 && errno == EFAULT);
  EXPECT(ioctl(copy, debug_trap, version) == -1 && errno == ENOTTY);
  dup2(open("/dev/null", O_RDONLY), copy);
  EXPECT(ioctl(copy, get_version, version) == -1 && errno == ENOTTY);
  struct stat status;
  EXPECT(fstat(openat(open("/dev/dri", O_RDONLY), "renderD128", O_RDWR), &status) == 0);
  EXPECT(S_ISCHR(status.st_mode) && status.st_rdev == makedev(226, 128));
}

static void start_storing(int* target) {
  volatile int* started = pinned_zero();
  store_for_ever<<<1, 1>>>(started, target);
  while (!*started) usleep(1000);
}

CASE(exit_with_a_kernel_running) {
  start_storing(device_memory<int>(1));
}

// So large that `free` gives it back to Linux by a way that no library can hook.
static int* registered_heap_block() {
  int* block = static_cast<int*>(malloc(64 * MiB));
  HIP(hipHostRegister(block, 64 * MiB, hipHostRegisterMapped));
  return block;
}

CASE(registered_then_freed) {
  int *block = registered_heap_block(), *middle = block + MiB;
  add<<<1, 1>>>(middle, 1);
  finish();
  free(block);
  add<<<1, 1>>>(middle, 1);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
}

CASE(registered_then_protected) {
  int* pages = host_pages(MiB);
  HIP(hipHostRegister(pages, MiB, hipHostRegisterMapped));
  add<<<1, 1>>>(pages, 1);
  finish();
  mprotect(pages, MiB, PROT_READ);
  add<<<1, 1>>>(pages, 1);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress && *pages == 1);
}

CASE(registered_then_replaced) {
  int* pages = host_pages(MiB);
  HIP(hipHostRegister(pages, MiB, hipHostRegisterMapped));
  run_a_kernel();
  mmap(pages, MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  add<<<1, 1>>>(pages, 1);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress && *pages == 0);
}

CASE(freed_under_a_kernel) {
  int* block = registered_heap_block();
  start_storing(block + MiB);
  free(block);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
}

CASE(host_crashes_reach_the_programs_handler) {
  signal(SIGSEGV, [](int) { std::puts("result=ok"), std::fflush(stdout), _exit(0); });
  add<<<1, 1>>>(registered_heap_block() + MiB, 1);
  finish();
  *static_cast<volatile int*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  EXPECT(false);
}

CASE(overrun) {
  add<<<1, 64>>>(device_memory<int>(MiB) + MiB - 17, 1);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
}

// Packets that HIP never sends.
struct RawQueue {
  hsa_queue_t* queue;
  std::atomic<hsa_status_t> error{HSA_STATUS_SUCCESS};

  RawQueue() {
    hsa_agent_t last;
    HSA(hsa_init());
    HSA(hsa_iterate_agents([](hsa_agent_t agent, void* last) {
      return *static_cast<hsa_agent_t*>(last) = agent, HSA_STATUS_SUCCESS;
    }, &last));
    auto on_error = [](hsa_status_t status, hsa_queue_t*, void* self) { static_cast<RawQueue*>(self)->error = status; };
    HSA(hsa_queue_create(last, 64, HSA_QUEUE_TYPE_SINGLE, on_error, this, 0, 0, &queue));
  }

  void submit(hsa_barrier_or_packet_t packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    static_cast<hsa_barrier_or_packet_t*>(queue->base_address)[index % queue->size] = packet;
    hsa_signal_store_screlease(queue->doorbell_signal, index);
  }
};

CASE(barrier_or) {
  RawQueue raw;
  hsa_barrier_or_packet_t packet = {HSA_PACKET_TYPE_BARRIER_OR};
  for (hsa_signal_t* signal : {&packet.dep_signal[1], &packet.dep_signal[3], &packet.completion_signal})
    HSA(hsa_signal_create(1, 0, nullptr, signal));
  raw.submit(packet);
  auto wait = [&](uint64_t nanoseconds) {
    return hsa_signal_wait_scacquire(packet.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0, nanoseconds, HSA_WAIT_STATE_BLOCKED);
  };
  EXPECT(wait(20'000'000) == 1);
  hsa_signal_store_screlease(packet.dep_signal[3], 0);
  EXPECT(wait(UINT64_MAX) == 0);
  HSA(hsa_queue_destroy(raw.queue));
}

CASE(malformed_packet) {
  RawQueue raw;
  raw.submit({77});
  while (raw.error == HSA_STATUS_SUCCESS) usleep(1000);
  EXPECT(raw.error == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  HSA(hsa_queue_destroy(raw.queue));
}
