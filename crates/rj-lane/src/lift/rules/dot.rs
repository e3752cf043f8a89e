//! Dot products of packed elements.

use rj_isa::{Field, Format};

use crate::lift::alu::mnemonic_types;
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::ops::PureOp;
use crate::typed::Num::{self, *};
use crate::typed::Val;

pub(super) fn rules(t: &mut Table) {
    t.custom("v_dot2{,c,acc}_f32_{f16,bf16} v_dot2_{f16_f16,bf16_bf16}", floats);
    t.custom("v_dot2{,c}_i32_i16 v_dot2_u32_u16", |l| {
        let ty = mnemonic_types(l.name()).1;
        integers(l, 2, |source, element| l.packed_source(source, element, ty));
    });
    t.custom("v_dot4{,c}_i32_{i8,iu8} v_dot4_u32_u8", |l| {
        integers(l, 4, |source, element| part(l, source, element, 8))
    });
    t.custom("v_dot8{,c}_i32_{i4,iu4} v_dot8_u32_u4", |l| {
        integers(l, 8, |source, element| part(l, source, element, 4))
    });
}

/// The third source, or the destination for the forms that have none.
pub(super) fn addend<'a>(l: &Lifter<'a>, ty: Num) -> Val<'a> {
    let accumulates = l.name().contains("c_");
    match l.instruction.format() {
        _ if accumulates => l.accumulator(ty),
        Format::Vop3p => l.with_sign_modifiers(
            l.source_bits(2, ty).cast(ty),
            l.flag(Field::NegHi, 2),
            l.flag(Field::Neg, 2),
        ),
        _ => l.source(2, ty),
    }
}

fn floats(l: &Lifter) {
    let (result, element) = mnemonic_types(l.name());
    let sum = (0..2).fold(addend(l, result).widen(), |sum, i| {
        let [a, b] = [0, 1].map(|source| l.packed_source(source, i, element).widen());
        a.apply(PureOp::FmaF32, &[b, sum], F32)
    });
    l.set_result(sum.to(result));
}

/// In the `iu` forms, a source's `neg` bit says that its elements are signed.
fn part<'a>(l: &Lifter<'a>, source: usize, element: u32, width: u32) -> Val<'a> {
    let signed =
        if l.name().contains("_iu") { l.flag(Field::Neg, source) } else { l.name().contains("_i32") };
    l.source_bits(source, U32).cast(if signed { I32 } else { U32 }).field(element * width, width)
}

fn integers<'a>(l: &Lifter<'a>, count: u32, element: impl Fn(usize, u32) -> Val<'a>) {
    let ty = mnemonic_types(l.name()).0;
    let pairs = (0..count).map(|i| (element(0, i).cast(ty), element(1, i)));
    let start = addend(l, ty);
    if !l.clamps() {
        return l.set_result(pairs.fold(start, |sum, (a, b)| sum + a * b));
    }
    let exact =
        pairs.fold(start.to(if ty.is_signed() { I64 } else { U64 }), |sum, (a, b)| a.mul_add_wide(b, sum));
    l.set_result(exact.saturate(32, ty.is_signed()).to(ty));
}
