//! Floating-point arithmetic.

use rj_isa::{Field, Role};

use super::Binary;
use crate::ir::Scalar;
use crate::lift::alu::mnemonic_types;
use crate::lift::lifter::Lifter;
use crate::lift::modifiers::OtherHalf;
use crate::lift::table::Table;
use crate::ops::PureOp::{self, *};
use crate::typed::Num::*;
use crate::typed::Val;

pub(super) fn rules(t: &mut Table) {
    t.op("{s,v,v_pk}_add_{f16,bf16,f32,f64}", |[a, b]| a + b);
    t.op("{s,v}_sub_{f16,f32}", |[a, b]| a - b);
    t.op("v_subrev_{f16,f32}", |[a, b]| b - a);
    t.op("{s,v,v_pk}_mul_{f16,bf16,f32,f64}", |[a, b]| a * b);
    t.op("{v,v_pk}_fma_{f16,bf16,f32,f64} {s,v}_fma{ak,mk}_{f16,f32,f64}", |[a, b, c]| a.mul_add(b, c));
    t.op("{s,v,v_pk}_fmac_{f16,f32,f64}", |[a, b, c]| a.mul_add(b, c)).accumulates();
    t.op("v_fma_legacy_f16", |[a, b, c]| a.mul_add(b, c)).other_half(OtherHalf::ZeroedOnGfx9);
    t.op("v_mad_f16 v_mad{,ak,mk}_f32", |[a, b, c]| unfused(a, b, c));
    t.op("v_mac_{f16,f32}", |[a, b, c]| unfused(a, b, c)).accumulates().other_half(OtherHalf::ZeroedOnGfx9);
    t.op("v_mad{ak,mk,_legacy}_f16", |[a, b, c]| unfused(a, b, c)).other_half(OtherHalf::ZeroedOnGfx9);
    t.custom("v_fma_mix{_f32,lo_f16,hi_f16} v_fma_mix{_f32_bf16,lo_bf16,hi_bf16}", mixed_precision);

    // In Direct3D 9, zero times anything is zero.
    t.op("v_mul_{legacy,dx9_zero}_f32", |[a, b]| neither_zero(a, b).select(a * b, 0.0));
    t.op("v_fma_{legacy,dx9_zero}_f32", |[a, b, c]| neither_zero(a, b).select(a.mul_add(b, c), c));
    t.op("v_fmac_{legacy,dx9_zero}_f32", |[a, b, c]| neither_zero(a, b).select(a.mul_add(b, c), c))
        .accumulates();
    t.op("v_mad_legacy_f32", |[a, b, c]| neither_zero(a, b).select(unfused(a, b, c), c.flush() + 0.0));
    t.op("v_mac_legacy_f32", |[a, b, c]| neither_zero(a, b).select(unfused(a, b, c), c.flush() + 0.0))
        .accumulates();
    t.op("v_mullit_f32", |[a, b, c]| {
        let lowest = f64::from(f32::MIN);
        (b.gt(lowest) & c.gt(0.0)).select(neither_zero(a, b).select(a * b, 0.0), lowest)
    });

    t.op("{s,v}_floor_{f16,f32,f64}", |[a]| a.floor());
    t.op("{s,v}_ceil_{f16,f32,f64}", |[a]| a.compute([CeilF32, CeilF64], &[]));
    t.op("{s,v}_trunc_{f16,f32,f64}", |[a]| a.compute([TruncF32, TruncF64], &[]));
    t.op("{s,v}_rndne_{f16,f32,f64}", |[a]| a.round());
    t.op("v_fract_{f16,f32,f64}", |[a]| {
        let (fraction, one) = (a - a.floor(), a.ir.float(a.ty, 1.0));
        fraction.ge(one).select((one.raw() - 1).cast(a.ty), fraction)
    });
    t.op("v_frexp_mant_{f32,f64}", |[a]| a.compute([MantissaF32, MantissaF64], &[]));
    t.op("v_frexp_mant_f16", |[a]| a.ordered(a).select(a.compute([MantissaF32; 2], &[]), a));
    t.op("v_frexp_exp_i32_{f32,f64}", |[a]| a.exponent());
    t.op("v_frexp_exp_i16_f16", |[a]| a.exponent().cast(I16));
    t.op("v_ldexp_{f32,f64}", |[a, exponent]| a.ldexp(exponent)).source(1, I32);
    t.op("v_ldexp_f16", |[a, exponent]| a.ldexp(exponent)).source(1, I16);

    for (name, ops) in [
        ("rcp{,_iflag}", [RcpF32, RcpF64]),
        ("rsq", [RsqF32, RsqF64]),
        ("sqrt", [SqrtF32, SqrtF64]),
        ("exp{,_legacy}", [Exp2F32; 2]),
        ("log{,_legacy}", [Log2F32; 2]),
        ("sin", [SinF32; 2]),
        ("cos", [CosF32; 2]),
        ("tanh", [TanhF32; 2]),
    ] {
        let types = if ops[0] == ops[1] { "f16,bf16,f32" } else { "f16,bf16,f32,f64" };
        t.op(&format!("v_{{,s_}}{name}_{{{types}}}"), move |[a]| match a.ty {
            Bf16 => with_denormals(a.to(F32), ops).to(Bf16),
            _ => a.compute(ops, &[]),
        });
    }
    t.op("v_trig_preop_f64", |[a, segment]| a.apply(TwoOverPiSegment, &[segment], F64)).source(1, U32);

    division(t);
    ordering(t);
    cube_maps(t);
}

/// The bf16 functions keep the denormals that the f32 ones flush.
fn with_denormals(a: Val, ops: [PureOp; 2]) -> Val {
    const BOOST: f64 = (1u64 << 32) as f64;
    match ops[0] {
        Log2F32 => a.lt(1e-30).select((a * BOOST).compute(ops, &[]) - 32.0, a.compute(ops, &[])),
        Exp2F32 => a.lt(-100.0).select((a + 32.0).compute(ops, &[]) * BOOST.recip(), a.compute(ops, &[])),
        RcpF32 | RsqF32 | SqrtF32 => a.to(F64).compute(ops, &[]).to(F32),
        _ => a.compute(ops, &[]),
    }
}

/// Rounds twice, and has no denormals in any mode.
fn unfused<'a>(a: Val<'a>, b: Val<'a>, c: Val<'a>) -> Val<'a> {
    ((a.flush() * b.flush()).flush() + c.flush()).flush()
}

fn neither_zero<'a>(a: Val<'a>, b: Val<'a>) -> Val<'a> {
    !(a.eq(0.0) | b.eq(0.0))
}

/// `op_sel_hi` says which sources are 16 bits wide, and `neg_hi` serves as `abs`.
fn mixed_precision(l: &Lifter) {
    let name = l.name();
    let narrow = if name.ends_with("bf16") { Bf16 } else { F16 };
    let [a, b, c] = [0, 1, 2].map(|index| {
        let value = match l.flag(Field::OpSelHi, index) {
            true => l.source_bits(index, narrow).half(l.flag(Field::OpSel, index).into(), narrow).to(F32),
            false => l.source_bits(index, F32).cast(F32),
        };
        l.with_sign_modifiers(value, l.flag(Field::NegHi, index), l.flag(Field::Neg, index))
    });
    if name.contains("mix_") {
        return l.set_result(a.mul_add(b, c));
    }
    let half = a.mul_add(b, c).to(narrow);
    let offset = if name.contains("mixhi") { 16 } else { 0 };
    l.set_result_dwords(&[l.dword(Role::Dst, 0).insert(offset, 16, l.with_output_modifiers(half))]);
}

fn division(t: &mut Table) {
    t.custom("v_div_scale_{f32,f64}", |l| {
        let ty = mnemonic_types(l.name()).0;
        let [a, divisor, dividend] = l.sources(ty).map(|source| source.to(ty));
        let (scale, is_scaled) =
            if ty == F32 { (DivScaleF32, DivIsScaledF32) } else { (DivScaleF64, DivIsScaledF64) };
        l.set_result(a.apply(scale, &[divisor, dividend], ty));
        l.set_mask(Role::CarryOut, divisor.apply(is_scaled, &[dividend], Bool));
    });
    t.custom("v_div_fmas_{f32,f64}", |l| {
        let ty = mnemonic_types(l.name()).0;
        let [a, b, c] = l.sources(ty);
        let scaled = l.mask(Scalar::VCC_LO).lane_bit();
        // Its inputs keep their denormals in every mode.
        l.set_result(a.apply(if ty == F32 { DivFmaF32 } else { DivFmaF64 }, &[b, c, scaled], ty).to(ty));
    });
    t.op("v_div_fixup_{f16,f32,f64}", |[a, b, c]| a.compute([DivFixupF32, DivFixupF64], &[b, c]));
    t.op("v_div_fixup_legacy_f16", |[a, b, c]| a.compute([DivFixupF32; 2], &[b, c]))
        .other_half(OtherHalf::ZeroedOnGfx9);
}

fn min<'a>(a: Val<'a>, b: Val<'a>) -> Val<'a> {
    a.unless_signalling(b, a.min(b))
}

fn max<'a>(a: Val<'a>, b: Val<'a>) -> Val<'a> {
    a.unless_signalling(b, a.max(b))
}

fn ordering(t: &mut Table) {
    // IEEE 754-2019's minimum and maximum give a NaN if either input is one.
    let minimum: Binary = |a, b| a.ordered(b).select(a.min(b), a.signalling_or(b, a + b));
    let maximum: Binary = |a, b| a.ordered(b).select(a.max(b), a.signalling_or(b, a + b));
    let choices: [(&str, &str, Binary, Binary); 4] = [
        ("min", "max", min, max),
        ("max", "min", max, min),
        ("minimum", "maximum", minimum, maximum),
        ("maximum", "minimum", maximum, minimum),
    ];
    for (name, opposite, choose, choose_opposite) in choices {
        let types = "{,num_}{f16,bf16,f32,f64}";
        t.op(&format!("{{s,v,v_pk}}_{name}_{types}"), move |[a, b]| choose(a, b));
        t.op(&format!("{{v,v_pk}}_{name}3_{types}"), move |[a, b, c]| choose(choose(a, b), c));
        t.op(&format!("v_{name}{opposite}_{types}"), move |[a, b, c]| choose_opposite(choose(a, b), c));
    }
    t.op("v_med3_{,num_}{f16,f32}", |[a, b, c]| {
        // Dropping the first that equals the largest decides between zeros as the manuals do.
        let (of_first_two, largest) = (a.max(b), a.max(b).max(c));
        let median = largest.eq(a).select(b.max(c), largest.eq(b).select(a.max(c), of_first_two));
        (a.ordered(b) & c.ordered(c)).select(median, min(min(a, b), c))
    });
}

/// Picks among values for the z, y and x faces by the major axis, and for each by its sign.
fn by_face<'a>([x, y, z]: [Val<'a>; 3], faces: [[Val<'a>; 2]; 3]) -> Val<'a> {
    let [on_z, on_y, on_x] =
        [(z, 0), (y, 1), (x, 2)].map(|(axis, i)| axis.lt(0.0).select(faces[i][1], faces[i][0]));
    (z.abs().ge(x.abs()) & z.abs().ge(y.abs())).select(on_z, y.abs().ge(x.abs()).select(on_y, on_x))
}

fn cube_maps(t: &mut Table) {
    t.op("v_cubeid_f32", |v: [Val; 3]| {
        by_face(v, [4.0, 2.0, 0.0].map(|id| [id, id + 1.0].map(|id| v[0].ir.float(F32, id))))
    });
    t.op("v_cubesc_f32", |[x, y, z]| by_face([x, y, z], [[x, -x], [x, x], [-z, z]]));
    t.op("v_cubetc_f32", |[x, y, z]| by_face([x, y, z], [[-y, -y], [z, -z], [-y, -y]]));
    t.op("v_cubema_f32", |[x, y, z]| by_face([x, y, z], [[z, z], [y, y], [x, x]]) * 2.0);
}
