//! A wave's registers, numbered alike on every target.

use std::fmt;

/// A 32-bit register that the whole wave shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scalar(u8);

impl Scalar {
    pub const SGPRS: u8 = 106;
    pub const VCC_LO: Self = Self(106);
    pub const VCC_HI: Self = Self(107);
    const TTMP0: u8 = 108;
    pub const M0: Self = Self(124);
    /// Holds 0 or 1.
    pub const SCC: Self = Self(125);
    pub const EXEC_LO: Self = Self(126);
    pub const EXEC_HI: Self = Self(127);
    pub const FLAT_SCRATCH_LO: Self = Self(128);
    pub const FLAT_SCRATCH_HI: Self = Self(129);
    pub const XNACK_MASK_LO: Self = Self(130);
    pub const XNACK_MASK_HI: Self = Self(131);
    pub const MODE: Self = Self(132);
    pub const COUNT: usize = 133;

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    /// `s106` and `s107` are VCC, as in the encoding.
    pub const fn sgpr(number: u8) -> Self {
        assert!(number < Self::TTMP0);
        Self(number)
    }

    #[inline]
    pub const fn ttmp(number: u8) -> Self {
        assert!(number < 16);
        Self(Self::TTMP0 + number)
    }

    pub const fn from_index(index: usize) -> Self {
        assert!(index < Self::COUNT);
        Self(index as u8)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The register `count` places on, if a tuple or an index can reach it from this one.
    pub fn offset(self, count: u32) -> Option<Self> {
        let end = match self {
            Self(0..Self::TTMP0) => Self::TTMP0,
            Self(Self::TTMP0..124) => 124,
            Self::EXEC_LO | Self::FLAT_SCRATCH_LO | Self::XNACK_MASK_LO => self.0 + 2,
            _ => self.0 + 1,
        };
        (count < u32::from(end - self.0)).then(|| Self(self.0 + count as u8))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Register {
    Scalar(Scalar),
    /// An index into the wave's vector registers, where accumulation registers follow the VGPRs.
    Vector(u16),
}

impl Register {
    const FIRST_VECTOR: u16 = 256;

    /// Scalars count from 0 and vectors from 256, as in the plugin ABI.
    #[inline]
    pub const fn number(self) -> u16 {
        match self {
            Self::Scalar(scalar) => scalar.0 as u16,
            Self::Vector(index) => Self::FIRST_VECTOR + index,
        }
    }

    #[inline]
    pub fn from_number(number: u16) -> Self {
        number
            .checked_sub(Self::FIRST_VECTOR)
            .map_or_else(|| Scalar::from_index(number.into()).into(), Self::Vector)
    }
}

impl From<Scalar> for Register {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SPECIAL: [&str; 9] = [
            "m0",
            "scc",
            "exec_lo",
            "exec_hi",
            "flat_scratch_lo",
            "flat_scratch_hi",
            "xnack_mask_lo",
            "xnack_mask_hi",
            "mode",
        ];
        match *self {
            Self::Vector(index) => write!(f, "v{index}"),
            Self::Scalar(Scalar::VCC_LO) => f.write_str("vcc_lo"),
            Self::Scalar(Scalar::VCC_HI) => f.write_str("vcc_hi"),
            Self::Scalar(Scalar(index @ ..Scalar::SGPRS)) => write!(f, "s{index}"),
            Self::Scalar(Scalar(index @ ..124)) => write!(f, "ttmp{}", index - Scalar::TTMP0),
            Self::Scalar(Scalar(index)) => f.write_str(SPECIAL[usize::from(index - 124)]),
        }
    }
}
