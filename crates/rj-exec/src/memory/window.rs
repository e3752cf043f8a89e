//! Checked views of the host memory behind GPU addresses. All guest memory is touched here.
//!
//! Other threads and the program may use global memory at the same time, as on hardware, so it is
//! only ever reached through raw pointers.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::set_bits;
use crate::Region;
use crate::frame::{STRIP, Strip};
use crate::simd::Simd;

/// A run of host memory that stands for the addresses from `start` on.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    start: u64,
    len: u64,
    host: *mut u8,
    writable: bool,
    _memory: PhantomData<&'a mut [u8]>,
}

/// The regions that a thread has used lately, kept alive for the windows onto them.
pub struct RegionCache {
    regions: Vec<Region>,
    /// Each is empty, or a view of one of `regions`.
    recent: [Window<'static>; Self::RECENT],
}

impl RegionCache {
    const RECENT: usize = 64;

    pub fn new() -> Self {
        Self { regions: Vec::new(), recent: [Window::EMPTY; Self::RECENT] }
    }

    /// A window that holds `address`, or an empty one. `key` says which recent window to try first.
    #[inline(always)]
    pub fn window(&mut self, key: usize, address: u64, find: impl FnOnce() -> Option<Region>) -> Window<'_> {
        if self.recent[key % Self::RECENT].holds(address, 1) {
            return self.recent[key % Self::RECENT];
        }
        self.recent[key % Self::RECENT] = self.search(address, find).unwrap_or(Window::EMPTY);
        self.recent[key % Self::RECENT]
    }

    #[inline(never)]
    fn search(&mut self, address: u64, find: impl FnOnce() -> Option<Region>) -> Option<Window<'static>> {
        let known = self.regions.iter().position(|region| (region.start()..region.end()).contains(&address));
        if known.is_none() {
            if self.regions.len() == Self::RECENT {
                *self = Self::new();
            }
            self.regions.push(find()?);
        }
        let region = &self.regions[known.unwrap_or(self.regions.len() - 1)];
        let (start, len) = (region.start(), region.end() - region.start());
        let (host, writable) = (region.host(start, len)?, region.permissions().write);
        Some(Window { start, len, host, writable, _memory: PhantomData })
    }
}

impl<'a> Window<'a> {
    const EMPTY: Self =
        Self { start: 0, len: 0, host: std::ptr::null_mut(), writable: false, _memory: PhantomData };

    /// Memory that only this thread uses.
    #[inline(always)]
    pub fn private(start: u64, memory: &'a mut [u8]) -> Self {
        Self {
            start,
            len: memory.len() as u64,
            host: memory.as_mut_ptr(),
            writable: true,
            _memory: PhantomData,
        }
    }

    #[inline(always)]
    pub fn holds(&self, address: u64, len: u64) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset < self.len && len <= self.len - offset
    }

    #[inline(always)]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// How many bytes there are from `address` to the end.
    pub fn bytes_from(&self, address: u64) -> u64 {
        if self.holds(address, 1) { self.start + self.len - address } else { 0 }
    }

    #[inline(always)]
    fn pointer(&self, address: u64) -> *mut u8 {
        self.host.wrapping_add(address.wrapping_sub(self.start) as usize)
    }

    /// Fills `bytes`, if the window holds them all.
    #[inline(always)]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let held = self.holds(address, bytes.len() as u64);
        if held {
            // SAFETY: the window holds the range, and `bytes` is not guest memory.
            unsafe { self.pointer(address).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) }
        }
        held
    }

    #[inline(always)]
    pub fn write(&self, address: u64, bytes: &[u8]) -> bool {
        let held = self.writable && self.holds(address, bytes.len() as u64);
        if held {
            // SAFETY: as in `read`, and the window is writable.
            unsafe { self.pointer(address).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
        }
        held
    }

    /// Replaces a dword, or two if `wide`, in one atomic step, and returns the old value.
    /// Does nothing unless the place is held, writable and aligned.
    #[inline(always)]
    pub fn update_atomically(
        &self,
        address: u64,
        wide: bool,
        mut change: impl FnMut(u64) -> u64,
    ) -> Option<u64> {
        let (bytes, pointer) = (if wide { 8 } else { 4 }, self.pointer(address));
        if !self.writable || !self.holds(address, bytes) || !(pointer.addr() as u64).is_multiple_of(bytes) {
            return None;
        }
        let order = Ordering::SeqCst;
        // SAFETY: the place is valid, writable and aligned, as just checked.
        unsafe {
            if wide {
                AtomicU64::from_ptr(pointer.cast()).fetch_update(order, order, |old| Some(change(old))).ok()
            } else {
                let place = AtomicU32::from_ptr(pointer.cast());
                place.fetch_update(order, order, |old| Some(change(old.into()) as u32)).ok().map(u64::from)
            }
        }
    }

    /// The places `base + offset` of the lanes in `lanes`, if the window holds `BYTES` at each.
    /// `lanes` is not empty.
    #[inline(always)]
    pub fn places<'o, S: Simd, const BYTES: usize>(
        &self,
        base: u64,
        offsets: &'o mut Strip,
        lanes: u32,
    ) -> Option<Places<'a, 'o, BYTES>> {
        let leader = lanes.trailing_zeros();
        let first = offsets[leader as usize % STRIP];
        let address = base.wrapping_add(first.into());
        if !self.holds(address, BYTES as u64) {
            return None;
        }
        // The offsets that the window holds, around the first lane's.
        let before = (address - self.start).min(first.into()) as u32;
        let after = (self.start + self.len - address - BYTES as u64).min((u32::MAX - first).into()) as u32;
        let (lowest, reach) = (first - before, before + after);

        let line_start = first.wrapping_sub(leader * BYTES as u32);
        let mut off_line = Strip::ZERO;
        for lane in 0..STRIP {
            off_line[lane] =
                u32::from(offsets[lane] != line_start.wrapping_add((lane * BYTES) as u32)).wrapping_neg();
        }
        let line_is_held =
            u64::from(line_start.wrapping_sub(lowest)) + ((STRIP - 1) * BYTES) as u64 <= reach.into();
        let pattern = if S::top_bits(&off_line) & lanes == 0 && line_is_held {
            Pattern::Line(line_start)
        } else {
            if lanes != u32::MAX {
                *offsets = Strip([first; STRIP]).blend(lanes, offsets);
            }
            let (mut differences, mut outside) = (0, false);
            for lane in 0..STRIP {
                differences |= offsets[lane] ^ first;
                outside |= offsets[lane].wrapping_sub(lowest) > reach;
            }
            if outside {
                return None;
            }
            if differences == 0 { Pattern::Same } else { Pattern::Scattered }
        };
        let origin = self.pointer(base);
        Some(Places { origin, offsets, lanes, pattern, writable: self.writable, _memory: PhantomData })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    /// Lane after lane from this offset, with room for all 32.
    Line(u32),
    /// Every lane's offset is valid, and they are equal.
    Same,
    /// Every lane's offset is valid.
    Scattered,
}

/// A place of `BYTES` bytes for each active lane of a strip, all known to be in bounds.
pub struct Places<'a, 'o, const BYTES: usize> {
    origin: *mut u8,
    offsets: &'o Strip,
    lanes: u32,
    pattern: Pattern,
    writable: bool,
    _memory: PhantomData<&'a mut [u8]>,
}

impl<const BYTES: usize> Places<'_, '_, BYTES> {
    #[inline(always)]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// # Safety
    /// The pattern must make `offset` valid.
    #[inline(always)]
    unsafe fn row(&self, offset: usize) -> [u32; 4] {
        let mut row = [0; 4];
        // SAFETY: the caller vouches for the source, and a row has room for the widest access.
        unsafe {
            self.origin.wrapping_add(offset).copy_to_nonoverlapping(row.as_mut_ptr().cast(), BYTES.min(16))
        };
        row
    }

    /// Starts fetching the places `stride` bytes on. With no stride known, a line is taken to go on, as it
    /// does in the next wave.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, stride: Option<isize>) {
        match (self.pattern, stride) {
            (Pattern::Line(start), _) => {
                let next = self.origin.wrapping_offset(stride.unwrap_or((STRIP * BYTES).max(256) as isize));
                for line in 0..(STRIP * BYTES).div_ceil(64) {
                    S::prefetch(next.wrapping_add(start as usize + 64 * line));
                }
            }
            (Pattern::Scattered, Some(stride)) => {
                // Neighbouring lanes mostly share a cache line.
                for lane in (0..STRIP).step_by(2) {
                    S::prefetch(
                        self.origin.wrapping_offset(stride).wrapping_add(self.offsets[lane] as usize),
                    );
                }
            }
            _ => {}
        }
    }

    /// A strip for each dword. Inactive lanes get any value.
    #[inline(always)]
    pub fn load<S: Simd>(&self) -> [Strip; 4] {
        let mut strips = [Strip::ZERO; 4];
        // SAFETY: each pattern makes valid the offsets that are read for it.
        unsafe {
            match self.pattern {
                Pattern::Same => {
                    let row = self.row(self.offsets[0] as usize);
                    for dword in 0..BYTES.div_ceil(4) {
                        strips[dword] = Strip([row[dword]; STRIP]);
                    }
                }
                Pattern::Line(start) if BYTES <= 4 => {
                    for lane in 0..STRIP {
                        strips[0][lane] = self.row(start as usize + lane * BYTES)[0];
                    }
                }
                Pattern::Scattered if BYTES <= 4 => {
                    for lane in 0..STRIP {
                        strips[0][lane] = self.row(self.offsets[lane] as usize)[0];
                    }
                }
                Pattern::Line(start) => {
                    S::gather_rows(
                        #[inline(always)]
                        |lane| self.row(start as usize + lane * BYTES),
                        &mut strips,
                    );
                }
                Pattern::Scattered => {
                    S::gather_rows(
                        #[inline(always)]
                        |lane| self.row(self.offsets[lane] as usize),
                        &mut strips,
                    );
                }
            }
        }
        strips
    }

    /// # Safety
    /// The memory must be writable, and the pattern must make `offset` valid.
    #[inline(always)]
    unsafe fn store_lane(&self, offset: usize, strips: &[&Strip; 4], lane: usize) {
        let place = self.origin.wrapping_add(offset);
        let row = [strips[0][lane], strips[1][lane], strips[2][lane], strips[3][lane]];
        // SAFETY: the caller vouches for the destination, and a row holds the widest access.
        unsafe { place.copy_from_nonoverlapping(row.as_ptr().cast(), BYTES.min(16)) }
    }

    /// Stores the active lanes, lowest first.
    #[inline(always)]
    pub fn store(&self, strips: &[&Strip; 4]) {
        assert!(self.writable);
        // SAFETY: the memory is writable, and every pattern makes the offsets of active lanes valid.
        unsafe {
            match self.pattern {
                Pattern::Line(start) if self.lanes == u32::MAX && BYTES == 4 => {
                    self.origin
                        .wrapping_add(start as usize)
                        .cast::<[u32; STRIP]>()
                        .write_unaligned(strips[0].0);
                }
                Pattern::Line(start) if self.lanes == u32::MAX => {
                    let copies = [*strips[0], *strips[1], *strips[2], *strips[3]];
                    for lane in 0..STRIP {
                        self.store_lane(start as usize + lane * BYTES, &copies.each_ref(), lane);
                    }
                }
                _ if self.lanes == u32::MAX => {
                    for lane in 0..STRIP {
                        self.store_lane(self.offsets[lane] as usize, strips, lane);
                    }
                }
                _ => {
                    for lane in set_bits(self.lanes) {
                        self.store_lane(self.offsets[lane] as usize, strips, lane);
                    }
                }
            }
        }
    }

    /// Replaces each active lane's value in turn, for memory that no other thread uses.
    #[inline(always)]
    pub fn update(&self, mut change: impl FnMut(usize, u64) -> u64) {
        assert!(self.writable && BYTES <= 8);
        for lane in set_bits(self.lanes) {
            let offset = self.offsets[lane] as usize;
            // SAFETY: as in `store`.
            unsafe {
                let [low, high, ..] = self.row(offset);
                let new = change(lane, u64::from(low) | u64::from(high) << 32).to_le_bytes();
                self.origin.wrapping_add(offset).copy_from_nonoverlapping(new.as_ptr(), BYTES);
            }
        }
    }
}
