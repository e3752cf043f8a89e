// What the cases need of HIP, without its slow headers.
typedef unsigned u32;
typedef unsigned char u8;
#define DEVICE static inline __attribute__((device, always_inline))
#define SHARED __attribute__((shared))
#define TID __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define RELAXED __ATOMIC_RELAXED
#define ACQUIRE __ATOMIC_ACQUIRE
#define RELEASE __ATOMIC_RELEASE
#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define WORKGROUP __HIP_MEMORY_SCOPE_WORKGROUP
#define fence __builtin_amdgcn_fence

// Each case runs as 8 workgroups of 128 on two zeroed arrays. `verdict` is "clean", "harmless", or a part of a report.
#define CASE(name, verdict) \
  extern "C" __attribute__((global)) void name(u32* __restrict__ data, u32* __restrict__ flags, u32 rounds)

DEVICE void barrier() {
  fence(RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  fence(ACQUIRE, "workgroup");
}

// Keeps the compiler from moving or merging accesses, and emits nothing.
DEVICE void keep() { asm volatile("" ::: "memory"); }
DEVICE void use(u32 value) { asm volatile("" ::"v"(value) : "memory"); }
DEVICE u32 in_lds(void* pointer) { return (u32)(unsigned long)(__attribute__((address_space(3))) void*)pointer; }
