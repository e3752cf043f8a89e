// Stands in for HIP under a program of corpus/bench, and leaves its kernel to peer_launch.py.
// Buffers are files in $PEER_BUFFERS. A launch prints one line, and is over when a line comes back.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SUCCESS = 0, OUT_OF_MEMORY = 2 };
typedef struct { unsigned x, y, z; } Dim3;

static void* buffers[64];
static unsigned buffer_count;
static Dim3 pushed_grid, pushed_block;

int hipMalloc(void** pointer, size_t size) {
  char path[4096];
  if (buffer_count == sizeof buffers / sizeof *buffers) return OUT_OF_MEMORY;
  snprintf(path, sizeof path, "%s/%u", getenv("PEER_BUFFERS"), buffer_count);
  int file = open(path, O_RDWR | O_CREAT, 0600);
  if (file < 0 || posix_fallocate(file, 0, size)) return OUT_OF_MEMORY;
  *pointer = buffers[buffer_count++] = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return *pointer == MAP_FAILED ? OUT_OF_MEMORY : SUCCESS;
}

int hipMemcpy(void* to, const void* from, size_t size, int kind) {
  memcpy(to, from, size);
  return SUCCESS;
}

int hipMemset(void* to, int byte, size_t size) {
  memset(to, byte, size);
  return SUCCESS;
}

// $PEER_PARAMETERS has a letter for each argument: `b` for a buffer, or `w` for a 32-bit word.
int hipLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** arguments, size_t lds, void* stream) {
  printf("%u %u %u %u %u %u", grid.x, grid.y, grid.z, block.x, block.y, block.z);
  for (const char* kind = getenv("PEER_PARAMETERS"); *kind; ++kind, ++arguments) {
    unsigned word = 0;
    if (*kind == 'w') memcpy(&word, *arguments, sizeof word);
    else while (word < buffer_count && buffers[word] != *(void**)*arguments) ++word;
    printf(" %u", word);
  }
  puts("");
  fflush(stdout);
  if (getchar() == EOF) _exit(1);
  return SUCCESS;
}

int __hipPushCallConfiguration(Dim3 grid, Dim3 block, size_t lds, void* stream) {
  pushed_grid = grid, pushed_block = block;
  return SUCCESS;
}

int __hipPopCallConfiguration(Dim3* grid, Dim3* block, size_t* lds, void** stream) {
  *grid = pushed_grid, *block = pushed_block, *lds = 0, *stream = NULL;
  return SUCCESS;
}

// These only keep the real runtime from starting.
void* __hipRegisterFatBinary(void* binary) { return binary; }
void __hipRegisterFunction(void) {}
void __hipUnregisterFatBinary(void) {}
int hipFree(void* pointer) { return SUCCESS; }
int hipGetLastError(void) { return SUCCESS; }
int hipDeviceSynchronize(void) { return SUCCESS; }
