//! Prints constants so that they assemble to the same bits.

use std::fmt::{self, Formatter};

use crate::InlineFloat;
use crate::code::FLOATS;
use crate::schema::{NumberType, OperandUse};

/// The inline constants' text and bits, in the order of [`InlineFloat`].
const TEXT: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const F16: [u32; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const F64: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

fn is_inline_integer(value: i64) -> bool {
    (-16..=64).contains(&value)
}

fn is_inline32(value: u32) -> bool {
    is_inline_integer((value as i32).into()) || F64.iter().any(|float| (*float as f32).to_bits() == value)
}

fn is_inline_bf16(value: u32) -> bool {
    F64.iter().any(|float| (*float as f32).to_bits() >> 16 == value)
}

pub(super) fn float(usage: &OperandUse, value: InlineFloat, f: &mut Formatter<'_>) -> fmt::Result {
    match (usage.number_type, value) {
        (NumberType::I16, _) => write!(f, "{:#x}", F16[value as usize]),
        (NumberType::I64 | NumberType::F64, InlineFloat::InverseTwoPi) => f.write_str("0.15915494309189532"),
        _ => f.write_str(TEXT[value as usize]),
    }
}

/// A literal that has an inline form is wrapped in `lit()`, or the assembler would use that form.
pub(super) fn literal(usage: &OperandUse, value: u32, f: &mut Formatter<'_>) -> fmt::Result {
    // Where there is always a literal, nothing needs wrapping.
    if usage.slot.bits.is_constant() {
        return match F64.iter().position(|float| (*float as f32).to_bits() == value) {
            Some(index) if usage.classes.inline => f.write_str(TEXT[index]),
            None if usage.classes.inline && is_inline32(value) => write!(f, "{}", value as i32),
            _ => write!(f, "{value:#x}"),
        };
    }
    let low = value & 0xffff;
    let (is_small, low_is_small) =
        (is_inline_integer((value as i32).into()), is_inline_integer((low as i16).into()));
    let (has_inline_form, shown) = match usage.number_type {
        NumberType::B32 => (is_inline32(value), value),
        NumberType::I16 => (is_inline32(value), low),
        NumberType::F16 => (low_is_small || F16.contains(&low), low),
        NumberType::Bf16 => (low_is_small || is_inline_bf16(low), low),
        NumberType::PkF16 => (is_small || F16.contains(&value), value),
        NumberType::PkBf16 => (is_small || is_inline_bf16(value), value),
        NumberType::I64 => (value <= 64, value),
        NumberType::F64 if value == 0 => (true, value),
        NumberType::F64 => return literal64(usage, u64::from(value) << 32, f),
    };
    if has_inline_form { write!(f, "lit({value:#x})") } else { write!(f, "{shown:#x}") }
}

pub(super) fn literal64(usage: &OperandUse, value: u64, f: &mut Formatter<'_>) -> fmt::Result {
    let inline = F64.iter().position(|float| float.to_bits() == value).filter(|_| usage.classes.inline);
    match inline {
        _ if value >> 32 == 0 => write!(f, "lit64({value:#x})"),
        Some(index) => float(usage, FLOATS[index], f),
        None if usage.classes.inline && is_inline_integer(value as i64) => write!(f, "{}", value as i64),
        None if usage.number_type == NumberType::F64 && value as u32 == 0 => write!(f, "{:#x}", value >> 32),
        None => write!(f, "{value:#x}"),
    }
}
