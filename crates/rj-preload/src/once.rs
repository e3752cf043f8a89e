//! A value that is made on first use without a lock, which a fork could leave held.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

pub struct Leaked<T>(AtomicPtr<T>);

impl<T: Send + Sync> Leaked<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or comes from a box that is never freed.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    /// Threads that race may each call `make`; all get the same value.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| {
            let ours = Box::into_raw(Box::new(make()));
            // SAFETY: the winner is never freed, and nobody else has seen a loser.
            unsafe {
                match self.0.compare_exchange(null_mut(), ours, Ordering::AcqRel, Ordering::Acquire) {
                    Ok(_) => &*ours,
                    Err(winner) => {
                        drop(Box::from_raw(ours));
                        &*winner
                    }
                }
            }
        })
    }

    pub fn forget(&self) {
        self.0.store(null_mut(), Ordering::Release);
    }
}
