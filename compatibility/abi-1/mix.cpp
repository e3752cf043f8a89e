// Prints how often each instruction ran.
//
//   c++ -std=c++17 -shared -fPIC -I"$(rocjitsu --print-lib-dir)" mix.cpp -o librocjitsu_plugin_mix.so
//   LD_LIBRARY_PATH=. rocjitsu --plugin mix -- ./app
#include <map>

#include "plugin_abi.h"

class Mix : public rocjitsu::ExecutionPlugin {
 public:
  explicit Mix(const char * /*config_json*/) : ExecutionPlugin("mix") {}

  void onAmdgpuDispatchPacketProcessed(const rocjitsu::KernelDispatchInfo &info) override {
    sink().write(info.kernel_name + ": " + std::to_string(info.workgroup_count) + " workgroups\n");
  }

  void onAmdgpuBeforeExecuteInstruction(uint64_t, const rocjitsu::Instruction &instruction,
                                        rocjitsu::amdgpu::Wavefront &) override {
    ++counts_[instruction.mnemonic()];
  }

  void onShutdown() override {
    for (auto [mnemonic, count] : counts_) sink().write(std::string(mnemonic) + " " + std::to_string(count) + "\n");
  }

 private:
  std::map<std::string_view, uint64_t> counts_;
};

ROCJITSU_DEFINE_PLUGIN(Mix, "mix", "you@example.com", "1.0", "{}")
