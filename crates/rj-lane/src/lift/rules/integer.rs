//! Integer arithmetic.

use rj_isa::Role;

use super::Binary;
use crate::ir::Scalar;
use crate::lift::alu::mnemonic_types;
use crate::lift::lifter::Lifter;
use crate::lift::modifiers::OtherHalf;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;

pub(super) fn rules(t: &mut Table) {
    t.op("v_add_{u16,u32} v_add_nc_{u16,u32,u64} v_pk_add_{u16,i16} s_add_nc_u64", |[a, b]| a + b)
        .saturating(|[a, b]| a.saturating_add(b));
    t.op("v_sub_{u16,u32} v_sub_nc_{u16,u32,u64} v_pk_sub_{u16,i16} s_sub_nc_u64", |[a, b]| a - b)
        .saturating(|[a, b]| a.saturating_sub(b));
    t.op("v_add{,_nc}_{i16,i32}", |[a, b]| a + b)
        .saturating(|[a, b]| a.saturating_add(b))
        .other_half(OtherHalf::Kept);
    t.op("v_sub{,_nc}_{i16,i32}", |[a, b]| a - b)
        .saturating(|[a, b]| a.saturating_sub(b))
        .other_half(OtherHalf::Kept);
    t.op("v_subrev_{u16,u32,nc_u32}", |[a, b]| b - a).saturating(|[a, b]| b.saturating_sub(a));
    t.op("v_add3_u32", |[a, b, c]| a + b + c);
    t.op("v_add_max_{i32,u32} v_pk_add_max_{i16,u16}", |[a, b, c]| a.saturating_add(b).max(c));
    t.op("v_add_min_{i32,u32} v_pk_add_min_{i16,u16}", |[a, b, c]| a.saturating_add(b).min(c));
    t.op("s_abs_i32", |[a]| a.abs()).sets_scc();
    t.op("s_absdiff_i32", |[a, b]| (a - b).abs()).sets_scc();

    t.op("v_mul_lo_{u16,u32,i32} v_pk_mul_lo_u16 v_mul_u64 s_mul_{i32,u64}", |[a, b]| a * b);
    t.op("{s,v}_mul_hi_{u32,i32}", |[a, b]| a.mul_high(b));
    t.op("v_mul_{u32_u24,i32_i24}", |[a, b]| low24(a) * low24(b))
        .saturating(|[a, b]| saturating_mul_add(low24(a), low24(b), a.with_bits(0)));
    t.op("v_mul_hi_{u32_u24,i32_i24}", |[a, b]| low24(a).mul_high(low24(b)));
    t.op("v_mad_{u32_u24,i32_i24}", |[a, b, c]| low24(a) * low24(b) + c)
        .saturating(|[a, b, c]| saturating_mul_add(low24(a), low24(b), c));
    t.op("v_mad_{u16,i16,u32,u32_u16,i32_i16} v_pk_mad_{u16,i16}", |[a, b, c]| c + a * b)
        .saturating(|[a, b, c]| saturating_mul_add(a, b, c));
    t.op("v_mad_legacy_{u16,i16}", |[a, b, c]| c + a * b)
        .saturating(|[a, b, c]| saturating_mul_add(a, b, c))
        .other_half(OtherHalf::ZeroedOnGfx9);
    t.custom("v_mad_{,co_,nc_}{u64_u32,i64_i32}", wide_mul_add);

    t.op("v_min_{u16,i16,u32,i32,u64,i64} v_pk_min_{u16,i16}", |[a, b]| a.min(b));
    t.op("v_max_{u16,i16,u32,i32,u64,i64} v_pk_max_{u16,i16}", |[a, b]| a.max(b));
    t.op("v_min3_{u16,i16,u32,i32} v_pk_min3_{u16,i16}", |[a, b, c]| a.min(b).min(c));
    t.op("v_max3_{u16,i16,u32,i32} v_pk_max3_{u16,i16}", |[a, b, c]| a.max(b).max(c));
    t.op("v_med3_{u16,i16,u32,i32}", |[a, b, c]| a.min(b).max(a.max(b).min(c)));
    t.op("v_minmax_{u32,i32}", |[a, b, c]| a.min(b).max(c));
    t.op("v_maxmin_{u32,i32}", |[a, b, c]| a.max(b).min(c));
    with_scc(t, "s_min_{u32,i32}", |_, a, b| (a.min(b), a.lt(b)));
    with_scc(t, "s_max_{u32,i32}", |_, a, b| (a.max(b), a.ge(b)));

    with_scc(t, "s_add_{,co_}u32", |l, a, b| a.carrying_add(b, no_carry(l)));
    with_scc(t, "s_sub_{,co_}u32", |l, a, b| a.borrowing_sub(b, no_carry(l)));
    with_scc(t, "s_addc_u32 s_add_co_ci_u32", |l, a, b| a.carrying_add(b, l.scalar(Scalar::SCC)));
    with_scc(t, "s_subb_u32 s_sub_co_ci_u32", |l, a, b| a.borrowing_sub(b, l.scalar(Scalar::SCC)));
    with_scc(t, "s_add_{,co_}i32", |_, a, b| overflowing_add(a, b));
    with_scc(t, "s_sub_{,co_}i32", |_, a, b| (a - b, (a - b).ne(a.saturating_sub(b))));
    for shift in 1..=4 {
        with_scc(t, &format!("s_lshl{shift}_add_u32"), move |_, a, b| {
            let [sum, overflow] = ((a.to(U64) << shift) + b.to(U64)).split();
            (sum, overflow.ne(0))
        });
    }
    t.op("s_mulk_i32", |[immediate, old]| old * immediate).accumulates();
    t.custom("s_addk_{,co_}i32", |l| set_with_scc(l, overflowing_add(l.accumulator(I32), l.source(0, I32))));

    t.custom("v_add_co_u32 v_addc_co_u32 v_add_co_ci_u32", |l| {
        let [a, b] = l.sources(U32);
        set_with_carry(l, a.carrying_add(b, carry_in(l)), u32::MAX);
    });
    t.custom("v_sub_co_u32 v_subb_co_u32 v_sub_co_ci_u32", |l| {
        let [a, b] = l.sources(U32);
        set_with_carry(l, a.borrowing_sub(b, carry_in(l)), 0);
    });
    t.custom("v_subrev_co_u32 v_subbrev_co_u32 v_subrev_co_ci_u32", |l| {
        let [a, b] = l.sources(U32);
        set_with_carry(l, b.borrowing_sub(a, carry_in(l)), 0);
    });

    absolute_differences(t);
}

fn low24(value: Val) -> Val {
    value.field(0, 24)
}

fn saturating_mul_add<'a>(a: Val<'a>, b: Val<'a>, c: Val<'a>) -> Val<'a> {
    let exact = a.mul_add_wide(b, c.to(if c.ty.is_signed() { I64 } else { U64 }));
    exact.saturate(c.ty.bits(), c.ty.is_signed()).to(c.ty)
}

fn overflowing_add<'a>(a: Val<'a>, b: Val<'a>) -> (Val<'a>, Val<'a>) {
    (a + b, (a + b).ne(a.saturating_add(b)))
}

fn no_carry<'a>(l: &Lifter<'a>) -> Val<'a> {
    l.ir.bits(Bool, 0)
}

fn carry_in<'a>(l: &Lifter<'a>) -> Val<'a> {
    if l.operand(Role::Src2).is_some() { l.condition(Role::Src2) } else { no_carry(l) }
}

fn set_with_scc<'a>(l: &Lifter<'a>, (result, flag): (Val<'a>, Val<'a>)) {
    l.set_result(result);
    l.set_scalar(Scalar::SCC, flag);
}

/// A scalar operation that gives a result and SCC.
fn with_scc(
    t: &mut Table,
    patterns: &str,
    meaning: impl for<'a> Fn(&Lifter<'a>, Val<'a>, Val<'a>) -> (Val<'a>, Val<'a>) + Send + Sync + 'static,
) {
    t.custom(patterns, move |l| {
        let [a, b] = l.sources(mnemonic_types(l.name()).1);
        set_with_scc(l, meaning(l, a, b));
    });
}

/// With `clamp`, a result that carries becomes `saturated`.
fn set_with_carry<'a>(l: &Lifter<'a>, (result, carry): (Val<'a>, Val<'a>), saturated: u32) {
    l.set_result(if l.clamps() { carry.select(l.ir.u32(saturated), result) } else { result });
    l.set_mask(Role::CarryOut, carry);
}

fn wide_mul_add(l: &Lifter) {
    let (wide, narrow) = mnemonic_types(l.name());
    let ([a, b], addend) = (l.sources(narrow), l.source(2, wide));
    let sum = a.mul_add_wide(b, addend);
    let (bit_64, overflows, limit) = if wide.is_signed() {
        let overflows = ((sum ^ addend) & (sum ^ (sum - addend))).lt(0);
        (overflows ^ sum.lt(0), overflows, addend >> 63 ^ sum.with_bits(i64::MAX as u64))
    } else {
        (sum.lt(addend), sum.lt(addend), sum.with_bits(u64::MAX))
    };
    l.set_result(if l.clamps() { overflows.select(limit, sum) } else { sum });
    l.set_mask(Role::CarryOut, bit_64);
}

/// The sum of absolute differences of the parts of two dwords. If `masked`, zero parts of `b` do not count.
fn sad<'a>(a: Val<'a>, b: Val<'a>, width: u32, masked: bool) -> Val<'a> {
    (0..32 / width).fold(a.with_bits(0), |sum, part| {
        let [a, b] = [a, b].map(|dword| dword.field(part * width, width));
        sum + if masked { b.ne(0).select(a.abs_diff(b), 0) } else { a.abs_diff(b) }
    })
}

fn absolute_differences(t: &mut Table) {
    let sums: [(&str, Binary); 5] = [
        ("v_sad_u8", |a, b| sad(a, b, 8, false)),
        ("v_sad_hi_u8", |a, b| sad(a, b, 8, false) << 16),
        ("v_sad_u16", |a, b| sad(a, b, 16, false)),
        ("v_sad_u32", |a, b| a.abs_diff(b)),
        ("v_msad_u8", |a, b| sad(a, b, 8, true)),
    ];
    for (name, sum) in sums {
        let rule = t
            .op(name, move |[a, b, c]| c + sum(a, b))
            .saturating(move |[a, b, c]| c.saturating_add(sum(a, b)));
        rule.source(0, U32).source(1, U32).source(2, U32);
    }
    t.custom("v_{,m}qsad_pk_u16_u8 v_mqsad_u32_u8", |l| {
        let (window, reference, totals) =
            (l.bits(Role::Src0, U64), l.dword(Role::Src1, 0), l.dwords(Role::Src2));
        let packed = totals.len() < 4;
        let sums = [0, 1, 2, 3].map(|i: u32| {
            let sum = sad((window >> (8 * i)).to(U32), reference, 8, l.name().starts_with("v_m"));
            let total = if packed { l.dword(Role::Src2, i / 2).half(i % 2, U16) } else { totals[i as usize] };
            if l.clamps() { total.saturating_add(sum) } else { total + sum }
        });
        if packed {
            l.write(Role::Dst, &[sums[0].pack(sums[1]), sums[2].pack(sums[3])]);
        } else {
            l.write(Role::Dst, &sums);
        }
    });
    t.op("v_lerp_u8", |[a, b, rounding]| {
        [0u32, 8, 16, 24].into_iter().fold(a.with_bits(0), |result, at| {
            result | (a.field(at, 8) + b.field(at, 8) + rounding.field(at, 1)) >> 1 << at
        })
    });
}
