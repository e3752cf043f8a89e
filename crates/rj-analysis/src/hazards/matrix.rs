//! The hazards of matrix and dot products, which read and write their registers over many cycles.

use rj_isa::{Field, Role};

use super::profile::{Class, Span};
use super::remedy::Remedy;
use super::rule::{Clock, Family, Need, Pair, Rule, any, either, is_read, is_write};
use crate::Effects;

const FROM_CDNA2: Family = either!(Family: CDNA2 | CDNA3 | CDNA4);
const ACC_MOVE: Class = either!(Class: ACC_READ | ACC_WRITE);
const ACCUMULATES: Class = either!(Class: MFMA | ACC_WRITE);
const VECTOR: Class = either!(Class: VALU | MEMORY);

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule::new("exec-to-matrix", Family::CDNA1, [Class::VALU_WRITES_EXEC, ACCUMULATES], 4, |_| Some((4, None))).whatever_registers(),
    Rule::new("vgpr-to-matrix", Family::CDNA1, [Class::VALU_WRITES_VECTOR, ACCUMULATES], 2,
        |p| p.reads_result(2, |s| s.is_vector() && !s.is_accumulation)),
    Rule::new("agpr-to-use", Family::CDNA1, [Class::ACC_WRITE, either!(Class: MFMA | ACC_READ)], 3,
        |p| p.reads_result(3, |s| !is_addend(s)).or(p.reads_result(1, is_addend))),
    Rule::new("agpr-to-memory", Family::CDNA1, [Class::ACC_READ, Class::MEMORY], 2, |p| p.reads_result(2, any)),
    Rule::new("agpr-to-memory", Family::CDNA1, [Class::VALU_WRITES_VECTOR, Class::MEMORY], 2,
        |p| p.reads_result(2, Span::is_vector).filter(|_| !p.first_is(ACC_MOVE))).armed_by(ACC_MOVE),
    Rule::new("matrix-result", Family::CDNA1, [Class::MFMA, ACC_MOVE.union(Class::MFMA)], 18, result_on_cdna1).replaced_by(Role::Dst),
    Rule::new("matrix-addend", Family::CDNA1, [Class::MFMA, Class::ACC_WRITE], 13,
        |p| p.shares(passes(p.first).saturating_sub(3), is_addend, is_write)).replaced_by(Role::Src2),

    Rule::new("exec-to-matrix", FROM_CDNA2, [Class::VALU_WRITES_EXEC, Class::MFMA], 4, |_| Some((4, None))).whatever_registers(),
    Rule::new("vgpr-to-matrix", FROM_CDNA2, [Class::VALU_WRITES_VECTOR, Class::MFMA], 2,
        |p| p.reads_result(2, Span::is_vector).filter(|_| !p.first_is(Class::DOT))),
    Rule::new("matrix-result", FROM_CDNA2, [Class::MFMA, VECTOR], 20, result).replaced_by(Role::Dst),
    Rule::new("matrix-addend", FROM_CDNA2, [Class::MFMA, VECTOR], 15,
        |p| p.shares(passes(p.first) - 1, is_addend, is_write).filter(|_| is_xdl(p.first) && !p.second_is(Class::MFMA))).replaced_by(Role::Src2),
    Rule::new("matrix-to-fma", FROM_CDNA2, [Class::DOUBLE_MFMA, Class::DOUBLE_FMA], 2, |_| Some((2, None))).whatever_registers(),
    Rule::new("across-matrix", Family::CDNA2, [Class::VALU_WRITES_VECTOR, Class::MEMORY], 2,
        |p| p.reads_result(2, Span::is_vector)).armed_by(Class::DOUBLE_MFMA),
    Rule::new("dot-result", FROM_CDNA2, [Class::DOT, VECTOR], 3, dot_result).replaced_by(Role::Dst),

    Rule::new("matrix-result", either!(Family: RDNA3 | RDNA3_5 | RDNA4 | CDNA5), [Class::WMMA, Class::WMMA], 1,
        |p| p.reads_result(1, |s| is_factor(p.second, s))).counting(Clock::Vector, Remedy::VectorNops),
    Rule::new("matrix-overlap", Family::CDNA5, [Class::WMMA, Class::VALU], 9, overlap).counting(Clock::Vector, Remedy::VectorNops),
];

fn is_addend(span: &Span) -> bool {
    span.role == Some(Role::Src2)
}

/// A sparse product accumulates in place, and its third source holds indices.
fn is_sparse(effects: &Effects) -> bool {
    effects.instruction.name().starts_with("v_s")
}

fn is_factor(product: &Effects, span: &Span) -> bool {
    matches!(span.role, Some(Role::Src0 | Role::Src1)) || is_addend(span) && is_sparse(product)
}

/// Whether either factor of an `f8f6f4` product has 8-bit elements.
fn has_byte_factor(effects: &Effects) -> bool {
    let formats = [Field::Cbsz, Field::Blgp, Field::MatrixAFormat, Field::MatrixBFormat];
    effects.instruction.name().ends_with("f8f6f4")
        && formats.into_iter().any(|field| effects.instruction.field(field).is_some_and(|format| format < 2))
}

/// How many turns of four cycles an MFMA takes.
#[inline]
pub fn passes(effects: &Effects) -> u8 {
    effects.profile.passes
}

pub(super) fn count_passes(effects: &Effects, class: Class) -> u8 {
    let (name, family) = (effects.instruction.name(), Family::of(effects.instruction.target()));
    let full = if name.contains("32x32") {
        16
    } else if name.contains("16x16") {
        8
    } else {
        2
    };
    if class.contains(Class::DOUBLE_MFMA) {
        return if full == 2 {
            4
        } else if family == Family::CDNA4 {
            16
        } else {
            8
        };
    }
    // From CDNA3 on, a single block of narrow elements takes half as long. The others say how many they have.
    let is_halved = either!(Family: CDNA3 | CDNA4).contains(family)
        && class.contains(Class::XDL)
        && !name.contains("b_")
        && !has_byte_factor(effects);
    if is_halved { full / 2 } else { full }
}

fn is_xdl(effects: &Effects) -> bool {
    effects.profile.class.contains(Class::XDL)
}

/// What a product adds to.
fn is_accumulator(product: &Effects, span: &Span) -> bool {
    is_read(span) && span.role == Some(if is_sparse(product) { Role::Dst } else { Role::Src2 })
}

/// Whether the second adds to exactly what the first wrote, which the hardware forwards.
fn continues(pair: Pair) -> bool {
    let result = pair.first.profile.spans.iter().find(|span| span.is_write);
    let mut accumulators = pair.second.profile.spans.iter().filter(|span| is_accumulator(pair.second, span));
    accumulators.any(|span| result.is_some_and(|result| result.coincides(span)))
}

fn result_on_cdna1(pair: Pair) -> Need {
    let passes = passes(pair.first);
    if pair.second_is(Class::ACC_READ) {
        pair.reads_result(passes + 2, any)
    } else if pair.second_is(Class::ACC_WRITE) {
        pair.shares(passes - 1, is_write, is_write)
    } else {
        pair.reads_result(4, |span| !is_addend(span))
            .or(pair.reads_result(2, is_addend).filter(|_| !continues(pair)))
    }
}

fn result(pair: Pair) -> Need {
    // Most neighbours are unrelated, and this is cheap.
    pair.shares(0, is_write, any)?;
    let (passes, is_cdna4) = (passes(pair.first), pair.family() == Family::CDNA4);
    let [read, memory_read, write] = match passes {
        4 if pair.first_is(Class::DOUBLE_MFMA) => [6, 9, 6],
        _ if pair.first_is(Class::DOUBLE_MFMA) => [passes + 3, 18, 11],
        _ if is_xdl(pair.first) => [passes + 3 + u8::from(is_cdna4 && passes != 2); 3],
        _ => [passes + 2; 3],
    };
    if !pair.second_is(Class::MFMA) {
        let read = if pair.second_is(Class::MEMORY) { memory_read } else { read };
        return pair.reads_result(read, any).max(pair.shares(write, is_write, is_write));
    }
    let is_accumulator = |span: &Span| is_accumulator(pair.second, span);
    pair.reads_result(read, |span| !is_accumulator(span))
        .or_else(|| pair.reads_result(accumulation(pair), is_accumulator))
}

/// The distance from one MFMA to another that adds to its result.
fn accumulation(pair: Pair) -> u8 {
    let (passes, family) = (passes(pair.first), pair.family());
    let [first_is_double, second_is_double] =
        [pair.first_is(Class::DOUBLE_MFMA), pair.second_is(Class::DOUBLE_MFMA)];
    if continues(pair) {
        return match passes {
            4 if first_is_double && second_is_double && self::passes(pair.second) == 4 => 4,
            2 if family != Family::CDNA2 => 2,
            _ => 0,
        };
    }
    match (is_xdl(pair.first), is_xdl(pair.second)) {
        (false, true) => 0,
        _ if first_is_double => passes + u8::from(passes != 4),
        _ if family == Family::CDNA2 => passes + u8::from(second_is_double),
        (false, false) => passes,
        (true, second_is_xdl) => {
            passes + 1 + u8::from(family == Family::CDNA4 && (second_is_xdl || passes != 2))
        }
    }
}

fn dot_result(pair: Pair) -> Need {
    match pair.first.instruction.name() == pair.second.instruction.name() {
        true => pair.reads_result(3, |span| matches!(span.role, Some(Role::Src0 | Role::Src1))),
        false => pair.shares(3, is_write, any).filter(|_| !pair.second_is(Class::MFMA)),
    }
}

/// On CDNA5 other vector instructions run beside a WMMA, unless it has 32-bit factors.
fn overlap(pair: Pair) -> Need {
    let has_own_core = |product: &Effects| !product.instruction.name().ends_with("x4_f32");
    let is_slow = pair.first.instruction.name().contains("_iu") || has_byte_factor(pair.first);
    let slots = (if is_sparse(pair.first) { 2 } else { 4 }) << u8::from(is_slow);
    match pair.second_is(Class::WMMA) {
        _ if !has_own_core(pair.first) => None,
        true => pair
            .reads_result(slots + 1, |span| is_factor(pair.second, span))
            .filter(|_| has_own_core(pair.second)),
        false => pair.shares(slots, is_write, any).or(pair.shares(
            slots,
            |span| is_factor(pair.first, span),
            is_write,
        )),
    }
}
