/* Opens HIP with dlopen, as Python does, and takes the steps that its arguments name: host KERNELS STEP... */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void *hip, *module, *buffer;

static void must(int status, const char *what) {
  if (status == 0) return;
  fprintf(stderr, "%s: error %d\n", what, status);
  exit(3);
}

#define HIP(name, ...) must(((int (*)(void *, ...))dlsym(hip, #name))(__VA_ARGS__), #name)

/* 64 lanes, from element `first` of the buffer. */
static void launch(const char *name, int first) {
  void *function, *arguments[] = {&buffer, &first};
  HIP(hipModuleGetFunction, &function, module, name);
  HIP(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 0, NULL, arguments, NULL);
}

static void churn(long rounds) {
  for (long round = 0; round < rounds; ++round) {
    HIP(hipMalloc, &buffer, 256L);
    launch("fill", round % 2);
    HIP(hipFree, buffer);
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss);
}

static void step(const char *text) {
  long number = strchr(text, '=') ? atol(strchr(text, '=') + 1) : 0;
#define IS(name) (strcspn(text, "=") == strlen(name) && strncmp(text, name, strlen(name)) == 0)
  void *other;
  if (IS("malloc")) HIP(hipMalloc, &buffer, number);
  else if (IS("other")) HIP(hipMalloc, &other, number);
  else if (IS("pinned")) HIP(hipHostMalloc, &buffer, number, 0);
  else if (IS("managed")) HIP(hipMallocManaged, &buffer, number, 1);
  else if (IS("async")) HIP(hipMallocAsync, &buffer, number, NULL);
  else if (IS("free")) HIP(hipFree, buffer);
  else if (IS("free_async")) HIP(hipFreeAsync, buffer, NULL);
  else if (IS("share")) HIP(hipIpcGetMemHandle, (char[64]){0}, buffer);
  else if (IS("fill")) launch("fill", number);
  else if (IS("fetch")) launch("fetch", number);
  else if (IS("sync")) HIP(hipDeviceSynchronize, NULL);
  else if (IS("churn")) churn(number);
  else if (IS("fork")) fork() ? (void)wait(NULL) : _exit(0);
  else if (IS("exit")) exit(number);
  else if (IS("_exit")) _exit(number);
  else if (IS("quick_exit")) quick_exit(number);
  else if (IS("abort")) abort();
  else if (IS("crash")) *(volatile int *)number = 0;
  else if (IS("kill")) kill(getpid(), number), pause();
  else must(1, text);
}

int main(int argc, char **argv) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  hip = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_LOCAL);
  must(!hip || argc < 2, "dlopen");
  HIP(hipModuleLoad, &module, argv[1]);
  for (int i = 2; i < argc; ++i) step(argv[i]);
  return 0;
}
