//! Chooses the code for one of the guest's instructions: the host's own, or its lowered meaning.

mod control;
mod direct;
mod mode;

pub use control::barrier;
pub use mode::{mode_field, mode_write};
use rj_analysis::Op;
use rj_analysis::effects::{Flow, MemorySpace};
use rj_isa::Format;

use crate::code::{Code, Result};
use crate::memory::{self, Policy};
use crate::{lds, lower};

/// Gives false, and adds nothing, for an instruction that must be [replaced](replace). Unless `may_keep`, that is
/// every one that computes or accesses something: the host may have it, but not with its operands.
pub fn keep(code: &mut Code, op: &Op, may_keep: bool) -> Result<bool> {
    unless_skipped(code, op, |code| keep_unskipped(code, op, may_keep))
}

pub fn replace(code: &mut Code, op: &Op) -> Result<()> {
    unless_skipped(code, op, |code| replace_unskipped(code, op).map(|()| true)).map(drop)
}

/// Puts a test for `s_setvskip` around the code, if `select` says that it has added any.
fn unless_skipped(code: &mut Code, op: &Op, select: impl FnOnce(&mut Code) -> Result<bool>) -> Result<bool> {
    let may_skip = std::mem::take(&mut code.addressing.may_skip_vectors);
    let has_added = select(code)?;
    code.addressing.may_skip_vectors = may_skip;
    if has_added && may_skip && op.instruction.format() > Format::Smem {
        code.skip_all_if(mode::skips_vectors());
    }
    Ok(has_added)
}

fn keep_unskipped(code: &mut Code, op: &Op, may_keep: bool) -> Result<bool> {
    let (instruction, format) = (&op.instruction, op.instruction.format());
    if op.flow != Flow::Next || format == Format::Sop1 && instruction.name().contains("pc_") {
        return control::transfer(code, op).map(|()| true);
    }
    if mode::select(code, instruction)? || control::select(code, op)? {
        return Ok(true);
    }
    Ok(may_keep && !is_moved(code, op) && direct::select(code, instruction))
}

fn is_moved(code: &Code, op: &Op) -> bool {
    code.rules.lds_in_global && lds::may_use(op)
}

fn replace_unskipped(code: &mut Code, op: &Op) -> Result<()> {
    let format = op.instruction.format();
    if format == Format::Smem || format > Format::Ds {
        code.policy = Policy::of(op.shape());
    }
    lower::lower(code, &op.instruction)?;
    let touches_lds = |op: &Op| op.shape().memory.iter().any(|used| used.space == MemorySpace::Lds);
    if is_moved(code, op) || format > Format::Ds && touches_lds(op) {
        memory::finish_accesses(code);
    }
    Ok(())
}
