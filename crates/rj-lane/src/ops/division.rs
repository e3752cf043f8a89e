//! The helper instructions around the Newton iteration that compilers emit for a division.
//!
//! AMD's pseudo-code is wrong in several places here; `docs/errata.md` lists them. The judge is that the
//! compiler's sequence must give the correctly rounded quotient.

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float as SoftFloat, FloatConvert, Round, Status};

use super::directed::{harden, soften};
use super::float::{Float, first_nan};

/// The power of two by which operands are moved away from the ends of the range.
#[inline(always)]
fn scale_exponent<F: Float>() -> i32 {
    if F::FRACTION_BITS == 23 { 64 } else { 128 }
}

/// `a`, which is the divisor or the dividend, scaled so that the iteration meets no denormal, and
/// whether the quotient then needs scaling back.
#[inline(always)]
pub fn scale<F: Float>(a: F, divisor: F, dividend: F) -> (F, bool) {
    let by = scale_exponent::<F>();
    let only = |operand: F, exponent: i32| if a == operand { exponent } else { 0 };
    let gap = dividend.biased_exponent() - divisor.biased_exponent();
    let quotient_is_huge = gap >= (F::BIAS + 1) / 4 * 3;
    let quotient_is_tiny =
        (gap <= 1 - F::BIAS) | (dividend.abs() * F::power_of_two(F::BIAS - 1) < divisor.abs());
    let reciprocal_is_tiny = divisor.abs() > F::power_of_two(F::BIAS - 1);
    let dividend_is_tiny = dividend.biased_exponent() <= F::FRACTION_BITS as i32 + 1;
    let (exponent, scaled) = if quotient_is_huge {
        (only(divisor, by), true)
    } else if divisor.abs() < F::MIN_NORMAL {
        (by, false)
    } else if reciprocal_is_tiny {
        (if quotient_is_tiny { only(divisor, -by) } else { -by }, quotient_is_tiny)
    } else if quotient_is_tiny {
        (only(dividend, by), true)
    } else {
        (if dividend_is_tiny { by } else { 0 }, false)
    };
    let has_zero = (divisor == F::ZERO) | (dividend == F::ZERO);
    (if has_zero { F::DEFAULT_NAN } else { a * F::power_of_two(exponent) }, scaled | has_zero)
}

/// The last step of the iteration. A NaN leaves the scaled case to [`fma_scaled`].
#[inline(always)]
pub fn fma_unscaled<F: Float>(a: F, b: F, c: F, scaled: bool) -> F {
    if scaled { F::DEFAULT_NAN } else { a.mul_add(b, c) }
}

/// The last step, scaled back in the direction that the estimate `c` shows, and rounded once.
#[inline(never)]
pub fn fma_scaled<F: Float, S>(a: F, b: F, c: F, scaled: bool) -> F
where
    S: SoftFloat + FloatConvert<Quad>,
    Quad: FloatConvert<S>,
{
    if !scaled || a.mul_add(b, c).is_nan() {
        return first_nan([a, b, c]);
    }
    let [wide_a, wide_b, wide_c] = [a, b, c].map(|x| -> Quad { soften::<S>(x).convert(&mut false).value });
    let sum = wide_a.mul_add_r(wide_b, wide_c, Round::TowardZero);
    let odd = Quad::from_bits(sum.value.to_bits() | u128::from(sum.status.contains(Status::INEXACT)));
    let by = scale_exponent::<F>();
    let narrow: S =
        odd.scalbn(if c.biased_exponent() > F::BIAS { by } else { -by }).convert(&mut false).value;
    harden(narrow)
}

/// Gives the quotient its sign, and replaces it where an operand is special.
#[inline(always)]
pub fn fixup<F: Float>(quotient: F, divisor: F, dividend: F) -> F {
    let (above, below) = (dividend.abs(), divisor.abs());
    let underflows =
        dividend.biased_exponent() - divisor.biased_exponent() < -(F::BIAS + F::FRACTION_BITS as i32);
    let size = if (below == F::ZERO) | (above == F::INFINITY) {
        F::INFINITY
    } else if (below == F::INFINITY) | (above == F::ZERO) | underflows {
        F::ZERO
    } else if quotient.is_nan() {
        F::INFINITY
    } else {
        quotient.abs()
    };
    let invalid = (above == below) & ((above == F::ZERO) | (above == F::INFINITY));
    if invalid | above.is_nan() | below.is_nan() {
        first_nan([dividend, divisor])
    } else if divisor.is_negative() != dividend.is_negative() {
        -size
    } else {
        size
    }
}
