//! Data-parallel primitives: an instruction's first source comes from another lane.

use rj_isa::{Field, Role};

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
        let source = |lane: u32| match self.instruction.field(Field::Dpp8) {
            Some(selectors) => Some(lane & !7 | selectors as u32 >> (3 * (lane & 7)) & 7),
            None => source_lane(control, lane).flatten(),
        };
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
        self.instruction.field(Field::DppCtrl)?;
        let picked = |field, bit: u32| self.flag(field, bit as usize);
        let unmasked = self
            .ir
            .lanes_where(|lane| picked(Field::RowMask, lane / 16) && picked(Field::BankMask, lane / 4 % 4));
        if self.flag(Field::BoundCtrl, 0) {
            return Some(unmasked);
        }
        let (lane, in_range) = self.dpp_sources();
        let readable = unmasked & in_range;
        Some(if self.flag(Field::FetchInactive, 0) { readable } else { readable & self.is_active(lane) })
    }
}
