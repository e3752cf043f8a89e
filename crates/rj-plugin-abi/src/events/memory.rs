//! The event of a memory access.

use crate::numbers::codes;
use crate::{EventHeader, Stored};

codes! {
    Space: u8 {
        GLOBAL = 0,
        /// Addresses are offsets into the workgroup's LDS, and may lie beyond it.
        LDS = 1,
        /// Addresses are offsets into each lane's own memory.
        SCRATCH = 2,
        /// Only in a [`crate::MemoryEffect`]: each lane's address decides.
        FLAT = 3,
    }
}

codes! {
    AccessKind: u8 {
        LOAD = 0,
        STORE = 1,
        ATOMIC = 2,
    }
}

/// Some lanes access one space. Lanes that are out of a buffer's range are left out.
///
/// An access becomes several events if its lanes lie in different spaces or far apart. A copy between
/// LDS and global memory is a load and a store, and a tensor copy has those for each run of bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MemoryEvent {
    pub header: EventHeader,
    /// 1 for an access that the wave makes once.
    pub lanes: u64,
    pub base: u64,
    /// For each lane.
    pub bytes: u32,
    /// Without offsets, a lane's address is `base + lane * stride`, wrapping.
    pub stride: i32,
    /// In bytes from the event's start, or 0: `width` offsets from `base`.
    pub offsets_at: u16,
    /// Likewise: `width` values for each dword of data. An atomic has the dwords of each operand in turn.
    pub data_at: u16,
    /// Likewise: `width` values for each dword that was loaded.
    pub results_at: u16,
    pub kind: AccessKind,
    pub space: Space,
    /// The wave size, or 1.
    pub width: u8,
    pub data_dwords: u8,
    /// Its index in [`crate::Instruction::memory`].
    pub effect: u8,
    /// The dwords of the lane's access that come before this part. Not 0 only if they go elsewhere.
    pub first_dword: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum Addresses<'a> {
    /// `base + lane * stride`, wrapping. A stride of 0 is one address.
    Strided { base: u64, stride: i32 },
    /// `base + offsets[lane]`. The offsets of other lanes than the event's mean nothing.
    Listed { base: u64, offsets: &'a [u32] },
}

impl Addresses<'_> {
    #[inline(always)]
    pub fn of(self, lane: u32) -> u64 {
        match self {
            Self::Strided { base, stride } => base.wrapping_add_signed(i64::from(lane) * i64::from(stride)),
            Self::Listed { base, offsets } => base.wrapping_add(offsets[lane as usize].into()),
        }
    }
}

impl<'a> Stored<'a, MemoryEvent> {
    #[inline(always)]
    pub fn addresses(self) -> Addresses<'a> {
        match self.plane(self.offsets_at, 0) {
            Some(offsets) => Addresses::Listed { base: self.base, offsets },
            None => Addresses::Strided { base: self.base, stride: self.stride },
        }
    }

    /// Each lane with its address, lowest first, which is the order in which they take effect.
    #[inline(always)]
    pub fn lane_addresses(self) -> impl Iterator<Item = (u32, u64)> + 'a {
        let (addresses, mut left) = (self.addresses(), self.lanes);
        std::iter::from_fn(move || {
            let lane = (left != 0).then(|| left.trailing_zeros())?;
            left &= left - 1;
            Some((lane, addresses.of(lane)))
        })
    }

    /// One dword of what is stored, by lane. Of a narrow store, only the low bytes count.
    #[inline(always)]
    pub fn data(self, dword: usize) -> Option<&'a [u32]> {
        (dword < self.data_dwords.into()).then(|| self.plane(self.data_at, dword))?
    }

    /// One dword of what was loaded or, for an atomic, replaced, by lane.
    #[inline(always)]
    pub fn result(self, dword: usize) -> Option<&'a [u32]> {
        (4 * dword < self.bytes as usize).then(|| self.plane(self.results_at, dword))?
    }

    #[inline(always)]
    fn plane(self, at: u16, index: usize) -> Option<&'a [u32]> {
        let width = usize::from(self.width);
        (at != 0).then(|| self.dwords(usize::from(at) + 4 * width * index, width))
    }
}
