//! Copies and fills, cut into shares that several threads can take.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{BadAccess, Memory};

/// A huge page, so that threads seldom fault in the same one.
const SHARE_BYTES: u64 = 2 << 20;

/// A box of bytes in memory.
#[derive(Clone, Copy)]
pub(crate) struct Surface {
    pub address: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Surface {
    pub fn linear(address: u64) -> Self {
        Self { address, row_pitch: 0, slice_pitch: 0 }
    }

    pub fn at(self, [x, y, z]: [u64; 3]) -> u64 {
        self.address.wrapping_add(x + y * self.row_pitch + z * self.slice_pitch)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Memory(Surface),
    Pattern(u32),
}

pub(crate) struct Transfer {
    to: Surface,
    from: Source,
    /// Bytes, rows and slices.
    extent: [u64; 3],
    taken: AtomicU64,
    done: AtomicU64,
}

impl Transfer {
    pub fn new(to: Surface, from: Source, extent: [u64; 3]) -> Self {
        Self { to, from, extent, taken: 0.into(), done: 0.into() }
    }

    pub fn linear(to: u64, from: Source, len: u64) -> Self {
        Self::new(Surface::linear(to), from, [len, 1, 1])
    }

    fn bytes(&self) -> u64 {
        self.extent.iter().product()
    }

    /// The source, or 0 for a fill, the destination and the length of each row.
    pub fn rows(&self) -> impl Iterator<Item = [u64; 3]> {
        let [width, rows, slices] = self.extent;
        (0..rows * slices).map(move |row| {
            let place = [0, row % rows, row / rows];
            let source = if let Source::Memory(from) = self.from { from.at(place) } else { 0 };
            [source, self.to.at(place), width]
        })
    }

    pub fn shares(&self) -> u64 {
        self.bytes().div_ceil(SHARE_BYTES)
    }

    /// Moves one share. Returns whether the transfer is complete, or `None` if no share was left.
    pub fn run_share(&self, memory: &Memory) -> Result<Option<bool>, BadAccess> {
        let share = self.taken.fetch_add(1, Ordering::Relaxed);
        if share >= self.shares() {
            return Ok(None);
        }
        let [width, rows, _] = self.extent;
        let end = self.bytes().min((share + 1) * SHARE_BYTES);
        let mut next = share * SHARE_BYTES;
        while next < end {
            let place = [next % width, next / width % rows, next / width / rows];
            let len = (width - place[0]).min(end - next);
            match self.from {
                Source::Memory(from) => memory.copy(self.to.at(place), from.at(place), len)?,
                Source::Pattern(pattern) => memory.fill(self.to.at(place), len, pattern)?,
            }
            next += len;
        }
        Ok(Some(self.done.fetch_add(1, Ordering::AcqRel) + 1 == self.shares()))
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bytes, to) = (self.bytes(), self.to.address);
        match self.from {
            Source::Memory(from) => write!(f, "a copy of {bytes} bytes from {:#x} to {to:#x}", from.address),
            Source::Pattern(_) => write!(f, "a fill of {bytes} bytes at {to:#x}"),
        }
    }
}
