//! Moves a strip of lanes to and from memory that has been checked.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::set_bits;
use crate::frame::{GROUP, STRIP, Strip};
use crate::simd::Simd;

/// Where each lane's place is, from the origin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// Lane after lane.
    Line,
    /// At the origin itself.
    Same,
    /// At the lane's offset.
    Scattered,
}

/// A place of `BYTES` bytes for each lane of a strip, inactive ones too, all known to be in bounds.
pub struct Places<'a, 'o, const BYTES: usize> {
    origin: *mut u8,
    offsets: &'o Strip,
    lanes: u32,
    pattern: Pattern,
    writable: bool,
    _memory: PhantomData<&'a mut [u8]>,
}

/// Binds `$place` to a function from a lane to its place, in a copy of `$body` for each pattern.
macro_rules! with_pattern {
    ($places:expr, |$place:ident| $body:expr) => {{
        let (origin, offsets) = ($places.origin, $places.offsets);
        match $places.pattern {
            Pattern::Line => {
                let $place = |lane: usize| origin.wrapping_add(lane * BYTES);
                $body
            }
            Pattern::Scattered => {
                let $place = |lane: usize| origin.wrapping_add(offsets[lane % STRIP] as usize);
                $body
            }
            Pattern::Same => {
                let $place = |_: usize| origin;
                $body
            }
        }
    }};
}

impl<'o, const BYTES: usize> Places<'_, 'o, BYTES> {
    const DWORDS: usize = BYTES.div_ceil(4);

    /// # Safety
    /// Every lane's place must be valid for reads while this lives, and for writes if `writable` is set.
    #[inline(always)]
    pub unsafe fn new(
        origin: *mut u8,
        offsets: &'o Strip,
        lanes: u32,
        pattern: Pattern,
        writable: bool,
    ) -> Self {
        // Hidden, so that offsets are read from memory, and not picked out of vector registers.
        let offsets = if pattern == Pattern::Scattered { std::hint::black_box(offsets) } else { offsets };
        Self { origin, offsets, lanes, pattern, writable, _memory: PhantomData }
    }

    #[inline(always)]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    #[inline(always)]
    pub fn is_line(&self) -> bool {
        self.pattern == Pattern::Line
    }

    /// # Safety
    /// `place` must be one of ours.
    #[inline(always)]
    unsafe fn read(place: *const u8) -> [u32; 4] {
        let mut row = [0; 4];
        // SAFETY: the caller vouches for the source, and a row has room for the widest access.
        unsafe { place.copy_to_nonoverlapping(row.as_mut_ptr().cast(), BYTES.min(16)) };
        row
    }

    /// # Safety
    /// `place` must be one of ours, and writable.
    #[inline(always)]
    unsafe fn write(place: *mut u8, row: [u32; 4]) {
        // SAFETY: the caller vouches for the destination, and a row holds the widest access.
        unsafe { place.copy_from_nonoverlapping(row.as_ptr().cast(), BYTES.min(16)) }
    }

    /// Calls `fetch` for the cache lines of the places `ahead` bytes on. With no distance known, a line is taken to go on, as it
    /// does in the next wave.
    #[inline(always)]
    pub fn guess(&self, ahead: Option<isize>, mut fetch: impl FnMut(*const u8)) {
        let next = self.origin.wrapping_offset(ahead.unwrap_or((STRIP * BYTES).max(256) as isize));
        match (self.pattern, ahead) {
            (Pattern::Line, _) => {
                for line in 0..(STRIP * BYTES).div_ceil(64) {
                    fetch(next.wrapping_add(64 * line));
                }
            }
            (Pattern::Scattered, Some(_)) => {
                // Neighbouring lanes mostly share a cache line.
                for lane in (0..STRIP).step_by(if BYTES > 4 { 4 } else { 2 }) {
                    fetch(next.wrapping_add(self.offsets[lane] as usize));
                }
            }
            _ => {}
        }
    }

    /// Calls `put` with a dword's number, a group's number and its lanes. Inactive lanes get any value.
    #[inline(always)]
    pub fn load<S: Simd>(&self, mut put: impl FnMut(usize, usize, [u32; GROUP])) {
        if self.pattern == Pattern::Same {
            // SAFETY: that pattern's place.
            let row = unsafe { Self::read(self.origin) };
            for dword in 0..Self::DWORDS {
                for group in 0..STRIP / GROUP {
                    put(dword, group, [row[dword]; GROUP]);
                }
            }
            return;
        }
        with_pattern!(self, |place| {
            for group in 0..STRIP / GROUP {
                let mut rows = [[0; 4]; GROUP];
                for lane in 0..GROUP {
                    // SAFETY: the pattern gives the place.
                    rows[lane] = unsafe { Self::read(place(group * GROUP + lane)) };
                }
                let columns = if BYTES > 4 { S::columns(rows) } else { crate::simd::columns(rows) };
                for dword in 0..Self::DWORDS {
                    put(dword, group, columns[dword]);
                }
            }
        })
    }

    /// Stores the active lanes, lowest first.
    #[inline(always)]
    pub fn store<S: Simd>(&self, strips: &[&Strip; 4]) {
        assert!(self.writable);
        let row = |lane: usize| [strips[0][lane], strips[1][lane], strips[2][lane], strips[3][lane]];
        // SAFETY: the memory is writable, and the pattern gives each place.
        unsafe {
            with_pattern!(self, |place| {
                if self.lanes != u32::MAX || self.pattern == Pattern::Same {
                    for lane in set_bits(self.lanes) {
                        Self::write(place(lane), row(lane));
                    }
                } else if BYTES == 4 && self.pattern == Pattern::Line {
                    self.origin.cast::<[u32; STRIP]>().write_unaligned(strips[0].0);
                } else if BYTES <= 4 {
                    for lane in 0..STRIP {
                        Self::write(place(lane), row(lane));
                    }
                } else {
                    for group in 0..STRIP / GROUP {
                        let column = |dword: usize| strips[dword].as_chunks().0[group];
                        let rows = S::rows([column(0), column(1), column(2), column(3)]);
                        for lane in 0..GROUP {
                            Self::write(place(group * GROUP + lane), rows[lane]);
                        }
                    }
                }
            })
        }
    }

    /// Replaces each active lane's value in turn, for memory that no other thread uses.
    #[inline(always)]
    pub fn update(&self, mut change: impl FnMut(usize, u64) -> u64) {
        assert!(self.writable && BYTES <= 8);
        with_pattern!(self, |place| {
            // SAFETY: as in `store`.
            unsafe {
                if self.lanes == u32::MAX {
                    for lane in 0..STRIP {
                        Self::replace(place(lane), lane, &mut change);
                    }
                } else {
                    for lane in set_bits(self.lanes) {
                        Self::replace(place(lane), lane, &mut change);
                    }
                }
            }
        })
    }

    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    unsafe fn replace(place: *mut u8, lane: usize, change: &mut impl FnMut(usize, u64) -> u64) {
        // SAFETY: the caller's promise.
        unsafe {
            let [low, high, ..] = Self::read(place);
            let new = change(lane, u64::from(low) | u64::from(high) << 32);
            Self::write(place, [new as u32, (new >> 32) as u32, 0, 0]);
        }
    }
}
