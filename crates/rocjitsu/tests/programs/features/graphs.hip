// A captured graph that forks and joins, with fill and copy nodes, launched several times.
#include "harness.h"

constexpr int N = 1024;

__global__ void add(int* to, const int* from, int scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] += scale * from[i];
}

int main() {
  std::vector<int> want(N);
  for (int i = 0; i < N; ++i) want[i] = i;
  Buffer<int> state(want), left(N), right(N);
  hipStream_t trunk, branch;
  hipEvent_t fork, join;
  for (auto stream : {&trunk, &branch}) must(hipStreamCreate(stream), "create a stream");
  for (auto event : {&fork, &join}) must(hipEventCreate(event), "create an event");

  must(hipStreamBeginCapture(trunk, hipStreamCaptureModeGlobal), "begin the capture");
  // One root: HIP 7.2 does not make a second root wait for the launch stream's earlier work.
  must(hipMemsetAsync(left.data, 0, N * sizeof(int), trunk), "fill");
  must(hipEventRecord(fork, trunk), "fork");
  must(hipStreamWaitEvent(branch, fork), "fork");
  add<<<N / 128, 128, 0, trunk>>>(left.data, state.data, 2);
  must(hipMemcpyAsync(right.data, state.data, N * sizeof(int), hipMemcpyDeviceToDevice, branch), "copy");
  must(hipEventRecord(join, branch), "join");
  must(hipStreamWaitEvent(trunk, join), "join");
  add<<<N / 128, 128, 0, trunk>>>(state.data, left.data, 1);
  add<<<N / 128, 128, 0, trunk>>>(state.data, right.data, 4);
  hipGraph_t graph;
  hipGraphExec_t executable;
  must(hipStreamEndCapture(trunk, &graph), "end the capture");
  must(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0), "instantiate");

  for (int launch = 0; launch < 3; ++launch) {
    must(hipGraphLaunch(executable, trunk), "launch the graph");
    for (int& value : want) value *= 7;
  }
  finish();
  must(hipGraphExecDestroy(executable), "destroy");
  must(hipGraphDestroy(graph), "destroy");
  return verdict(agrees(state.read(), want));
}
