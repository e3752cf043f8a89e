// @generated from crates/rj-capi by `UPDATE_SNAPSHOTS=1 cargo test -p rj-capi`.
//
// rocjitsu's C API; see docs/c-api.md. A null or invalid argument gives a status, or 0 or null from a function
// that has none. A new handle is null after a failure.

#ifndef ROCJITSU_ROCJITSU_H
#define ROCJITSU_ROCJITSU_H

#include <stddef.h>
#include <stdint.h>

// The same in basic blocks. One starts at each function, at each target of a branch, and after each branch.
typedef struct rj_code_basic_block_list_t rj_code_basic_block_list_t;

typedef struct rj_code_basic_block_t rj_code_basic_block_t;

// It decodes for its target's usual wave size.
typedef struct rj_code_decoder_t rj_code_decoder_t;

// A code object, an offload bundle, an executable or a shared library.
typedef struct rj_code_executable_t rj_code_executable_t;

// The instructions of a code object's executable sections, in order.
typedef struct rj_code_inst_list_t rj_code_inst_list_t;

// One from a decoder is the caller's. One from a list or a block lasts as long as either does.
typedef struct rj_code_inst_t rj_code_inst_t;

// One ELF file of GPU code. It does not depend on the executable that it came from.
typedef struct rj_code_object_t rj_code_object_t;

// A daemon in a child process, which ends with this one at the latest.
typedef struct rj_daemon_t rj_daemon_t;

// A GPU or a RISC-V hart. Any thread may use it, and calls wait for a step or a run that is under way.
typedef struct rj_vm_t rj_vm_t;

// One of `ROCJITSU_STATUS_*`. After any but success, `rj_last_error` gives the cause.
typedef int32_t rj_status_t;

// One of `ROCJITSU_CODE_TARGET_*`.
typedef int32_t rj_code_target_id_t;

// One word of machine code.
typedef uint32_t rj_code_binary_inst_t;

typedef struct rj_code_dbt_options_t {
  rj_code_target_id_t guest_target;
  rj_code_target_id_t host_target;
} rj_code_dbt_options_t;

// One of `RJ_DAEMON_STATUS_*`.
typedef int32_t rj_daemon_status_t;

// One of `RJ_VM_MODE_*`.
typedef int32_t rj_vm_mode_t;

// A file descriptor.
typedef int rj_handle_t;

typedef struct rj_vm_cmd_t {
  // The number of an `AMDKFD_IOC_*` request.
  uint32_t cmd;
  // Its structure. Any bytes after that stand in for the array that it points to.
  void *buf;
  size_t buf_size;
  // Set to 0, or to a negated errno.
  int32_t result;
  // Set to -1. See `rj_vm_get_shared_mem`.
  rj_handle_t shared_handle;
  // Not used.
  rj_handle_t in_handle;
} rj_vm_cmd_t;

// The arguments of `mmap`, and its results.
typedef struct rj_vm_map_t {
  uint64_t addr;
  uint64_t length;
  int64_t offset;
  uint32_t prot;
  uint32_t flags;
  uint64_t mapped_addr;
  int32_t map_errno;
} rj_vm_map_t;

typedef struct rj_vm_unmap_t {
  uint64_t addr;
  uint64_t length;
} rj_vm_unmap_t;

// Its fields have the names of a config's `device` keys.
typedef struct rj_vm_gpu_info_t {
  // Set to 1.
  uint32_t present;
  uint32_t gpu_id;
  uint32_t gfx_target_version;
  uint32_t vendor_id;
  uint32_t device_id;
  uint32_t family_id;
  uint64_t unique_id;
  uint32_t location_id;
  uint32_t domain;
  uint64_t hive_id;
  uint32_t drm_render_minor;
  uint32_t revision_id;
  uint32_t pci_revision_id;
  uint32_t simd_count;
  uint32_t max_waves_per_simd;
  uint32_t num_shader_engines;
  uint32_t num_shader_arrays_per_engine;
  uint32_t num_cu_per_sh;
  uint32_t simd_per_cu;
  uint32_t wave_front_size;
  uint32_t num_xcc;
  uint32_t max_slots_scratch_cu;
  uint64_t local_mem_size;
  uint32_t vram_type;
  uint32_t lds_size_kb;
  uint32_t mem_width;
  uint32_t mem_clk_max;
  uint32_t l1_size_kb;
  uint32_t l1_line_size;
  uint32_t l1_assoc;
  uint32_t l2_size_kb;
  uint32_t l2_line_size;
  uint32_t l2_assoc;
  uint32_t num_sdma_engines;
  uint32_t num_sdma_xgmi_engines;
  uint32_t num_cp_queues;
  uint32_t max_engine_clk_fcompute;
  uint32_t capability;
  uint32_t capability2;
  uint64_t debug_prop;
  uint32_t fw_version;
  uint32_t sdma_fw_version;
  char marketing_name[128];
} rj_vm_gpu_info_t;

typedef struct rj_vm_launch_t {
  // The symbol or the C++ name. Of several, the one that was loaded last.
  const char *kernel;
  // In workgroups.
  uint32_t grid[3];
  // In work-items.
  uint32_t block[3];
  uint32_t dynamic_lds_bytes;
  uint32_t argument_count;
  // A pointer to each argument's value, as for `hipModuleLaunchKernel`.
  const void *const *arguments;
} rj_vm_launch_t;

#define ROCJITSU_CODE_TARGET_GFX90A 0

#define ROCJITSU_CODE_TARGET_GFX942 1

#define ROCJITSU_CODE_TARGET_GFX950 2

#define ROCJITSU_CODE_TARGET_GFX1200 3

#define ROCJITSU_CODE_TARGET_GFX1201 4

#define ROCJITSU_CODE_TARGET_GFX1250 5

#define ROCJITSU_CODE_TARGET_GFX1100 7

#define ROCJITSU_CODE_TARGET_GFX908 8

#define ROCJITSU_CODE_TARGET_GFX1010 9

#define ROCJITSU_CODE_TARGET_GFX1030 10

#define ROCJITSU_CODE_TARGET_GFX1150 11

// For decoders only.
#define ROCJITSU_CODE_TARGET_RV64I 12

#define ROCJITSU_CODE_TARGET_GFX1151 64

#define ROCJITSU_CODE_TARGET_INVALID 2147483647

#define RJ_DAEMON_STATUS_STOPPED 0

#define RJ_DAEMON_STATUS_STARTING 1

#define RJ_DAEMON_STATUS_RUNNING 2

#define RJ_DAEMON_STATUS_STOPPING 3

#define RJ_DAEMON_STATUS_ERROR 4

#define ROCJITSU_STATUS_SUCCESS 0

#define ROCJITSU_STATUS_ERROR 1

#define ROCJITSU_STATUS_INVALID_ARGUMENT 2

#define ROCJITSU_STATUS_OUT_OF_RESOURCES 3

#define ROCJITSU_STATUS_INVALID_CODE_OBJECT 4

#define ROCJITSU_STATUS_INVALID_FILE 5

#define ROCJITSU_STATUS_UNSUPPORTED 6

// With no driver: the caller steps it, and it runs the config's `vm.programs` and what is enqueued.
#define RJ_VM_MODE_DEFAULT 0

// With the driver open, for `rj_vm_execute`. Its queues run by themselves.
#define RJ_VM_MODE_LOCAL 1

// The same as local. To serve other processes, use `rj_daemon_start`.
#define RJ_VM_MODE_DAEMON 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The release, such as "0.1.0".
const char *rj_get_version_string(void);

rj_status_t rj_code_decoder_create(rj_code_target_id_t target, struct rj_code_decoder_t **decoder);

// By a name such as "gfx950" or "rv64i".
rj_status_t rj_code_decoder_create_for_target(const char *target_id, struct rj_code_decoder_t **decoder);

// Decodes the instruction that starts at `binary_inst`. Free it with `rj_code_inst_destroy`.
rj_status_t rj_code_decoder_decode(const struct rj_code_decoder_t *decoder,
                                   const rj_code_binary_inst_t *binary_inst,
                                   struct rj_code_inst_t **inst);

// Frees an instruction that `rj_code_decoder_decode` gave. Null does nothing.
void rj_code_inst_destroy(struct rj_code_inst_t *inst);

// It lasts as long as the instruction. Null gives null.
const char *rj_code_inst_mnemonic(const struct rj_code_inst_t *inst);

// In bytes. Null gives 0.
uint32_t rj_code_inst_size(const struct rj_code_inst_t *inst);

// Writes LLVM's text for the instruction. If that and its zero do not fit, the call is out of resources.
rj_status_t rj_code_inst_disassemble(const struct rj_code_inst_t *inst, char *buf, uint32_t buf_size);

// The next instruction of the same basic block, or null.
const struct rj_code_inst_t *rj_code_inst_next(const struct rj_code_inst_t *inst);

// The code object must run on the target.
rj_status_t rj_code_inst_list_create(const struct rj_code_object_t *obj,
                                     rj_code_target_id_t target_id,
                                     struct rj_code_inst_list_t **inst_list);

// The instruction with this index, or null past the end.
const struct rj_code_inst_t *rj_code_inst_list_at(const struct rj_code_inst_list_t *list, uint32_t index);

// The code object must run on the target.
rj_status_t rj_code_basic_block_list_create(const struct rj_code_object_t *obj,
                                            rj_code_target_id_t target_id,
                                            struct rj_code_basic_block_list_t **list);

uint32_t rj_code_basic_block_list_size(const struct rj_code_basic_block_list_t *list);

// The new handle is retained once: destroy it, and release it. It may outlive the list.
rj_status_t rj_code_basic_block_list_get(const struct rj_code_basic_block_list_t *list,
                                         uint32_t index,
                                         struct rj_code_basic_block_t **block);

// In bytes from the start of its section.
uint64_t rj_code_basic_block_start_offset(const struct rj_code_basic_block_t *block);

// In bytes.
uint32_t rj_code_basic_block_size(const struct rj_code_basic_block_t *block);

uint32_t rj_code_basic_block_num_instructions(const struct rj_code_basic_block_t *block);

const struct rj_code_inst_t *rj_code_basic_block_first_inst(const struct rj_code_basic_block_t *block);

rj_status_t rj_code_executable_create(const char *path, struct rj_code_executable_t **exec);

// How many of its code objects run on the target. A bad argument gives 0.
uint32_t rj_code_executable_num_code_objects(const struct rj_code_executable_t *exec, rj_code_target_id_t target);

// The new handle is retained once: destroy it, and release it.
rj_status_t rj_code_executable_get_code_object(const struct rj_code_executable_t *exec,
                                               rj_code_target_id_t target,
                                               uint32_t index,
                                               struct rj_code_object_t **obj);

// Gives the ELF file's bytes, which last as long as the handle.
rj_status_t rj_code_object_bytes(const struct rj_code_object_t *obj, const void **bytes, size_t *size);

// Translates every kernel, or fails with the first that it refuses.
rj_status_t rj_code_translate(const struct rj_code_object_t *source,
                              const struct rj_code_dbt_options_t *options,
                              struct rj_code_object_t **translated);

// Serves the GPUs of a config, and returns once `rocjitsu --attach SOCKET_PATH` can join.
// What a dead daemon has left at the path is replaced; anything else there is an error.
rj_status_t rj_daemon_start(const char *json, const char *socket_path, struct rj_daemon_t **daemon);

// Ends the daemon, removes its files and frees the handle. Its clients fail. Null does nothing.
rj_status_t rj_daemon_stop(struct rj_daemon_t *daemon);

// Running, or error if its process has ended. Null is stopped.
rj_daemon_status_t rj_daemon_status(const struct rj_daemon_t *daemon);

// Why this thread's last failed call failed, or "". The text lasts until another of its calls fails.
const char *rj_last_error(void);

// Makes a VM from a config file, in JSON or as a FlatBuffer, or from the name of a built-in one.
rj_status_t rj_vm_create(const char *json_path, rj_vm_mode_t mode, struct rj_vm_t **vm);

rj_status_t rj_vm_create_from_string(const char *json, rj_vm_mode_t mode, struct rj_vm_t **vm);

// Replaces the VM's plugins with those of a whole config. Call it before the VM is used.
// Plugins are sought in `plugin_dir`, unless it is null or empty, before the usual places.
rj_status_t rj_vm_load_plugins(const struct rj_vm_t *vm, const char *config_json, const char *plugin_dir);

// Takes one step: an instruction of a hart, or a fixed amount of a GPU's work that takes about a millisecond.
// `active`, which may be null, is set to whether another would do anything. A fault is an error.
rj_status_t rj_vm_step(const struct rj_vm_t *vm, int *active);

// Takes steps until the work is done, the config's `max_ticks` have been taken, or `rj_vm_request_exit` is called.
// `ticks_executed`, which may be null, is set to how many it took. With a driver, it only waits for that request.
rj_status_t rj_vm_run(const struct rj_vm_t *vm, uint64_t *ticks_executed);

// Has the current or the next `rj_vm_run` return soon. A later one goes on from there. `reason` is not used.
void rj_vm_request_exit(const struct rj_vm_t *vm, const char *reason);

// Gives the status of a hart's program as a shell would, or fails if it has not ended.
rj_status_t rj_vm_exit_status(const struct rj_vm_t *vm, int *status);

// Saves the VM, in the middle of a kernel too. A failure leaves the path as it was.
// The VM counts its own steps, so `tick` is not used.
rj_status_t rj_vm_save_checkpoint(const struct rj_vm_t *vm, const char *path, uint64_t tick);

// Makes a VM, in the default mode, from a checkpoint. One that is missing, damaged or newer is an invalid file.
rj_status_t rj_vm_restore_checkpoint(const char *path, struct rj_vm_t **vm);

// Opens the device again after it was closed. `client_pid` must be 0 or this process's. `process_id` may be null.
rj_status_t rj_vm_device_open(const struct rj_vm_t *vm, int32_t client_pid, uint32_t *process_id);

// Destroys the process's queues and events, and ends the waits on them.
rj_status_t rj_vm_device_close(const struct rj_vm_t *vm, uint32_t process_id);

rj_status_t rj_vm_close_all_devices(const struct rj_vm_t *vm);

// Makes an ioctl. The call succeeds whenever the driver has answered, and `result` has the answer.
rj_status_t rj_vm_execute_as(const struct rj_vm_t *vm, uint32_t process_id, struct rj_vm_cmd_t *cmd);

rj_status_t rj_vm_execute(const struct rj_vm_t *vm, struct rj_vm_cmd_t *cmd);

// Maps what the driver has given an offset for.
rj_status_t rj_vm_device_map_as(const struct rj_vm_t *vm, uint32_t process_id, struct rj_vm_map_t *map);

rj_status_t rj_vm_device_map(const struct rj_vm_t *vm, struct rj_vm_map_t *map);

// Use it in place of `munmap`, for all memory that the driver has been told of.
rj_status_t rj_vm_device_unmap_as(const struct rj_vm_t *vm, uint32_t process_id, const struct rj_vm_unmap_t *unmap);

rj_status_t rj_vm_device_unmap(const struct rj_vm_t *vm, const struct rj_vm_unmap_t *unmap);

// Gives a file that holds the memory at an `mmap` offset. It is the VM's, until the device is closed.
rj_status_t rj_vm_get_shared_mem_as(const struct rj_vm_t *vm, uint32_t process_id, int64_t offset, rj_handle_t *handle);

rj_status_t rj_vm_get_shared_mem(const struct rj_vm_t *vm, int64_t offset, rj_handle_t *handle);

// The driver's id of the first GPU. Those of the others follow it.
rj_status_t rj_vm_gpu_id(const struct rj_vm_t *vm, uint32_t *gpu_id);

rj_status_t rj_vm_gpu_info(const struct rj_vm_t *vm, struct rj_vm_gpu_info_t *info);

// A folder like `/sys/class/kfd/kfd/topology`. It and its name last as long as the VM.
rj_status_t rj_vm_topology_path(const struct rj_vm_t *vm, const char **path);

// The same for `/sys/class/drm`.
rj_status_t rj_vm_drm_path(const struct rj_vm_t *vm, const char **path);

// Gives the address of zeroed GPU memory. It is the same in a restored VM.
rj_status_t rj_vm_allocate(const struct rj_vm_t *vm, uint64_t size, uint64_t *address);

rj_status_t rj_vm_free(const struct rj_vm_t *vm, uint64_t address);

// Copies into the memory of a GPU or a hart.
rj_status_t rj_vm_write_memory(const struct rj_vm_t *vm, uint64_t address, const void *bytes, size_t size);

// Copies out of the memory of a GPU or a hart.
rj_status_t rj_vm_read_memory(const struct rj_vm_t *vm, uint64_t address, void *bytes, size_t size);

// Makes the code object's kernels ready to enqueue. The VM keeps a copy.
rj_status_t rj_vm_load_code_object(const struct rj_vm_t *vm, const struct rj_code_object_t *obj);

// Adds a launch, which starts when those before it have ended. The arguments are copied now.
rj_status_t rj_vm_enqueue(const struct rj_vm_t *vm, const struct rj_vm_launch_t *launch);

// A handle is freed once it has been destroyed, and released as often as it was retained. Null does nothing.
void rj_code_basic_block_list_retain(rj_code_basic_block_list_t *handle);
void rj_code_basic_block_list_release(rj_code_basic_block_list_t *handle);
void rj_code_basic_block_list_destroy(rj_code_basic_block_list_t *handle);

void rj_code_basic_block_retain(rj_code_basic_block_t *handle);
void rj_code_basic_block_release(rj_code_basic_block_t *handle);
void rj_code_basic_block_destroy(rj_code_basic_block_t *handle);

void rj_code_decoder_retain(rj_code_decoder_t *handle);
void rj_code_decoder_release(rj_code_decoder_t *handle);
void rj_code_decoder_destroy(rj_code_decoder_t *handle);

void rj_code_executable_retain(rj_code_executable_t *handle);
void rj_code_executable_release(rj_code_executable_t *handle);
void rj_code_executable_destroy(rj_code_executable_t *handle);

void rj_code_inst_list_retain(rj_code_inst_list_t *handle);
void rj_code_inst_list_release(rj_code_inst_list_t *handle);
void rj_code_inst_list_destroy(rj_code_inst_list_t *handle);

void rj_code_object_retain(rj_code_object_t *handle);
void rj_code_object_release(rj_code_object_t *handle);
void rj_code_object_destroy(rj_code_object_t *handle);

void rj_vm_retain(rj_vm_t *handle);
void rj_vm_release(rj_vm_t *handle);
void rj_vm_destroy(rj_vm_t *handle);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ROCJITSU_ROCJITSU_H */
