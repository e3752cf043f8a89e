//! The memory that a wave can reach, one lane's access at a time.

mod global;
mod places;
mod scratch;
mod strides;
mod window;

pub use global::Global;
pub use places::Places;
use rj_lane::{LANE_SCRATCH_APERTURE, LDS_APERTURE, SCRATCH_APERTURE};
pub use scratch::{SCRATCH_WINDOW, Scratch};
pub use strides::Strides;
pub use window::{DetachedWindow, RegionCache, Window};

use crate::{Access, FaultKind};

/// The numbers of the bits that are set, lowest first.
#[inline(always)]
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let bit = (mask != 0).then_some(mask.trailing_zeros() as usize % 32);
            mask &= mask.wrapping_sub(1);
            bit
        },
    )
}

/// Where one lane's access lands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Global(u64),
    Lds(u32),
    /// An offset in the lane's own memory.
    Scratch(u32),
    /// Out of a buffer's range: loads give zero, and stores are dropped.
    Nowhere,
}

impl Location {
    #[inline(always)]
    pub fn flat(address: u64) -> Self {
        match address & !0xffff_ffff {
            LDS_APERTURE => Self::Lds(address as u32),
            SCRATCH_APERTURE => Self::Scratch(address as u32),
            high if high & !(0x3f << 52) == LANE_SCRATCH_APERTURE => Self::Scratch(address as u32),
            _ => Self::Global(address),
        }
    }

    #[inline(always)]
    pub fn offset(self, by: i32) -> Self {
        match self {
            Self::Global(address) => Self::Global(address.wrapping_add_signed(by.into())),
            Self::Lds(offset) => Self::Lds(offset.wrapping_add_signed(by)),
            Self::Scratch(offset) => Self::Scratch(offset.wrapping_add_signed(by)),
            Self::Nowhere => self,
        }
    }
}

pub struct Memory<'a> {
    pub global: Global<'a>,
    pub lds: &'a mut [u8],
    /// An access beyond it is a fault.
    pub checks_lds: bool,
    pub scratch: &'a mut Scratch,
}

/// The position of a global address in the wave's scratch memory, if it points there.
#[inline(always)]
pub fn scratch_position(address: u64) -> Option<u64> {
    (address >> 33 == SCRATCH_WINDOW >> 33).then(|| address - SCRATCH_WINDOW)
}

impl Memory<'_> {
    /// The bytes of one lane's access, at most a dword, in memory that belongs to the workgroup.
    /// `each` gets a window and an address for every byte that exists.
    fn each_private_byte(
        &mut self,
        location: Location,
        lane: u32,
        len: usize,
        access: Access,
        mut each: impl FnMut(Window, u64, usize),
    ) -> Result<(), FaultKind> {
        for byte in 0..len {
            let position = match location.offset(byte as i32) {
                Location::Nowhere => return Ok(()),
                Location::Lds(offset) if self.checks_lds && offset as usize >= self.lds.len() => {
                    return Err(FaultKind::LdsOverflow { access, offset, size: self.lds.len() as u32 });
                }
                Location::Lds(offset) => {
                    each(Window::private(0, self.lds), offset.into(), byte);
                    continue;
                }
                Location::Scratch(offset) => self.scratch.interleave(lane, offset),
                Location::Global(address) => address - SCRATCH_WINDOW,
            };
            let (offset, size) = (self.scratch.offset_at(position), self.scratch.bytes_per_lane());
            let window = self.scratch.window(position);
            if !window.holds(SCRATCH_WINDOW + position, 1) {
                return Err(FaultKind::ScratchOverflow { access, offset, size });
            }
            each(window, SCRATCH_WINDOW + position, byte);
        }
        Ok(())
    }

    fn shared_address(location: Location) -> Option<u64> {
        match location {
            Location::Global(address) if scratch_position(address).is_none() => Some(address),
            _ => None,
        }
    }

    /// An aligned piece of the lane's scratch memory is contiguous, so it can be moved whole.
    fn private_window(&mut self, location: Location, lane: u32, len: usize) -> Option<(Window<'_>, u64)> {
        let position = match location {
            Location::Lds(offset) => return Some((Window::private(0, self.lds), offset.into())),
            Location::Scratch(offset) if offset as usize % 4 + len <= 4 => {
                self.scratch.interleave(lane, offset)
            }
            Location::Global(address) => address - SCRATCH_WINDOW,
            _ => return None,
        };
        Some((self.scratch.window(position), SCRATCH_WINDOW + position))
    }

    /// Loads at most a dword.
    pub fn load(&mut self, location: Location, lane: u32, len: usize) -> Result<u32, FaultKind> {
        let mut bytes = [0; 4];
        if let Some(address) = Self::shared_address(location) {
            self.global.read(address, &mut bytes[..len])?;
        } else if !self
            .private_window(location, lane, len)
            .is_some_and(|(window, at)| window.read(at, &mut bytes[..len]))
        {
            self.each_private_byte(location, lane, len, Access::Load, |window, at, i| {
                _ = window.read(at, &mut bytes[i..=i])
            })?;
        }
        Ok(u32::from_le_bytes(bytes))
    }

    /// Stores at most a dword.
    pub fn store(&mut self, location: Location, lane: u32, len: usize, value: u32) -> Result<(), FaultKind> {
        let bytes = value.to_le_bytes();
        if let Some(address) = Self::shared_address(location) {
            return self.global.write(address, &bytes[..len]);
        }
        if self
            .private_window(location, lane, len)
            .is_some_and(|(window, at)| window.write(at, &bytes[..len]))
        {
            return Ok(());
        }
        self.each_private_byte(location, lane, len, Access::Store, |window, at, i| {
            _ = window.write(at, &bytes[i..=i])
        })
    }

    /// Replaces a dword, or two if `wide`, atomically, and returns the old value.
    #[inline(always)]
    pub fn update(
        &mut self,
        location: Location,
        lane: u32,
        wide: bool,
        mut change: impl FnMut(u64) -> u64,
    ) -> Result<u64, FaultKind> {
        if let Some(address) = Self::shared_address(location) {
            return self.global.update(address, wide, change);
        }
        let high = if wide { self.load(location.offset(4), lane, 4)? } else { 0 };
        let old = u64::from(self.load(location, lane, 4)?) | u64::from(high) << 32;
        let new = change(old);
        self.store(location, lane, 4, new as u32)?;
        if wide {
            self.store(location.offset(4), lane, 4, (new >> 32) as u32)?;
        }
        Ok(old)
    }
}
