// A plugin as a C++17 class, with the hooks of AMD's rocjitsu. It is header-only, on top of plugin_abi.h.
//
// Only the hooks that a class overrides cost anything. They are replayed from batches of events, so an instruction
// has already run when its hooks are called. One lock serialises them, unless `concurrent` says otherwise.
#include "plugin_abi.h"

#ifndef ROCJITSU_EXECUTION_PLUGIN_H
#define ROCJITSU_EXECUTION_PLUGIN_H

#include <array>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>
#if __cplusplus >= 202002L
#include <span>
#endif

namespace rocjitsu {

inline constexpr int kPluginAbiVersion = RJ_ABI_VERSION;
using ::PluginMetadata;

namespace detail {
class Adapter;
}

struct KernelDispatchInfo {
  uint32_t dispatch_id;
  uint64_t kernel_object, entry_pc;
  std::string kernel_name, kernel_symbol;  // Empty if unknown.
  uint32_t grid_size_x, grid_size_y, grid_size_z;
  uint32_t workgroup_size_x, workgroup_size_y, workgroup_size_z;
  uint32_t workgroup_count, wfs_per_workgroup, sgprs_per_wf, vgprs_per_wf;
  uint32_t lds_size_bytes, wave_size;
  std::string code_target;
  uint32_t cluster_size_x, cluster_size_y, cluster_size_z;
};

class Instruction {
 public:
  explicit Instruction(const rj_instruction &raw) : raw_(raw) {}

  std::string_view mnemonic() const { return raw_.mnemonic; }
  std::string disassemble() const { return raw_.text; }
  size_t size() const { return raw_.encoding.count; }
  bool is_memory_op() const { return raw_.memory.count != 0; }
  bool is_mfma() const { return raw_.traits & RJ_TRAITS_MATRIX; }
  // Its id, effects, counters and waits. It lasts as long as the process.
  const rj_instruction &raw() const { return raw_; }

 private:
  const rj_instruction &raw_;
};

namespace amdgpu {

// It lasts from its workgroup's dispatch to its completion.
class Wavefront {
 public:
  uint32_t dispatch_id() const { return dispatch_id_; }
  uint32_t wg_id() const { return uint32_t(workgroup_.number); }
  std::array<uint32_t, 3> wg_position() const { return {workgroup_.position[0], workgroup_.position[1], workgroup_.position[2]}; }
  uint32_t wf_id() const { return index_; }  // In its workgroup.
  uint32_t wf_size() const { return size_; }
  uint64_t exec() const { return exec_; }  // That of the latest vector instruction.

  // For the plugin's own use.
  mutable std::shared_ptr<void> state;

 private:
  friend class detail::Adapter;
  rj_workgroup workgroup_{};
  uint32_t dispatch_id_ = 0, index_ = 0, size_ = 0;
  uint64_t exec_ = 0;
};

}  // namespace amdgpu

#if __cplusplus >= 202002L
using Wavefronts = std::span<amdgpu::Wavefront *>;
#else
using Wavefronts = const std::vector<amdgpu::Wavefront *> &;
#endif

class PluginSink {
 public:
  // Text from before `onInit` is kept until then.
  void write(std::string_view text) { host_ ? host_->write(host_, text.data(), text.size()) : void(early_ += text); }

 private:
  friend class detail::Adapter;
  const rj_host *host_ = nullptr;
  std::string early_;
};

// A constructor that throws stops the run before the program starts, with the exception's message.
class ExecutionPlugin {
 public:
  explicit ExecutionPlugin(std::string name = {}) : name_(std::move(name)) {}
  virtual ~ExecutionPlugin() = default;

  const std::string &name() const { return name_; }
  PluginSink &sink() { return sink_; }
  // From `onInit` on.
  const rj_host &host() const { return *host_; }
  // True lets hooks for different workgroups run at once.
  virtual bool concurrent() const { return false; }

  virtual void onInit() {}
  virtual void onShutdown() {}
  virtual void onAmdgpuDispatchPacketProcessed(const KernelDispatchInfo &) {}
  virtual void onAmdgpuDispatchExecutionBegin(uint32_t /*dispatch_id*/) {}
  virtual void onAmdgpuDispatchExecutionEnd(uint32_t /*dispatch_id*/) {}
  virtual void onAmdgpuWorkgroupDispatched(uint32_t /*dispatch_id*/, uint32_t /*wg_id*/, uint32_t /*vgprs*/,
                                           uint32_t /*sgprs*/, Wavefronts) {}
  virtual void onAmdgpuWorkgroupCompleted(uint32_t /*dispatch_id*/, uint32_t /*wg_id*/) {}
  virtual void onAmdgpuWavefrontDispatched(amdgpu::Wavefront &) {}
  virtual void onAmdgpuWavefrontHalted(amdgpu::Wavefront &) {}
  virtual void onAmdgpuBarrierResolved(Wavefronts) {}

  // For one instruction, these come in this order. The one that ends the wave has no "after".
  virtual void onAmdgpuBeforeExecuteInstruction(uint64_t /*pc*/, const Instruction &, amdgpu::Wavefront &) {}
  // `reg` counts from v0. A load writes its result at issue, and not again.
  virtual void onAmdgpuReadVgprLanes(const amdgpu::Wavefront *, uint32_t /*reg*/, uint64_t /*lanes*/, uint8_t /*bytes*/) {}
  virtual void onAmdgpuReadSgpr(const amdgpu::Wavefront *, uint32_t /*reg*/) {}  // SGPRs, VCC and TTMPs.
  virtual void onAmdgpuWriteVgprLanes(const amdgpu::Wavefront *, uint32_t /*reg*/, uint64_t /*lanes*/, uint8_t /*bytes*/) {}
  virtual void onAmdgpuWriteSgpr(const amdgpu::Wavefront *, uint32_t /*reg*/) {}
  virtual void onAmdgpuRouteMemoryInstruction(const Instruction &, amdgpu::Wavefront &) {}
  virtual void onAmdgpuMemoryAccess(const rj_memory_event &, amdgpu::Wavefront &) {}
  virtual void onAmdgpuAfterExecuteInstruction(uint64_t /*pc*/, const Instruction &, amdgpu::Wavefront &) {}

 private:
  friend class detail::Adapter;
  std::string name_;
  PluginSink sink_;
  const rj_host *host_ = nullptr;
};

namespace detail {

// A hook that cannot be named from here is private, and so overridden.
#define RJ_DETECT(hook)                                                                                       \
  template <class T, class = void>                                                                            \
  struct Has##hook : std::true_type {};                                                                       \
  template <class T>                                                                                          \
  struct Has##hook<T, std::enable_if_t<std::is_same_v<decltype(&T::onAmdgpu##hook),                           \
                                                      decltype(&ExecutionPlugin::onAmdgpu##hook)>>>           \
      : std::false_type {};
RJ_DETECT(WorkgroupDispatched)
RJ_DETECT(WorkgroupCompleted)
RJ_DETECT(WavefrontDispatched)
RJ_DETECT(WavefrontHalted)
RJ_DETECT(BarrierResolved)
RJ_DETECT(BeforeExecuteInstruction)
RJ_DETECT(ReadVgprLanes)
RJ_DETECT(ReadSgpr)
RJ_DETECT(WriteVgprLanes)
RJ_DETECT(WriteSgpr)
RJ_DETECT(RouteMemoryInstruction)
RJ_DETECT(MemoryAccess)
RJ_DETECT(AfterExecuteInstruction)
#undef RJ_DETECT

// Turns the C hooks into those of an ExecutionPlugin.
class Adapter {
 public:
  template <class T>
  static rj_hooks *create(const char *config_json) {
    auto *adapter = new Adapter;
    adapter->registers_ = std::disjunction_v<HasReadVgprLanes<T>, HasReadSgpr<T>, HasWriteVgprLanes<T>, HasWriteSgpr<T>>;
    if (std::disjunction_v<HasWorkgroupDispatched<T>, HasWorkgroupCompleted<T>, HasWavefrontDispatched<T>, HasWavefrontHalted<T>>)
      adapter->wants_ |= RJ_WANTS_WORKGROUPS;
    if (adapter->registers_ ||
        std::disjunction_v<HasBeforeExecuteInstruction<T>, HasRouteMemoryInstruction<T>, HasAfterExecuteInstruction<T>>)
      adapter->wants_ |= RJ_WANTS_RUNS;
    if (HasBarrierResolved<T>::value) adapter->wants_ |= RJ_WANTS_BARRIERS;
    if (HasMemoryAccess<T>::value) adapter->wants_ |= RJ_WANTS_GLOBAL | RJ_WANTS_LDS | RJ_WANTS_SCRATCH;
#if __cpp_exceptions
    try {
#endif
      if constexpr (std::is_constructible_v<T, const char *>) adapter->plugin_.reset(new T(config_json));
      else adapter->plugin_.reset(new T);
#if __cpp_exceptions
    } catch (const std::exception &error) {
      adapter->error_ = error.what();
    }
#endif
    (void)config_json;
    return &adapter->hooks_;
  }

  static void destroy(rj_hooks *hooks) { delete static_cast<Adapter *>(hooks->state); }

 private:
  using Wavefront = amdgpu::Wavefront;
  using Waves = std::vector<Wavefront>;

  struct Dispatch {
    uint32_t id, vgprs, sgprs, wave_size;
  };

  // The plugin, with its lock held.
  struct Entered {
    explicit Entered(void *state) : adapter(*static_cast<Adapter *>(state)), lock(adapter.mutex_, std::defer_lock) {
      if (!adapter.plugin_->concurrent()) lock.lock();
    }
    ExecutionPlugin *operator->() const { return adapter.plugin_.get(); }

    Adapter &adapter;
    std::unique_lock<std::mutex> lock;
  };

  // Calls the hooks of each instruction of a run, around that instruction's other events.
  struct Replay {
    const Entered &plugin;
    Wavefront &wave;
    const rj_run_event *run = nullptr;
    uint32_t next = 0;
    const rj_instruction *open = nullptr;

    static void report(void *state, const rj_register_access *access, bool is_write) {
      auto &[plugin, wave, run, next, open] = *static_cast<Replay *>(state);
      uint64_t lanes = rj_lanes_under(access, wave.exec_);
      if (access->reg < RJ_REGISTER_M0) {
        is_write ? plugin->onAmdgpuWriteSgpr(&wave, access->reg) : plugin->onAmdgpuReadSgpr(&wave, access->reg);
      } else if (access->reg >= RJ_REGISTER_V0 && lanes != 0) {
        uint32_t reg = access->reg - RJ_REGISTER_V0;
        is_write ? plugin->onAmdgpuWriteVgprLanes(&wave, reg, lanes, access->bytes)
                 : plugin->onAmdgpuReadVgprLanes(&wave, reg, lanes, access->bytes);
      }
    }

    void close() {
      if (open && !(open->traits & RJ_TRAITS_ENDS)) plugin->onAmdgpuAfterExecuteInstruction(open->pc, Instruction(*open), wave);
      open = nullptr;
    }

    // Opens each instruction before `end`. `operands` are those of the last.
    void advance(uint32_t end, const rj_operands_event *operands = nullptr) {
      while (run && next < end && next < run->end) {
        close();
        open = run->block->instructions.items[next++];
        plugin->onAmdgpuBeforeExecuteInstruction(open->pc, Instruction(*open), wave);
        if (plugin.adapter.registers_ && operands && next == end && open->traits & RJ_TRAITS_VARIES) {
          plugin->host_->exact_registers(plugin->host_, operands, report, this);
        } else if (plugin.adapter.registers_) {
          for (size_t i = 0; i < open->reads.count; ++i) report(this, &open->reads.items[i], false);
          for (size_t i = 0; i < open->writes.count; ++i) report(this, &open->writes.items[i], true);
        }
        if (open->memory.count) plugin->onAmdgpuRouteMemoryInstruction(Instruction(*open), wave);
      }
    }

    void finish() {
      advance(UINT32_MAX);
      close();
    }
  };

  static std::vector<Wavefront *> pick(Waves &waves, uint32_t mask) {
    std::vector<Wavefront *> picked;
    for (Wavefront &wave : waves)
      if (mask >> wave.index_ & 1) picked.push_back(&wave);
    return picked;
  }

  static const char *configure(void *state, const rj_host *host, uint32_t *wants) {
    auto &adapter = *static_cast<Adapter *>(state);
    if (!adapter.plugin_) return adapter.error_.c_str();
    adapter.plugin_->host_ = host;
    *wants = adapter.wants_;
    return nullptr;
  }

  static void init(void *state) {
    Entered plugin(state);
    plugin->sink_.host_ = plugin->host_;
    plugin->sink_.write(plugin->sink_.early_);
    plugin->onInit();
  }

  static uint32_t instruction(void *state, const rj_instruction *instruction) {
    bool is_needed = static_cast<Adapter *>(state)->registers_ && instruction->traits & RJ_TRAITS_VARIES;
    return is_needed ? RJ_WANTS_OPERANDS : 0;
  }

  static void *dispatch_begin(void *state, const rj_dispatch *d) {
    Entered plugin(state);
    uint32_t id = uint32_t(d->id);
    plugin->onAmdgpuDispatchPacketProcessed({id, d->kernel_object, d->entry_pc, d->name, d->symbol, d->grid[0], d->grid[1],
                                             d->grid[2], d->workgroup[0], d->workgroup[1], d->workgroup[2],
                                             uint32_t(d->workgroup_count), d->waves_per_workgroup, d->sgprs, d->vgprs,
                                             d->lds_bytes, d->wave_size, d->target, d->cluster[0], d->cluster[1], d->cluster[2]});
    plugin->onAmdgpuDispatchExecutionBegin(id);
    return new Dispatch{id, d->vgprs, d->sgprs, d->wave_size};
  }

  static void dispatch_end(void *state, void *dispatch) {
    std::unique_ptr<Dispatch> ended(static_cast<Dispatch *>(dispatch));
    Entered(state)->onAmdgpuDispatchExecutionEnd(ended->id);
  }

  static void *workgroup_begin(void *state, void *dispatch, const rj_workgroup *workgroup) {
    const Dispatch &own = *static_cast<Dispatch *>(dispatch);
    auto *waves = new Waves(workgroup->waves);
    for (uint32_t index = 0; index < workgroup->waves; ++index) {
      Wavefront &wave = (*waves)[index];
      uint32_t left = workgroup->work_items - index * own.wave_size;
      wave.workgroup_ = *workgroup, wave.dispatch_id_ = own.id, wave.index_ = index, wave.size_ = own.wave_size;
      wave.exec_ = UINT64_MAX >> (64 - (left < own.wave_size ? left : own.wave_size));
    }
    auto all = pick(*waves, UINT32_MAX);
    Entered plugin(state);
    plugin->onAmdgpuWorkgroupDispatched(own.id, uint32_t(workgroup->number), own.vgprs, own.sgprs, all);
    for (Wavefront &wave : *waves) plugin->onAmdgpuWavefrontDispatched(wave);
    return waves;
  }

  static void workgroup_end(void *state, void *, void *workgroup) {
    Entered plugin(state);
    std::unique_ptr<Waves> waves(static_cast<Waves *>(workgroup));
    plugin->onAmdgpuWorkgroupCompleted(waves->front().dispatch_id(), waves->front().wg_id());
  }

  static void batch(void *state, void *, void *workgroup, const rj_batch *batch) {
    Entered plugin(state);
    Waves &waves = *static_cast<Waves *>(workgroup);
    Replay replay{plugin, waves[batch->wave]};
    for (const rj_event *event = batch->events.first; event != batch->events.end; event = rj_next_event(event)) {
      switch (event->kind) {
        case RJ_EVENT_KIND_RUN:
          replay.finish();
          replay.run = reinterpret_cast<const rj_run_event *>(event);
          replay.next = event->index;
          replay.wave.exec_ = replay.run->exec;
          break;
        case RJ_EVENT_KIND_OPERANDS:
          replay.advance(event->index + 1, reinterpret_cast<const rj_operands_event *>(event));
          break;
        case RJ_EVENT_KIND_MEMORY:
          replay.advance(event->index + 1);
          plugin->onAmdgpuMemoryAccess(*reinterpret_cast<const rj_memory_event *>(event), replay.wave);
          break;
        case RJ_EVENT_KIND_BARRIER:
          if (auto *barrier = reinterpret_cast<const rj_barrier_event *>(event); barrier->op == RJ_BARRIER_OP_COMPLETE) {
            replay.advance(event->index + 1);
            replay.close();
            auto released = pick(waves, barrier->waves);
            plugin->onAmdgpuBarrierResolved(released);
          }
          break;
        case RJ_EVENT_KIND_END:
          replay.finish();
          plugin->onAmdgpuWavefrontHalted(replay.wave);
          break;
      }
    }
    replay.finish();
  }

  Adapter() {
    rj_init_hooks(&hooks_, this);
    hooks_.configure = configure;
    hooks_.init = init;
    // The host has let every other hook return, unless its thread has crashed with the lock held.
    hooks_.shutdown = [](void *state) { static_cast<Adapter *>(state)->plugin_->onShutdown(); };
    hooks_.instruction = instruction;
    hooks_.dispatch_begin = dispatch_begin;
    hooks_.dispatch_end = dispatch_end;
    hooks_.workgroup_begin = workgroup_begin;
    hooks_.workgroup_end = workgroup_end;
    hooks_.batch = batch;
  }

  rj_hooks hooks_;
  std::unique_ptr<ExecutionPlugin> plugin_;
  std::string error_;
  std::mutex mutex_;
  uint32_t wants_ = 0;
  bool registers_ = false;
};

}  // namespace detail
}  // namespace rocjitsu

#endif
