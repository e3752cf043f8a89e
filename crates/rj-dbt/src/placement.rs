//! Where the host keeps each of the guest's registers.

use std::ops::Range;

use rj_analysis::FIRST_AGPR;
use rj_isa::{Feature, Generation, Location, Special, Target};
use rj_lane::ir::{Register, Scalar};
use rj_rewrite::sgpr_limit;
use smallvec::SmallVec;

use crate::code::{Arg, Place};

/// A prologue has the registers below these for its temporaries, so no value is moved there.
pub const PROLOGUE_SGPRS: Range<u8> = 40..64;
pub const PROLOGUE_VGPRS: Range<u16> = 4..16;
/// A prologue finds the host's first values below the first of these, and the broker dedicates none below the second.
const FIRST_CLEARABLE: u8 = 20;
const FIRST_FREE: u8 = 28;
/// Displaced scalars leave this many SGPRs for temporaries.
const SPARE_SGPRS: usize = 4;

const SPECIALS: [(Special, Scalar); 9] = [
    (Special::VccLo, Scalar::VCC_LO),
    (Special::VccHi, Scalar::VCC_HI),
    (Special::ExecLo, Scalar::EXEC_LO),
    (Special::ExecHi, Scalar::EXEC_HI),
    (Special::M0, Scalar::M0),
    (Special::FlatScratchLo, Scalar::FLAT_SCRATCH_LO),
    (Special::FlatScratchHi, Scalar::FLAT_SCRATCH_HI),
    (Special::XnackMaskLo, Scalar::XNACK_MASK_LO),
    (Special::XnackMaskHi, Scalar::XNACK_MASK_HI),
];

/// The register that a special operand names, if it names one.
pub fn stored(special: Special) -> Option<Scalar> {
    SPECIALS.iter().find(|row| row.0 == special).map(|row| row.1)
}

fn namesake(scalar: Scalar) -> Location {
    match scalar.index() as u8 {
        index @ ..Scalar::SGPRS => Location::Sgpr(index),
        index @ 108..124 => Location::Ttmp(index - 108),
        _ => Location::Special(SPECIALS.iter().find(|row| row.1 == scalar).map_or(Special::Scc, |row| row.0)),
    }
}

/// The guest's registers that some code names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub vgprs: u16,
    pub agprs: u16,
    scalars: [u64; 3],
}

impl Usage {
    #[inline]
    pub fn add(&mut self, arg: Arg, guest: Target) {
        match arg.place {
            Place::Guest(Register::Vector(index @ FIRST_AGPR..)) if guest.has(Feature::AccVgprs) => {
                self.agprs = self.agprs.max(index - FIRST_AGPR + u16::from(arg.dwords))
            }
            Place::Guest(Register::Vector(index)) => {
                self.vgprs = self.vgprs.max(index + u16::from(arg.dwords))
            }
            Place::Guest(Register::Scalar(first)) => (first.index()..first.index() + usize::from(arg.dwords))
                .for_each(|index| self.scalars[index / 64] |= 1 << (index % 64)),
            _ => {}
        }
    }

    #[inline]
    pub fn unite(&mut self, other: &Self) {
        (self.vgprs, self.agprs) = (self.vgprs.max(other.vgprs), self.agprs.max(other.agprs));
        self.scalars = std::array::from_fn(|word| self.scalars[word] | other.scalars[word]);
    }

    pub fn add_sgprs(&mut self, count: u16) {
        (0..usize::from(count)).for_each(|index| self.scalars[index / 64] |= 1 << (index % 64));
    }

    /// One more than the highest SGPR, or zero.
    pub fn sgprs(&self) -> u16 {
        (0..Scalar::SGPRS)
            .rfind(|&index| self.has(Scalar::sgpr(index)))
            .map_or(0, |index| u16::from(index) + 1)
    }

    pub fn has(&self, scalar: Scalar) -> bool {
        self.scalars[scalar.index() / 64] >> (scalar.index() % 64) & 1 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    Register(Location),
    /// A lane of a VGPR.
    Lane(u16, u8),
    /// An offset in the lane's scratch memory.
    Memory(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The VGPR that stands for `a0`, unless accumulation registers stay what they are.
    pub first_agpr: Option<u16>,
    /// From this VGPR on, registers are in scratch memory, at `scratch`.
    pub resident: u16,
    pub scratch: u32,
    /// Or else in the accumulation registers from this one on.
    pub annex: Option<u16>,
    /// SGPRs from which the guest's have been moved away, to make room for temporaries.
    pub cleared: Range<u8>,
    /// The scalars that the host lacks, each with its SGPR, or else in the next lane of `carrier`.
    displaced: SmallVec<[(Scalar, Option<u8>); 4]>,
    pub carrier: u16,
}

impl Placement {
    /// Every register is its namesake.
    pub fn identity() -> Self {
        Self {
            first_agpr: None,
            resident: u16::MAX,
            scratch: 0,
            annex: None,
            cleared: 0..0,
            displaced: SmallVec::new(),
            carrier: 0,
        }
    }

    /// Finds SGPRs for the scalars that cannot stay. Vector registers are left where they are.
    pub fn of_scalars(usage: &Usage, guest: Target, host: Target, is_narrow: bool) -> Self {
        let both = |feature| guest.has(feature) && host.has(feature);
        let are_gfx9 = [guest, host].iter().all(|target| target.generation() == Generation::Gfx9);
        let stays = |scalar: Scalar| match namesake(scalar) {
            Location::Sgpr(index) => u16::from(index) < sgpr_limit(host),
            // Only a trap handler can write these, and they matter where hardware does.
            Location::Ttmp(6) => both(Feature::Clusters),
            Location::Ttmp(7..=9) => both(Feature::ArchitectedWorkgroupIds),
            Location::Ttmp(_) => false,
            Location::Special(Special::VccHi | Special::ExecHi) => !is_narrow,
            Location::Special(Special::FlatScratchLo | Special::FlatScratchHi) => {
                are_gfx9 && both(Feature::ArchitectedScratch)
            }
            Location::Special(Special::XnackMaskLo | Special::XnackMaskHi) => are_gfx9,
            _ => true,
        };
        let mut free: Vec<u8> = (PROLOGUE_SGPRS.end..sgpr_limit(host) as u8)
            .filter(|&index| !usage.has(Scalar::sgpr(index)))
            .collect();
        free.truncate(free.len().saturating_sub(SPARE_SGPRS));
        let mut free = free.into_iter();
        let displaced = Scalar::all().filter(|&scalar| usage.has(scalar) && !stays(scalar));
        Self { displaced: displaced.map(|scalar| (scalar, free.next())).collect(), ..Self::identity() }
    }

    /// Makes room for `count` temporaries, unless there is some, by moving the SGPRs that are named least to lanes.
    /// `code` has each instruction's registers, and how many temporaries it takes.
    pub fn clear_sgprs(
        &mut self,
        count: u8,
        usage: &Usage,
        host: Target,
        code: impl Iterator<Item = (Usage, u16)>,
    ) {
        let (count, limit) = (count.next_multiple_of(4), sgpr_limit(host) as u8);
        let is_taken = |index: u8| usage.has(Scalar::sgpr(index)) || self.homes().any(|home| home == index);
        let firsts = (FIRST_CLEARABLE..=limit.saturating_sub(count)).step_by(4);
        if firsts.clone().any(|first| first >= FIRST_FREE && !(first..first + count).any(is_taken))
            || self.displaced.len() + usize::from(count) > 32
        {
            return;
        }
        let (mut mentions, mut borrowers) = ([0u32; 128], 0);
        for (usage, temporaries) in code {
            borrowers += u32::from(temporaries != 0);
            let mut left = u128::from(usage.scalars[1]) << 64 | u128::from(usage.scalars[0]);
            while left != 0 {
                mentions[left.trailing_zeros() as usize] += 1;
                left &= left - 1;
            }
        }
        let cost = |first: u8| mentions[first.into()..][..count.into()].iter().sum::<u32>();
        let is_open = |&first: &u8| {
            (first + count <= PROLOGUE_SGPRS.start || first >= PROLOGUE_SGPRS.end)
                && !self.homes().any(|home| (first..first + count).contains(&home))
        };
        if let Some(first) =
            firsts.filter(is_open).min_by_key(|&first| cost(first)).filter(|&first| cost(first) < borrowers)
        {
            self.cleared = first..first + count;
            let moved = self.cleared.clone().map(Scalar::sgpr).filter(|&scalar| usage.has(scalar));
            self.displaced.extend(moved.map(|scalar| (scalar, None)));
        }
    }

    /// The SGPRs that hold displaced scalars.
    pub fn homes(&self) -> impl Iterator<Item = u8> {
        self.displaced.iter().filter_map(|row| row.1)
    }

    pub fn needs_carrier(&self) -> bool {
        self.displaced.iter().any(|row| row.1.is_none())
    }

    pub fn displaces(&self, scalar: Scalar) -> bool {
        self.displaced.iter().any(|row| row.0 == scalar)
    }

    #[inline]
    pub fn displaces_any(&self, first: Scalar, count: u8) -> bool {
        self.displaced.iter().any(|row| row.0.index().wrapping_sub(first.index()) < count.into())
    }

    /// Where each of some scalars is, unless all are their namesakes.
    pub fn spots_of_scalars(&self, usage: &Usage) -> impl Iterator<Item = Spot> {
        let count = if self.displaced.iter().any(|row| usage.has(row.0)) { Scalar::COUNT } else { 0 };
        Scalar::all().take(count).filter(|&scalar| usage.has(scalar)).map(|scalar| self.spot(scalar.into()))
    }

    /// Whether it keeps these registers as [`Self::identity`] does.
    #[inline]
    pub fn leaves(&self, usage: &Usage) -> bool {
        usage.vgprs <= self.resident.min(FIRST_AGPR)
            && (usage.agprs == 0 || self.first_agpr.is_none())
            && self.displaced.iter().all(|row| !usage.has(row.0))
    }

    /// A vector register's place in the one row of those that are not accumulation registers on the host.
    pub fn linear(&self, index: u16) -> Option<u16> {
        if index < FIRST_AGPR { Some(index) } else { Some(self.first_agpr? + index - FIRST_AGPR) }
    }

    #[inline]
    pub fn spot(&self, register: Register) -> Spot {
        match register {
            Register::Vector(index) => match self.linear(index) {
                None => Spot::Register(Location::Agpr(index - FIRST_AGPR)),
                Some(index) if index < self.resident => Spot::Register(Location::Vgpr(index)),
                Some(index) => match self.annex {
                    Some(first) => Spot::Register(Location::Agpr(first + index - self.resident)),
                    None => Spot::Memory(self.scratch + 4 * u32::from(index - self.resident)),
                },
            },
            Register::Scalar(scalar) => match self.displaced.iter().position(|row| row.0 == scalar) {
                None => Spot::Register(namesake(scalar)),
                Some(lane) => self.displaced[lane].1.map_or(Spot::Lane(self.carrier, lane as u8), |home| {
                    Spot::Register(Location::Sgpr(home))
                }),
            },
        }
    }
}
