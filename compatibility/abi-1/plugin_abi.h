/* The interface between rocjitsu and a plugin, librocjitsu_plugin_<name>.so. docs/plugins.md is the guide.
 *
 * The ABI only grows. Structs gain fields at their end and are reached through pointers. A plugin skips the events,
 * and ignores the codes and flags, that it does not know. */
#ifndef ROCJITSU_PLUGIN_ABI_H
#define ROCJITSU_PLUGIN_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if old plugins can no longer work. */
#define RJ_ABI_VERSION 1
/* Rises whenever the ABI grows. A host takes plugins of its own revision and earlier ones. */
#define RJ_ABI_REVISION 1
#define RJ_HOOKS_MAGIC 0xff534b4f4f484a52ull

#define RJ_LIST(type) struct { type const *items; size_t count; }

/* ---- Code. All of it lasts as long as the process. ---- */

typedef struct rj_code_object {
  uint64_t base; /* What was added to the addresses in the file. */
  RJ_LIST(uint8_t) elf;
} rj_code_object;

/* 32-bit registers. The SGPRs come first, from 0. */
enum {
  RJ_REGISTER_VCC_LO = 106,
  RJ_REGISTER_VCC_HI = 107,
  RJ_REGISTER_TTMP0 = 108,
  RJ_REGISTER_M0 = 124,
  RJ_REGISTER_SCC = 125,
  RJ_REGISTER_EXEC_LO = 126,
  RJ_REGISTER_EXEC_HI = 127,
  RJ_REGISTER_FLAT_SCRATCH_LO = 128,
  RJ_REGISTER_FLAT_SCRATCH_HI = 129,
  RJ_REGISTER_XNACK_MASK_LO = 130,
  RJ_REGISTER_XNACK_MASK_HI = 131,
  RJ_REGISTER_MODE = 132,
  RJ_REGISTER_V0 = 256 /* The vector registers follow this one. a0 is accum_offset places on. */
};

enum {
  RJ_REGISTER_FLAGS_ACTIVE = 1,     /* Only those of `lanes` that are active. */
  RJ_REGISTER_FLAGS_VARIES = 2,     /* A bound: values decide the lanes or the register. See exact_registers. */
  RJ_REGISTER_FLAGS_LOADED = 4,     /* A load's result. It lands by the wait that retires the instruction. */
  RJ_REGISTER_FLAGS_CONDITIONAL = 8 /* A write that may leave the old value, as s_cmov_b32 may. */
};

/* An architectural read or write of one register. Keeping the rest of a register is neither. */
typedef struct rj_register_access {
  uint64_t lanes; /* 1 for a scalar register. */
  uint16_t reg;
  uint8_t bytes; /* A bit for each of its four bytes. */
  uint8_t flags;
} rj_register_access;

static inline uint64_t rj_lanes_under(const rj_register_access *access, uint64_t exec) {
  return access->flags & RJ_REGISTER_FLAGS_ACTIVE ? access->lanes & exec : access->lanes;
}

/* UNMARKED: the encoding asks for nothing, as with plain accesses and atomic loads and stores of LDS. */
enum { RJ_SCOPE_UNMARKED = 0, RJ_SCOPE_WORKGROUP = 1, RJ_SCOPE_DEVICE = 2, RJ_SCOPE_SYSTEM = 3 };
/* Addresses in LDS and scratch memory are offsets, and may be out of bounds. FLAT is only in an rj_memory_effect. */
enum { RJ_SPACE_GLOBAL = 0, RJ_SPACE_LDS = 1, RJ_SPACE_SCRATCH = 2, RJ_SPACE_FLAT = 3 };
enum { RJ_ACCESS_KIND_LOAD = 0, RJ_ACCESS_KIND_STORE = 1, RJ_ACCESS_KIND_ATOMIC = 2 };

typedef struct rj_memory_effect {
  uint32_t bytes; /* For each lane. 0 if a descriptor decides. */
  uint8_t kind;
  uint8_t space;
  uint8_t scope;
} rj_memory_effect;

/* Wait counters, by their names on gfx12. Before it, LOAD is vmcnt, STORE is vscnt and DS is lgkmcnt. */
enum {
  RJ_COUNTER_LOAD = 0,
  RJ_COUNTER_STORE = 1,
  RJ_COUNTER_SAMPLE = 2,
  RJ_COUNTER_BVH = 3,
  RJ_COUNTER_DS = 4,
  RJ_COUNTER_KM = 5,
  RJ_COUNTER_EXPORT = 6,
  RJ_COUNTER_ASYNC = 7,
  RJ_COUNTER_TENSOR = 8
};

/* The instruction counts in `counter` until it is complete. */
typedef struct rj_counter_use {
  uint8_t counter;
  uint8_t queue; /* Uses with the same number, below 16, complete in order. Only a wait for zero covers one with 0. */
  uint8_t limit; /* The counter's highest value. An instruction that would exceed it stalls. */
} rj_counter_use;

/* The instruction first waits until at most `most` are left in `counter`. */
typedef struct rj_wait {
  uint8_t counter;
  uint8_t most;
} rj_wait;

enum {
  RJ_TRAITS_MATRIX = 1, /* MFMA or WMMA, sparse forms included. */
  RJ_TRAITS_SCALAR = 2, /* It runs once for the wave, whatever EXEC holds. */
  RJ_TRAITS_BRANCH = 4,
  RJ_TRAITS_BARRIER = 8,        /* It signals a barrier, or waits at one. */
  RJ_TRAITS_WRITES_BACK = 0x10, /* It writes caches back, as a release does. */
  RJ_TRAITS_INVALIDATES = 0x20, /* It invalidates caches, as an acquire does. */
  RJ_TRAITS_ENDS = 0x40,        /* s_endpgm */
  RJ_TRAITS_VARIES = 0x80,      /* One of its register accesses has RJ_REGISTER_FLAGS_VARIES. */
  RJ_TRAITS_POLLS = 0x100,      /* A load or an atomic that its loop repeats until the value changes. */
  RJ_TRAITS_INDEXES = 0x200     /* M0 decides which registers it reaches. */
};

/* One instruction, as one kind of wave runs it. */
typedef struct rj_instruction {
  uint64_t pc;
  uint32_t id; /* Counts from 0. One pc has several ids if kernels or modes that differ reach it. */
  uint32_t traits;
  const char *text; /* As the disassembler prints it. */
  const char *mnemonic;
  RJ_LIST(uint8_t) encoding;
  RJ_LIST(rj_register_access) reads;
  RJ_LIST(rj_register_access) writes;
  RJ_LIST(rj_memory_effect) memory;
  RJ_LIST(rj_counter_use) counters;
  RJ_LIST(rj_wait) waits;
  const rj_code_object *code_object; /* May be null. */
  const char *target;                /* Such as "gfx950". */
  uint32_t mode;                     /* The MODE register. */
  uint16_t vector_registers;         /* How many the wave has, accumulation registers included. */
  uint16_t accum_offset;
  uint8_t wave_size;
  uint8_t cache_scope;  /* That of its write-back or invalidation. */
  uint8_t result_order; /* Loads with the same number, if it is not 0, fill registers in order. */
} rj_instruction;

/* Straight-line code whose vector instructions share one EXEC. Blocks may overlap. */
typedef struct rj_block {
  RJ_LIST(const rj_instruction *) instructions;
  RJ_LIST(void *) states; /* What each plugin's `block` hook gave, by its slot. Empty during those hooks. */
} rj_block;

typedef struct rj_source_frame {
  const char *function; /* Demangled. */
  const char *file;
  uint32_t line; /* 0 if unknown, as is `column`. */
  uint32_t column;
} rj_source_frame;

typedef struct rj_source_location {
  const char *function; /* The demangled symbol that holds the instruction, or empty. */
  uint64_t offset;      /* From that symbol's start. */
  RJ_LIST(rj_source_frame) frames; /* Its line, then each call that it was inlined into. */
  bool approximate;                /* It has no line, and the frames are those of the nearest that has. */
} rj_source_location;

/* ---- Events. A run says which instructions ran, and their other events follow it, in order. Two can be about an
 * instruction that an earlier batch has run: a barrier's DEPART, and the rest of an instruction's accesses when one
 * of them has ended a batch. ---- */

enum {
  RJ_EVENT_KIND_RUN = 1,
  RJ_EVENT_KIND_MEMORY = 2,
  RJ_EVENT_KIND_BARRIER = 3,
  RJ_EVENT_KIND_OPERANDS = 4,
  RJ_EVENT_KIND_END = 5
};

/* How every event starts. */
typedef struct rj_event {
  uint16_t kind;
  uint16_t size;  /* The bytes up to the next event. */
  uint32_t index; /* The instruction's place in its block. */
  const rj_instruction *instruction;
} rj_event;

static inline const rj_event *rj_next_event(const rj_event *event) {
  return (const rj_event *)((const char *)event + event->size);
}

/* The dwords at one of an event's `_at` fields, or null. */
static inline const uint32_t *rj_event_dwords(const rj_event *event, uint32_t at) {
  return at ? (const uint32_t *)((const char *)event + at) : NULL;
}

/* The instructions of `block` from header.index up to `end` ran. A batch that ends inside a block cuts its run. */
typedef struct rj_run_event {
  rj_event header;
  const rj_block *block;
  uint64_t exec; /* As the block began. */
  uint32_t end;
} rj_run_event;

/* Some lanes access one space. Lanes that are out of a buffer's range are left out. An access becomes several events
 * if its lanes lie in different spaces or far apart. A copy between LDS and global memory is a load and a store. */
typedef struct rj_memory_event {
  rj_event header;
  uint64_t lanes; /* 1 for an access that the wave makes once. */
  uint64_t base;
  uint32_t bytes; /* For each lane. */
  int32_t stride;
  uint16_t offsets_at; /* `width` offsets from `base`. */
  uint16_t data_at;    /* `width` values for each dword of data. An atomic has those of each operand in turn. */
  uint16_t results_at; /* `width` values for each dword that was loaded. */
  uint8_t kind;
  uint8_t space;
  uint8_t width; /* The wave size, or 1. */
  uint8_t data_dwords;
  uint8_t effect;      /* Its index in the instruction's `memory`. */
  uint8_t first_dword; /* The dwords of the lane's access that come before this part, and go elsewhere. */
} rj_memory_event;

static inline uint64_t rj_lane_address(const rj_memory_event *access, unsigned lane) {
  const uint32_t *offsets = rj_event_dwords(&access->header, access->offsets_at);
  return access->base + (offsets ? (uint64_t)offsets[lane] : (uint64_t)((int64_t)lane * access->stride));
}

enum { RJ_BARRIER_KIND_WORKGROUP = 0, RJ_BARRIER_KIND_NAMED = 1, RJ_BARRIER_KIND_CLUSTER = 2, RJ_BARRIER_KIND_GWS = 3 };

enum {
  RJ_BARRIER_OP_ARRIVE = 0,
  RJ_BARRIER_OP_COMPLETE = 1, /* The wave's signal, leaving or ending was the last that a workgroup or named barrier needed. */
  RJ_BARRIER_OP_DEPART = 2,   /* It has got past its wait. s_barrier is an arrival and a departure. */
  RJ_BARRIER_OP_INIT = 3,
  RJ_BARRIER_OP_JOIN = 4,
  RJ_BARRIER_OP_LEAVE = 5
};

typedef struct rj_barrier_event {
  rj_event header;
  uint32_t id;    /* Of a named barrier, or of a resource of the global wave sync unit. */
  uint32_t waves; /* For COMPLETE, a bit for each wave that the barrier lets through. */
  uint8_t op;
  uint8_t barrier;
} rj_barrier_event;

/* The values of the registers that an instruction is about to read. */
typedef struct rj_operands_event {
  rj_event header;
  uint64_t exec;
  uint32_t values_at; /* For each of `reads`: a dword if it is scalar, else one for every lane. */
} rj_operands_event;

/* The wave's last event. A wave that is abandoned because another has faulted has none. */
typedef struct rj_end_event {
  rj_event header;
  bool faulted; /* The instruction faulted, and its results mean nothing. */
} rj_end_event;

/* ---- Work. It is valid during the call, except that a dispatch's strings last. ---- */

/* Where a dispatch or a transfer stands among all the others. */
typedef struct rj_order {
  uint64_t position; /* Counts from 1 in its queue. */
  /* For each queue, the position up to which its work is complete before this starts: by the barrier bit, or because
   * a signal has said so. Work that merely happens to be over does not count. */
  RJ_LIST(uint64_t) clock;
  uint32_t queue;
} rj_order;

/* How a dispatch's caches behave, which decides what its atomics and fences compile to. */
enum {
  RJ_CACHES_MARKED_STORES = 1,      /* An atomic store shows its scope. Otherwise it looks like a plain one. */
  RJ_CACHES_WRITE_BACK = 2,         /* A plain store reaches the rest of the device only after a write-back. */
  RJ_CACHES_SHARED_BY_WORKGROUP = 4 /* A workgroup's waves see each other's global stores with no wait. */
};

typedef struct rj_dispatch {
  uint64_t id; /* Counts from 1. */
  rj_order order;
  uint64_t kernel_object; /* The address of the kernel descriptor. */
  uint64_t entry_pc;
  uint64_t kernarg_address;
  uint64_t workgroup_count;
  const char *name; /* Demangled, without its parameters. Empty if unknown, as is `symbol`. */
  const char *symbol;
  const char *target;
  uint32_t grid[3]; /* In work-items. */
  uint32_t workgroup[3];
  uint32_t cluster[3]; /* In workgroups. */
  uint32_t wave_size;
  uint32_t waves_per_workgroup;
  uint32_t sgprs;
  uint32_t vgprs;              /* Accumulation registers included. */
  uint32_t id_vgprs;           /* How many VGPRs, from v0, start with work-item ids. */
  uint32_t lds_bytes;          /* What was asked for, static and dynamic together. */
  uint32_t scratch_bytes;      /* What was asked for, for each lane. */
  uint64_t initial_scalars[4]; /* A bit for each scalar register that starts with a defined value. */
  uint8_t descriptor[64];
  uint32_t device; /* Tells the host's `read` whose memory is meant. */
  uint32_t caches;
} rj_dispatch;

typedef struct rj_workgroup {
  uint64_t number; /* In the grid, where x runs fastest. */
  uint32_t position[3];
  uint32_t waves; /* Fewer than the dispatch says at the grid's edge. */
  uint32_t work_items;
} rj_workgroup;

/* What one wave did, with no other wave of its workgroup running meanwhile. */
typedef struct rj_batch {
  struct { const rj_event *first, *end; } events;
  RJ_LIST(uint8_t) lds; /* The workgroup's, as the batch ends, in the whole blocks that hardware hands out. */
  uint32_t wave;        /* Its index in its workgroup. */
} rj_batch;

/* A copy or a fill by a DMA engine. The runtime does others with kernels. */
typedef struct rj_transfer {
  rj_order order;
  uint64_t source; /* 0 for a fill. */
  uint64_t destination;
  uint64_t bytes;
} rj_transfer;

enum {
  RJ_ALLOCATION_KIND_MAPPING = 0, /* Pages that the driver maps for a device. */
  RJ_ALLOCATION_KIND_RUNTIME = 1, /* What the HSA runtime hands out, from a mapping. */
  RJ_ALLOCATION_KIND_PROGRAM = 2  /* What HIP makes in its own ways. It may lie inside one of the runtime's. */
};

/* Memory that has come or gone. */
typedef struct rj_allocation {
  uint64_t address;
  uint64_t bytes;       /* As requested. When memory is freed, only a mapping has a size. */
  const char *function; /* Such as "hipMallocAsync". */
  uint32_t kind;
  bool freed;
  uint64_t red_zone; /* The bytes after it that belong to nothing. */
} rj_allocation;

/* ---- The host and the plugin. ---- */

/* What a plugin wants to be told. It may also get what other plugins want. */
enum {
  RJ_WANTS_WORKGROUPS = 1, /* The workgroup hooks, and end events. Wanting any event in `configure` implies it. */
  RJ_WANTS_RUNS = 2,       /* It cannot be asked for single instructions. */
  RJ_WANTS_BARRIERS = 4,
  RJ_WANTS_LDS = 8, /* Memory events in this space. */
  RJ_WANTS_GLOBAL = 0x10,
  RJ_WANTS_SCRATCH = 0x20,
  RJ_WANTS_DATA = 0x40,    /* The data of stores and atomics in those events. */
  RJ_WANTS_RESULTS = 0x80, /* The results of loads and atomics in those events. */
  /* Batches come in an order that agrees with global memory, on any number of threads. A store, and an arrival at a
   * barrier that spans workgroups, is delivered before anyone can see it. An atomic or a load that bypasses a cache
   * comes alone in its batch, while no other that overlaps it can happen. */
  RJ_WANTS_ORDER = 0x100,
  RJ_WANTS_OPERANDS = 0x200,    /* Operands events. Such an instruction starts a block. */
  RJ_WANTS_REACHED = 0x400,     /* The `reached` hook. */
  RJ_WANTS_ALLOCATIONS = 0x800, /* The `allocation` hook, for more than mappings. */
  /* A store or an atomic in LDS ends its batch, which is delivered before it takes effect. An atomic whose results are
   * recorded, as those of a flat one are with ORDER, is the exception. */
  RJ_WANTS_LDS_ORDER = 0x1000
};

/* What the host does for one plugin. It lasts as long as the process. */
typedef struct rj_host rj_host;
struct rj_host {
  uint32_t revision;
  uint32_t slot; /* The plugin's index in a block's `states`. */
  void *state;
  /* The instance is the launcher's, made before the program starts and then destroyed. This is the time to empty
   * output files, which the program's processes then add to. */
  bool is_trial;
  /* Writes to the plugin's sinks, in one piece. */
  void (*write)(const rj_host *host, const char *text, size_t bytes);
  /* Says that the plugin has found something, for --error-exitcode. */
  void (*found)(const rj_host *host);
  /* Copies global memory as it is now. Gives false if some of it is not mapped. */
  bool (*read)(const rj_host *host, uint32_t device, uint64_t address, void *to, size_t bytes);
  const rj_instruction *(*instruction)(const rj_host *host, uint32_t id);
  const rj_source_location *(*locate)(const rj_host *host, const rj_instruction *instruction);
  /* Calls `each` for every read, then for every write, with the register and lanes that it really reached. */
  void (*exact_registers)(const rj_host *host, const rj_operands_event *operands,
                          void (*each)(void *state, const rj_register_access *access, bool is_write), void *state);
};

/* What rocjitsu_plugin_create gives. A hook may be null. Any number of threads call the hooks at once, but only one
 * at a time for one workgroup. */
typedef struct rj_hooks {
  uint64_t magic;
  uint32_t size;
  uint32_t revision;
  void *state; /* Every hook gets it first. */
  /* Checks the arguments and sets `wants`. Gives null, or why the plugin cannot run. */
  const char *(*configure)(void *state, const rj_host *host, uint32_t *wants);
  void (*init)(void *state);     /* Before all the following. */
  void (*shutdown)(void *state); /* After all the following, when the process ends in whatever way. */
  /* When an instruction is first translated. Gives what is wanted of it besides the plugin's `wants`. */
  uint32_t (*instruction)(void *state, const rj_instruction *instruction);
  /* When a block is first translated, if the plugin wants workgroups. */
  void *(*block)(void *state, const rj_block *block);
  /* Its result is the `dispatch` of the hooks below. Likewise `workgroup_begin`. */
  void *(*dispatch_begin)(void *state, const rj_dispatch *dispatch);
  void (*dispatch_end)(void *state, void *dispatch);
  /* When a dispatch first gets to an instruction for which RJ_WANTS_REACHED was given. */
  void (*reached)(void *state, void *dispatch, const rj_instruction *instruction);
  void *(*workgroup_begin)(void *state, void *dispatch, const rj_workgroup *workgroup);
  void (*workgroup_end)(void *state, void *dispatch, void *workgroup);
  void (*batch)(void *state, void *dispatch, void *workgroup, const rj_batch *batch);
  void (*transfer)(void *state, const rj_transfer *transfer); /* Before it happens. */
  void (*allocation)(void *state, const rj_allocation *allocation);
} rj_hooks;

/* Sets up a table that has no hooks yet. */
static inline void rj_init_hooks(rj_hooks *hooks, void *state) {
  for (size_t byte = 0; byte < sizeof *hooks; ++byte) ((char *)hooks)[byte] = 0;
  hooks->magic = RJ_HOOKS_MAGIC;
  hooks->size = sizeof *hooks;
  hooks->revision = RJ_ABI_REVISION;
  hooks->state = state;
}

typedef struct PluginMetadata {
  int abi;
  const char *name;
  const char *contact;
  const char *version;
  /* {"argument": {"type": "string" | "number" | "boolean", "description": ..., "default": ...}}. An argument without
   * a default is required. A string with "format": "path" is made absolute. */
  const char *config_schema;
} PluginMetadata;

#define RJ_EXPORT __attribute__((visibility("default")))

RJ_EXPORT const PluginMetadata *rocjitsu_plugin_metadata(void);
/* `config_json` has every argument of the schema. Gives an rj_hooks, or null for failure. */
RJ_EXPORT void *rocjitsu_plugin_create(const char *config_json);
RJ_EXPORT void rocjitsu_plugin_destroy(void *hooks);

#ifdef __cplusplus
}
#endif

/* Defines the three exports, from `rj_hooks *create(const char *config_json)` and `void destroy(rj_hooks *)`. */
#define ROCJITSU_DEFINE_C_PLUGIN(create, destroy, name, contact, version, config_schema)            \
  const PluginMetadata *rocjitsu_plugin_metadata(void) {                                            \
    static const PluginMetadata metadata = {RJ_ABI_VERSION, name, contact, version, config_schema}; \
    return &metadata;                                                                               \
  }                                                                                                 \
  void *rocjitsu_plugin_create(const char *config_json) { return create(config_json); }             \
  void rocjitsu_plugin_destroy(void *hooks) { destroy((rj_hooks *)hooks); }

#ifdef __cplusplus
#include "execution_plugin.h"
/* `Class` derives from rocjitsu::ExecutionPlugin, and is constructed from `const char *config_json` or from nothing. */
#define ROCJITSU_DEFINE_PLUGIN(Class, name, contact, version, config_schema)                                          \
  ROCJITSU_DEFINE_C_PLUGIN(::rocjitsu::detail::Adapter::create<Class>, ::rocjitsu::detail::Adapter::destroy, name, \
                           contact, version, config_schema)
#else
/* The plugin has the functions prefix_create and prefix_destroy. */
#define ROCJITSU_DEFINE_PLUGIN(prefix, name, contact, version, config_schema) \
  ROCJITSU_DEFINE_C_PLUGIN(prefix##_create, prefix##_destroy, name, contact, version, config_schema)
#endif

#endif
