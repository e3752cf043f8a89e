// What the programs of this folder share. The first argument of each names a case.
#pragma once
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <string>

#include "harness.h"

#define EXPECT(condition) \
  if (!(condition)) std::printf("line %d: %s\n", __LINE__, #condition), std::fflush(stdout), _exit(1)
#define HIP(call) must(call, #call)
#define HSA(call) EXPECT((call) == HSA_STATUS_SUCCESS)

static std::map<std::string, void (*)()> cases;
#define CASE(name)                                                  \
  static void name();                                               \
  static bool name##_is_listed = cases.emplace(#name, name).second; \
  static void name()

constexpr size_t MiB = 1 << 20;
static char** arguments;

__global__ void add(int* values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

// Reports that it has started, then stores for ever.
__global__ void store_for_ever(volatile int* started, volatile int* target) {
  for (*target = 0, *started = 1;;) *target = 1;
}

__global__ void await(volatile int* flag) {
  while (!*flag) {
  }
}

template <class T>
static T* device_memory(size_t count) {
  T* pointer;
  HIP(hipMalloc(&pointer, count * sizeof(T)));
  return pointer;
}

static int* pinned_zero() {
  int* pointer;
  HIP(hipHostMalloc(&pointer, 64));
  return *pointer = 0, pointer;
}

static int fetch(const int* pointer) {
  int value;
  HIP(hipMemcpy(&value, pointer, sizeof value, hipMemcpyDefault));
  return value;
}

static int* host_pages(size_t bytes) {
  return static_cast<int*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void run_a_kernel() {
  int* value = pinned_zero();
  add<<<1, 1>>>(value, 3);
  finish();
  EXPECT(*value == 3);
}

template <class Work>
static int in_child(Work work) {
  int status;
  pid_t child = fork();
  if (child == 0) work(), _exit(0);
  waitpid(child, &status, 0);
  return status;
}

int main(int argc, char** argv) {
  if (argc < 2 || !cases.count(argv[1])) return 2;
  arguments = argv;
  cases[argv[1]]();
  return std::puts("result=ok") < 0;
}
