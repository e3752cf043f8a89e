//! The number types of scalar arguments and of arrays' elements.

use std::str::FromStr;

use crate::error::refuse;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float { exponent_bits: i32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarType {
    name: &'static str,
    kind: Kind,
    pub size: usize,
    /// NumPy's name for it.
    pub descr: &'static str,
}

const fn row(name: &'static str, kind: Kind, size: usize, descr: &'static str) -> ScalarType {
    ScalarType { name, kind, size, descr }
}

const TYPES: [ScalarType; 12] = [
    row("i8", Kind::Signed, 1, "|i1"),
    row("i16", Kind::Signed, 2, "<i2"),
    row("i32", Kind::Signed, 4, "<i4"),
    row("i64", Kind::Signed, 8, "<i8"),
    row("u8", Kind::Unsigned, 1, "|u1"),
    row("u16", Kind::Unsigned, 2, "<u2"),
    row("u32", Kind::Unsigned, 4, "<u4"),
    row("u64", Kind::Unsigned, 8, "<u8"),
    row("f16", Kind::Float { exponent_bits: 5 }, 2, "<f2"),
    // NumPy has no bfloat16.
    row("bf16", Kind::Float { exponent_bits: 8 }, 2, "<u2"),
    row("f32", Kind::Float { exponent_bits: 8 }, 4, "<f4"),
    row("f64", Kind::Float { exponent_bits: 11 }, 8, "<f8"),
];

impl FromStr for ScalarType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match TYPES.into_iter().find(|known| known.name == name) {
            Some(known) => Ok(known),
            None => {
                refuse!("`{name}` is not a type; the types are {}", TYPES.map(|known| known.name).join(", "))
            }
        }
    }
}

impl ScalarType {
    /// The bytes of a decimal number, or of a bit pattern that starts with `0x`.
    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        let bits = self.size as u32 * 8;
        let within = |range: std::ops::Range<i128>, value: Option<i128>| {
            Some(value.filter(|value| range.contains(value))? as u64)
        };
        let value = match (text.strip_prefix("0x"), self.kind) {
            (Some(digits), _) => within(0..1 << bits, i128::from_str_radix(digits, 16).ok()),
            (_, Kind::Unsigned) => within(0..1 << bits, text.parse().ok()),
            (_, Kind::Signed) => within(-1 << (bits - 1)..1 << (bits - 1), text.parse().ok()),
            (_, Kind::Float { exponent_bits }) => {
                let value = match bits {
                    32 => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
                    64 => text.parse().ok().map(f64::to_bits),
                    _ => text.parse().ok().map(|value| round_to_16_bits(value, exponent_bits)),
                };
                let infinity = ((1 << exponent_bits) - 1) << (bits - 1 - exponent_bits as u32);
                let has_overflowed =
                    |value: &u64| value & !(1 << (bits - 1)) == infinity && text.contains(char::is_numeric);
                value.filter(|value| !has_overflowed(value))
            }
        };
        match value {
            Some(value) => Ok(value.to_le_bytes()[..self.size].to_vec()),
            None => refuse!("`{text}` is not a number that {} can hold", self.name),
        }
    }
}

/// Rounds to nearest even.
fn round_to_16_bits(value: f64, exponent_bits: i32) -> u64 {
    let (mantissa_bits, bias) = (15 - exponent_bits, (1 << (exponent_bits - 1)) - 1);
    let infinity = ((1 << exponent_bits) - 1) << mantissa_bits;
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - bias, bias + 1);
    // The leading 1 is still there, and adds one to the exponent; so does a carry out of the rounding.
    let mantissa = (value.abs() * 2f64.powi(mantissa_bits - exponent)).round_ties_even() as u64;
    let magnitude = (((exponent + bias - 1) as u64) << mantissa_bits).saturating_add(mantissa).min(infinity);
    u64::from(value.is_sign_negative()) << 15
        | if value.is_nan() { infinity | 1 << (mantissa_bits - 1) } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(name: &str, text: &str) -> Option<u64> {
        let bytes = name.parse::<ScalarType>().unwrap().encode(text).ok()?;
        Some(bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    #[test]
    fn numbers_are_rounded_and_range_checked() {
        for (name, text, bits) in [
            ("i8", "-128", Some(0x80)),
            ("i8", "128", None),
            ("u32", "-1", None),
            ("u64", "18446744073709551615", Some(u64::MAX)),
            ("i32", "0xffffffff", Some(0xffff_ffff)),
            ("i32", "1.5", None),
            ("f32", "0.1", Some(0x3dcc_cccd)),
            ("f32", "1e39", None),
            ("f32", "-inf", Some(0xff80_0000)),
            ("f16", "0.1", Some(0x2e66)),
            ("f16", "-0", Some(0x8000)),
            ("f16", "65519", Some(0x7bff)),
            ("f16", "65520", None),
            ("f16", "6e-8", Some(1)),
            ("f16", "2049", Some(0x6800)),
            ("f16", "nan", Some(0x7e00)),
            ("bf16", "3.14159", Some(0x4049)),
        ] {
            assert_eq!(encode(name, text), bits, "{name}:{text}");
        }
    }
}
