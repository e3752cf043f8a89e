//! Instructions on floats and integers of 8 bits and fewer, and conversions that round stochastically.

use rj_isa::{Feature, Field, Generation, Role};

use super::dot;
use crate::ir::Lanes;
use crate::lift::lifter::Lifter;
use crate::lift::modifiers::SOURCES;
use crate::lift::table::Table;
use crate::ops::PureOp;
use crate::ops::float::Float;
use crate::ops::small::SmallFloat;
use crate::typed::Num::{self, *};
use crate::typed::Val;

const WIDE: &str = "{f32,f16,bf16}";
/// The E8M0 code of 1.
const UNSCALED: u32 = 127;

pub(super) fn rules(t: &mut Table) {
    let widening = format!(
        "v_cvt_{{,pk_,scalef32_}}{{f32,f16}}_{{fp8,bf8}} v_cvt_{{scalef32_pk,scale_pk8}}_{WIDE}_{{fp8,bf8,fp4}}
         v_cvt_{{scalef32_pk32,scale_pk16}}_{WIDE}_{{fp6,bf6}}"
    );
    t.custom(&widening, widen);
    let narrowing = format!(
        "v_cvt_{{pk,sr}}_{{fp8,bf8}}_{{f32,f16}} v_cvt_{{sr,sr_pk}}_{{f16,bf16}}_f32
         v_cvt_scalef32_{{pk,sr,pk8,sr_pk8}}_{{fp8,bf8}}_{WIDE} v_cvt_scalef32_{{,sr_}}{{pk,pk8}}_fp4_{WIDE}
         v_cvt_scalef32_{{,sr_}}{{pk16,pk32}}_{{fp6,bf6}}_{WIDE} v_cvt_scalef32_2xpk16_{{fp6,bf6}}_f32"
    );
    t.custom(&narrowing, narrow);

    t.custom("v_dot4_f32_{fp8,bf8}_{fp8,bf8}", |l| {
        let [first, second] = last_words(l).map(|name| format(l, name).expect("the pattern names formats"));
        let byte = |source, at: u32, format| decode(l.source_bits(source, U32) >> (8 * at), format);
        let add = |sum, at| byte(0, at, first).apply(PureOp::FmaF32, &[byte(1, at, second), sum], F32);
        l.set_result((0..4).fold(dot::addend(l, F32), add));
    });
    t.op("v_sat_pk4_{i4_i8,u4_u8}", |[a]| {
        let nibble = |at: u32| a.field(8 * at, 8).saturate(4, a.ty.is_signed()).raw() & 15;
        pack(&[0, 1, 2, 3].map(nibble), 4)[0].cast(U16)
    });
    for (name, bits) in [("v_perm_pk16_b4_u4", 4), ("v_perm_pk16_b6_u4", 6), ("v_perm_pk16_b8_u4", 8)] {
        t.custom(name, move |l| look_up(l, bits));
    }
}

/// The format that a word of a mnemonic names on this target.
pub(super) fn format(l: &Lifter, name: &str) -> Option<SmallFloat> {
    Some(match (name, l.target_has(Feature::FnuzFp8)) {
        ("fp8", true) => SmallFloat::E4M3_FNUZ,
        ("bf8", true) => SmallFloat::E5M2_FNUZ,
        // gfx1250 gives the `clamp` bit of its conversions this meaning.
        ("fp8", _) if l.generation() == Generation::Gfx12 && l.clamps() => SmallFloat::E5M3,
        ("fp8", _) => SmallFloat::E4M3,
        ("bf8", _) => SmallFloat::E5M2,
        ("fp6", _) => SmallFloat::E2M3,
        ("bf6", _) => SmallFloat::E3M2,
        ("fp4", _) => SmallFloat::E2M1,
        ("f16", _) => SmallFloat::F16,
        ("bf16", _) => SmallFloat::BF16,
        _ => return None,
    })
}

/// The value of the code in the low bits.
pub(super) fn decode(code: Val, format: SmallFloat) -> Val {
    code.apply(PureOp::F32FromSmall, &[code.ir.u32(format.0)], F32)
}

/// The power of two that a block scale stands for.
pub(super) fn e8m0(code: Val) -> Val {
    let power = (code << 23).max(1 << 22);
    code.eq(0xff).select(code.ir.u32(f32::DEFAULT_NAN.to_bits()), power).cast(F32)
}

fn last_words(l: &Lifter) -> [&'static str; 2] {
    let mut words = l.name().rsplit('_');
    let last = words.next().unwrap_or_default();
    [words.next().unwrap_or_default(), last]
}

/// How many values a conversion takes.
fn count(l: &Lifter) -> u32 {
    let count = |word: &str| match word {
        "pk" => Some(2),
        "2xpk16" => Some(32),
        _ => word.strip_prefix("pk")?.parse().ok(),
    };
    l.name().split('_').find_map(count).unwrap_or(1)
}

/// Dwords that hold the codes, which are `bits` wide, end to end.
fn pack<'a>(codes: &[Val<'a>], bits: u32) -> Vec<Val<'a>> {
    let mut dwords = vec![codes[0].ir.u32(0); (codes.len() * bits as usize).div_ceil(32)];
    for (at, &code) in (0..).zip(codes) {
        let (dword, offset) = ((at * bits / 32) as usize, at * bits % 32);
        dwords[dword] = dwords[dword] | code << offset;
        if offset + bits > 32 {
            dwords[dword + 1] = code >> (32 - offset);
        }
    }
    dwords
}

/// The bits from `first` on.
fn bits_from<'a>(dwords: &[Val<'a>], first: u32) -> Val<'a> {
    let (low, offset) = (dwords[first as usize / 32], first % 32);
    match dwords.get(first as usize / 32 + 1) {
        Some(high) if offset > 24 => high.funnel(low, low.ir.u32(offset)),
        _ => low >> offset,
    }
}

fn widen(l: &Lifter) {
    let [to, from] = last_words(l);
    let (Some(ty), Some(format)) = (Num::from_suffix(to), format(l, from)) else { unreachable!() };
    let (count, bits) = (count(l), format.bits());
    let scale = match l.name().split('_').nth(2) {
        Some("scalef32") => Some(e8m0(l.source(1, F32).raw().field(23, 8))),
        Some("scale") => Some(e8m0(shared_scale(l, bits))),
        _ => None,
    };
    let codes = match count * bits {
        8 => {
            let byte = if scale.is_some() { l.field(Field::OpSel) & 3 } else { l.field(Field::ByteSel) };
            vec![l.source_bits(0, U32) >> (8 * byte)]
        }
        16 => vec![l.source(0, U16).raw()],
        _ => l.dwords(Role::Src0),
    };
    let value = |at: u32| {
        let value = decode(bits_from(&codes, at * bits), format);
        let value = scale.map_or(value, |scale| value.apply(PureOp::MulF32, &[scale], F32));
        let value = if ty == F32 { value } else { value.to(ty) };
        if l.generation() == Generation::Gfx9 { l.with_output_modifiers(value) } else { value }
    };
    let values: Vec<Val> = (0..count).map(value).collect();
    match (ty.bits(), &values[..]) {
        (16, &[value]) => l.set_result(value.cast(U16)),
        (16, _) => {
            l.set_result_dwords(&values.chunks(2).map(|pair| pair[0].pack(pair[1])).collect::<Vec<_>>())
        }
        _ => l.set_result_dwords(&values),
    }
}

/// The scale of a `v_cvt_scale` instruction, which both halves of the wave take from one half.
fn shared_scale<'a>(l: &Lifter<'a>, bits: u32) -> Val<'a> {
    let select = l.field(Field::ScaleSel);
    // The bytes that the lower and the upper half use. The top bit asks for blocks of 16.
    let bytes = match (bits, select >> 1) {
        (8, byte @ 0..4) => [byte, byte],
        (8, choice @ (4 | 6)) => [choice - 4, choice - 3],
        (..8, pair @ 0..2) => [2 * pair, 2 * pair + 1],
        (..8, choice @ 2..4) => [choice - 2, choice],
        _ => return l.refuse("a reserved scale_sel"),
    };
    let scales =
        l.dword_in(Role::Src1, 0, Lanes::All).of_lane(l.ir.lanes(|lane| lane % 16 + select % 2 * 16));
    scales >> l.ir.lanes(|lane| 8 * bytes[lane as usize / 16 % 2]) & 0xff
}

/// A conversion's values, and how many sources they take.
fn wide_values<'a>(l: &Lifter<'a>, ty: Num, count: u32) -> (Vec<Val<'a>>, usize) {
    let spans = |role| l.operand(role).map_or(0, |operand| u32::from(operand.dwords));
    let sources = if spans(Role::Src0) * 32 < count * ty.bits() { 2 } else { 1 };
    let value = |at: u32| match (count, sources) {
        (1, _) | (2, 2) => l.source(at as usize, ty),
        (2, _) => l.packed_source(0, at, ty),
        _ if ty == F32 => l.dword(SOURCES[(at % sources) as usize], at / sources).cast(ty),
        _ => l.dword(Role::Src0, at / 2).half(at % 2, ty),
    };
    ((0..count).map(value).collect(), sources as usize)
}

fn narrow(l: &Lifter) {
    let [to, from] = last_words(l);
    let (Some(mut format), Some(ty)) = (format(l, to), Num::from_suffix(from)) else { unreachable!() };
    let (values, mut next) = wide_values(l, ty, count(l));
    let (mut random, mut scale) = (l.ir.u32(0), l.ir.u32(UNSCALED));
    if l.name().contains("_sr_") {
        (format, random) = (format.stochastic(), l.source(next, U32));
        next += 1;
    }
    if l.name().contains("_scalef32_") {
        scale = l.source(next, F32).raw() >> 23;
    }
    if l.ir.mode.get().saturates_halves() {
        format = format.saturating();
    }
    let mut codes = Vec::new();
    for value in values {
        let code = value.widen().apply(PureOp::SmallFromF32, &[scale, random, l.ir.u32(format.0)], U32);
        let half = Num::from_suffix(to).filter(|ty| ty.is_float());
        codes.push(half.map_or(code, |half| l.with_output_modifiers(code.cast(half)).raw()));
        random = next_random(random);
    }
    let packed = pack(&codes, format.bits());
    match codes.len() as u32 * format.bits() {
        8 => {
            let byte =
                l.instruction.field(Field::ByteSel).map_or(l.field(Field::OpSel) >> 2, |byte| byte as u32);
            l.set_result(l.dword(Role::Dst, 0).insert(8 * byte, 8, packed[0]));
        }
        16 => l.set_result(packed[0].cast(U16)),
        _ => l.set_result_dwords(&packed),
    }
}

/// One step of the hardware's linear-feedback shift register.
pub(super) fn next_random(state: Val) -> Val {
    state << 1 ^ (state.cast(I32) >> 31) & 197
}

/// Sixteen 4-bit indices each pick an entry from a table, whose low end is the second source.
fn look_up(l: &Lifter, bits: u32) {
    let (table, indices) = ([l.dwords(Role::Src1), l.dwords(Role::Src0)].concat(), l.dwords(Role::Src2));
    let entry = |at: u32| {
        let first = indices[at as usize / 8].field(at % 8 * 4, 4) * bits;
        let dword = |after: usize| {
            let later = (1..).zip(&table[after + 1..]);
            later.fold(table[after], |chosen, (number, &dword)| first.ge(32 * number).select(dword, chosen))
        };
        dword(1).funnel(dword(0), first).field(0, bits)
    };
    l.set_result_dwords(&pack(&(0..16).map(entry).collect::<Vec<_>>(), bits));
}
