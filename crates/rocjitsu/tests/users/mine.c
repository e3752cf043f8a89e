/* A user's own library, for LD_PRELOAD or for HSA_TOOLS_LIB. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int open(const char *path, int flags, int mode) {
  if (strstr(path, "/dev/kfd")) fputs("mine: saw the driver opened\n", stderr);
  return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}

_Bool OnLoad(void) {
  fputs("mine: loaded as a tool\n", stderr);
  return 1;
}
