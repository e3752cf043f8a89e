//! Matrix products that a whole wave computes: what they are, and where their elements sit.
//!
//! The lifter applies modifiers, and converts narrow and integer accumulators, with ordinary operations
//! around a [`Matrix`], so that only `f32` and `f64` sums are left here.

mod layout;
mod reference;
mod transpose;

use std::ops::Range;

pub use layout::{Family, Place};
use rj_isa::WaveSize;
pub use transpose::Transpose;

use crate::ops::small::SmallFloat;

/// One value for each lane. A wave32 uses the first half.
pub type Plane = [u32; 64];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F64,
    F32,
    F16,
    Bf16,
    Small(SmallFloat),
    /// No instruction's sum of these reaches 2^24, so an `f32` holds it exactly.
    Integer {
        bits: u8,
        signed: bool,
    },
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Small(format) => format.bits() as usize,
            Self::Integer { bits, .. } => bits.into(),
        }
    }
}

/// The operands of a product. Each has a *line* for every row or column of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// What the product is added to. Lines are columns, and the result is laid out alike.
    C,
    /// Lines are rows. A sparse one holds two of every four elements.
    A,
    /// Lines are columns.
    B,
    /// For each element of a sparse A, which of its four places it has.
    Index,
    ScaleA,
    ScaleB,
}

impl Part {
    /// In the order of the helper's arguments.
    pub const ALL: [Self; 6] = [Self::C, Self::A, Self::B, Self::Index, Self::ScaleA, Self::ScaleB];
}

/// Factors, as `f32`s, for runs of elements in each line of A and of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scales {
    pub run: usize,
    /// For A and for B, the lane of the first line.
    pub first_lanes: [usize; 2],
}

/// `blocks` independent products, each of `size` by `depth` and `depth` by `size` elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub family: Family,
    pub wave: WaveSize,
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
    /// Of A and of B.
    pub elements: [Element; 2],
    pub sparse: bool,
    pub scales: Option<Scales>,
}

impl Matrix {
    pub fn element(&self, part: Part) -> Element {
        match part {
            Part::A => self.elements[0],
            Part::B => self.elements[1],
            Part::C if self.elements[0] == Element::F64 => Element::F64,
            Part::C | Part::ScaleA | Part::ScaleB => Element::F32,
            Part::Index => Element::Integer { bits: 2, signed: false },
        }
    }

    /// The elements in each line: none, if the product has no such part.
    pub fn line_length(&self, part: Part) -> usize {
        match part {
            Part::A | Part::Index if self.sparse => self.depth / 2,
            Part::A | Part::B => self.depth,
            Part::C => self.size,
            Part::Index => 0,
            Part::ScaleA | Part::ScaleB => self.scales.map_or(0, |scales| self.depth / scales.run),
        }
    }

    /// How many bits of each lane a part takes.
    pub fn lane_bits(&self, part: Part) -> usize {
        let ends = (0..self.line_length(part))
            .map(|at| self.place(part, self.blocks - 1, 0, at).bit + self.element(part).bits());
        ends.max().unwrap_or(0)
    }

    /// Which of the helper's arguments hold a part.
    pub fn arguments(&self, part: Part) -> Range<usize> {
        let dwords = |part| self.lane_bits(part).div_ceil(32);
        let first = Part::ALL.into_iter().take_while(|&earlier| earlier != part).map(dwords).sum();
        first..first + dwords(part)
    }
}
