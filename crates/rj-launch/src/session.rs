//! A device with the least of a runtime: memory, a loader and synchronous launches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rj_code::{CodeObject, DispatchPacket, KernelDescriptor};
use rj_config::Config;
use rj_gpu::{AllocationKind, Buffer, Failure, Gpu, Launch, LoadedCode, Memory, PAGE, Permissions, Pool};
use rj_guest::Sizes;
use rj_isa::Target;

use crate::error::refuse;
use crate::kernarg::{Kernarg, service_at};
use crate::{Error, Geometry, LoadedKernel, Result, Value};

const DATA: Permissions = Permissions { write: true, execute: false };
/// Compilers widen a scalar load up to the alignment that they can prove.
const WIDENED_LOAD_BYTES: u64 = 16;
/// Where `amd_queue_t` has the high halves of the LDS and scratch apertures.
const QUEUE_APERTURES: u64 = 64;
const PACKET_BYTES: u64 = DispatchPacket::SIZE as u64;

pub struct Session {
    gpu: Gpu,
    /// An `amd_queue_t`, for the kernels that read theirs.
    queue: u64,
    /// What [`Self::kernel_called`] has found since code was last added.
    called: Mutex<HashMap<String, Arc<LoadedKernel>>>,
}

impl Session {
    pub fn new(config: &Config) -> Result<Self> {
        let Self { gpu, called, .. } = Self::empty(config, 0)?;
        let queue = gpu.allocate(PAGE, DATA).or(Err(Error::OutOfMemory(PAGE)))?;
        let apertures = [rj_exec::LDS_APERTURE, rj_exec::SCRATCH_APERTURE].map(|base| (base >> 32) as u32);
        gpu.memory().write(queue + QUEUE_APERTURES, &apertures)?;
        Ok(Self { gpu, queue, called })
    }

    /// One with no memory yet, for a caller that restores all of it, and the `amd_queue_t` at `queue`.
    pub fn empty(config: &Config, queue: u64) -> Result<Self> {
        let pool = Pool::try_for_config(config).map_err(|error| Error::Usage(error.to_string()))?;
        Ok(Self {
            gpu: Gpu::new(&pool, config.device.target, config.device.resident_waves()),
            queue,
            called: Mutex::default(),
        })
    }

    pub fn queue_address(&self) -> u64 {
        self.queue
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    pub fn target(&self) -> Target {
        self.gpu.target()
    }

    pub fn memory(&self) -> &Memory {
        self.gpu.memory()
    }

    /// Zeroed memory, with nothing mapped around it.
    pub fn allocate(&self, size: u64) -> Result<u64> {
        let padded = size.checked_next_multiple_of(WIDENED_LOAD_BYTES);
        let address =
            padded.and_then(|padded| self.gpu.allocate(padded, DATA).ok()).ok_or(Error::OutOfMemory(size))?;
        self.gpu.pool().note_allocation(AllocationKind::RUNTIME, c"allocate", address, Some(size));
        Ok(address)
    }

    /// Returns false if `address` is not that of a live allocation.
    pub fn free(&self, address: u64) -> bool {
        self.gpu.pool().note_allocation(AllocationKind::RUNTIME, c"free", address, None);
        self.gpu.free(address)
    }

    /// Loads and relocates a code object, runs its constructors, and returns its other kernels.
    pub fn load(&self, elf: &[u8]) -> Result<Vec<LoadedKernel>> {
        self.load_at(elf, None)
    }

    /// As [`Self::load`], with `base`, if there is one, added to the file's addresses.
    pub fn load_at(&self, elf: &[u8], base: Option<u64>) -> Result<Vec<LoadedKernel>> {
        let object = CodeObject::parse(elf)?;
        if !object.target_id.runs_on(self.target()) {
            refuse!("code for {} does not run on {}", object.target_id, self.target());
        }
        // One mapping that allows everything, as ROCm's loader makes.
        let size = object.image_size()?.next_multiple_of(PAGE);
        let permissions = Permissions { write: true, execute: true };
        let base = match base {
            None => self.gpu.allocate(size, permissions).or(Err(Error::OutOfMemory(size)))?,
            Some(base) => match self.gpu.allocate_at(base, size, permissions) {
                Ok(()) => base,
                Err(error) => refuse!("cannot load {size} bytes at {base:#x}: {error}"),
            },
        };
        let kernels = LoadedKernel::all_in(&object, base)?;
        let mut written = Ok(());
        object.load(base, |offset, bytes| {
            written = written.clone().and(self.memory().write(base + offset, bytes))
        })?;
        written?;
        self.add_code(LoadedCode { base, elf: elf.into() });

        let (special, ordinary): (Vec<_>, _) =
            kernels.into_iter().partition(|kernel| matches!(kernel.kind(), Some("init" | "fini")));
        for constructor in special.iter().filter(|kernel| kernel.kind() == Some("init")) {
            self.launch(constructor, &Geometry::new([1; 3], [1; 3]), &[])?;
        }
        Ok(ordinary)
    }

    /// Those of all the code objects that have been loaded, oldest first.
    pub fn kernels(&self) -> Result<Vec<LoadedKernel>> {
        let of = |code: &LoadedCode| LoadedKernel::all_in(&CodeObject::parse(&code.elf)?, code.base);
        Ok(self.gpu.added_code().iter().map(of).collect::<Result<Vec<_>>>()?.concat())
    }

    fn called(&self) -> MutexGuard<'_, HashMap<String, Arc<LoadedKernel>>> {
        self.called.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// By its symbol or its C++ name. Of several, it is the one that was loaded last.
    pub fn kernel_called(&self, name: &str) -> Result<Arc<LoadedKernel>> {
        let mut called = self.called();
        if !called.contains_key(name) {
            let Some(kernel) =
                self.kernels()?.into_iter().rfind(|kernel| rj_code::is_called(&kernel.name, name))
            else {
                refuse!("no loaded kernel is called `{name}`");
            };
            called.insert(name.into(), kernel.into());
        }
        Ok(called[name].clone())
    }

    /// Makes a kernel of the code at `entry`.
    pub fn bare_kernel(&self, entry: u64, mut descriptor: KernelDescriptor) -> Result<LoadedKernel> {
        let descriptor_address = self.allocate(KernelDescriptor::SIZE as u64)?;
        descriptor.set_entry_offset(entry.wrapping_sub(descriptor_address) as i64);
        self.memory().write(descriptor_address, descriptor.as_bytes())?;
        let name = format!("the kernel at {entry:#x}");
        Ok(LoadedKernel { name, descriptor, metadata: None, descriptor_address, needs: None })
    }

    /// Runs a kernel to its end.
    pub fn launch(&self, kernel: &LoadedKernel, geometry: &Geometry, values: &[Value]) -> Result<()> {
        let launch = self.prepare(kernel, geometry, values)?;
        self.conclude(&launch, self.gpu.run(launch.clone()))
    }

    /// Places the packet and the arguments of a launch, for a caller that runs it and then concludes it.
    pub fn prepare(&self, kernel: &LoadedKernel, geometry: &Geometry, values: &[Value]) -> Result<Launch> {
        let grid = kernel.check(geometry)?;
        let kernarg = Kernarg::new(kernel, geometry, values, self.queue)?;
        let stack = if kernel.descriptor.uses_dynamic_stack() { geometry.stack_bytes } else { 0 };
        let asked = Sizes {
            workgroup: geometry.block.map(|side| side as u16),
            grid,
            scratch_bytes: kernel.descriptor.private_segment_size().saturating_add(stack),
            lds_bytes: kernarg.lds_bytes,
        };
        let Sizes { workgroup, grid, scratch_bytes, lds_bytes } =
            kernel.needs.as_ref().map_or(Ok(asked), |needs| needs.fit(asked)).map_err(Error::Usage)?;
        // A runtime takes arguments from a large pool, and kernels do read past the end of theirs.
        let packet_address = self.allocate(2 * PACKET_BYTES + kernarg.bytes.len() as u64 + PAGE)?;
        let launch = Launch {
            kernel_object: kernel.descriptor_address,
            kernarg_address: packet_address + 2 * PACKET_BYTES,
            grid,
            workgroup,
            cluster: kernel.metadata.as_ref().and_then(|metadata| metadata.cluster_size).unwrap_or_default(),
            lds_bytes,
            scratch_bytes,
            packet_address,
            queue_address: self.queue,
            ..Launch::default()
        };
        // A translated kernel reads the sizes that its caller gave from a second packet.
        let mut own = packet(&launch, geometry.dimensions());
        if kernel.needs.as_ref().is_some_and(|needs| needs.wants_guest_packet) {
            let original = DispatchPacket { grid: asked.grid, workgroup: asked.workgroup, ..own };
            own.guest_packet = packet_address + PACKET_BYTES;
            self.memory().write(own.guest_packet, &original)?;
        }
        self.memory().write(packet_address, &own)?;
        self.memory().write(launch.kernarg_address, &kernarg.bytes[..])?;
        Ok(launch)
    }

    /// Frees what [`Self::prepare`] has placed, and adds what it knows to a failure.
    pub fn conclude(&self, launch: &Launch, outcome: std::result::Result<(), Box<Failure>>) -> Result<()> {
        self.free(launch.packet_address);
        outcome.map_err(|mut failure| {
            if let Some(service) = failure.cause.page_fault().and_then(service_at) {
                failure.report +=
                    &format!("\n  note: the kernel uses {service}, which needs the HIP runtime");
            }
            failure.into()
        })
    }

    /// Runs a launch whose code and arguments the caller has placed, and gives false if `may_go_on` ended it.
    pub fn run_while(&self, launch: Launch, may_go_on: impl Fn() -> bool) -> Result<bool> {
        let packet_address = self.allocate(PACKET_BYTES)?;
        let launch = Launch { packet_address, queue_address: self.queue, ..launch };
        self.memory()
            .write(packet_address, &packet(&launch, Geometry::new(launch.grid, [1; 3]).dimensions()))?;
        let outcome = self.gpu.run_while(launch, may_go_on);
        self.free(packet_address);
        Ok(outcome?)
    }

    /// Zeroed memory, for the caller to map where it likes.
    pub fn buffer(&self, size: u64) -> Result<Arc<Buffer>> {
        Buffer::new(self.gpu.pool(), size).or(Err(Error::OutOfMemory(size)))
    }

    /// See [`Gpu::add_code`].
    pub fn add_code(&self, code: LoadedCode) {
        self.gpu.add_code(code);
        self.called().clear();
    }
}

fn packet(launch: &Launch, dimensions: u16) -> DispatchPacket {
    let Launch { workgroup, grid, scratch_bytes, lds_bytes, kernel_object, kernarg_address, .. } = *launch;
    let blank = DispatchPacket { kind: DispatchPacket::KIND, setup: dimensions, ..DispatchPacket::default() };
    DispatchPacket { workgroup, grid, scratch_bytes, lds_bytes, kernel_object, kernarg_address, ..blank }
}
