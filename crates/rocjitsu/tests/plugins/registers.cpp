// Prints what the hooks of an ExecutionPlugin see, after the source line of each instruction.
#include <cstdio>

#include "plugin_abi.h"

using rocjitsu::Instruction;
using rocjitsu::amdgpu::Wavefront;

class Registers : public rocjitsu::ExecutionPlugin {
  template <class... Arguments>
  void print(const char *format, Arguments... arguments) {
    char text[100];
    std::snprintf(text, sizeof text, format, arguments...);
    sink().write(std::to_string(line_) + " " + text + "\n");
  }

  void onAmdgpuBeforeExecuteInstruction(uint64_t, const Instruction &instruction, Wavefront &) override {
    const rj_instruction &raw = instruction.raw();
    line_ = host().locate(&host(), &raw)->frames.items[0].line;
    for (size_t i = 0; i < raw.waits.count; ++i) print("wait %d for %d", raw.waits.items[i].counter, raw.waits.items[i].most);
    for (size_t i = 0; i < raw.counters.count; ++i)
      print("count in %d %s", raw.counters.items[i].counter, raw.counters.items[i].queue ? "ordered" : "unordered");
    for (size_t i = 0; i < raw.writes.count; ++i)
      if (raw.writes.items[i].flags & RJ_REGISTER_FLAGS_LOADED) print("pending %d", raw.writes.items[i].reg % RJ_REGISTER_V0);
  }

  void onAmdgpuReadVgprLanes(const Wavefront *, uint32_t reg, uint64_t lanes, uint8_t bytes) override {
    print("read v%u %lx %x", reg, lanes, bytes);
  }
  void onAmdgpuWriteVgprLanes(const Wavefront *, uint32_t reg, uint64_t lanes, uint8_t bytes) override {
    print("write v%u %lx %x", reg, lanes, bytes);
  }
  void onAmdgpuReadSgpr(const Wavefront *, uint32_t reg) override { print("read s%u", reg); }
  void onAmdgpuWriteSgpr(const Wavefront *, uint32_t reg) override { print("write s%u", reg); }
  void onAmdgpuBarrierResolved(rocjitsu::Wavefronts waves) override { print("resolved %zu", waves.size()); }
  void onAmdgpuWavefrontHalted(Wavefront &wave) override { print("halted %u", wave.wf_id()); }

  uint32_t line_ = 0;
};

ROCJITSU_DEFINE_PLUGIN(Registers, "registers", "", "", "{}")
