//! Rounding other than to nearest. It is rare, and Rust has no safe way to set the host's mode.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float as SoftFloat, FloatConvert, Round};

use super::Word;
use super::float::{Float, first_nan};

/// A rounding mode, numbered as in the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl Rounding {
    pub fn from_bits(bits: u32) -> Self {
        [Self::NearestEven, Self::Up, Self::Down, Self::TowardZero][bits as usize & 3]
    }
}

fn round(mode: u32) -> Round {
    match Rounding::from_bits(mode) {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::TowardZero => Round::TowardZero,
    }
}

pub(super) fn soften<S: SoftFloat>(value: impl Word) -> S {
    S::from_bits(value.to_word().into())
}

pub(super) fn harden<W: Word>(value: impl SoftFloat) -> W {
    W::from_word(value.to_bits() as u64)
}

#[inline(never)]
pub fn fma<F: Float, S: SoftFloat>(a: F, b: F, c: F, mode: u32) -> F {
    let result: F = harden(soften::<S>(a).mul_add_r(soften(b), soften(c), round(mode)).value);
    if result.is_nan() { first_nan([a, b, c]) } else { result }
}

#[inline(never)]
pub fn ldexp(a: f64, exponent: i32, mode: u32) -> f64 {
    if a.is_nan() { first_nan([a]) } else { harden(soften::<Double>(a).scalbn_r(exponent, round(mode))) }
}

#[inline(never)]
pub fn narrow<S: SoftFloat>(a: f64, mode: u32) -> u32
where
    Double: FloatConvert<S>,
{
    harden::<u32>(soften::<Double>(a).convert_r(round(mode), &mut false).value)
}
