//! Buffer descriptors: how they turn an index and an offset into an address, and what is out of range.

use rj_isa::{Feature, Generation, Target};
use smallvec::SmallVec;

use crate::texel::{DataFormat, Swizzle};

/// How a target lays out its buffer descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Gfx9,
    Gfx10,
    Gfx11,
    Wide,
}

impl Layout {
    #[inline]
    pub fn of(target: Target) -> Self {
        match target.generation() {
            _ if target.has(Feature::WideBufferDescriptors) => Self::Wide,
            Generation::Gfx9 => Self::Gfx9,
            Generation::Gfx10 => Self::Gfx10,
            Generation::Gfx11 | Generation::Gfx12 => Self::Gfx11,
        }
    }

    /// How a typed access converts its data: as the descriptor says, unless the instruction gives a format.
    /// The error names what is not modelled.
    pub fn format(self, words: [u32; 4], given: Option<u8>) -> Result<(DataFormat, Swizzle), String> {
        let (generation, own) = match self {
            // The descriptor has the two parts in the other order than an instruction.
            Self::Gfx9 => (Generation::Gfx9, words[3] >> 15 & 15 | (words[3] >> 12 & 7) << 4),
            Self::Gfx10 => (Generation::Gfx10, words[3] >> 12 & 127),
            Self::Gfx11 => (Generation::Gfx11, words[3] >> 12 & 63),
            Self::Wide => return Err("typed buffers on this target".into()),
        };
        let (code, swizzle) = given.map_or((own, Swizzle(words[3])), |code| (code.into(), Swizzle::IDENTITY));
        match DataFormat::of_buffer(generation, code) {
            Some(DataFormat::UNBOUND) => Ok((DataFormat::UNBOUND, Swizzle(0))),
            Some(format) => Ok((format, swizzle)),
            None => Err(format!("buffer format {code:#x}")),
        }
    }
}

/// What `records` limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RangeCheck {
    IndexAndOffset,
    Index,
    /// Only a buffer with no records refuses anything.
    Empty,
    Bytes,
    Nothing,
}

/// A decoded descriptor, as one instruction uses it.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub base: u64,
    records: u64,
    stride: u32,
    /// Records are interleaved in groups: this many bytes of each of `group` records in turn.
    element: Option<u32>,
    group: u32,
    adds_lane: bool,
    check: RangeCheck,
}

impl Buffer {
    /// `indexed` says whether the instruction supplies an index.
    #[inline(always)]
    pub fn new(layout: Layout, words: [u32; 4], indexed: bool) -> Self {
        let [low, high] = [0, 2].map(|i| u64::from(words[i]) | u64::from(words[i + 1]) << 32);
        if layout == Layout::Wide {
            let stride = words[3] >> 12 & 0x3fff;
            return Self {
                base: low & ((1 << 57) - 1),
                records: (low >> 57 | high << 7) & ((1 << 45) - 1),
                stride,
                element: None,
                group: 1,
                adds_lane: false,
                check: if indexed && stride != 0 { RangeCheck::Index } else { RangeCheck::Bytes },
            };
        }
        let stride = words[1] >> 16 & 0x3fff;
        let adds_lane = words[3] >> 23 & 1 != 0;
        let element = match (layout, words[1] >> 30) {
            (Layout::Gfx11, 3) => Some(16),
            (Layout::Gfx11, 1) | (_, 2 | 3) => Some(4),
            _ => None,
        };
        let check = match (layout, words[3] >> 28 & 3) {
            (Layout::Gfx9, _) if adds_lane && !indexed => RangeCheck::Nothing,
            (Layout::Gfx9, _) if indexed && stride != 0 => RangeCheck::Index,
            (Layout::Gfx9, _) => RangeCheck::Bytes,
            (_, 0) => RangeCheck::IndexAndOffset,
            (_, 1) => RangeCheck::Index,
            (_, 2) => RangeCheck::Empty,
            _ if element.is_some() && stride != 0 => RangeCheck::IndexAndOffset,
            _ => RangeCheck::Bytes,
        };
        let group = 8 << (words[3] >> 21 & 3);
        Self {
            base: low & ((1 << 48) - 1),
            records: words[2].into(),
            stride,
            element,
            group,
            adds_lane,
            check,
        }
    }

    /// The descriptor that reaches a wave's scratch memory at `base`, where lanes are interleaved by dword.
    pub fn scratch_descriptor(layout: Layout, base: u64, lanes: u32) -> [u32; 4] {
        let unchecked = if layout == Layout::Gfx9 { 0 } else { 2 << 28 };
        [
            base as u32,
            (base >> 32) as u32 | 1 << 31,
            u32::MAX,
            (lanes / 8).ilog2() << 21 | 1 << 23 | unchecked,
        ]
    }

    /// Whether this addresses like a [`Self::scratch_descriptor`] for a wave of `lanes`.
    #[inline(always)]
    pub fn interleaves_lanes(&self, lanes: u32) -> bool {
        let unchecked =
            self.check == RangeCheck::Nothing || self.check == RangeCheck::Empty && self.records != 0;
        unchecked && self.adds_lane && self.element == Some(4) && self.group == lanes
    }

    /// The size as scalar loads see it, which neither index nor interleave.
    pub fn scalar_size(&self) -> u64 {
        self.records * u64::from(self.stride.max(1))
    }

    /// If, without an index, the address is just `base + scalar_offset + offset`: the offset that
    /// accesses must not go past.
    #[inline(always)]
    pub fn linear_limit(&self, scalar_offset: u32) -> Option<u64> {
        if self.element.is_some() || self.adds_lane {
            return None;
        }
        Some(match self.check {
            RangeCheck::Bytes => self.records.saturating_sub(scalar_offset.into()),
            _ if self.records == 0 => 0,
            RangeCheck::IndexAndOffset => self.stride.into(),
            _ => u64::MAX,
        })
    }

    /// The address of each dword of a typed element. It is in range as a whole or not at all.
    pub fn locate_element(
        &self,
        lane: u32,
        index: u32,
        offset: u32,
        scalar_offset: u32,
        bytes: u32,
    ) -> SmallVec<[u64; 4]> {
        let locate = |dword: u32| {
            self.locate(lane, index, offset.wrapping_add(4 * dword), scalar_offset, bytes.min(4))
        };
        (0..bytes.div_ceil(4)).map(locate).collect::<Option<_>>().unwrap_or_default()
    }

    /// The address of `bytes` bytes, at most a dword, unless they are out of range.
    #[inline(always)]
    pub fn locate(&self, lane: u32, index: u32, offset: u32, scalar_offset: u32, bytes: u32) -> Option<u64> {
        let index = index.wrapping_add(if self.adds_lane { lane } else { 0 });
        let end = u64::from(offset) + u64::from(bytes);
        let has_record = u64::from(index) < self.records;
        let in_range = match self.check {
            RangeCheck::IndexAndOffset => has_record && end <= self.stride.into(),
            RangeCheck::Index => has_record,
            RangeCheck::Empty => self.records != 0,
            RangeCheck::Bytes => end + u64::from(scalar_offset) <= self.records,
            RangeCheck::Nothing => true,
        };
        let within = match self.element {
            None => u64::from(index) * u64::from(self.stride) + u64::from(offset),
            Some(element) => {
                // Both sizes are powers of two.
                let (record, byte) = (index & (self.group - 1), offset & (element - 1));
                let groups = (index - record).wrapping_mul(self.stride);
                let elements = (offset - byte).wrapping_mul(self.group);
                groups.wrapping_add(elements).wrapping_add(record * element + byte).into()
            }
        };
        in_range.then(|| self.base.wrapping_add(scalar_offset.into()).wrapping_add(within))
    }
}
