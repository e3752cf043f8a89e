//! The ioctls and topology of Linux's amdkfd and amdgpu drivers, over simulated GPUs.
//!
//! A [`Kfd`] is the driver's state for one process, and [`topology::files`] is what sysfs would show.
//! Nothing here knows how calls reach it, nor whether its GPUs, a [`machine::Machine`], are in the same process.

mod abi;
mod caller;
mod chips;
mod code_objects;
mod devices;
mod drm;
mod events;
mod export;
mod failures;
mod ioctl;
pub mod machine;
mod memory;
mod mmap;
mod queries;
mod queues;
mod svm;
pub mod topology;
mod zeroing;

use std::collections::HashSet;
use std::ffi::CStr;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rj_config::{Config, Device};
use rj_gpu::{AllocationKind, Pool};
pub use rustix::io::Errno;

use caller::Caller;
pub use code_objects::Uri;
pub use devices::{Devices, Ledger};
use machine::{Command, Ear, Machine, Notice};
pub use mmap::MapRequest;
pub use zeroing::UntouchedVram;

pub type Result<T> = std::result::Result<T, Errno>;

/// A device file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    Kfd,
    /// The render node of the GPU with this index.
    Render(usize),
}

pub struct Kfd {
    caller: Caller,
    machine: Arc<dyn Machine>,
    cards: Vec<Device>,
    listener: Arc<Listener>,
    allocations: Mutex<memory::Allocations>,
    svm: Mutex<svm::Ranges>,
    queues: Mutex<queues::Queues>,
    xnack: AtomicBool,
    refused: Mutex<HashSet<String>>,
}

/// The part of the driver that worker threads call.
struct Listener {
    caller: Caller,
    gpu_ids: Vec<u32>,
    events: events::Events,
    faulted: AtomicBool,
}

impl Kfd {
    /// The driver for this process. It starts no thread before the first queue.
    ///
    /// # Safety
    /// Like a kernel's, its methods write and map memory at whatever addresses they are given. Whatever
    /// unmaps memory that the driver has been told of must call [`Kfd::before_unmap`].
    #[allow(unsafe_code)]
    pub unsafe fn new(config: &Config) -> Self {
        let devices = |ear| {
            // SAFETY: the caller's promise.
            Ok::<_, std::convert::Infallible>(Arc::new(Devices::local(
                config,
                unsafe { Caller::this_process() },
                ear,
            )) as _)
        };
        // SAFETY: the caller's promise.
        let Ok(kfd) = unsafe { Self::on_machine(config, devices) };
        kfd
    }

    /// The driver for this process, over the GPUs that `connect` gives.
    ///
    /// # Safety
    /// As for [`Kfd::new`].
    #[allow(unsafe_code)]
    pub unsafe fn on_machine<E>(
        config: &Config,
        connect: impl FnOnce(Ear) -> std::result::Result<Arc<dyn Machine>, E>,
    ) -> std::result::Result<Self, E> {
        // SAFETY: the caller's promise.
        let caller = unsafe { Caller::this_process() };
        let cards: Vec<_> = topology::devices(config).collect();
        let gpu_ids = cards.iter().map(|card| card.gpu_id).collect();
        let listener =
            Arc::new(Listener { caller, gpu_ids, events: Default::default(), faulted: false.into() });
        let hearer = listener.clone();
        let machine = connect(Arc::new(move |notice| match notice {
            Notice::Interrupt(id) => hearer.events.interrupt(id),
            Notice::Stopped(stoppage) => hearer.deliver(stoppage),
        }))?;
        let (allocations, svm, queues, xnack, refused) = Default::default();
        Ok(Self { caller, machine, cards, listener, allocations, svm, queues, xnack, refused })
    }

    pub fn pool(&self) -> &Pool {
        self.machine.pool()
    }

    /// While `action` runs, kernels and copies get `grace` to end. Returns whether any was cut short.
    pub fn with_grace(&self, grace: Duration, action: impl FnOnce()) -> bool {
        let _ = self.command(Command::SetDeadline(Some(grace.as_millis() as u64)));
        action();
        self.machine.command(Command::SetDeadline(None)) == Ok(1)
    }

    /// Whether some plugin wants to hear of [`Kfd::note_allocation`]. Asking may take a round trip.
    pub fn wants_allocations(&self) -> bool {
        self.machine.command(Command::WantsAllocations) == Ok(1)
    }

    /// [`Pool::note_allocation`], wherever the plugins are.
    pub fn note_allocation(&self, kind: AllocationKind, function: &CStr, address: u64, bytes: Option<u64>) {
        let _ =
            self.command(Command::NoteAllocation { kind: kind.0, function: function.into(), address, bytes });
    }

    /// Has the plugins write their summaries, wherever they are.
    pub fn finish_plugins(&self) {
        let _ = self.command(Command::FinishPlugins);
    }

    fn command(&self, command: Command) -> Result<()> {
        self.machine.command(command).map(drop)
    }

    /// Whether any queue has stopped on an error.
    pub fn has_faulted(&self) -> bool {
        self.listener.faulted.load(Ordering::Acquire)
    }

    fn card_index(&self, gpu_id: u32) -> Result<usize> {
        self.cards.iter().position(|card| card.gpu_id == gpu_id).ok_or(Errno::INVAL)
    }

    fn card(&self, gpu_id: u32) -> Result<&Device> {
        Ok(&self.cards[self.card_index(gpu_id)?])
    }

    /// Says, once, that the program has asked for something that we lack.
    fn refuse(&self, what: String, errno: Errno) -> Errno {
        let message = format!("the simulated driver does not implement {what}");
        if lock(&self.refused).insert(what) {
            complain("warning", &message);
        }
        errno
    }
}

/// Prints on stderr in one piece, so that other output cannot split the message.
pub fn complain(level: &str, message: &dyn std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("rocjitsu: {level}: {message}\n").as_bytes());
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
