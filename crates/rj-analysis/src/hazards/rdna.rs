//! The hazards of gfx10 and later, apart from those of matrix instructions. Most outlast any wait states.

use rj_isa::{Feature, Field, Format, Generation, Instruction, Location, Operand, WaveSize};

use super::handle::HasEffects;
use super::profile::{Class, Span, scratch_base_read};
use super::remedy::Remedy;
use super::rule::{Clock, Family, Need, Pair, REPLAY_RULE, Rule, any, either, is_read, is_write};

const ALU: Class = either!(Class: SALU | VALU);
const WRITES_SCALAR: Class = either!(Class: SALU_WRITES_SCALAR | VALU_WRITES_SCALAR);
const LDS_OR_MEMORY: Class = either!(Class: DS | BUFFER | GLOBAL);
/// These wait for all earlier writes to SGPRs.
const COMMITS_SGPRS: Class = either!(Class: SMEM | BUFFER);

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule::new("memory-reads-sgpr-late", Family::RDNA1, [Class::MEMORY, either!(Class: SALU_WRITES_SCALAR | SMEM)], 1,
        |p| p.shares(1, is_read, |s| s.is_write && s.role.is_some()))
        .until(either!(Class: VALU | DRAINS_ALL | VM_VSRC), Remedy::Dependency(Class::VM_VSRC)),
    Rule::new("smem-reads-sgpr-late", Family::RDNA1, [Class::SMEM, Class::VALU_WRITES_SCALAR], 1, |p| p.shares(1, is_read, is_write))
        .until(either!(Class: SALU_COMPUTES | DRAINS_SCALAR_LOADS), Remedy::ScalarMove),
    Rule::new("exec-read-late", Family::RDNA1, [either!(Class: SALU_READS_EXEC | MEMORY), Class::VALU_WRITES_EXEC], 1,
        |p| p.shares(1, is_read, |s| s.is_write && s.is_exec()))
        .until(either!(Class: VALU_WRITES_SCALAR | SA_SDST), Remedy::Dependency(Class::SA_SDST)),
    Rule::new("lds-branch-memory", Family::RDNA1, [LDS_OR_MEMORY, LDS_OR_MEMORY], 1,
        |p| (p.first_is(Class::DS) != p.second_is(Class::DS)).then_some((1, None)))
        .whatever_registers().armed_by(Class::BRANCH).until(either!(Class: MEMORY | DRAINS_STORES), Remedy::WaitForStores),
    Rule::new("long-image-to-buffer", Family::RDNA1, [Class::LONG_IMAGE, Class::BUFFER], 1, |p| {
        let second = &p.second.instruction;
        (second.format() != Format::Image && second.field(Field::Offset).is_some_and(|offset| offset & 6 != 0)).then_some((1, None))
    }).whatever_registers(),
    Rule::new("atomic-to-denorm-mode", either!(Family: RDNA1 | RDNA2), [Class::FLOAT_ATOMIC, Class::DENORM_MODE], 3, |_| Some((3, None))).whatever_registers()
        .ended_by(either!(Class: VALU | WAITS)),
    Rule::new("exec-to-permlane", either!(Family: RDNA1 | RDNA3 | RDNA3_5 | RDNA4 | CDNA5), [Class::VALU_WRITES_EXEC, Class::PERMLANE], 1,
        |_| Some((1, None))).whatever_registers().until(Class::VALU_BUT_NOP, Remedy::VectorMove),
    Rule::new("freeing-vgprs", either!(Family: RDNA3 | RDNA3_5 | RDNA4), [Class::NOT_NOP, Class::FREES_VGPRS], 1, |_| Some((1, None))).whatever_registers(),

    Rule::new("transcendental-result", Family::RDNA3, [Class::TRANSCENDENTAL, Class::VALU], 6, |p| p.reads_result(6, Span::is_vector))
        .counting(Clock::VectorOrTranscendental, Remedy::Dependency(Class::VA_VDST)).ended_by(either!(Class: MEMORY | VA_VDST)),
    Rule::new("lane-mask-rewritten", either!(Family: RDNA3 | RDNA3_5), [Class::SALU_WRITES_SCALAR, ALU], 1, |p| p.reads_result(1, |s| s.sgprs() != 0))
        .after_mark().until(Class::SA_SDST, Remedy::Dependency(Class::SA_SDST)),

    Rule::new("sgpr-rewritten", Family::RDNA4, [Class::SALU_WRITES_SCALAR, ALU], 1, |p| p.reads_result(1, is_sgpr))
        .after_mark().until(COMMITS_SGPRS.union(Class::SA_SDST), Remedy::Dependency(Class::SA_SDST)),
    Rule::new("sgpr-rewritten", Family::RDNA4, [Class::VALU_WRITES_SCALAR, Class::VALU], 1, |p| p.reads_result(1, is_sgpr))
        .after_mark().until(COMMITS_SGPRS.union(either!(Class: VA_SDST | SALU_READS_SGPR)), Remedy::Dependency(Class::VA_SDST)),
    Rule::new("vcc-rewritten", Family::RDNA4, [Class::SALU_WRITES_SCALAR, ALU], 1, |p| p.reads_result(1, Span::is_vcc))
        .if_first_is(Class::WRITES_VCC).after_mark().until(COMMITS_SGPRS.union(either!(Class: SA_SDST | WRITES_VCC)), Remedy::Dependency(Class::SA_SDST)),
    Rule::new("vcc-rewritten", Family::RDNA4, [Class::VALU_WRITES_SCALAR, Class::VALU], 1, |p| p.reads_result(1, Span::is_vcc))
        .if_first_is(Class::WRITES_VCC).after_mark().until(COMMITS_SGPRS.union(either!(Class: VA_VCC | SALU_READS_VCC | WRITES_VCC)), Remedy::Dependency(Class::VA_VCC)),

    Rule::new("transcendental-result", Family::CDNA5, [Class::TRANSCENDENTAL, Class::VALU], 1, |p| {
        let overwrites = || p.shares(1, is_read, |s| s.is_write && s.is_vector());
        p.reads_result(1, any).or_else(overwrites).filter(|_| !p.second_is(Class::TRANSCENDENTAL))
    }).counting(Clock::Vector, Remedy::VectorNops),
    Rule::new(REPLAY_RULE, Family::CDNA5, [Class::VMEM, ALU.union(Class::DS)], 1, |p| p.shares(1, is_read, is_write))
        .until(either!(Class: ENDS_REPLAY | SMEM), Remedy::WaitForTranslation),
    Rule::new(REPLAY_RULE, Family::CDNA5, [Class::SMEM, ALU], 1, |p| p.shares(1, is_read, is_write))
        .until(Class::ENDS_REPLAY.union(Class::VMEM), Remedy::WaitForTranslation),
    Rule::new("scratch-base", Family::CDNA5, [WRITES_SCALAR, Class::READS_SCRATCH_BASE], 10, aliases_scratch_base).whatever_registers()
        .counting(Clock::ScalarResults, Remedy::Dependency(either!(Class: SA_SDST | VA_SDST)))
        .ended_by(Class::SA_SDST),
];

fn is_sgpr(span: &Span) -> bool {
    span.sgprs() != 0 && !span.is_vcc()
}

fn aliases_scratch_base(pair: Pair) -> Need {
    let alias = scratch_base_read(&pair.second.instruction)?.into();
    pair.first.writes_register(alias).then_some((10, Some(alias)))
}

/// Whether [`mark`] may have anything to do at an instruction with these operands.
pub fn may_mark(instruction: &Instruction, class: Class, spans: &[Span]) -> bool {
    class.contains(Class::VALU)
        && match instruction.target().generation() {
            Generation::Gfx12 if instruction.target().has(Feature::VgprBanks) => false,
            Generation::Gfx12 => spans.iter().any(|span| is_read(span) && span.sgprs() != 0),
            Generation::Gfx11 => instruction.wave_size() == WaveSize::Wave64,
            _ => false,
        }
}

pub fn in_pairs(sgprs: u128) -> u128 {
    let evens = (sgprs | sgprs >> 1) & (u128::MAX / 3);
    evens | evens << 1
}

/// Follows the SGPRs that the vector ALU may hold a stale copy of, as a bit for each.
#[inline]
pub fn mark(marked: u128, handle: &impl HasEffects) -> u128 {
    let (shape, sgprs) = (handle.shape(), handle.sgprs(false));
    if shape.instruction.target().generation() == Generation::Gfx12 {
        // It keeps pairs, for good.
        return marked | in_pairs(sgprs);
    }
    // It keeps the latest lane mask, until it reads another scalar.
    if shape.profile.class.contains(Class::TAKES_MASK) {
        let profile = &handle.effects().profile;
        return profile
            .spans
            .iter()
            .filter(|span| profile.is_lane_mask(span))
            .fold(0, |bits, span| bits | span.sgprs());
    }
    let is_literal = |(_, operand): (_, Operand)| matches!(operand.location, Location::Literal(_));
    if marked == 0 || sgprs != 0 || shape.instruction.operands().any(is_literal) { 0 } else { marked }
}
