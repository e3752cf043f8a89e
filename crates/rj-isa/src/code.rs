//! Operand codes: the numbers by which every encoding names registers and constants.
//!
//! Below 256 they are the hardware's scalar source codes. Bit 8 marks a vector register, and bit 9 makes
//! that an accumulation register.

use crate::{Feature, Generation, InlineFloat, Location, Special, Target};

pub(crate) const VECTOR: u32 = 0x100;
pub(crate) const ACCUMULATION: u32 = 0x200;
pub(crate) const LITERAL: u32 = 255;
const FIRST_TTMP: u32 = 108;
const TTMPS: u32 = 16;
const ZERO: u32 = 128;
const FIRST_FLOAT: u32 = 240;

pub(crate) const FLOATS: [InlineFloat; 9] = {
    use InlineFloat::*;
    [Half, MinusHalf, One, MinusOne, Two, MinusTwo, Four, MinusFour, InverseTwoPi]
};

pub(crate) fn sgpr_count(target: Target) -> u32 {
    if target.generation() == Generation::Gfx9 { 102 } else { 106 }
}

/// The code of a 64-bit literal, on a target that has them.
pub(crate) fn literal64(target: Target) -> Option<u32> {
    target.has(Feature::Literal64).then_some(254)
}

fn special(target: Target, code: u32) -> Option<Special> {
    use Generation::*;
    use Special::*;
    Some(match (code, target.generation()) {
        (102, Gfx9) => FlatScratchLo,
        (103, Gfx9) => FlatScratchHi,
        (104, Gfx9) => XnackMaskLo,
        (105, Gfx9) => XnackMaskHi,
        (106, _) => VccLo,
        (107, _) => VccHi,
        (124, Gfx9 | Gfx10) | (125, Gfx11 | Gfx12) => M0,
        (125, Gfx10) | (124, Gfx11 | Gfx12) => Null,
        (126, _) => ExecLo,
        (127, _) => ExecHi,
        (230, _) if target.has(Feature::GlobalScratch) => FlatScratchBaseLo,
        (231, _) if target.has(Feature::GlobalScratch) => FlatScratchBaseHi,
        (235, _) => SharedBase,
        (236, _) => SharedLimit,
        (237, _) => PrivateBase,
        (238, _) => PrivateLimit,
        (239, Gfx9 | Gfx10) => PopsExitingWaveId,
        (251, Gfx9 | Gfx10) => Vccz,
        (252, Gfx9 | Gfx10) => Execz,
        (253, _) => Scc,
        (254, Gfx9 | Gfx10) => LdsDirect,
        _ => return None,
    })
}

fn can_span(special: Special, dwords: u8) -> bool {
    use Special::*;
    match special {
        Null => true,
        VccHi | ExecHi | FlatScratchHi | XnackMaskHi | FlatScratchBaseHi | M0 | LdsDirect => dwords == 1,
        _ => dwords <= 2,
    }
}

/// The scalar register or inline constant that a code names.
#[inline]
pub(crate) fn scalar(target: Target, code: u32, dwords: u8) -> Option<Location> {
    // Hardware ignores the low bits of a misaligned tuple.
    let first = |index: u32, count: u32| {
        let first = index & !(u32::from(dwords).next_power_of_two().min(4) - 1);
        (first + u32::from(dwords) <= count).then_some(first as u8)
    };
    match code {
        _ if code < sgpr_count(target) => first(code, sgpr_count(target)).map(Location::Sgpr),
        FIRST_TTMP..=123 => first(code - FIRST_TTMP, TTMPS).map(Location::Ttmp),
        ZERO..=192 => Some(Location::Integer((code - ZERO) as i8)),
        193..=208 => Some(Location::Integer(-((code - 192) as i8))),
        FIRST_FLOAT..=248 => Some(Location::Float(FLOATS[(code - FIRST_FLOAT) as usize])),
        _ => special(target, code).filter(|special| can_span(*special, dwords)).map(Location::Special),
    }
}

/// The code for a location. One that is out of range gets a code that reads back as something else.
pub(crate) fn of(target: Target, location: Location) -> Option<u32> {
    match location {
        Location::Sgpr(index) => Some(index.into()),
        Location::Ttmp(index) => Some(FIRST_TTMP + u32::from(index)),
        Location::Vgpr(index) => Some(VECTOR | u32::from(index)),
        Location::Agpr(index) => Some(ACCUMULATION | VECTOR | u32::from(index)),
        Location::Special(wanted) => {
            (102..128).chain(230..255).find(|code| special(target, *code) == Some(wanted))
        }
        Location::Integer(value @ 0..) => Some(ZERO + value as u32),
        Location::Integer(value) => Some(192 + u32::from(value.unsigned_abs())),
        Location::Float(value) => Some(FIRST_FLOAT + value as u32),
        Location::Literal(_) => Some(LITERAL),
        Location::Literal64(_) => literal64(target),
    }
}
