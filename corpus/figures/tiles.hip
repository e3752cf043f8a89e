// Tiled matrix products of many shapes and types, as a library holds them. They are patched, never run.
#include "harness.h"

template <class T, int M, int N, int K>
__global__ __launch_bounds__(256) void product(const T* a, const T* b, T* c, int n) {
  __shared__ T as[K][16 * M + 1], bs[K][16 * N + 1];
  int x = threadIdx.x % 16, y = threadIdx.x / 16;
  T sum[M][N] = {};
  for (int k0 = 0; k0 < n; k0 += K) {
#pragma unroll
    for (int k = 0; k < K; k += 16) {
      for (int i = 0; i < M; ++i) as[k + x][16 * i + y] = a[(16 * (blockIdx.y * M + i) + y) * n + k0 + k + x];
      for (int j = 0; j < N; ++j) bs[k + y][16 * j + x] = b[(k0 + k + y) * n + 16 * (blockIdx.x * N + j) + x];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < K; ++k)
      for (int i = 0; i < M; ++i)
        for (int j = 0; j < N; ++j) sum[i][j] += as[k][16 * i + y] * bs[k][16 * j + x];
    __syncthreads();
  }
  for (int i = 0; i < M; ++i)
    for (int j = 0; j < N; ++j) c[(16 * (blockIdx.y * M + i) + y) * n + 16 * (blockIdx.x * N + j) + x] = sum[i][j];
}

template <class T, int... Shape>
void launch(std::integer_sequence<int, Shape...>) {
  (product<T, Shape % 4 + 1, Shape / 4 % 2 + 1, Shape / 8 * 32 + 32><<<1, 256>>>(nullptr, nullptr, nullptr, 0), ...);
}

int main() {
  launch<float>(std::make_integer_sequence<int, 16>());
  launch<double>(std::make_integer_sequence<int, 16>());
  launch<short>(std::make_integer_sequence<int, 16>());
  return 0;
}
