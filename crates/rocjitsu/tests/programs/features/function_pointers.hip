// Indirect and virtual calls whose callee differs from lane to lane.
#include "harness.h"

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int negate(int x) { return -x; }
__device__ int (*operations[])(int) = {twice, square, negate};

struct Step {
  __device__ virtual int apply(int x) const { return x + 1; }
};
struct Leap : Step {
  __device__ int apply(int x) const override { return x + 1000; }
};

__device__ __attribute__((noinline)) int take(const Step& step, int x) { return step.apply(x); }

__global__ void call_all(int* out) {
  int id = threadIdx.x;
  Step step;
  Leap leap;
  out[id] = take(id % 2 ? leap : step, operations[id % 3](id));
}

int main() {
  Buffer<int> out(150);
  call_all<<<1, 150>>>(out.data);
  finish();
  std::vector<int> want;
  for (int id = 0; id < 150; ++id)
    want.push_back((id % 3 == 0 ? 2 * id : id % 3 == 1 ? id * id : -id) + (id % 2 ? 1000 : 1));
  return verdict(agrees(out.read(), want));
}
