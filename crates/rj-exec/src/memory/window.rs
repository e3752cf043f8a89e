//! Checked views of the host memory behind GPU addresses. All guest memory is touched here.
//!
//! Other threads and the program may use global memory at the same time, as on hardware, so it is
//! only ever reached through raw pointers.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use rj_jit::input::WindowLayout;

use super::places::{Pattern, Places};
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

/// A copy of a window that only compiled code uses, and only while the window would be valid.
#[repr(transparent)]
pub struct DetachedWindow(Window<'static>);

impl Default for DetachedWindow {
    fn default() -> Self {
        Self(Window::EMPTY)
    }
}

/// The regions that a thread has used lately, kept alive for the windows onto them.
pub struct RegionCache {
    regions: Vec<Region>,
    /// Each is empty, or a view of one of `regions`.
    recent: [Window<'static>; Self::RECENT],
}

impl RegionCache {
    const RECENT: usize = 128;

    pub fn new() -> Self {
        Self { regions: Vec::new(), recent: [Window::EMPTY; Self::RECENT] }
    }

    /// Where among the recent windows `key` leads.
    pub fn offset_of(key: usize) -> u32 {
        (key % Self::RECENT * size_of::<Window>()) as u32
    }

    #[inline(always)]
    pub fn recent_windows(&mut self) -> usize {
        self.recent.as_mut_ptr().expose_provenance()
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

    pub const LAYOUT: WindowLayout = WindowLayout {
        start: offset_of!(Self, start) as u32,
        len: offset_of!(Self, len) as u32,
        host: offset_of!(Self, host) as u32,
        writable: offset_of!(Self, writable) as u32,
    };

    #[inline(always)]
    pub fn detach(self) -> DetachedWindow {
        let Self { start, len, host, writable, .. } = self;
        DetachedWindow(Window { start, len, host, writable, _memory: PhantomData })
    }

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
    /// `lanes` is not empty, and `offsets` is overwritten.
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

        let line = first.wrapping_sub(leader * BYTES as u32);
        let line_is_held =
            u64::from(line.wrapping_sub(lowest)) + ((STRIP - 1) * BYTES) as u64 <= reach.into();
        // The last lane settles most cases, without a look at the others.
        let last = offsets[lanes.ilog2() as usize];
        let (pattern, start) = if last == first && !S::on_line(offsets, first, 0) & lanes == 0 {
            (Pattern::Same, first)
        } else if last == line.wrapping_add(lanes.ilog2() * BYTES as u32)
            && line_is_held
            && !S::on_line(offsets, line, BYTES as u32) & lanes == 0
        {
            (Pattern::Line, line)
        } else if !S::rebase(offsets, lowest, reach) & lanes == 0 {
            (Pattern::Scattered, lowest)
        } else {
            return None;
        };
        // SAFETY: the window holds `BYTES` at every offset from `lowest` to `reach` above it, and each pattern
        // has just been found to stay among those.
        Some(unsafe {
            Places::new(self.pointer(base.wrapping_add(start.into())), offsets, lanes, pattern, self.writable)
        })
    }
}
