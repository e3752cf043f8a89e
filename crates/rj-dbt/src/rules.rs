//! What is settled for all the code of a unit before any of it is translated.

use rj_analysis::FIRST_AGPR;
use rj_isa::{Generation, Target, WaveSize};
use rj_lane::{Environment, Mode};

use crate::modes::Modes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rules {
    pub guest: Target,
    /// The guest's.
    pub wave: WaveSize,
    /// As waves start. The host's MODE always has the guest's rounding, denormal and overflow bits.
    pub mode: Mode,
    pub modes: Modes,
    pub has_scratch: bool,
    /// The host spreads a workgroup over two first-level caches, where the guest has one.
    pub splits_workgroups: bool,
    /// See [`crate::lds`].
    pub lds_in_global: bool,
}

impl Rules {
    pub const DENORMALS: u32 = 0xf0;
    pub const ROUNDING_AND_DENORMALS: u32 = 0xff;
    /// Round to nearest, and keep denormals.
    pub const EXACT: u32 = 0xf0;
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const FP16_OVERFLOW: u32 = 1 << 23;
    /// The bits that mean the same on every target.
    pub const ARITHMETIC: u32 = Self::ROUNDING_AND_DENORMALS | Self::FP16_OVERFLOW;

    /// MODE as a descriptor sets it, with the bits that gfx12 behaves as if it had.
    pub fn initial_mode(descriptor: &rj_code::KernelDescriptor, target: Target) -> Mode {
        let implied = if target.generation() >= Generation::Gfx12 { Self::DX10_CLAMP } else { 0 };
        Mode(descriptor.initial_mode(target) | implied)
    }

    pub fn environment(&self) -> Environment {
        Environment {
            target: self.guest,
            wave: self.wave,
            vector_registers: u16::MAX,
            accum_offset: FIRST_AGPR,
        }
    }

    /// The guest's MODE with these [`Self::ARITHMETIC`] bits.
    pub fn mode_with(&self, arithmetic: u32) -> Mode {
        Mode(self.mode.0 & (Self::DX10_CLAMP | Self::IEEE) | arithmetic)
    }
}
