//! The ioctls and topology of Linux's amdkfd and amdgpu drivers, over simulated GPUs.
//!
//! A [`Kfd`] is the driver's state for one process, and [`topology::files`] is what sysfs would show.
//! Nothing here knows how calls reach it.

mod abi;
mod caller;
mod code_objects;
mod drm;
mod events;
mod ioctl;
mod memory;
mod mmap;
mod queues;
mod svm;
pub mod topology;

use std::collections::HashSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rj_config::{Config, Device};
use rj_gpu::{Driver, Gpu, LoadedCode, Pool};
pub use rustix::io::Errno;

use caller::Caller;
pub use mmap::MapRequest;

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
    pool: Pool,
    cards: Vec<Card>,
    listener: Arc<Listener>,
    allocations: Mutex<memory::Allocations>,
    svm: Mutex<svm::Ranges>,
    queues: Mutex<queues::Queues>,
    xnack: AtomicBool,
    refused: Mutex<HashSet<String>>,
}

struct Card {
    device: Device,
    gpu: Gpu,
}

/// The part of the driver that worker threads call.
struct Listener {
    events: events::Events,
    code_objects: code_objects::CodeObjects,
    faulted: AtomicBool,
}

impl Driver for Listener {
    fn interrupt(&self, id: u32) {
        self.events.interrupt(id);
    }

    fn code_at(&self, pc: u64) -> Option<LoadedCode> {
        self.code_objects.find(pc)
    }
}

impl Kfd {
    /// The driver for this process. It starts no thread before the first queue.
    ///
    /// # Safety
    /// Like a kernel's, its methods write and map memory at whatever addresses they are given. Whatever
    /// unmaps memory that the driver has been told of must call [`Kfd::before_unmap`].
    #[allow(unsafe_code)]
    pub unsafe fn new(config: &Config) -> Self {
        // SAFETY: the caller's promise.
        let caller = unsafe { Caller::this_process() };
        let pool = Pool::for_config(config);
        let code_objects = code_objects::CodeObjects::new(caller);
        let listener = Arc::new(Listener { events: Default::default(), code_objects, faulted: false.into() });
        let card = |device: Device| Card {
            gpu: Gpu::with_driver(&pool, device.target, device.resident_waves(), listener.clone()),
            device,
        };
        Self {
            caller,
            cards: topology::devices(config).map(card).collect(),
            pool,
            listener,
            allocations: Mutex::default(),
            svm: Mutex::default(),
            queues: Mutex::default(),
            xnack: false.into(),
            refused: Mutex::default(),
        }
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Whether any queue has stopped on an error.
    pub fn has_faulted(&self) -> bool {
        self.listener.faulted.load(Ordering::Acquire)
    }

    fn card_index(&self, gpu_id: u32) -> Result<usize> {
        self.cards.iter().position(|card| card.device.gpu_id == gpu_id).ok_or(Errno::INVAL)
    }

    fn card(&self, gpu_id: u32) -> Result<&Card> {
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
