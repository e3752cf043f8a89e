//! The IR's float operations in host instructions.
//!
//! x86 gives the first NaN among its operands, quietened, or else the IR's default NaN. That is the IR's
//! rule too, so it is enough to keep operands in order.

use rj_lane::ops::PureOp;
use rj_lane::ops::transcendental::{EXP2_ROUNDER, EXP2_SERIES};

use super::graph::{Operand, Val};
use super::instruction::Vector;
use super::integer::{equal, less, unzip, zip};
use super::{Pair, Rule, pairs, rule};

const SIGN: u32 = 1 << 31;
const QUIET: u32 = 1 << 22;
const INFINITY: u32 = f32::INFINITY.to_bits();
const MIN_NORMAL: u32 = f32::MIN_POSITIVE.to_bits();
const TWO_TO_31: f32 = 2_147_483_648.0;

/// The immediates of a comparison.
const EQUAL: u8 = 0x00;
const UNORDERED: u8 = 0x03;
const ORDERED: u8 = 0x07;
const LESS: u8 = 0x11;
const LESS_OR_EQUAL: u8 = 0x12;
const GREATER_OR_EQUAL: u8 = 0x1d;
/// And of a rounding.
const NEAREST: u8 = 0;
const DOWN: u8 = 1;
const UP: u8 = 2;
const TOWARD_ZERO: u8 = 3;

pub fn rule(op: PureOp) -> Option<Rule> {
    use PureOp::*;
    Some(match op {
        AddF32 => rule!(|a, b| a.binary(Vector::AddF32, b)),
        SubF32 => rule!(|a, b| a.binary(Vector::SubF32, b)),
        MulF32 => rule!(|a, b| mul(a, b)),
        FmaF32 => rule!(|a, b, c| fma(a, b, c)),
        FloorF32 => rule!(|a| a.unary(Vector::RoundF32, DOWN)),
        CeilF32 => rule!(|a| a.unary(Vector::RoundF32, UP)),
        TruncF32 => rule!(|a| a.unary(Vector::RoundF32, TOWARD_ZERO)),
        RoundF32 => rule!(|a| a.unary(Vector::RoundF32, NEAREST)),
        LdexpF32 => rule!(|a, exponent| ldexp(a, exponent)),
        MinF32 => rule!(|a, b| prefer_number(a, b, a.binary(Vector::MinF32, b) | compare(a, EQUAL, b) & a)),
        MaxF32 => {
            rule!(|a, b| prefer_number(a, b, a.binary(Vector::MaxF32, b) & !(compare(a, EQUAL, b) & !a)))
        }
        SignallingF32 => rule!(|a, b, result| pass_signalling(a, pass_signalling(b, result))),
        FlushF32 => rule!(|a| flush(a)),
        ClassF32 => rule!(|a, classes| classes.binary(Vector::Shl, a.lift(31) - class(a)).sar(31)),
        EqF32 => rule!(|a, b| compare(a, EQUAL, b)),
        LtF32 => rule!(|a, b| compare(a, LESS, b)),
        LeF32 => rule!(|a, b| compare(a, LESS_OR_EQUAL, b)),
        OrderedF32 => rule!(|a, b| compare(a, ORDERED, b)),
        RcpF32 => rule!(|a| flush(a.lift(1.0).binary(Vector::DivF32, flush(a)))),
        SqrtF32 => rule!(|a| flush(a).unary(Vector::SqrtF32, 0)),
        RsqF32 => rule!(|a| rsq(flush(a))),
        Exp2F32 => rule!(|a| exp2(a)),

        AddF64 => pairs!(|a, b| doubles(Vector::AddF64, a, &[b], 0)),
        SubF64 => pairs!(|a, b| doubles(Vector::SubF64, a, &[b], 0)),
        MulF64 => pairs!(|a, b| doubles(Vector::MulF64, a, &[b], 0)),
        FmaF64 => pairs!(|a, b, c| doubles(Vector::FmaF64, a, &[b, c], 0)),
        FloorF64 => pairs!(|a| doubles(Vector::RoundF64, a, &[], DOWN)),
        CeilF64 => pairs!(|a| doubles(Vector::RoundF64, a, &[], UP)),
        TruncF64 => pairs!(|a| doubles(Vector::RoundF64, a, &[], TOWARD_ZERO)),
        RoundF64 => pairs!(|a| doubles(Vector::RoundF64, a, &[], NEAREST)),
        EqF64 => pairs!(|a, b| doubles(Vector::CompareF64, a, &[b], EQUAL)),
        LtF64 => pairs!(|a, b| doubles(Vector::CompareF64, a, &[b], LESS)),
        LeF64 => pairs!(|a, b| doubles(Vector::CompareF64, a, &[b], LESS_OR_EQUAL)),
        OrderedF64 => pairs!(|a, b| doubles(Vector::CompareF64, a, &[b], ORDERED)),
        RcpF64 => pairs!(|a| reciprocal(a)),
        SqrtF64 => pairs!(|a| doubles(Vector::SqrtF64, a, &[], 0)),
        RsqF64 => pairs!(|a| reciprocal(doubles(Vector::SqrtF64, a, &[], 0))),

        F32FromS => rule!(|a| a.unary(Vector::F32FromS, 0)),
        F32FromU => rule!(|a| {
            fma((a >> 16).unary(Vector::F32FromS, 0), 65536.0, (a & 0xffff).unary(Vector::F32FromS, 0))
        }),
        // The host gives the least integer for whatever is out of range.
        SFromF32 => rule!(|a| {
            (a.unary(Vector::SFromF32, 0) ^ compare(a, GREATER_OR_EQUAL, TWO_TO_31)) & compare(a, ORDERED, a)
        }),
        UFromF32 => rule!(|a| {
            let size = a.binary(Vector::MaxF32, 0.0);
            let is_large = compare(size, GREATER_OR_EQUAL, TWO_TO_31);
            let rest = size.binary(Vector::SubF32, is_large & TWO_TO_31).unary(Vector::SFromF32, 0);
            rest | is_large << 31 | compare(size, GREATER_OR_EQUAL, 2.0 * TWO_TO_31)
        }),
        F32FromF16 => rule!(|a| a.unary(Vector::F32FromF16, 0)),
        F16FromF32 => rule!(|a| a.unary(Vector::F16FromF32, NEAREST)),
        F16FromF32TowardZero => rule!(|a| a.unary(Vector::F16FromF32, TOWARD_ZERO)),
        Bf16FromF32 => rule!(|a| is_nan(a).select(a | QUIET, a + 0x7fff + (a >> 16 & 1)) >> 16),
        _ => return None,
    })
}

fn compare<'g>(a: Val<'g>, predicate: u8, b: impl Operand<'g>) -> Val<'g> {
    a.apply(Vector::CompareF32, &[a.lift(b)], predicate)
}

fn is_nan(a: Val) -> Val {
    compare(a, UNORDERED, a)
}

fn mul<'g>(a: Val<'g>, b: impl Operand<'g>) -> Val<'g> {
    a.binary(Vector::MulF32, b)
}

fn fma<'g>(a: Val<'g>, b: impl Operand<'g>, c: impl Operand<'g>) -> Val<'g> {
    a.apply(Vector::FmaF32, &[a.lift(b), a.lift(c)], 0)
}

fn flush(a: Val) -> Val {
    a & !(equal(a & INFINITY, a.lift(0)) >> 1)
}

/// `choice` is `b` if either is a NaN.
fn prefer_number<'g>(a: Val<'g>, b: Val<'g>, choice: Val<'g>) -> Val<'g> {
    let quiet = a | is_nan(a) & QUIET;
    if a.id == b.id { quiet } else { is_nan(b).select(quiet, choice) }
}

fn pass_signalling<'g>(a: Val<'g>, otherwise: Val<'g>) -> Val<'g> {
    less(a.lift(INFINITY | QUIET), (a ^ QUIET) & !SIGN).select(a | QUIET, otherwise)
}

/// The number of the bit for the class of `a`.
fn class(a: Val) -> Val {
    let size = a & !SIGN;
    let exceeds = |bits: u32| less(a.lift(bits), size);
    // Conditions count as -1, and the classes of the two signs mirror each other around 5.5.
    let rank = a.lift(0) - exceeds(0) - exceeds(MIN_NORMAL - 1) - exceeds(INFINITY - 1);
    exceeds(INFINITY).select(a >> 22 & 1, (rank ^ a.sar(31)) + 6)
}

fn ldexp<'g>(mut a: Val<'g>, exponent: Val<'g>) -> Val<'g> {
    let constant = |value: i32| exponent.lift(value as u32);
    let clamp = |value: Val<'g>, low, high| {
        value.binary(Vector::MaxS, constant(low)).binary(Vector::MinS, constant(high))
    };
    let power_of_two = |exponent: Val<'g>| (exponent + 127) << 23;
    let mut left = exponent;
    for _ in 0..2 {
        let step = less(constant(127), left) & 127 | less(left, constant(-126)) & constant(-126 + 24);
        (a, left) = (mul(a, power_of_two(step)), left - step);
    }
    mul(a, power_of_two(clamp(left, -126, 127)))
}

fn rsq(a: Val) -> Val {
    let root = a.unary(Vector::SqrtF32, 0);
    let estimate = a.lift(1.0).binary(Vector::DivF32, root);
    let (division_error, root_error) = (fma(root ^ SIGN, estimate, 1.0), fma(root ^ SIGN, root, a));
    let error = fma(mul(estimate, -0.5), mul(root_error, estimate), division_error);
    is_nan(error).select(estimate, fma(error, estimate, estimate))
}

fn exp2(a: Val) -> Val {
    let rounded = a.binary(Vector::AddF32, EXP2_ROUNDER);
    let fraction = a.binary(Vector::SubF32, rounded.binary(Vector::SubF32, EXP2_ROUNDER));
    let terms = EXP2_SERIES.iter().rev().map(|&term| a.lift(term));
    let power = terms.reduce(|sum, term| fma(sum, fraction, term)).expect("the series has terms");
    let extreme = a.binary(Vector::AddF32, f32::INFINITY) & !compare(a, LESS, 0.0);
    (compare(a, GREATER_OR_EQUAL, -126.0) & compare(a, LESS, 128.0)).select(power + (rounded << 23), extreme)
}

fn doubles<'g>(instruction: Vector, first: Pair<'g>, others: &[Pair<'g>], immediate: u8) -> Pair<'g> {
    unzip([0, 1].map(|half| {
        let others: Vec<Val> = others.iter().map(|&other| zip(other)[half]).collect();
        zip(first)[half].apply(instruction, &others, immediate)
    }))
}

fn reciprocal(a: Pair) -> Pair {
    doubles(Vector::DivF64, [a[0].lift(0), a[0].lift((1f64.to_bits() >> 32) as u32)], &[a], 0)
}
