//! Data-parallel primitives: an instruction's first source comes from another lane.

use rj_isa::{Field, Instruction, Role};

use super::lifter::Lifter;
use crate::ir::Lanes;
use crate::typed::{Num, Val};

/// The lane that `lane` reads under a DPP16 control: `Some(None)` if that is out of range, and `None`
/// if the control is not defined.
fn source_lane(control: u32, lane: u32) -> Option<Option<u32>> {
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    Some(match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => column.checked_sub(amount).map(|column| row | column),
        0x121..=0x12f => Some(row | (column + 16 - amount) & 15),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => return None,
    })
}

/// The lanes that an instruction with DPP reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    control: u32,
    /// Those of DPP8, which has no control and no masks.
    selectors: Option<u32>,
    rows: u8,
    banks: u8,
    /// A lane with no source reads zero, instead of being left alone.
    fills: bool,
    fetches_inactive: bool,
}

impl Dpp {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let field = |field| instruction.field(field).map(|value| value as u32);
        let selectors = field(Field::Dpp8);
        Some(Self {
            control: field(Field::DppCtrl).or(selectors.map(|_| 0))?,
            selectors,
            rows: field(Field::RowMask).unwrap_or(15) as u8,
            banks: field(Field::BankMask).unwrap_or(15) as u8,
            fills: selectors.is_some() || field(Field::BoundCtrl) == Some(1),
            fetches_inactive: field(Field::FetchInactive).is_some_and(|bits| bits & 1 != 0),
        })
    }

    fn source(&self, lane: u32) -> Option<u32> {
        match self.selectors {
            Some(selectors) => Some(lane & !7 | selectors >> (3 * (lane & 7)) & 7),
            None => source_lane(self.control, lane).flatten(),
        }
    }

    fn is_unmasked(&self, lane: u32) -> bool {
        (self.rows >> (lane / 16)) & (self.banks >> (lane / 4 % 4)) & 1 != 0
    }

    /// Whether an active lane can be left unwritten.
    pub fn can_disable(&self) -> bool {
        !self.fills || self.rows & self.banks != 15
    }

    /// Under an EXEC mask: the lanes of the first source that are read, and the lanes that are written.
    pub fn lanes(&self, exec: u64) -> (u64, u64) {
        let is_active = |lane: u32| exec >> lane & 1 != 0;
        let (mut read, mut written) = (0, 0);
        for lane in (0..64).filter(|&lane| is_active(lane) && self.is_unmasked(lane)) {
            let source = self.source(lane).filter(|&source| self.fetches_inactive || is_active(source));
            read |= source.map_or(0, |source| 1 << source);
            written |= u64::from(self.fills || source.is_some()) << lane;
        }
        (read, written)
    }
}

impl<'a> Lifter<'a> {
    pub fn has_dpp(&self) -> bool {
        [Field::DppCtrl, Field::Dpp8].into_iter().any(|field| self.instruction.field(field).is_some())
    }

    /// The lane that each lane reads, and whether that is in range.
    fn dpp_sources(&self) -> (Val<'a>, Val<'a>) {
        let control = self.field(Field::DppCtrl);
        if source_lane(control, 0).is_none() {
            self.refuse(&format!("the reserved DPP control {control:#x}"));
        }
        let dpp = Dpp::of(&self.instruction);
        let source = |lane: u32| dpp?.source(lane);
        (
            self.ir.lanes(|lane| source(lane).unwrap_or(lane)),
            self.ir.lanes_where(|lane| source(lane).is_some()),
        )
    }

    /// For each lane, `value` of the lane that it names, or zero if that lane is inactive.
    pub fn of_active_lane(&self, value: Val<'a>, lane: Val<'a>) -> Val<'a> {
        self.exec().lane_bit().select(value, 0).of_lane(lane)
    }

    pub fn is_active(&self, lane: Val<'a>) -> Val<'a> {
        self.of_active_lane(self.ir.u32(1), lane).ne(0)
    }

    /// The bits of the first source, after DPP.
    pub fn dpp_source(&self, ty: Num) -> Val<'a> {
        let (lane, in_range) = self.dpp_sources();
        let fetches_inactive = self.flag(Field::FetchInactive, 0);
        let bits = self.bits_in(Role::Src0, ty, if fetches_inactive { Lanes::All } else { Lanes::Active });
        let fetch = |dword: Val<'a>| {
            in_range.select(
                if fetches_inactive { dword.of_lane(lane) } else { self.of_active_lane(dword, lane) },
                0,
            )
        };
        match bits.dwords()[..] {
            [low, high] => fetch(low).join(fetch(high), Num::U64),
            _ => fetch(bits),
        }
    }

    /// The lanes that DPP lets write their result, if it can stop any.
    pub fn dpp_enabled(&self) -> Option<Val<'a>> {
        let dpp = Dpp::of(&self.instruction).filter(|dpp| dpp.selectors.is_none())?;
        let unmasked = self.ir.lanes_where(|lane| dpp.is_unmasked(lane));
        if dpp.fills {
            return Some(unmasked);
        }
        let (lane, in_range) = self.dpp_sources();
        let readable = unmasked & in_range;
        Some(if dpp.fetches_inactive { readable } else { readable & self.is_active(lane) })
    }
}
