//! Conversions for the two 16-bit float formats. Each quietens a NaN and keeps the top of its payload.

use super::float::{class_bit, narrow_nan};

const F16_INFINITY: u32 = 0x7c00;
/// The difference between the exponent biases, in place.
const REBIAS: u32 = (127 - 15) << 23;
/// 2^-14, the smallest normal f16.
const F16_MIN_NORMAL: f32 = 1.0 / 16384.0;

/// Ignores the upper half.
#[inline(always)]
pub fn f16_to_f32(bits: u32) -> f32 {
    let size = bits & 0x7fff;
    let normal = (size << 13) + REBIAS;
    let denormal = (size as i32 as f32 * (F16_MIN_NORMAL / 1024.0)).to_bits();
    let special = size << 13 | 0x7f80_0000 | u32::from(size > F16_INFINITY) << 22;
    let finite = if size < 0x400 { denormal } else { normal };
    f32::from_bits((bits & 0x8000) << 16 | if size >= F16_INFINITY { special } else { finite })
}

#[inline(always)]
fn f16_with_sign_and_nan(a: f32, size: u32) -> u32 {
    let nan = a.to_bits() >> 13 & 0x3ff | 0x7e00;
    a.to_bits() >> 16 & 0x8000 | if a.is_nan() { nan } else { size }
}

#[inline(always)]
pub fn f16_from_f32(a: f32) -> u32 {
    let size = a.abs().to_bits();
    let normal = (size.wrapping_sub(REBIAS).wrapping_add(0xfff + (size >> 13 & 1)) >> 13).min(F16_INFINITY);
    // The last place of 0.5 is that of an f16 denormal, so the addition does the rounding.
    let denormal = (a.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    f16_with_sign_and_nan(a, if a.abs() < F16_MIN_NORMAL { denormal } else { normal })
}

#[inline(always)]
pub fn f16_from_f32_toward_zero(a: f32) -> u32 {
    let size = a.abs().to_bits();
    let limit = F16_INFINITY - u32::from(a.is_finite());
    let normal = (size.wrapping_sub(REBIAS) >> 13).min(limit);
    let denormal = (size & 0x7f_ffff | 0x80_0000).checked_shr(126u32.wrapping_sub(size >> 23)).unwrap_or(0);
    f16_with_sign_and_nan(a, if a.abs() < F16_MIN_NORMAL { denormal } else { normal })
}

#[inline(always)]
pub fn bf16_from_f32(a: f32) -> u32 {
    let bits = a.to_bits();
    if a.is_nan() { bits >> 16 | 0x40 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16 }
}

#[inline(always)]
pub fn f16_class(bits: u32) -> u32 {
    let size = bits & 0x7fff;
    let rank = u32::from(size > 0) + u32::from(size >= 0x400) + u32::from(size == F16_INFINITY);
    class_bit(size > F16_INFINITY, size & 0x200 != 0, bits & 0x8000 != 0, rank)
}

/// Rounds toward zero, and sets the last bit if that lost anything.
#[inline(always)]
pub fn narrow_to_odd(a: f64) -> f32 {
    if a.is_nan() { narrow_nan(a) } else { sum_to_odd(a, 0.0) }
}

/// `sum + error` rounded to odd, where `error` is below half of the last place of `sum`.
#[inline(always)]
fn sum_to_odd(sum: f64, error: f64) -> f32 {
    let nearest = sum as f32;
    let lost = (sum - f64::from(nearest)) + error;
    let inexact = lost.abs() > 0.0;
    let overshot = inexact & (lost.is_sign_negative() != nearest.is_sign_negative());
    f32::from_bits(nearest.to_bits().wrapping_sub(overshot.into()) | u32::from(inexact))
}

#[inline(always)]
pub fn fma_to_odd(a: f32, b: f32, c: f32) -> f32 {
    // The product is exact, and Knuth's two-sum recovers what the addition drops.
    let (product, c) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + c;
    let c_part = sum - product;
    sum_to_odd(sum, (product - (sum - c_part)) + (c - c_part))
}
