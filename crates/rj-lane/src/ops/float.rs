//! What 32-bit and 64-bit floats have in common, with the hardware's rules for NaNs and zeros.

use std::ops::{Add, Mul, Neg};

use super::Word;

pub trait Float: Word + PartialOrd + Add<Output = Self> + Mul<Output = Self> + Neg<Output = Self> {
    const FRACTION_BITS: u32;
    const BIAS: i32;
    const ZERO: Self;
    const INFINITY: Self;
    const MIN_NORMAL: Self;
    /// What an invalid operation gives.
    const DEFAULT_NAN: Self;

    fn is_nan(self) -> bool;
    fn is_negative(self) -> bool;
    fn is_quiet(self) -> bool;
    fn quieten(self) -> Self;
    fn abs(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn mul_add(self, b: Self, c: Self) -> Self;
    fn and_bits(self, other: Self) -> Self;
    fn or_bits(self, other: Self) -> Self;
    fn biased_exponent(self) -> i32;
    fn with_biased_exponent(self, exponent: i32) -> Self;

    /// Two to a power in the normal range.
    #[inline(always)]
    fn power_of_two(exponent: i32) -> Self {
        Self::ZERO.with_biased_exponent(exponent + Self::BIAS)
    }
}

macro_rules! float {
    ($float:ident, $bits:ident) => {
        impl Float for $float {
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const BIAS: i32 = $float::MAX_EXP - 1;
            const ZERO: Self = 0.0;
            const INFINITY: Self = $float::INFINITY;
            const MIN_NORMAL: Self = $float::MIN_POSITIVE;
            const DEFAULT_NAN: Self = $float::from_bits($bits::MAX << (Self::FRACTION_BITS - 1));

            #[inline(always)]
            fn is_nan(self) -> bool {
                $float::is_nan(self)
            }
            #[inline(always)]
            fn is_negative(self) -> bool {
                self.is_sign_negative()
            }
            #[inline(always)]
            fn is_quiet(self) -> bool {
                self.to_bits() & 1 << (Self::FRACTION_BITS - 1) != 0
            }
            #[inline(always)]
            fn quieten(self) -> Self {
                Self::from_bits(self.to_bits() | 1 << (Self::FRACTION_BITS - 1))
            }
            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }
            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                $float::copysign(self, sign)
            }
            #[inline(always)]
            fn mul_add(self, b: Self, c: Self) -> Self {
                $float::mul_add(self, b, c)
            }
            #[inline(always)]
            fn and_bits(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() & other.to_bits())
            }
            #[inline(always)]
            fn or_bits(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() | other.to_bits())
            }
            #[inline(always)]
            fn biased_exponent(self) -> i32 {
                (self.to_bits() << 1 >> (Self::FRACTION_BITS + 1)) as i32
            }
            #[inline(always)]
            fn with_biased_exponent(self, exponent: i32) -> Self {
                let others = self.to_bits() & !$float::INFINITY.to_bits();
                Self::from_bits(others | (exponent as $bits) << Self::FRACTION_BITS)
            }
        }
    };
}
float!(f32, u32);
float!(f64, u64);

/// The NaN that an operation gives: its first NaN input, quietened, or else the default.
#[inline(always)]
pub fn first_nan<F: Float, const N: usize>(inputs: [F; N]) -> F {
    let mut nan = F::DEFAULT_NAN;
    for i in (0..N).rev() {
        nan = if inputs[i].is_nan() { inputs[i].quieten() } else { nan };
    }
    nan
}

#[inline(always)]
pub fn add<F: Float>(a: F, b: F) -> F {
    let sum = a + b;
    if sum.is_nan() { first_nan([a, b]) } else { sum }
}

#[inline(always)]
pub fn flush<F: Float>(a: F) -> F {
    if a.abs() < F::MIN_NORMAL { F::ZERO.copysign(a) } else { a }
}

/// Prefers a number to a NaN, and counts -0 as less than +0.
#[inline(always)]
pub fn min_number<F: Float>(a: F, b: F) -> F {
    let least = if a == b {
        a.or_bits(b)
    } else if a < b {
        a
    } else {
        b
    };
    prefer_number(a, b, least)
}

#[inline(always)]
pub fn max_number<F: Float>(a: F, b: F) -> F {
    let greatest = if a == b {
        a.and_bits(b)
    } else if a > b {
        a
    } else {
        b
    };
    prefer_number(a, b, greatest)
}

/// `choice` is `b` if either is a NaN.
#[inline(always)]
fn prefer_number<F: Float>(a: F, b: F, choice: F) -> F {
    let other = if a.is_nan() { a.quieten() } else { a };
    if b.is_nan() { other } else { choice }
}

#[inline(always)]
pub fn pass_signalling<F: Float>(a: F, b: F, result: F) -> F {
    let or_else = |x: F, other: F| if x.is_nan() & !x.is_quiet() { x.quieten() } else { other };
    or_else(a, or_else(b, result))
}

/// One bit: signalling NaN, quiet NaN, then from negative infinity through the normals, denormals and
/// zeros up to positive infinity.
#[inline(always)]
pub fn class<F: Float>(a: F) -> u32 {
    let size = a.abs();
    let rank = u32::from(size > F::ZERO) + u32::from(size >= F::MIN_NORMAL) + u32::from(size == F::INFINITY);
    class_bit(a.is_nan(), a.is_quiet(), a.is_negative(), rank)
}

/// `rank` counts from zero (0) through denormal and normal to infinite (3).
#[inline(always)]
pub(super) fn class_bit(nan: bool, quiet: bool, negative: bool, rank: u32) -> u32 {
    let number = if negative { 5 - rank } else { 6 + rank };
    1 << if nan { u32::from(quiet) } else { number }
}

/// A mantissa in [0.5, 1) and its exponent. Zeros, infinities and NaNs stay, with exponent 0.
#[inline(always)]
pub fn frexp<F: Float>(a: F) -> (F, i32) {
    let boost = if a.abs() < F::MIN_NORMAL { F::FRACTION_BITS as i32 } else { 0 };
    let normal = a * F::power_of_two(boost);
    let ordinary = (a.abs() > F::ZERO) & (a.abs() < F::INFINITY);
    let mantissa = if ordinary { normal.with_biased_exponent(F::BIAS - 1) } else { a };
    (mantissa, if ordinary { normal.biased_exponent() - (F::BIAS - 1) - boost } else { 0 })
}

/// Scales in up to three steps. A step down stops a whole mantissa short of the denormals, so that only
/// the last one can round, or the result is zero anyway.
#[inline(always)]
pub fn ldexp<F: Float>(mut a: F, exponent: i32) -> F {
    let (lowest, highest) = (1 - F::BIAS, F::BIAS);
    let mut left = exponent.clamp(-4 * F::BIAS, 4 * F::BIAS);
    for _ in 0..2 {
        let down = if left < lowest { lowest + F::FRACTION_BITS as i32 + 1 } else { 0 };
        let step = if left > highest { highest } else { down };
        a = a * F::power_of_two(step);
        left -= step;
    }
    a * F::power_of_two(left.clamp(lowest, highest))
}

/// The integer that a float below 2^32 in size truncates to. Rust's saturating casts do not vectorise.
#[inline(always)]
fn truncated_size(a: f32) -> u32 {
    let mantissa = a.to_bits() << 8 | 1 << 31;
    mantissa.checked_shr((158 - a.biased_exponent()) as u32).unwrap_or(0)
}

#[inline(always)]
pub fn to_unsigned(a: f32) -> u32 {
    let in_range = if a > 0.0 { truncated_size(a) } else { 0 };
    if a >= 4_294_967_296.0 { u32::MAX } else { in_range }
}

#[inline(always)]
pub fn to_signed(a: f32) -> i32 {
    let size = to_unsigned(a.abs());
    if a < 0.0 { size.min(1 << 31).wrapping_neg() as i32 } else { size.min(i32::MAX as u32) as i32 }
}

#[inline(always)]
pub fn widen_nan(a: f32) -> f64 {
    let bits = u64::from(a.to_bits());
    f64::from_bits(bits >> 31 << 63 | 0x7ff8 << 48 | (bits & 0x7f_ffff) << 29)
}

#[inline(always)]
pub fn narrow_nan(a: f64) -> f32 {
    let bits = a.to_bits();
    f32::from_bits((bits >> 63 << 31 | 0x7fc0_0000 | bits >> 29 & 0x7f_ffff) as u32)
}
