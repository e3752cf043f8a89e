//! The transcendental unit. AMD promises one unit in the last place and does not publish the bits, so
//! these are our own approximations within that bound, identical on every host.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use super::float::{Float, flush, ldexp};

/// The polynomial with these coefficients, lowest power first.
#[inline(always)]
fn polynomial<F: Float, const N: usize>(x: F, coefficients: [F; N]) -> F {
    let mut sum = coefficients[N - 1];
    for i in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

/// The first terms of the series of `exp(scale * x)`.
const fn exp_series<const N: usize>(scale: f64) -> [f64; N] {
    let mut terms = [1.0; N];
    let mut i = 1;
    while i < N {
        terms[i] = terms[i - 1] * scale / i as f64;
        i += 1;
    }
    terms
}

#[inline(always)]
pub fn rsq(a: f32) -> f32 {
    let a = flush(a);
    let root = a.sqrt();
    let estimate = 1.0 / root;
    // Two roundings can add up to more than one unit, so take both back out.
    let division_error = (-root).mul_add(estimate, 1.0);
    let root_error = (-root).mul_add(root, a);
    let error = (-0.5 * estimate).mul_add(root_error * estimate, division_error);
    if error.is_nan() { estimate } else { error.mul_add(estimate, estimate) }
}

pub const EXP2_SERIES: [f32; 8] = {
    let (wide, mut narrow, mut i) = (exp_series::<8>(LN_2), [0.0; 8], 0);
    while i < 8 {
        narrow[i] = wide[i] as f32;
        i += 1;
    }
    narrow
};
/// Adding this leaves the nearest integer in the low bits.
pub const EXP2_ROUNDER: f32 = 12_582_912.0;

#[inline(always)]
pub fn exp2(a: f32) -> f32 {
    let rounded = a + EXP2_ROUNDER;
    let power = polynomial(a - (rounded - EXP2_ROUNDER), EXP2_SERIES);
    let scaled = f32::from_bits(power.to_bits().wrapping_add(rounded.to_bits() << 23));
    let extreme = if a < 0.0 { 0.0 } else { a + f32::INFINITY };
    if (-126.0..128.0).contains(&a) { scaled } else { extreme }
}

#[inline(always)]
pub fn log2(a: f32) -> f32 {
    let a = flush(a);
    // Split into a power of two and a mantissa between the roots of 1/2 and 2.
    let exponent = (a.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
    let mantissa = f64::from(f32::from_bits(a.to_bits().wrapping_sub((exponent << 23) as u32)));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let atanh = s * polynomial(s * s, [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0]);
    let result = atanh.mul_add(2.0 * LOG2_E, exponent.into()) as f32;
    let special = if a == 0.0 {
        f32::NEG_INFINITY
    } else if a < 0.0 {
        f32::NAN
    } else {
        a
    };
    if (a > 0.0) & (a < f32::INFINITY) { result } else { special }
}

/// The sine of at most a quarter of a revolution.
#[inline(always)]
fn quarter_sine(revolutions: f64) -> f32 {
    const T: [f64; 14] = exp_series(TAU);
    (revolutions * polynomial(-revolutions * revolutions, [T[1], T[3], T[5], T[7], T[9], T[11], T[13]]))
        as f32
}

#[inline(always)]
pub fn sin(a: f32) -> f32 {
    let turn = f64::from(a - a.round_ties_even());
    let folded = if turn.abs() > 0.25 { 0.5f64.copysign(turn) - turn } else { turn };
    if a == 0.0 { a } else { quarter_sine(folded) }
}

#[inline(always)]
pub fn cos(a: f32) -> f32 {
    quarter_sine(0.25 - f64::from(a - a.round_ties_even()).abs())
}

#[inline(always)]
pub fn tanh(a: f32) -> f32 {
    const T: [f64; 12] = exp_series(1.0);
    // exp(2a) - 1 by the series on a 32nd of the argument, doubled five times without cancellation.
    let x = f64::from(a.abs().clamp(0.0, 10.0)) / 16.0;
    let mut grown = x * polynomial(x, [T[1], T[2], T[3], T[4], T[5], T[6], T[7], T[8], T[9], T[10], T[11]]);
    for _ in 0..5 {
        grown *= grown + 2.0;
    }
    ((grown / (grown + 2.0)) as f32).copysign(a)
}

/// The first 1201 bits of 2/pi.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/pi for reducing `a`, as `v_trig_preop_f64` picks and scales them.
#[inline(always)]
pub fn two_over_pi_segment(a: f64, segment: u32) -> f64 {
    let exponent = a.biased_exponent();
    let shift = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> 75;
    ldexp(bits as u64 as f64, -53 - shift + if exponent >= 1968 { 128 } else { 0 })
}
