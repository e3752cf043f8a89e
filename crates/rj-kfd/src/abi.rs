//! The argument layouts of `linux/kfd_ioctl.h` and `drm/amdgpu_drm.h`.

use zerocopy::{FromBytes, Immutable, IntoBytes};

macro_rules! layouts {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, FromBytes, Immutable, IntoBytes)]
        #[repr(C)]
        pub(crate) struct $name { $(pub $field: $type),* }
    )*};
}

layouts! {
    Version { major: u32, minor: u32 }
    Id { id: u32, pad: u32 }
    Handle { handle: u64 }
    PerGpu { value: u64, gpu_id: u32, pad: u32 }
    AcquireVm { drm_fd: u32, gpu_id: u32 }
    GpuSetting { values: [u64; 2], gpu_id: u32, rest: [u32; 3] }
    ClockCounters { gpu: u64, cpu: u64, system: u64, system_hz: u64, gpu_id: u32, pad: u32 }
    Apertures { lds: [u64; 2], scratch: [u64; 2], gpuvm: [u64; 2], gpu_id: u32, pad: u32 }
    AperturesArgs { pointer: u64, count: u32, pad: u32 }
    TileConfig { pointers: [u64; 2], counts: [u32; 2], gpu_id: u32, gb_addr_config: u32, banks: u32, ranks: u32 }
    RuntimeEnable { r_debug: u64, mode: u32, capabilities: u32 }
    Xnack { enabled: i32 }

    CreateQueue {
        ring: u64, write_pointer: u64, read_pointer: u64, doorbell_offset: u64,
        ring_bytes: u32, gpu_id: u32, kind: u32, percentage: u32, priority: u32, queue_id: u32,
        eop: [u64; 2], save_area: u64,
    }
    UpdateQueue { ring: u64, queue_id: u32, ring_bytes: u32, percentage: u32, priority: u32 }
    Gws { queue_id: u32, count: u32, first: u32, pad: u32 }
    SaveAreaHeader { wave_state: [u32; 4], debug: [u32; 2], error_payload: u64, error_event: u32, reserved: u32 }

    CreateEvent { page: u64, trigger: u32, kind: u32, auto_reset: u32, node: u32, id: u32, slot: u32 }
    WaitEvents { pointer: u64, count: u32, all: u32, timeout_ms: u32, result: u32 }
    EventData { data: [u64; 4], extension: u64, id: u32, pad: u32 }
    MemoryException { not_present: u32, read_only: u32, no_execute: u32, imprecise: u32, address: u64, gpu_id: u32, error: u32 }
    HardwareException { reset_type: u32, reset_cause: u32, memory_lost: u32, gpu_id: u32, unused: [u64; 2] }

    Allocate { address: u64, size: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32 }
    MapMemory { handle: u64, gpu_ids: u64, count: u32, done: u32 }
    DmabufInfo { size: u64, metadata: u64, metadata_size: u32, gpu_id: u32, flags: u32, fd: i32 }
    ImportDmabuf { address: u64, handle: u64, gpu_id: u32, fd: i32 }
    ExportDmabuf { handle: u64, flags: u32, fd: i32 }
    Svm { address: u64, size: u64, operation: u32, count: u32 }
    SvmAttribute { kind: u32, value: u32 }

    DrmVersion { numbers: [u32; 4], strings: [[u64; 2]; 3] }
    DrmClient { index: u32, authenticated: u32 }
    DrmCapability { capability: u64, value: u64 }
    Prime { handle: u32, flags: u32, fd: i32 }
    GemVa { handle: u32, pad: u32, operation: u32, flags: u32, address: u64, offset: u64, size: u64 }
    GemOperation { handle: u32, operation: u32, pointer: u64 }
    GemMetadata { handle: u32, operation: u32, flags: u64, tiling: u64, size: u32, data: [u32; 64], pad: u32 }
    Info { pointer: u64, size: u32, query: u32, parameters: [u32; 4] }
    DeviceInfo {
        device_id: u32, chip_revision: u32, external_revision: u32, pci_revision: u32, family: u32,
        shader_engines: u32, arrays_per_engine: u32, counter_khz: u32, engine_khz: u64, memory_khz: u64,
        active_cus: u32, always_on_cus: u32, cu_bitmap: [[u32; 4]; 4], graphics: [u32; 4], flags: u64,
        lowest_address: u64, highest_address: u64, address_alignment: u32, fragment_bytes: u32, page_bytes: u32,
        constant_ram: u32, vram_type: u32, vram_bits: u32, more_graphics: [u32; 14],
        wave_size: u32, vgprs: u32, cus_per_array: u32, l2_blocks: u32,
    }
}

/// The names of the driver's requests, from number 1.
#[rustfmt::skip]
pub(crate) const KFD_REQUESTS: [&str; 38] = [
    "GET_VERSION", "CREATE_QUEUE", "DESTROY_QUEUE", "SET_MEMORY_POLICY", "GET_CLOCK_COUNTERS",
    "GET_PROCESS_APERTURES", "UPDATE_QUEUE", "CREATE_EVENT", "DESTROY_EVENT", "SET_EVENT", "RESET_EVENT",
    "WAIT_EVENTS", "DBG_REGISTER", "DBG_UNREGISTER", "DBG_ADDRESS_WATCH", "DBG_WAVE_CONTROL",
    "SET_SCRATCH_BACKING_VA", "GET_TILE_CONFIG", "SET_TRAP_HANDLER", "GET_PROCESS_APERTURES_NEW", "ACQUIRE_VM",
    "ALLOC_MEMORY_OF_GPU", "FREE_MEMORY_OF_GPU", "MAP_MEMORY_TO_GPU", "UNMAP_MEMORY_FROM_GPU", "SET_CU_MASK",
    "GET_QUEUE_WAVE_STATE", "GET_DMABUF_INFO", "IMPORT_DMABUF", "ALLOC_QUEUE_GWS", "SMI_EVENTS", "SVM",
    "SET_XNACK_MODE", "CRIU_OP", "AVAILABLE_MEMORY", "EXPORT_DMABUF", "RUNTIME_ENABLE", "DBG_TRAP",
];

/// The names of those from number 0x80, which only AMD's own build of the driver has.
pub(crate) const KFD_VENDOR_REQUESTS: [&str; 6] =
    ["IPC_IMPORT_HANDLE", "IPC_EXPORT_HANDLE", "DBG_TRAP", "CROSS_MEMORY_COPY", "RLC_SPM", "PC_SAMPLE"];

/// The names of amdgpu's requests, from number 0x40.
#[rustfmt::skip]
pub(crate) const AMDGPU_REQUESTS: [&str; 25] = [
    "GEM_CREATE", "GEM_MMAP", "CTX", "BO_LIST", "CS", "INFO", "GEM_METADATA", "GEM_WAIT_IDLE", "GEM_VA", "WAIT_CS",
    "", "", "", "", "", "", "GEM_OP", "GEM_USERPTR", "WAIT_FENCES", "VM", "FENCE_TO_HANDLE", "SCHED", "USERQ",
    "USERQ_SIGNAL", "USERQ_WAIT",
];
