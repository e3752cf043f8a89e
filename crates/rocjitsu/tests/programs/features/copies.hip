// Copies and fills at odd offsets, in the sizes for which the runtime uses kernels, SDMA and pinning.
#include "harness.h"

__constant__ uint32_t table[4];

__global__ void read_table(uint32_t* out) { out[threadIdx.x] = table[threadIdx.x]; }

bool copies(size_t size) {
  auto words = random_words(size / 4 + 2, size);
  auto in = reinterpret_cast<const uint8_t*>(words.data()) + 1;
  Buffer<uint8_t> first(size + 8), second(size + 8);
  must(hipMemset(second.data, 0xee, size + 7), "fill");
  must(hipMemcpy(first.data + 3, in, size, hipMemcpyHostToDevice), "upload");
  must(hipMemcpy(second.data + 2, first.data + 3, size, hipMemcpyDeviceToDevice), "copy");
  std::vector<uint8_t> want(size + 8, 0xee);
  std::memcpy(&want[2], in, size);
  want.back() = 0;
  return second.read() == want;
}

bool copies_a_rectangle() {
  constexpr size_t PITCH = 1000, WIDTH = 601, ROWS = 500;
  auto in = random_words(PITCH * ROWS, 1);
  std::vector<uint32_t> want(WIDTH * ROWS);
  for (size_t row = 0; row < ROWS; ++row) std::memcpy(&want[row * WIDTH], &in[row * PITCH], WIDTH * 4);
  Buffer<uint32_t> out(want.size());
  must(hipMemcpy2D(out.data, WIDTH * 4, in.data(), PITCH * 4, WIDTH * 4, ROWS, hipMemcpyHostToDevice), "copy");
  return agrees(out.read(), want);
}

bool copies_to_a_symbol() {
  auto want = random_words(4, 1);
  must(hipMemcpyToSymbol(HIP_SYMBOL(table), want.data(), sizeof table), "copy to a symbol");
  Buffer<uint32_t> out(4);
  read_table<<<1, 4>>>(out.data);
  return agrees(out.read(), want);
}

int main() {
  return verdict(copies(1) && copies(257) && copies((1 << 20) + 5) && copies((17 << 20) + 1) &&
                 copies_a_rectangle() && copies_to_a_symbol());
}
