//! Shared virtual memory: ranges of the program's own memory, which GPUs reach at the same address.
//!
//! There is only one memory here, so attributes that place pages are kept only to be read back.

use std::ops::Range;
use std::sync::atomic::Ordering;

use rangemap::RangeMap;
use rj_gpu::{PAGE, Permissions};
use rj_isa::Generation;

use crate::abi::{self, SvmAttribute};
use crate::machine::{Command, Span};
use crate::memory::page_range;
use crate::{Errno, Kfd, Result, lock};

const SET: u32 = 0;
const GET: u32 = 1;

const PREFERRED_LOCATION: u32 = 0;
const PREFETCH_LOCATION: u32 = 1;
const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
const GRANULARITY: u32 = 7;

const HOST_ACCESS: u32 = 0x01;
const COHERENT: u32 = 0x02;
const READ_ONLY: u32 = 0x08;
const EXECUTE: u32 = 0x10;

const SYSTEM_MEMORY: u32 = 0;
const UNDEFINED: u32 = u32::MAX;

pub(crate) type Ranges = RangeMap<u64, Attributes>;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Attributes {
    /// Preferred, and prefetched to.
    locations: [u32; 2],
    /// `ACCESS`, `ACCESS_IN_PLACE` or `NO_ACCESS`, for each card.
    access: Vec<u32>,
    flags: u32,
    granularity: u32,
}

impl Kfd {
    /// The attributes follow the request at `argument`.
    pub(crate) fn svm(&self, args: &abi::Svm, argument: u64) -> Result<()> {
        let range = page_range(args.address, args.size)?;
        if !args.size.is_multiple_of(PAGE) {
            return Err(Errno::INVAL);
        }
        let list = argument + size_of::<abi::Svm>() as u64;
        let mut attributes: Vec<SvmAttribute> = self.caller.read_list(list, args.count)?;
        if !rj_gpu::host_has(&range) {
            return Err(Errno::FAULT);
        }
        let mut ranges = lock(&self.svm);
        let mut pieces = self.pieces(&ranges, &range);
        match args.operation {
            SET => {
                for (_, piece) in &mut pieces {
                    attributes.iter().try_for_each(|attribute| self.apply(*attribute, piece))?;
                }
                for (range, piece) in pieces {
                    self.publish(&range, &piece)?;
                    ranges.insert(range, piece);
                }
                Ok(())
            }
            GET => {
                attributes.iter_mut().try_for_each(|attribute| self.summarize(attribute, &pieces))?;
                self.caller.write(list, &attributes[..])
            }
            _ => Err(Errno::INVAL),
        }
    }

    /// Cuts `range` where its attributes change.
    fn pieces(&self, ranges: &Ranges, range: &Range<u64>) -> Vec<(Range<u64>, Attributes)> {
        let access = if self.xnack.load(Ordering::Relaxed) { ACCESS } else { NO_ACCESS };
        let access = vec![access; self.cards.len()];
        let default =
            Attributes { locations: [UNDEFINED; 2], access, flags: HOST_ACCESS | COHERENT, granularity: 9 };
        let known = ranges.overlapping(range);
        let known = known
            .map(|(known, piece)| (known.start.max(range.start)..known.end.min(range.end), piece.clone()));
        known.chain(ranges.gaps(range).map(|gap| (gap, default.clone()))).collect()
    }

    fn apply(&self, SvmAttribute { kind, value }: SvmAttribute, piece: &mut Attributes) -> Result<()> {
        match kind {
            PREFERRED_LOCATION | PREFETCH_LOCATION => {
                if !matches!(value, SYSTEM_MEMORY | UNDEFINED) {
                    self.card(value)?;
                }
                piece.locations[kind as usize] = value;
            }
            ACCESS | ACCESS_IN_PLACE | NO_ACCESS => piece.access[self.card_index(value)?] = kind,
            SET_FLAGS => piece.flags |= value,
            CLEAR_FLAGS => piece.flags &= !value,
            GRANULARITY => piece.granularity = value.min(0x3f),
            _ => return Err(Errno::INVAL),
        }
        Ok(())
    }

    fn publish(&self, range: &Range<u64>, piece: &Attributes) -> Result<()> {
        let permissions =
            Permissions { write: piece.flags & READ_ONLY == 0, execute: piece.flags & EXECUTE != 0 };
        piece.access.iter().enumerate().try_for_each(|(card, &access)| {
            let range = range.clone();
            self.command(match access {
                NO_ACCESS => Command::Unmirror { card, range },
                _ => Command::Mirror { card, span: Span { range, permissions } },
            })
        })
    }

    /// Answers with what all the pieces have in common.
    fn summarize(&self, attribute: &mut SvmAttribute, pieces: &[(Range<u64>, Attributes)]) -> Result<()> {
        let pieces = || pieces.iter().map(|(_, piece)| piece);
        let common = |of: &dyn Fn(&Attributes) -> u32, mixed| {
            pieces().map(of).reduce(|a, b| if a == b { a } else { mixed }).unwrap_or(mixed)
        };
        match attribute.kind {
            kind @ (PREFERRED_LOCATION | PREFETCH_LOCATION) => {
                attribute.value = common(&|piece| piece.locations[kind as usize], UNDEFINED);
            }
            ACCESS | ACCESS_IN_PLACE | NO_ACCESS => {
                let card = self.card_index(attribute.value)?;
                attribute.kind = common(&|piece| piece.access[card], NO_ACCESS);
            }
            SET_FLAGS => attribute.value = pieces().fold(u32::MAX, |all, piece| all & piece.flags),
            CLEAR_FLAGS => attribute.value = !pieces().fold(0, |any, piece| any | piece.flags),
            GRANULARITY => attribute.value = pieces().map(|piece| piece.granularity).min().unwrap_or(0),
            _ => return Err(Errno::INVAL),
        }
        Ok(())
    }

    pub(crate) fn forget_svm(&self, range: &Range<u64>) -> Result<()> {
        let mut ranges = lock(&self.svm);
        if ranges.overlaps(range) {
            ranges.remove(range.clone());
            (0..self.cards.len())
                .try_for_each(|card| self.command(Command::Unmirror { card, range: range.clone() }))?;
        }
        Ok(())
    }

    /// A negative mode only asks.
    pub(crate) fn xnack_mode(&self, args: &mut abi::Xnack) -> Result<()> {
        if args.enabled >= 0 {
            let enabled = args.enabled > 0;
            if enabled && self.cards.iter().any(|card| card.target.generation() != Generation::Gfx9) {
                return Err(Errno::PERM);
            }
            self.xnack.store(enabled, Ordering::Relaxed);
            self.command(Command::SetPageable(enabled))?;
        }
        args.enabled = self.xnack.load(Ordering::Relaxed).into();
        Ok(())
    }
}
