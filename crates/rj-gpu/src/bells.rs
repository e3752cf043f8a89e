//! How a program's threads and the workers wake each other, in one process or in two.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::Duration;

use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::thread::futex;

use crate::PAGE;

#[repr(C)]
pub(crate) struct Bells {
    /// Wakes workers.
    pub work: Bell,
    /// Workers that are not in any kind of sleep.
    pub running: AtomicUsize,
    /// Wakes the program's threads, when a queue has signalled something.
    pub signal: Bell,
    pub signal_waiters: AtomicUsize,
}

#[repr(C)]
pub(crate) struct Bell(AtomicU32);

impl Bell {
    /// A sleep that starts from this count misses no later ring.
    pub fn rings(&self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }

    /// May end early for no reason.
    pub fn sleep(&self, rings: u32, timeout: Option<Duration>) {
        let timeout = timeout.and_then(|timeout| futex::Timespec::try_from(timeout).ok());
        let _ = futex::wait(&self.0, futex::Flags::empty(), rings, timeout.as_ref());
    }

    pub fn ring(&self, sleepers: usize) {
        self.0.fetch_add(1, Ordering::SeqCst);
        let _ = futex::wake(&self.0, futex::Flags::empty(), sleepers.min(i32::MAX as usize) as u32);
    }
}

/// A page of its own, so that a file can take its place.
pub(crate) struct BellPage(&'static Bells);

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

impl BellPage {
    pub fn new() -> Self {
        // SAFETY: Linux picks the address, and zeros are valid bells. No borrow outlives `self`.
        unsafe {
            let page = mm::mmap_anonymous(std::ptr::null_mut(), PAGE as usize, READ_WRITE, MapFlags::PRIVATE);
            Self(&*page.expect("there is a page of memory").cast())
        }
    }

    fn address(&self) -> *mut std::ffi::c_void {
        std::ptr::from_ref(self.0).cast_mut().cast()
    }

    pub fn replace(&self, file: impl AsFd) -> io::Result<()> {
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        // SAFETY: the page is ours, and holds only atomics, for which any bytes are valid.
        unsafe { mm::mmap(self.address(), PAGE as usize, READ_WRITE, flags, file, 0) }?;
        Ok(())
    }
}

impl std::ops::Deref for BellPage {
    type Target = Bells;

    fn deref(&self) -> &Bells {
        self.0
    }
}

impl Drop for BellPage {
    fn drop(&mut self) {
        // SAFETY: the page is ours.
        let _ = unsafe { mm::munmap(self.address(), PAGE as usize) };
    }
}
