//! The MODE register, which a block is lifted for.

use crate::ops::Rounding;

/// The bits of a wave's MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode(pub u32);

/// MODE has one setting for 32-bit floats, and one that 16-bit and 64-bit floats share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Single = 0,
    HalfOrDouble = 2,
}

impl Mode {
    pub(crate) const ROUNDING: u32 = 0xf;
    pub(crate) const DENORMALS: u32 = 0xf0;
    pub(crate) const VGPR_BANKS: u32 = 0xff << 12;
    pub(crate) const GPR_INDEXING: u32 = 1 << 27;
    pub(crate) const SKIPS_VECTORS: u32 = 1 << 28;
    /// How many entries the stack of the fork and join instructions has.
    pub(crate) const FORK_DEPTH: u32 = 7 << 29;

    /// The bits that decide which registers an instruction touches.
    pub const ADDRESSING: u32 =
        Self::VGPR_BANKS | Self::GPR_INDEXING | Self::SKIPS_VECTORS | Self::FORK_DEPTH;

    pub(crate) fn rounding(self, precision: Precision) -> Rounding {
        Rounding::from_bits(self.0 >> precision as u32)
    }

    pub(crate) fn flushes_inputs(self, precision: Precision) -> bool {
        self.0 >> precision as u32 & 0x10 == 0
    }

    pub(crate) fn flushes_outputs(self, precision: Precision) -> bool {
        self.0 >> precision as u32 & 0x20 == 0
    }

    /// Whether clamping turns a NaN into zero. gfx12 has no such bit, and always does.
    pub(crate) fn dx10_clamp(self) -> bool {
        self.0 & 1 << 8 != 0
    }

    /// Whether `min` and `max` pass signalling NaNs on. gfx12 has no such bit.
    pub(crate) fn ieee(self) -> bool {
        self.0 & 1 << 9 != 0
    }

    /// Whether a 16-bit result that overflows becomes the largest finite value.
    pub(crate) fn saturates_halves(self) -> bool {
        self.0 & 1 << 23 != 0
    }

    /// The bank of 256 VGPRs for an operand position: 0 is the destination, 1 to 3 the sources.
    pub(crate) fn vgpr_bank(self, position: u32) -> u16 {
        (self.0 >> (12 + 2 * position) & 3) as u16
    }
}
