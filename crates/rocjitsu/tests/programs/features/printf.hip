// Device printf from several waves, with each kind of argument.
#include "harness.h"

__global__ void greet(const char* word) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  if (id % 70 == 0) printf("%s from %d: %.2f %#llx %c\n", word, id, id / 8.0, 1ull << (32 + id / 70), 'a' + id / 70);
}

int main() {
  Buffer<char> word(std::vector<char>{'h', 'e', 'l', 'l', 'o', 0});
  greet<<<2, 96>>>(word.data);
  finish();
  return verdict(true);  // the test reads the lines
}
