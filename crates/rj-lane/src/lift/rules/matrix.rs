//! MFMA, SMFMAC, WMMA and SWMMAC. They read and write every lane, whatever EXEC holds.

use rj_isa::{Feature, Field, Generation, Location, Role};

use super::small_floats::{self, e8m0};
use crate::ir::{Helper, Lanes};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::matrix::{Element, Family, Matrix, Part, Scales};
use crate::ops::PureOp;
use crate::ops::small::SmallFloat;
use crate::typed::Num::{self, *};
use crate::typed::Val;

const FP8_PAIRS: &str = "{fp8,bf8}_{fp8,bf8}";

pub(super) fn rules(t: &mut Table) {
    let patterns = format!(
        "v_mfma_f32_{{4x4x1,16x16x1,32x32x1,16x16x4,32x32x2}}f32
         v_mfma_f32_{{4x4x2,16x16x2,32x32x2,16x16x8,32x32x4}}bf16
         v_mfma_f32_{{4x4x4,16x16x4,32x32x4,16x16x16,32x32x8}}{{f16,bf16_1k}}
         v_mfma_i32_{{4x4x4,16x16x4,32x32x4,16x16x16,32x32x8}}i8
         v_mfma_f64_{{4x4x4,16x16x4,4x4x4_4b_,16x16x4_}}f64
         v_mfma_f32_{{4x4x1_16b,16x16x1_4b,32x32x1_2b,16x16x4,32x32x2}}_f32 v_mfma_f32_{{16x16x8,32x32x4}}_xf32
         v_mfma_f32_{{4x4x4_16b,16x16x4_4b,32x32x4_2b,16x16x16,32x32x8,16x16x32,32x32x16}}_{{f16,bf16}}
         v_mfma_i32_{{4x4x4_16b,16x16x4_4b,32x32x4_2b,16x16x32,32x32x16,16x16x64,32x32x32}}_i8
         v_mfma_f32_{{16x16x32,32x32x16}}_{FP8_PAIRS} v_mfma{{,_scale}}_f32_{{16x16x128,32x32x64}}_f8f6f4
         v_smfmac_f32_{{16x16x32,32x32x16,16x16x64,32x32x32}}_{{f16,bf16}}
         v_smfmac_f32_{{16x16x64,32x32x32,16x16x128,32x32x64}}_{FP8_PAIRS}
         v_smfmac_i32_{{16x16x64,32x32x32,16x16x128,32x32x64}}_i8
         v_wmma_{{f32,f16}}_16x16x{{16,32}}_f16 v_wmma_{{f32,bf16}}_16x16x{{16,32}}_bf16
         v_wmma_bf16f32_16x16x32_bf16 v_wmma_f32_16x16x4_f32 v_wmma_i32_16x16x{{16_iu8,64_iu8,16_iu4,32_iu4}}
         v_wmma_f32_16x16x{{16,64,128}}_{FP8_PAIRS} v_wmma_f16_16x16x{{64,128}}_{FP8_PAIRS}
         v_wmma{{,_scale,_scale16}}_f32_{{16x16x128_f8f6f4,32x16x128_f4}}
         v_swmmac_{{f32,f16}}_16x16x{{32,64}}_f16 v_swmmac_{{f32,bf16}}_16x16x{{32,64}}_bf16
         v_swmmac_bf16f32_16x16x64_bf16 v_swmmac_i32_16x16x{{32_iu8,128_iu8,32_iu4,64_iu4}}
         v_swmmac_{{f32_16x16x32,f32_16x16x128,f16_16x16x128}}_{FP8_PAIRS}"
    );
    t.custom(&patterns, |l| match describe(l) {
        Some((matrix, types)) => lift(l, &matrix, types),
        None => _ = l.refuse("a reserved format"),
    });
}

/// The product that a mnemonic names, and the types of C and of the result.
fn describe(l: &Lifter) -> Option<(Matrix, [Num; 2])> {
    let mut words = l.name().split('_').skip(2).skip_while(|word| word.starts_with("scale"));
    let sparse = l.name().starts_with("v_s");
    let types = match words.next()? {
        // A sparse product accumulates in place.
        "bf16f32" if sparse => [F32; 2],
        "bf16f32" => [F32, Bf16],
        word => [Num::from_suffix(word)?; 2],
    };
    // Older mnemonics join the element type to the shape.
    let shape = words.next()?;
    let (shape, joined) = shape.split_at(shape.find(['f', 'b', 'i']).unwrap_or(shape.len()));
    let sizes: Vec<usize> = shape.split('x').filter_map(|size| size.parse().ok()).collect();
    let [rows, size, depth] = sizes[..] else { return None };
    let names: Vec<&str> =
        [joined].into_iter().chain(words).filter(|word| word.starts_with(char::is_alphabetic)).collect();
    let (family, blocks) = match l.generation() {
        Generation::Gfx9 => {
            let bits = usize::from(l.operand(Role::Dst)?.dwords) * 32 * 64;
            (Family::Mfma, bits / (size * size * types[1].bits() as usize))
        }
        Generation::Gfx11 => (Family::RepeatedWmma, 1),
        _ => (Family::Wmma, rows / size),
    };
    let scales = l.name().contains("_scale").then(|| Scales {
        run: if l.name().contains("scale16") { 16 } else { 32 },
        first_lanes: [
            16 * usize::from(blocks == 1 && l.flag(Field::MatrixAScale, 0)),
            16 * usize::from(l.flag(Field::MatrixBScale, 0)),
        ],
    });
    let elements = [element(l, names.first()?, 0)?, element(l, names.last()?, 1)?];
    Some((Matrix { family, wave: l.environment.wave, size, depth, blocks, elements, sparse, scales }, types))
}

/// The element of A (side 0) or B (side 1).
fn element(l: &Lifter, name: &str, side: usize) -> Option<Element> {
    Some(match name {
        "f64" => Element::F64,
        "f32" | "xf32" => Element::F32,
        "f16" => Element::F16,
        "bf16" => Element::Bf16,
        "i8" => Element::Integer { bits: 8, signed: true },
        "iu8" => Element::Integer { bits: 8, signed: l.flag(Field::Neg, side) },
        "iu4" => Element::Integer { bits: 4, signed: l.flag(Field::Neg, side) },
        "f4" => Element::Small(SmallFloat::E2M1),
        "f8f6f4" => {
            let fields = [[Field::Cbsz, Field::MatrixAFormat], [Field::Blgp, Field::MatrixBFormat]][side];
            let number = l.field(fields[0]) | l.field(fields[1]);
            element(l, ["fp8", "bf8", "fp6", "bf6", "fp4"].get(number as usize)?, side)?
        }
        _ => Element::Small(small_floats::format(l, name)?),
    })
}

fn dwords<'a>(l: &Lifter<'a>, role: Role, count: usize) -> Vec<Val<'a>> {
    (0..count as u32).map(|dword| l.dword(role, dword)).collect()
}

fn is_vector(l: &Lifter, role: Role) -> bool {
    matches!(l.operand(role).map(|operand| operand.location), Some(Location::Vgpr(_) | Location::Agpr(_)))
}

fn lift(l: &Lifter, matrix: &Matrix, [addend_type, result_type]: [Num; 2]) {
    l.read_all_lanes();
    let addends = addends(l, matrix, addend_type);
    let mut args = Vec::new();
    for addend in &addends {
        args.extend(if addend_type == I32 { l.ir.u32(0) } else { addend.widen() }.dwords());
    }
    args.extend([factor(l, matrix, 0), factor(l, matrix, 1)].concat());
    if matrix.sparse {
        args.extend(index(l, matrix));
    }
    if matrix.scales.is_some() {
        args.extend([scales(l, matrix, 0), scales(l, matrix, 1)].concat());
    }
    let sums = l.helper(Helper::Matrix(Box::new(*matrix)), &args, matrix.arguments(Part::C).len() as u8);
    let results: Vec<Val> = match result_type {
        I32 => {
            let products = sums.iter().map(|sum| sum.cast(F32).to(I32));
            products.zip(addends).map(|(a, b)| if l.clamps() { a.saturating_add(b) } else { a + b }).collect()
        }
        F16 | Bf16 => narrow_results(l, matrix, &sums, result_type),
        _ if flushes_halves(l, matrix) => sums.iter().map(|sum| sum.cast(F32).flush()).collect(),
        _ => sums,
    };
    l.write_in(Role::Dst, &results, Lanes::All);
}

fn flushes_halves(l: &Lifter, matrix: &Matrix) -> bool {
    l.target_has(Feature::MatrixFlushesHalves) && matrix.elements[0].bits() == 16
}

/// The dwords of A (side 0) or B (side 1), after the modifiers.
fn factor<'a>(l: &Lifter<'a>, matrix: &Matrix, side: usize) -> Vec<Val<'a>> {
    let (role, part) = [(Role::Src0, Part::A), (Role::Src1, Part::B)][side];
    let [low, high] = [Field::Neg, Field::NegHi].map(|field| u32::from(l.flag(field, side)));
    let modified = |(index, dword): (u32, Val<'a>)| match matrix.elements[side] {
        Element::F64 => dword ^ (low & index) << 31,
        Element::F32 if l.name().ends_with("xf32") => dword & !0x1fff,
        Element::F32 if l.ir.mode.get().flushes_inputs(F32.precision()) => {
            dword.cast(F32).flush().raw() ^ low << 31
        }
        Element::F32 => dword ^ low << 31,
        element if flushes_halves(l, matrix) => {
            let ty = if element == Element::F16 { F16 } else { Bf16 };
            dword.half(0, ty).flush().pack(dword.half(1, ty).flush())
        }
        Element::F16 | Element::Bf16 => dword ^ (low << 15 | high << 31),
        _ => dword,
    };
    let source = |lane| if side == 0 { broadcast_lane(l, matrix, lane) } else { swizzled_lane(l, lane) };
    let moves = matrix.family == Family::Mfma
        && matrix.elements[0] != Element::F64
        && !l.name().ends_with("f8f6f4")
        && (0..64).any(|lane| source(lane) != lane);
    let dwords = (0..).zip(dwords(l, role, matrix.arguments(part).len())).map(modified);
    dwords.map(|dword| if moves { dword.of_lane(l.ir.lanes(source)) } else { dword }).collect()
}

/// Each `1 << cbsz` blocks use the A of the one among them that `abid` names.
fn broadcast_lane(l: &Lifter, matrix: &Matrix, lane: u32) -> u32 {
    let size = matrix.size as u32;
    let sharing = (1 << l.field(Field::Cbsz)).min(matrix.blocks as u32);
    let block_bits = (sharing - 1) * size;
    lane & !block_bits | (l.field(Field::Abid) * size) & block_bits
}

/// The lane whose B a lane uses.
fn swizzled_lane(l: &Lifter, lane: u32) -> u32 {
    match l.field(Field::Blgp) {
        0 => lane,
        1 => lane % 32,
        2 => lane % 32 + 32,
        3 => (lane + 16) % 64,
        pattern => lane % 16 + 16 * (pattern - 4),
    }
}

/// The register and half that hold a lane's 16-bit accumulator.
fn half_place(l: &Lifter, matrix: &Matrix, at: u32) -> (u32, u32) {
    if matrix.family == Family::RepeatedWmma {
        (at, l.flag(Field::OpSel, 2).into())
    } else {
        (at / 2, at % 2)
    }
}

/// A lane's elements of C, after the modifiers.
fn addends<'a>(l: &Lifter<'a>, matrix: &Matrix, ty: Num) -> Vec<Val<'a>> {
    let role = if matrix.sparse { Role::Dst } else { Role::Src2 };
    let dword = |index| l.dword(role, index);
    let value = |at: u32| match ty.bits() {
        _ if !is_vector(l, role) => l.bits(role, ty).cast(ty),
        16 => {
            let (register, half) = half_place(l, matrix, at);
            dword(register).half(half, ty)
        }
        32 => dword(at).cast(ty),
        _ => dword(2 * at).join(dword(2 * at + 1), ty),
    };
    let count = matrix.lane_bits(Part::C) / matrix.element(Part::C).bits();
    let (abs, neg) = (l.flag(Field::NegHi, 2), l.flag(Field::Neg, 2));
    (0..count as u32).map(|at| l.with_sign_modifiers(value(at), abs, neg)).collect()
}

/// The sums round to nearest even, whatever the mode.
fn narrow_results<'a>(l: &Lifter<'a>, matrix: &Matrix, sums: &[Val<'a>], ty: Num) -> Vec<Val<'a>> {
    let op = if ty == F16 { PureOp::F16FromF32 } else { PureOp::Bf16FromF32 };
    let halves: Vec<Val> = sums.iter().map(|sum| sum.apply(op, &[], ty)).collect();
    if matrix.family != Family::RepeatedWmma {
        return halves.chunks(2).map(|pair| pair[0].pack(pair[1])).collect();
    }
    let offset = 16 * half_place(l, matrix, 0).1;
    dwords(l, Role::Dst, sums.len())
        .iter()
        .zip(halves)
        .map(|(old, half)| old.insert(offset, 16, half))
        .collect()
}

/// The sparse indices. A register that has room for several sets of them comes with a choice.
fn index<'a>(l: &Lifter<'a>, matrix: &Matrix) -> Vec<Val<'a>> {
    let bits = matrix.lane_bits(Part::Index) as u32;
    let sets = (32 / bits).max(1);
    let set = match matrix.family {
        Family::Mfma if l.field(Field::Cbsz) & 3 != 0 => 0,
        Family::Mfma => l.field(Field::Abid) % sets,
        _ => l.field(Field::IndexKey),
    };
    if set >= sets {
        l.refuse("an index_key beyond its indices");
    }
    dwords(l, Role::Src2, bits.div_ceil(32) as usize).into_iter().map(|dword| dword >> (set * bits)).collect()
}

/// A lane's scales for A (side 0) or B (side 1), as `f32`s.
fn scales<'a>(l: &Lifter<'a>, matrix: &Matrix, side: usize) -> Vec<Val<'a>> {
    let (role, part) = [(Role::Scale0, Part::ScaleA), (Role::Scale1, Part::ScaleB)][side];
    let byte = |at: u32| l.dword(role, at / 4).field(at % 4 * 8, 8);
    if matrix.family == Family::Mfma {
        let chosen = u32::from(l.flag(Field::OpSel, side)) + 2 * u32::from(l.flag(Field::OpSelHi, side));
        // A scalar is an `f32`, whose exponent is the scale.
        return vec![e8m0(if is_vector(l, role) { byte(chosen) } else { l.bits(role, F32).field(23, 8) })];
    }
    let value = |at| match l.field([Field::MatrixAScaleFormat, Field::MatrixBScaleFormat][side]) {
        0 => e8m0(byte(at)),
        1 => small_floats::decode(byte(at), SmallFloat::E5M3),
        2 => small_floats::decode(byte(at), SmallFloat::E4M3),
        _ => l.refuse("a reserved scale format"),
    };
    (0..matrix.line_length(part) as u32).map(value).collect()
}
