// Reaches a first dispatch as quickly as HIP can. With an argument, it ends before it uses the GPU.
#include "harness.h"

__global__ void empty() {}

int main(int argc, char**) {
  if (argc > 1) return 0;
  empty<<<1, 1>>>();
  finish();
  return 0;
}
