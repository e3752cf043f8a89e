//! The work that a device does, as hooks are told of it. It is valid during the call, except for `'static` text.

use crate::numbers::{codes, flags};
use crate::{Events, List, Text};

/// Where a dispatch or a transfer stands among all the others.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Order<'a> {
    /// Counts from 1 in its queue.
    pub position: u64,
    /// For each queue, the position up to which its work is complete before this starts: by the
    /// barrier bit, or because a signal has said so. Work that merely happens to be over does not count.
    pub clock: List<'a, u64>,
    /// Counts from 0.
    pub queue: u32,
}

impl Order<'_> {
    /// Whether the work at `position` of `queue` is ordered before this.
    #[inline]
    pub fn follows(&self, queue: u32, position: u64) -> bool {
        self.clock.get(queue as usize).is_some_and(|&reached| position <= reached)
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dispatch<'a> {
    /// Counts from 1.
    pub id: u64,
    pub order: Order<'a>,
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    pub entry_pc: u64,
    pub kernarg_address: u64,
    pub workgroup_count: u64,
    /// Demangled, without its parameters. Empty if unknown, as is `symbol`.
    pub name: Text<'static>,
    pub symbol: Text<'static>,
    pub target: Text<'static>,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// In workgroups.
    pub cluster: [u32; 3],
    pub wave_size: u32,
    pub waves_per_workgroup: u32,
    pub sgprs: u32,
    /// Accumulation registers included.
    pub vgprs: u32,
    /// How many VGPRs, from `v0`, start with work-item ids.
    pub id_vgprs: u32,
    /// What was asked for, static and dynamic together.
    pub lds_bytes: u32,
    /// What was asked for, for each lane.
    pub scratch_bytes: u32,
    /// A bit for each scalar [`crate::Register`] that starts with a defined value.
    pub initial_scalars: [u64; 4],
    pub descriptor: [u8; 64],
    /// Tells the host's `read` whose memory is meant.
    pub device: u32,
    pub caches: Caches,
}

flags! {
    /// How a dispatch's caches behave, which decides what its atomics and fences compile to.
    Caches: u32 {
        /// An atomic store shows its scope. Otherwise it looks like a plain one.
        MARKED_STORES = 1,
        /// A plain store reaches the rest of the device only after a write-back.
        WRITE_BACK = 2,
        /// A workgroup's waves share one, and so see each other's global stores with no wait.
        SHARED_BY_WORKGROUP = 4,
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Workgroup {
    /// Its number in the grid, where x runs fastest.
    pub number: u64,
    pub position: [u32; 3],
    /// Fewer than the dispatch says at the grid's edge.
    pub waves: u32,
    pub work_items: u32,
}

/// What one wave did, with no other wave of its workgroup running meanwhile.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Batch<'a> {
    pub events: Events<'a>,
    /// The workgroup's LDS as the batch ends, in the whole blocks that hardware hands out.
    pub lds: List<'a, u8>,
    /// The wave's index in its workgroup.
    pub wave: u32,
}

/// A copy or a fill by a DMA engine. The runtime does others with kernels.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Transfer<'a> {
    pub order: Order<'a>,
    /// 0 for a fill.
    pub source: u64,
    pub destination: u64,
    pub bytes: u64,
}

codes! {
    AllocationKind: u32 {
        /// Pages that the driver maps for the device.
        MAPPING = 0,
        /// What the HSA runtime hands out, from a mapping.
        RUNTIME = 1,
        /// What HIP makes in its own ways. It may lie inside one of the runtime's.
        PROGRAM = 2,
    }
}

/// Memory that has come or gone.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Allocation<'a> {
    pub address: u64,
    /// As requested. When memory is freed, only a mapping has a size.
    pub bytes: u64,
    /// Such as `hipMallocAsync`.
    pub function: Text<'a>,
    pub kind: AllocationKind,
    pub freed: bool,
    /// The bytes after it that belong to nothing.
    pub red_zone: u64,
}
