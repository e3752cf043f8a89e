//! Where the host keeps an instruction's operands, and which such choices can share bound code.

use rj_analysis::FIRST_AGPR;
use rj_isa::Location;
use rj_lane::ir::Register;

use super::template::{MOST_OPERANDS, Operands};
use crate::code::{Arg, Place};
use crate::placement::{Placement, Spot};

/// Every target's scratch instructions reach this far with their offsets.
const NEAR: u32 = 2048;
/// True16 operands of the short encodings lie below this VGPR.
const SHORT_VGPRS: u16 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Sgprs = 1,
    Vgprs,
    Agprs,
    Memory,
}

/// Consecutive dwords of one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub store: Store,
    pub first: u16,
    pub dwords: u8,
}

impl Seat {
    pub fn of_register(location: Location, dwords: u8) -> Option<Self> {
        let (store, first) = match location {
            Location::Sgpr(index) => (Store::Sgprs, index.into()),
            Location::Vgpr(index) => (Store::Vgprs, index),
            Location::Agpr(index) => (Store::Agprs, index),
            _ => return None,
        };
        Some(Self { store, first, dwords })
    }

    pub fn in_memory(offset: u32, dwords: u8) -> Option<Self> {
        (offset + 4 * u32::from(dwords) <= NEAR).then_some(Self {
            store: Store::Memory,
            first: offset as u16 / 4,
            dwords,
        })
    }

    /// None if it is scattered, or shares its place with registers of another name.
    #[inline]
    fn of(arg: Arg, placement: &Placement) -> Option<Self> {
        match arg.place {
            Place::Guest(Register::Scalar(first)) => {
                let seat = Self { store: Store::Sgprs, first: first.index() as u16, dwords: arg.dwords };
                (!placement.displaces_any(first, arg.dwords)).then_some(seat)
            }
            Place::Guest(first @ Register::Vector(index)) => {
                let end = index + u16::from(arg.dwords);
                let is_shared = index < FIRST_AGPR && placement.first_agpr.is_some_and(|first| end > first);
                match (placement.spot(first), placement.spot(Register::Vector(end - 1))) {
                    _ if is_shared || index < FIRST_AGPR && end > FIRST_AGPR => None,
                    (Spot::Register(first), Spot::Register(last)) => Self::of_register(first, arg.dwords)
                        .filter(|seat| seat.register(arg.dwords - 1) == Some(last)),
                    (Spot::Memory(offset), _) => Self::in_memory(offset, arg.dwords),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// All about it that decides which instructions and encodings serve.
    #[inline]
    pub fn class(self) -> u8 {
        let is_long = |index: u16| u8::from(index >= SHORT_VGPRS);
        let detail = match self.store {
            Store::Sgprs => self.first as u8 % 4,
            Store::Vgprs => {
                (self.first as u8 % 2)
                    | (is_long(self.first) << 1)
                    | (is_long(self.first + u16::from(self.dwords) - 1) << 2)
            }
            Store::Agprs => self.first as u8 % 2,
            Store::Memory => 0,
        };
        (self.store as u8) << 3 | detail
    }

    /// The place of one of its dwords, unless that is in memory.
    #[inline]
    pub fn register(self, dword: u8) -> Option<Location> {
        let index = self.first + u16::from(dword);
        match self.store {
            Store::Sgprs => Some(Location::Sgpr(index as u8)),
            Store::Vgprs => Some(Location::Vgpr(index)),
            Store::Agprs => Some(Location::Agpr(index)),
            Store::Memory => None,
        }
    }
}

/// A seat for each of an instruction's numbered operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seats(pub [Option<Seat>; MOST_OPERANDS]);

impl Seats {
    #[inline]
    pub fn of(operands: &Operands, placement: &Placement) -> Option<Self> {
        let mut seats = Self::default();
        for (seat, arg) in seats.0.iter_mut().zip(operands.iter()) {
            *seat = Some(Seat::of(arg, placement)?);
        }
        Some(seats)
    }

    /// Instructions of one template that agree in this differ only in the numbers within their code.
    #[inline]
    pub fn classes(&self) -> [u8; MOST_OPERANDS] {
        self.0.map(|seat| seat.map_or(0, Seat::class))
    }

    /// The first operand in which `part` starts, and how far into it.
    pub fn find(&self, part: Seat) -> Option<(u8, u8)> {
        (0..).zip(self.0.iter().flatten()).find_map(|(place, seat)| {
            let dword = part.first.checked_sub(seat.first).filter(|&dword| dword < seat.dwords.into())?;
            (seat.store == part.store).then_some((place, dword as u8))
        })
    }
}
