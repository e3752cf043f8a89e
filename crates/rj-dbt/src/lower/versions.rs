//! Keeps instructions right in every MODE that their unit can have.
//!
//! Most are compared and lifted as if floats were rounded to nearest and kept their denormals, since the host's
//! instructions then follow the real mode as the guest's would. The rest get a version for each mode that matters.

use rj_code::Untranslatable;
use rj_isa::{Field, Instruction, Location, Role};
use rj_lane::ir::{Block, Exit, Op, Scalar, Stop};
use rj_lane::ops::PureOp::{And, Eq};
use rj_lane::{Mode, Precondition};

use crate::code::{Code, Result, is_result};
use crate::modes::{Modes, each_bit};
use crate::rules::Rules;
use crate::select::mode_field;

/// The other modes trap.
const MOST_VERSIONS: usize = 8;

/// What an instruction means, by the bits of MODE on which that depends.
pub(super) struct Versions {
    mask: u32,
    /// The likeliest come first.
    pub blocks: Vec<(u32, Block)>,
    is_complete: bool,
}

impl Code<'_> {
    /// Whether the host's instructions for its steps could round or flush otherwise than it does.
    pub(super) fn needs_real_mode(&self, instruction: &Instruction) -> bool {
        self.rules.modes != Modes::EXACT
            && instruction
                .dual()
                .map_or(spells_mode_out(instruction), |halves| halves.iter().any(spells_mode_out))
    }

    /// The host's mnemonic that does the same with these fields.
    pub fn equivalent_in_every_mode(
        &self,
        instruction: &Instruction,
        fields: &[(Field, i32)],
    ) -> Option<&'static str> {
        let find = |arithmetic| self.host.equivalent(instruction, fields, self.rules.mode_with(arithmetic));
        if !self.needs_real_mode(instruction) {
            return find(Rules::EXACT);
        }
        // Targets differ in what they flush, and not in how they round.
        let mut names = self.rules.modes.iter().map(|mode| find(mode & Rules::DENORMALS));
        let first = names.next()??;
        names.all(|name| name == Some(first)).then_some(first)
    }

    /// Runs `body` with floats rounded to nearest, denormals kept, and no saturation.
    pub fn in_exact_mode<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.with_rounding(0, body)
    }

    /// As [`Self::in_exact_mode`], with a [`Rounding`](rj_lane::ops::Rounding).
    pub(super) fn with_rounding<T>(&mut self, rounding: u32, body: impl FnOnce(&mut Self) -> T) -> T {
        let mut saved = Vec::new();
        for mask in [Rules::ROUNDING_AND_DENORMALS, Rules::FP16_OVERFLOW] {
            let bits = (Rules::EXACT | rounding << 2 | rounding) & mask;
            if self.rules.modes.may_be_inexact(mask) {
                let field = [(Field::Simm16, mode_field(mask.trailing_zeros(), mask.count_ones()))];
                saved.push((self.compute("s_getreg_b32", 1, &[], &field), field));
                self.emit("s_setreg_imm32_b32", &[(Role::Src0, bits.into())], &field);
            }
        }
        let result = body(self);
        saved.into_iter().for_each(|(bits, field)| self.emit("s_setreg_b32", &[(Role::Src0, bits)], &field));
        result
    }

    fn lift(&self, instruction: &Instruction, arithmetic: u32) -> Result<Block> {
        let addressing = u32::from(self.addressing.banks) << 12 | u32::from(self.addressing.may_index) << 27;
        let mode = Mode(self.rules.mode_with(arithmetic).0 | addressing);
        let known = Precondition { mode, all_lanes_active: false };
        let block = rj_lane::lift_block(&self.rules.environment(), known, 0, &instruction.to_bytes());
        match &block.exit {
            Exit::Jump(_) => Ok(block),
            Exit::Stop(Stop::Unsupported(what)) => Err(format!("the meaning of {what} is not known")),
            _ => Err(format!("{} has nothing like it", self.target())),
        }
    }
}

/// Whether an instruction's lane IR must say what the mode does to it.
fn spells_mode_out(instruction: &Instruction) -> bool {
    let name = instruction.name();
    // Whether `omod` does anything depends on whether denormals are flushed.
    let scales = instruction.field(Field::Omod).is_some_and(|omod| omod != 0);
    let is_constant = |location| {
        matches!(
            location,
            Location::Integer(_) | Location::Float(_) | Location::Literal(_) | Location::Literal64(_)
        )
    };
    let sources =
        || instruction.operands().filter(|(role, _)| !is_result(*role)).map(|(_, operand)| operand.location);
    // Any part of a constant can be taken for an `f16`, which the lifter then widens.
    let may_be_flushed =
        |location| may_be_denormal(location) || is_constant(location) && name.contains("f16");
    let is_folded = || name.contains("_f") && (sources().all(is_constant) || sources().any(may_be_flushed));
    // Their steps are on floats of another type than their operands or their results, or round in their own way.
    let mixes_precisions = || {
        ["bf", "fp", "_dot", "_mix", "mma", "mfma", "_sr_", "cvt_pk_f16"]
            .iter()
            .any(|part| name.contains(part))
    };
    scales || is_folded() || mixes_precisions()
}

fn may_be_denormal(location: Location) -> bool {
    match location {
        Location::Integer(value) => value > 0,
        Location::Literal(bits) => bits & 0x7f80_0000 == 0,
        Location::Literal64(bits) => bits >> 52 & 0x7ff == 0,
        _ => false,
    }
}

impl Versions {
    pub fn of(code: &Code, instruction: &Instruction) -> Result<Self> {
        let modes = if code.needs_real_mode(instruction) { code.rules.modes } else { Modes::EXACT };
        let lift = |mode| Ok((mode, code.lift(instruction, mode)?));
        let mut blocks = modes.iter().map(lift).collect::<Result<Vec<_>>>()?;
        let mut mask = Rules::ARITHMETIC;
        for bit in each_bit(mask) {
            blocks.sort_by_key(|(mode, _)| mode & mask & !bit);
            let agree =
                |pair: &[(u32, Block)]| (pair[0].0 ^ pair[1].0) & mask & !bit != 0 || pair[0].1 == pair[1].1;
            if blocks.windows(2).all(agree) {
                mask &= !bit;
                blocks.dedup_by_key(|(mode, _)| *mode & mask);
            }
        }
        blocks.sort_by_key(|(mode, _)| {
            let changes = (mode ^ code.rules.mode.0) & mask;
            ((changes & !Rules::DENORMALS & !Rules::FP16_OVERFLOW).count_ones(), changes.count_ones())
        });
        let is_complete = blocks.len() <= MOST_VERSIONS;
        blocks.truncate(MOST_VERSIONS);
        Ok(Self { mask, blocks, is_complete })
    }

    /// Adds the code that `lower` makes of each, by its place, behind a test of MODE.
    pub fn choose(
        &self,
        code: &mut Code,
        mut lower: impl FnMut(&mut Code, usize) -> Result<()>,
    ) -> Result<()> {
        let reads_scc = |(_, block): &(u32, Block)| {
            block.nodes.iter().any(|node| node.op == Op::Read(Scalar::SCC.into()))
        };
        let scc = self.blocks.iter().any(reads_scc).then(|| code.flag());
        let mode = code.compute("s_getreg_b32", 1, &[], &[(Field::Simm16, mode_field(0, 32))]);
        let (mode, end) = (code.apply(And, mode, self.mask), code.label());
        for (place, &(bits, _)) in self.blocks.iter().enumerate() {
            let (next, is_last) = (code.label(), self.is_complete && place + 1 == self.blocks.len());
            if !is_last {
                let matches = code.apply(Eq, mode, bits & self.mask);
                code.set_scc(matches);
                code.branch("s_cbranch_scc0", next);
            }
            scc.into_iter().for_each(|scc| code.set_scc(scc));
            lower(code, place)?;
            if !is_last {
                code.branch("s_branch", end);
                code.place(next);
            }
        }
        if !self.is_complete {
            code.trap(Untranslatable::Mode);
        }
        code.place(end);
        Ok(())
    }
}
