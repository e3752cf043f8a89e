//! Converts one channel between its bits in memory and a 32-bit float or integer.

use std::sync::LazyLock;

use super::Number;
use crate::ops::half;

/// The linear values of sRGB's codes, and of the points halfway between them.
static SRGB: LazyLock<[f32; 511]> = LazyLock::new(|| {
    std::array::from_fn(|halves| {
        let encoded = halves as f64 / 510.0;
        (if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }) as f32
    })
});

#[inline]
pub fn decode(bits: u32, width: u32, number: Number) -> u32 {
    let (largest, signed) = (u32::MAX >> (32 - width), (bits << (32 - width)) as i32 >> (32 - width));
    let float = match number {
        Number::Uint => return bits,
        Number::Sint => return signed as u32,
        Number::Float if width == 32 => return bits,
        Number::Float if width == 16 => half::f16_to_f32(bits),
        // The 10-bit and 11-bit floats are f16 without a sign, and with a shorter fraction.
        Number::Float => half::f16_to_f32(bits << (15 - width)),
        Number::Unorm => bits as f32 / largest as f32,
        Number::Snorm => (signed as f32 / (largest / 2) as f32).max(-1.0),
        Number::Uscaled => bits as f32,
        Number::Sscaled => signed as f32,
        Number::Srgb => SRGB[2 * bits as usize],
    };
    float.to_bits()
}

/// Saturates. A NaN becomes zero where the channel has none.
#[inline]
pub fn encode(value: u32, width: u32, number: Number) -> u32 {
    let (largest, float) = (i64::from(u32::MAX >> (32 - width)), f32::from_bits(value));
    let unsigned = |integer: i64| integer.clamp(0, largest) as u32;
    let signed = |integer: i64| (integer.clamp(-(largest / 2) - 1, largest / 2) & largest) as u32;
    let scaled = |by: i64| (f64::from(float).clamp(-1.0, 1.0) * by as f64).round_ties_even() as i64;
    match number {
        Number::Uint => unsigned(value.into()),
        Number::Sint => signed((value as i32).into()),
        Number::Unorm => unsigned(scaled(largest)),
        Number::Snorm => signed(scaled(largest / 2)),
        Number::Uscaled => unsigned(float as i64),
        Number::Sscaled => signed(float as i64),
        Number::Srgb => SRGB.partition_point(|&linear| linear <= float) as u32 / 2,
        Number::Float if width == 32 => value,
        Number::Float if width == 16 => half::f16_from_f32(float),
        Number::Float if float.is_sign_negative() && !float.is_nan() => 0,
        Number::Float => (half::f16_from_f32_toward_zero(float) & 0x7fff) >> (15 - width),
    }
}
