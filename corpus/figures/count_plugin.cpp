// Counts the instructions that the program's own kernels execute, on one thread.
#include "plugin_abi.h"

class Count : public rocjitsu::ExecutionPlugin {
 public:
  explicit Count(const char*) : ExecutionPlugin("count") {}

  void onAmdgpuDispatchPacketProcessed(const rocjitsu::KernelDispatchInfo& info) override {
    is_own_ = info.kernel_name.find("__amd_rocclr") != 0;
  }

  void onAmdgpuBeforeExecuteInstruction(uint64_t, const rocjitsu::Instruction&, rocjitsu::amdgpu::Wavefront&) override {
    count_ += is_own_;
  }

  void onShutdown() override { sink().write("instructions=" + std::to_string(count_) + "\n"); }

 private:
  bool is_own_ = true;
  uint64_t count_ = 0;
};

ROCJITSU_DEFINE_PLUGIN(Count, "count", "", "1.0", "{}")
