//! How much of each GPU's VRAM each client takes, in memory that all device processes share.
#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use rustix::mm::{self, MapFlags, ProtFlags};

pub const MOST_CLIENTS: usize = 1024;

/// A client's seat has a word for each card, which only its device process writes while that lives. So a process
/// that dies at any moment leaves nothing that clearing the seat does not undo.
#[derive(Clone, Copy)]
pub(super) struct Ledger(&'static [[AtomicU64; MOST_CLIENTS]]);

impl Ledger {
    pub fn new(cards: usize) -> io::Result<Self> {
        let len = cards * size_of::<[AtomicU64; MOST_CLIENTS]>();
        // SAFETY: Linux picks the address, zeros are valid, and the pages are never unmapped.
        unsafe {
            let pages = mm::mmap_anonymous(
                std::ptr::null_mut(),
                len,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::SHARED,
            )?;
            Ok(Self(std::slice::from_raw_parts(pages.cast(), cards)))
        }
    }

    /// Returns what the other seats take.
    pub fn record(self, seat: usize, card: usize, bytes: u64) -> u64 {
        self.0[card][seat].store(bytes, SeqCst);
        self.0[card].iter().map(|used| used.load(SeqCst)).sum::<u64>() - bytes
    }

    pub fn clear(self, seat: usize) {
        self.0.iter().for_each(|card| card[seat].store(0, SeqCst));
    }
}
