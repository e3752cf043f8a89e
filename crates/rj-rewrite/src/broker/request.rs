//! What a pass asks the broker for, and what it gets.

use rj_analysis::{FIRST_AGPR, RegisterSet};
use rj_isa::{Feature, Location, Special, Target};
use rj_lane::ir::{Register, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Sgpr,
    Vgpr,
    Agpr,
    /// As many SGPRs as hold a bit for each lane.
    LaneMask,
    Scc,
    Vcc,
    /// It keeps its value until the pass changes it.
    Exec,
    M0,
}

/// Where the broker looks for registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// Dead registers, then a larger allocation, then spills.
    #[default]
    Cheapest,
    /// For tests: every reservation spills, to other registers where it can.
    Spill,
    /// For tests: every reservation spills, and vector registers go to scratch memory.
    SpillToMemory,
}

#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Request<'a> {
    pub(super) class: Class,
    pub(super) count: u8,
    pub(super) among: Option<&'a RegisterSet>,
    pub(super) through: Option<usize>,
    pub(super) all_lanes: bool,
}

impl<'a> Request<'a> {
    /// One register, until the pass's call returns. A vector register may be written only in lanes that are
    /// active for the application.
    pub fn new(class: Class) -> Self {
        Self { class, count: 1, among: None, through: None, all_lanes: false }
    }

    /// A tuple of SGPRs, VGPRs or accumulation registers, aligned as the target requires.
    pub fn count(self, count: u8) -> Self {
        Self { count, ..self }
    }

    /// Only these are candidates.
    pub fn among(self, candidates: &'a RegisterSet) -> Self {
        Self { among: Some(candidates), ..self }
    }

    /// Until every pass has been called after the instruction with this index, which is in the current block
    /// and transfers no control. The application may use the register meanwhile.
    pub fn through(self, index: usize) -> Self {
        Self { through: Some(index), ..self }
    }

    /// Inactive lanes will be written too.
    pub fn in_all_lanes(self) -> Self {
        Self { all_lanes: true, ..self }
    }
}

/// Registers that a pass holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reserved {
    pub(super) id: u32,
    pub(super) first: Location,
    pub(super) count: u8,
}

impl Reserved {
    /// The first register, which also names the tuple.
    pub fn location(self) -> Location {
        self.first
    }

    pub fn part(self, dword: u8) -> Location {
        next_location(self.first, dword)
    }

    pub fn count(self) -> u8 {
        self.count
    }

    pub(super) fn registers(self) -> impl Iterator<Item = Register> {
        (0..self.count).filter_map(move |dword| register_at(self.part(dword)))
    }
}

/// The register `dwords` places after the first of a tuple.
pub fn next_location(first: Location, dwords: u8) -> Location {
    match first {
        Location::Sgpr(index) => Location::Sgpr(index + dwords),
        Location::Ttmp(index) => Location::Ttmp(index + dwords),
        Location::Vgpr(index) => Location::Vgpr(index + u16::from(dwords)),
        Location::Agpr(index) => Location::Agpr(index + u16::from(dwords)),
        Location::Special(Special::VccLo) if dwords == 1 => Location::Special(Special::VccHi),
        Location::Special(Special::ExecLo) if dwords == 1 => Location::Special(Special::ExecHi),
        other => other,
    }
}

/// How the analyses number a register that the broker can lend.
pub fn register_at(location: Location) -> Option<Register> {
    Some(Register::Scalar(match location {
        Location::Vgpr(index) => return Some(Register::Vector(index)),
        Location::Agpr(index) => return Some(Register::Vector(FIRST_AGPR + index)),
        Location::Sgpr(index) => Scalar::sgpr(index),
        Location::Special(Special::VccLo) => Scalar::VCC_LO,
        Location::Special(Special::VccHi) => Scalar::VCC_HI,
        Location::Special(Special::ExecLo) => Scalar::EXEC_LO,
        Location::Special(Special::ExecHi) => Scalar::EXEC_HI,
        Location::Special(Special::M0) => Scalar::M0,
        Location::Special(Special::Scc) => Scalar::SCC,
        _ => return None,
    }))
}

impl Class {
    /// The register of a class that has only one.
    pub(super) fn fixed(self) -> Option<Location> {
        Some(Location::Special(match self {
            Self::Scc => Special::Scc,
            Self::Vcc => Special::VccLo,
            Self::Exec => Special::ExecLo,
            Self::M0 => Special::M0,
            _ => return None,
        }))
    }

    pub(super) fn numbered(self, index: u16) -> Location {
        match self {
            Self::Vgpr => Location::Vgpr(index),
            Self::Agpr => Location::Agpr(index),
            _ => Location::Sgpr(index as u8),
        }
    }

    pub(super) fn is_vector(self) -> bool {
        matches!(self, Self::Vgpr | Self::Agpr)
    }

    pub(super) fn alignment(self, count: u8, target: Target) -> usize {
        match count {
            1 => 1,
            _ if !self.is_vector() => usize::from(count.next_power_of_two().min(4)),
            _ if target.has(Feature::UnifiedVgprs) || target.has(Feature::VgprBanks) => 2,
            _ => 1,
        }
    }
}
