//! Every pure operation of the IR.

use rustc_apfloat::ieee::{Double, Half, Single};

use super::float::{self, first_nan};
use super::small::SmallFloat;
use super::{
    Arguments, Operation, Visitor, Word, directed, division, half, integer, operations, transcendental,
};
use crate::ir::Type;

operations! {
    // 32-bit integers. Shift counts are taken modulo the width.
    Copy(a: u32) -> u32 = a;
    Select(condition: bool, a: u32, b: u32) -> u32 = if condition { a } else { b };
    Add(a: u32, b: u32) -> u32 = a.wrapping_add(b);
    Sub(a: u32, b: u32) -> u32 = a.wrapping_sub(b);
    AddCarry(a: u32, b: u32, carry: bool) -> u32 = a.wrapping_add(b).wrapping_add(carry.into());
    SubBorrow(a: u32, b: u32, borrow: bool) -> u32 = a.wrapping_sub(b).wrapping_sub(borrow.into());
    /// Whether `AddCarry` overflows.
    Carry(a: u32, b: u32, carry: bool) -> bool = (a > !b) | (carry & (a == !b));
    /// The high half of a 64-bit sum.
    AddHigh(a: u32, b: u32, a_low: u32, b_low: u32) -> u32 = a.wrapping_add(b).wrapping_add((a_low > !b_low).into());
    Borrow(a: u32, b: u32, borrow: bool) -> bool = (a < b) | (borrow & (a == b));
    AddSaturateU(a: u32, b: u32) -> u32 = a.saturating_add(b);
    AddSaturateS(a: i32, b: i32) -> i32 = a.saturating_add(b);
    SubSaturateU(a: u32, b: u32) -> u32 = a.saturating_sub(b);
    SubSaturateS(a: i32, b: i32) -> i32 = a.saturating_sub(b);
    Mul(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    MulHighU(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    MulHighS(a: i32, b: i32) -> i32 = ((i64::from(a) * i64::from(b)) >> 32) as i32;
    And(a: u32, b: u32) -> u32 = a & b;
    AndNot(a: u32, b: u32) -> u32 = a & !b;
    Or(a: u32, b: u32) -> u32 = a | b;
    Xor(a: u32, b: u32) -> u32 = a ^ b;
    Shl(a: u32, count: u32) -> u32 = a.wrapping_shl(count);
    Shr(a: u32, count: u32) -> u32 = a.wrapping_shr(count);
    Sar(a: i32, count: u32) -> i32 = a.wrapping_shr(count);
    /// The low half of `high:low >> count`.
    Funnel(high: u32, low: u32, count: u32) -> u32 = low.wrapping_shr(count) | (high << 1).wrapping_shl(!count);
    /// `width` bits from `offset` on, both modulo 32.
    ExtractU(a: u32, offset: u32, width: u32) -> u32 = a.wrapping_shr(offset) & !u32::MAX.wrapping_shl(width);
    ExtractS(a: i32, offset: u32, width: u32) -> i32 = integer::extract_signed(a, offset, width);
    /// The low 16 bits of each.
    PackHalves(low: u32, high: u32) -> u32 = low & 0xffff | high << 16;
    PermuteBytes(high: u32, low: u32, selectors: u32) -> u32 = integer::permute_bytes(high, low, selectors);
    MinU(a: u32, b: u32) -> u32 = a.min(b);
    MinS(a: i32, b: i32) -> i32 = a.min(b);
    MaxU(a: u32, b: u32) -> u32 = a.max(b);
    MaxS(a: i32, b: i32) -> i32 = a.max(b);
    CountOnes(a: u32) -> u32 = a.count_ones();
    /// All ones for zero.
    LeadingZeros(a: u32) -> u32 = if a == 0 { u32::MAX } else { a.leading_zeros() };
    /// All ones for zero.
    TrailingZeros(a: u32) -> u32 = if a == 0 { u32::MAX } else { a.trailing_zeros() };
    ReverseBits(a: u32) -> u32 = a.reverse_bits();
    Eq(a: u32, b: u32) -> bool = a == b;
    Ne(a: u32, b: u32) -> bool = a != b;
    LtU(a: u32, b: u32) -> bool = a < b;
    LtS(a: i32, b: i32) -> bool = a < b;
    LeU(a: u32, b: u32) -> bool = a <= b;
    LeS(a: i32, b: i32) -> bool = a <= b;

    // 64-bit integers.
    Add64(a: u64, b: u64) -> u64 = a.wrapping_add(b);
    Sub64(a: u64, b: u64) -> u64 = a.wrapping_sub(b);
    Mul64(a: u64, b: u64) -> u64 = a.wrapping_mul(b);
    MulAddWideU(a: u32, b: u32, c: u64) -> u64 = (u64::from(a) * u64::from(b)).wrapping_add(c);
    MulAddWideS(a: i32, b: i32, c: i64) -> i64 = (i64::from(a) * i64::from(b)).wrapping_add(c);
    And64(a: u64, b: u64) -> u64 = a & b;
    AndNot64(a: u64, b: u64) -> u64 = a & !b;
    Or64(a: u64, b: u64) -> u64 = a | b;
    Xor64(a: u64, b: u64) -> u64 = a ^ b;
    Shl64(a: u64, count: u32) -> u64 = a.wrapping_shl(count);
    Shr64(a: u64, count: u32) -> u64 = a.wrapping_shr(count);
    Sar64(a: i64, count: u32) -> i64 = a.wrapping_shr(count);
    Eq64(a: u64, b: u64) -> bool = a == b;
    Ne64(a: u64, b: u64) -> bool = a != b;
    LtU64(a: u64, b: u64) -> bool = a < b;
    LtS64(a: i64, b: i64) -> bool = a < b;

    // 32-bit floats, rounded to nearest even, with denormals kept unless an operation says otherwise.
    AddF32(a: f32, b: f32) -> f32 = a + b, on_nan = first_nan([a, b]);
    SubF32(a: f32, b: f32) -> f32 = a - b, on_nan = first_nan([a, b]);
    MulF32(a: f32, b: f32) -> f32 = a * b, on_nan = first_nan([a, b]);
    FmaF32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c), on_nan = first_nan([a, b, c]);
    FloorF32(a: f32) -> f32 = a.floor(), on_nan = first_nan([a]);
    CeilF32(a: f32) -> f32 = a.ceil(), on_nan = first_nan([a]);
    TruncF32(a: f32) -> f32 = a.trunc(), on_nan = first_nan([a]);
    RoundF32(a: f32) -> f32 = a.round_ties_even(), on_nan = first_nan([a]);
    LdexpF32(a: f32, exponent: i32) -> f32 = float::ldexp(a, exponent), on_nan = first_nan([a]);
    MantissaF32(a: f32) -> f32 = float::frexp(a).0;
    ExponentF32(a: f32) -> i32 = float::frexp(a).1;
    MinF32(a: f32, b: f32) -> f32 = float::min_number(a, b);
    MaxF32(a: f32, b: f32) -> f32 = float::max_number(a, b);
    /// `a` or `b`, quietened, if it is a signalling NaN; else `result`.
    SignallingF32(a: f32, b: f32, result: f32) -> f32 = float::pass_signalling(a, b, result);
    FlushF32(a: f32) -> f32 = float::flush(a);
    /// Whether the bit for the class of `a` is set, as in `v_cmp_class`.
    ClassF32(a: f32, classes: u32) -> bool = float::class(a) & classes != 0;
    EqF32(a: f32, b: f32) -> bool = a == b;
    LtF32(a: f32, b: f32) -> bool = a < b;
    LeF32(a: f32, b: f32) -> bool = a <= b;
    OrderedF32(a: f32, b: f32) -> bool = !a.is_nan() & !b.is_nan();

    // These flush denormal inputs and results in every mode, as the hardware's do.
    RcpF32(a: f32) -> f32 = float::flush(1.0 / float::flush(a)), on_nan = first_nan([a]);
    SqrtF32(a: f32) -> f32 = float::flush(a).sqrt(), on_nan = first_nan([a]);
    RsqF32(a: f32) -> f32 = transcendental::rsq(a), on_nan = first_nan([a]);
    Exp2F32(a: f32) -> f32 = transcendental::exp2(a), on_nan = first_nan([a]);
    Log2F32(a: f32) -> f32 = transcendental::log2(a), on_nan = first_nan([a]);
    // These take revolutions.
    SinF32(a: f32) -> f32 = transcendental::sin(a), on_nan = first_nan([a]);
    CosF32(a: f32) -> f32 = transcendental::cos(a), on_nan = first_nan([a]);
    TanhF32(a: f32) -> f32 = transcendental::tanh(a), on_nan = first_nan([a]);

    // 64-bit floats.
    AddF64(a: f64, b: f64) -> f64 = a + b, on_nan = first_nan([a, b]);
    SubF64(a: f64, b: f64) -> f64 = a - b, on_nan = first_nan([a, b]);
    MulF64(a: f64, b: f64) -> f64 = a * b, on_nan = first_nan([a, b]);
    FmaF64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c), on_nan = first_nan([a, b, c]);
    FloorF64(a: f64) -> f64 = a.floor(), on_nan = first_nan([a]);
    CeilF64(a: f64) -> f64 = a.ceil(), on_nan = first_nan([a]);
    TruncF64(a: f64) -> f64 = a.trunc(), on_nan = first_nan([a]);
    RoundF64(a: f64) -> f64 = a.round_ties_even(), on_nan = first_nan([a]);
    LdexpF64(a: f64, exponent: i32) -> f64 = float::ldexp(a, exponent), on_nan = first_nan([a]);
    MantissaF64(a: f64) -> f64 = float::frexp(a).0;
    ExponentF64(a: f64) -> i32 = float::frexp(a).1;
    MinF64(a: f64, b: f64) -> f64 = float::min_number(a, b);
    MaxF64(a: f64, b: f64) -> f64 = float::max_number(a, b);
    SignallingF64(a: f64, b: f64, result: f64) -> f64 = float::pass_signalling(a, b, result);
    FlushF64(a: f64) -> f64 = float::flush(a);
    ClassF64(a: f64, classes: u32) -> bool = float::class(a) & classes != 0;
    EqF64(a: f64, b: f64) -> bool = a == b;
    LtF64(a: f64, b: f64) -> bool = a < b;
    LeF64(a: f64, b: f64) -> bool = a <= b;
    OrderedF64(a: f64, b: f64) -> bool = !a.is_nan() & !b.is_nan();
    RcpF64(a: f64) -> f64 = 1.0 / a, on_nan = first_nan([a]);
    SqrtF64(a: f64) -> f64 = a.sqrt(), on_nan = first_nan([a]);
    RsqF64(a: f64) -> f64 = 1.0 / a.sqrt(), on_nan = first_nan([a]);
    TwoOverPiSegment(a: f64, segment: u32) -> f64 = transcendental::two_over_pi_segment(a, segment);

    // The steps of a correctly rounded division.
    DivScaleF32(a: f32, divisor: f32, dividend: f32) -> f32 = division::scale(a, divisor, dividend).0, on_nan = first_nan([a]);
    DivScaleF64(a: f64, divisor: f64, dividend: f64) -> f64 = division::scale(a, divisor, dividend).0, on_nan = first_nan([a]);
    DivIsScaledF32(divisor: f32, dividend: f32) -> bool = division::scale(divisor, divisor, dividend).1;
    DivIsScaledF64(divisor: f64, dividend: f64) -> bool = division::scale(divisor, divisor, dividend).1;
    DivFmaF32(a: f32, b: f32, c: f32, scaled: bool) -> f32 = division::fma_unscaled(a, b, c, scaled),
        on_nan = division::fma_scaled::<f32, Single>(a, b, c, scaled);
    DivFmaF64(a: f64, b: f64, c: f64, scaled: bool) -> f64 = division::fma_unscaled(a, b, c, scaled),
        on_nan = division::fma_scaled::<f64, Double>(a, b, c, scaled);
    DivFixupF32(quotient: f32, divisor: f32, dividend: f32) -> f32 = division::fixup(quotient, divisor, dividend);
    DivFixupF64(quotient: f64, divisor: f64, dividend: f64) -> f64 = division::fixup(quotient, divisor, dividend);

    // Conversions. Those to integers truncate and saturate, and give zero for a NaN.
    F32FromU(a: u32) -> f32 = a as f32;
    F32FromS(a: i32) -> f32 = a as f32;
    F64FromU(a: u32) -> f64 = a.into();
    F64FromS(a: i32) -> f64 = a.into();
    UFromF32(a: f32) -> u32 = float::to_unsigned(a);
    SFromF32(a: f32) -> i32 = float::to_signed(a);
    UFromF64(a: f64) -> u32 = a as u32;
    SFromF64(a: f64) -> i32 = a as i32;
    F64FromF32(a: f32) -> f64 = a.into(), on_nan = float::widen_nan(a);
    F32FromF64(a: f64) -> f32 = a as f32, on_nan = float::narrow_nan(a);

    // 16-bit floats, held in the low half. Arithmetic on them happens in a wider type.
    F32FromF16(a: u32) -> f32 = half::f16_to_f32(a);
    F16FromF32(a: f32) -> u32 = half::f16_from_f32(a);
    F16FromF32TowardZero(a: f32) -> u32 = half::f16_from_f32_toward_zero(a);
    F16FromF64(a: f64) -> u32 = half::f16_from_f32(half::narrow_to_odd(a));
    Bf16FromF32(a: f32) -> u32 = half::bf16_from_f32(a);
    /// `a * b + c` with a sticky last bit, so that rounding it to a narrower type rounds only once.
    FmaToOddF32(a: f32, b: f32, c: f32) -> f32 = half::fma_to_odd(a, b, c), on_nan = first_nan([a, b, c]);
    ClassF16(a: u32, classes: u32) -> bool = half::f16_class(a) & classes != 0;

    // Smaller floats, held in the low bits. `format` is a `SmallFloat`.
    F32FromSmall(a: u32, format: u32) -> f32 = SmallFloat(format).decode(a);
    SmallFromF32(a: f32, scale: u32, random: u32, format: u32) -> u32 = SmallFloat(format).encode(a, scale, random);

    // Directed rounding, in software. `mode` is a `Rounding`.
    FmaDirectedF32(a: f32, b: f32, c: f32, mode: u32) -> f32 = directed::fma::<f32, Single>(a, b, c, mode);
    FmaDirectedF64(a: f64, b: f64, c: f64, mode: u32) -> f64 = directed::fma::<f64, Double>(a, b, c, mode);
    LdexpDirectedF64(a: f64, exponent: i32, mode: u32) -> f64 = directed::ldexp(a, exponent, mode);
    F32FromF64Directed(a: f64, mode: u32) -> u32 = directed::narrow::<Single>(a, mode);
    F16FromF64Directed(a: f64, mode: u32) -> u32 = directed::narrow::<Half>(a, mode);
}
