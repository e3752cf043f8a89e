//! Conversions between integers and the floats of 16 bits and more.

use crate::Mode;
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::ops::PureOp;
use crate::typed::Num::{self, *};
use crate::typed::Val;

pub(super) fn rules(t: &mut Table) {
    for (patterns, ty) in [
        ("{s,v}_cvt_f16_{f32,u16,i16}", F16),
        ("{s,v}_cvt_f32_{f16,f64,u32,i32} v_cvt_f32_bf16", F32),
        ("v_cvt_f64_{f32,u32,i32}", F64),
        ("{s,v}_cvt_u32_{f32,f64,u16}", U32),
        ("{s,v}_cvt_i32_{f32,f64,i16} s_sext_i32_i16", I32),
        ("v_cvt_u16_f16", U16),
        ("v_cvt_i16_f16", I16),
    ] {
        t.op(patterns, move |[a]| a.to(ty));
    }
    t.op("s_cvt_hi_f32_f16", |[a]| a.half(1, F16).to(F32)).source(0, U32);
    t.op("v_cvt_{flr,floor}_i32_f32", |[a]| a.floor().to(I32));
    t.op("v_cvt_{rpi,nearest}_i32_f32", |[a]| (a + 0.5).floor().to(I32));
    t.op("v_cvt_off_f32_i4", |[a]| a.field(0, 4).to(F32) * 0.0625);
    for byte in 0..4 {
        t.op(&format!("v_cvt_f32_ubyte{byte}"), move |[a]| a.field(8 * byte, 8).cast(I32).to(F32))
            .source(0, U32);
    }

    t.op("v_pack_b32_f16", |[a, b]| a.pack(b));
    t.custom("v_cvt_pk_f16_f32", |l| pack_floats(l, half_to_nearest));
    t.custom("v_cvt_pk_bf16_f32", |l| pack_floats(l, |a| a.to(Bf16)));
    t.custom("{s,v}_cvt_{pkrtz,pk_rtz}_f16_f32", |l| pack_floats(l, half_toward_zero));
    t.op("v_cvt_pk_u16_f32", |[a, b]| a.to(U16).pack(b.to(U16)));
    t.op("v_cvt_pk_i16_f32", |[a, b]| a.to(I16).pack(b.to(I16)));
    t.op("v_cvt_pk_{u16_u32,i16_i32}", |[a, b]| {
        a.saturate(16, a.ty.is_signed()).pack(b.saturate(16, b.ty.is_signed()))
    });
    t.op("v_cvt_{pknorm,pk_norm}_u16_{f16,f32}", |[a, b]| normalised(a, U16).pack(normalised(b, U16)));
    t.op("v_cvt_{pknorm,pk_norm}_i16_{f16,f32}", |[a, b]| normalised(a, I16).pack(normalised(b, I16)));
    t.op("v_cvt_norm_u16_f16", |[a]| normalised(a, U16));
    t.op("v_cvt_norm_i16_f16", |[a]| normalised(a, I16));
    t.op("v_cvt_pk_u8_f32", |[a, byte, old]| insert_byte(a, byte, old)).source(1, U32);
    t.op("v_cvt_pkaccum_u8_f32", |[a, byte, old]| insert_byte(a, byte, old)).source(1, U32).accumulates();
    t.op("v_sat_pk_u8_i16", |[a]| {
        let [low, high] = [0, 1].map(|which| a.half(which, I16).saturate(8, false).raw());
        (low | high << 8).cast(U16)
    })
    .source(0, U32);
}

/// `omod` and `clamp` apply to each half.
fn pack_floats(l: &Lifter, narrow: fn(Val) -> Val) {
    let [low, high] = l.sources(F32).map(|source| l.with_output_modifiers(narrow(source)));
    l.set_result(low.pack(high));
}

fn half_to_nearest(value: Val) -> Val {
    let mode = value.ir.mode.replace(Mode(value.ir.mode.get().0 & !Mode::ROUNDING));
    let half = value.to(F16);
    value.ir.mode.set(mode);
    half
}

fn half_toward_zero(value: Val) -> Val {
    let half = value.to(F32).apply(PureOp::F16FromF32TowardZero, &[], F16);
    if value.ir.mode.get().flushes_outputs(F16.precision()) { half.flush() } else { half }
}

/// Maps [0, 1] or [-1, 1] to the range of a 16-bit integer.
fn normalised(value: Val, ty: Num) -> Val {
    let (lowest, scale) = if ty.is_signed() { (-1.0, 32767.0) } else { (0.0, 65535.0) };
    let exact = value.to(F64);
    exact.ordered(exact).select((exact.clamp(lowest, 1.0) * scale).round().to(ty), 0)
}

fn insert_byte<'a>(value: Val<'a>, byte: Val<'a>, old: Val<'a>) -> Val<'a> {
    let shift = byte << 3;
    old.and_not(old.with_bits(0xff) << shift) | value.round().to(U32).min(255) << shift
}
