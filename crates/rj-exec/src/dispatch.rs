//! One kernel launch, shared by the threads that run it.

use std::sync::Arc;

use rj_isa::Target;

use crate::{AddressSpace, Fault, FaultKind, LaunchError};

/// What a dispatch packet asks for.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    pub kernarg_address: u64,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    /// Static and dynamic LDS together.
    pub lds_bytes: u32,
    /// Per lane. The simulator owns this memory; the runtime need not provide any.
    pub scratch_bytes: u32,
    pub packet_address: u64,
    pub queue_address: u64,
    pub dispatch_id: u64,
    /// How many waves the real device holds at once.
    pub resident_waves: u32,
}

/// The translated code of one address space.
pub struct CodeCache {
    _target: Target,
}

impl CodeCache {
    pub fn new(target: Target) -> Self {
        Self { _target: target }
    }

    /// Says that code may have been overwritten or unmapped. Unchanged kernels keep their translation.
    pub fn invalidate(&self) {}
}

/// What one thread keeps between slices.
#[derive(Default)]
pub struct Worker {}

/// What a slice achieved.
#[derive(Debug)]
pub enum Slice {
    /// Work was done, and more may be left.
    Worked,
    /// Only waves that wait for someone else were found. Call again, after other work or a pause.
    Spinning,
    /// Other threads hold all the work that is left, and each of them will call again.
    Drained,
    /// The dispatch is over. Exactly one call returns this.
    Finished(Result<(), Box<Fault>>),
}

pub struct Dispatch {
    launch: Launch,
}

impl Dispatch {
    pub fn new(
        launch: Launch,
        _memory: Arc<dyn AddressSpace>,
        _code: &CodeCache,
    ) -> Result<Self, LaunchError> {
        Ok(Self { launch })
    }

    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    pub fn workgroups(&self) -> u64 {
        (0..3)
            .map(|i| u64::from(self.launch.grid[i].div_ceil(self.launch.workgroup[i].max(1).into())))
            .product()
    }

    /// Abandons the work that is left. The dispatch finishes, with `Ok`, as soon as running slices end.
    pub fn cancel(&self) {}

    /// Runs workgroups for about a millisecond at most.
    pub fn run_slice(&self, _worker: &mut Worker) -> Slice {
        let kind = FaultKind::Unsupported { what: "kernel execution".into() };
        let pc = self.launch.kernel_object;
        Slice::Finished(Err(Box::new(Fault {
            kind,
            pc,
            instruction: None,
            workgroup: [0; 3],
            wave: 0,
            lane: None,
        })))
    }
}
