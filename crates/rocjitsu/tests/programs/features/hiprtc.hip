// Kernels compiled at run time. The second module may land where the unloaded first one was.
#include <hip/hiprtc.h>

#include <string>

#include "harness.h"

constexpr char SOURCE[] = R"(extern "C" __global__ void scale(int* out) { out[threadIdx.x] = FACTOR * threadIdx.x; })";

std::vector<char> compile(int factor) {
  std::string definition = "-DFACTOR=" + std::to_string(factor);
  const char* options[] = {definition.c_str()};
  hiprtcProgram program;
  size_t size = 0;
  hiprtcResult status = hiprtcCreateProgram(&program, SOURCE, "scale.hip", 0, nullptr, nullptr);
  if (!status) status = hiprtcCompileProgram(program, 1, options);
  if (!status) status = hiprtcGetCodeSize(program, &size);
  std::vector<char> code(size);
  if (!status) status = hiprtcGetCode(program, code.data());
  if (!status) status = hiprtcDestroyProgram(&program);
  if (!status) return code;
  std::fprintf(stderr, "hipRTC: %s\n", hiprtcGetErrorString(status));
  std::exit(3);
}

bool scales_by(int factor) {
  auto code = compile(factor);
  hipModule_t module;
  hipFunction_t kernel;
  must(hipModuleLoadData(&module, code.data()), "load the module");
  must(hipModuleGetFunction(&kernel, module, "scale"), "find the kernel");
  Buffer<int> out(100);
  void* arguments[] = {&out.data};
  must(hipModuleLaunchKernel(kernel, 1, 1, 1, 100, 1, 1, 0, nullptr, arguments, nullptr), "launch");
  finish();
  must(hipModuleUnload(module), "unload the module");
  std::vector<int> want;
  for (int i = 0; i < 100; ++i) want.push_back(factor * i);
  return agrees(out.read(), want);
}

int main() { return verdict(scales_by(11) && scales_by(13)); }
