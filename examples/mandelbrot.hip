// Draws the Mandelbrot set with one work-item for each character, and checks it against the host.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

constexpr int WIDTH = 72, HEIGHT = 23;

// Fixed point with 24 fraction bits, so that host and device must agree exactly.
__host__ __device__ char shade(int column, int row) {
  constexpr long ONE = 1 << 24;
  long cx = (column - 52) * ONE / 25, cy = (row - HEIGHT / 2) * ONE / 10, x = 0, y = 0;
  for (int step = 0; step < 200; ++step) {
    long xx = x * x / ONE, yy = y * y / ONE;
    if (xx + yy > 4 * ONE) return "    ..::--==++**"[step < 15 ? step : 15];
    y = 2 * x * y / ONE + cy;
    x = xx - yy + cx;
  }
  return '#';
}

__global__ void draw(char* picture) { picture[blockIdx.x * WIDTH + threadIdx.x] = shade(threadIdx.x, blockIdx.x); }

void must(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
  std::exit(1);
}

int main() {
  hipDeviceProp_t device;
  must(hipGetDeviceProperties(&device, 0));
  std::printf("Running on %s (%s)\n", device.name, device.gcnArchName);

  char picture[HEIGHT][WIDTH], *on_device;
  must(hipMalloc(&on_device, sizeof picture));
  draw<<<HEIGHT, WIDTH>>>(on_device);
  must(hipGetLastError());
  must(hipMemcpy(picture, on_device, sizeof picture, hipMemcpyDeviceToHost));
  must(hipFree(on_device));

  int wrong = 0;
  for (int row = 0; row < HEIGHT; ++row) {
    std::printf("%.*s\n", WIDTH, picture[row]);
    for (int column = 0; column < WIDTH; ++column) wrong += picture[row][column] != shade(column, row);
  }
  std::printf("%d of %d points match the host's\n", WIDTH * HEIGHT - wrong, WIDTH * HEIGHT);
  return wrong != 0;
}
