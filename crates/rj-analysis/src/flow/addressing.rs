//! Follows register banks, GPR indexing and vector skipping along a graph.

use rj_isa::Field;
use rj_lane::Mode;
use rustc_hash::FxHashMap;

use super::{FlowError, Graph};
use crate::op::environment;
use crate::{Addressing, Effects, Op, OpCache};

/// Whether an instruction can end the addressing that a wave starts with.
pub(crate) fn changes_addressing(op: &Op) -> bool {
    op.writes_mode && after(op, Addressing::default()) != Some(Addressing::default())
}

fn after(op: &Op, before: Addressing) -> Option<Addressing> {
    let instruction = &op.instruction;
    if let Some(mode) = Effects::of(&environment(instruction), before.mode(), instruction).mode_after {
        return Some(Addressing::of(mode, instruction.target()));
    }
    if op.name() == "s_setvskip" {
        return Some(Addressing { may_skip_vectors: true, ..before });
    }
    // `s_setreg` from a register, which matters only if its field holds one of the bits.
    let field = instruction.field(Field::Simm16)? as u32;
    let written = Mode(u32::MAX >> (31 - (field >> 11 & 31)) << (field >> 6 & 31));
    (Addressing::of(written, instruction.target()) == Addressing::default()).then_some(before)
}

/// Gives each instruction the addressing that holds where it lies.
pub(super) fn resolve(graph: &mut Graph, cache: &mut OpCache) -> Result<(), FlowError> {
    let mut known = FxHashMap::default();
    let mut step = |op: &Op, state: Option<Addressing>| match state {
        Some(before) if op.writes_mode => {
            *known.entry((op.number, before)).or_insert_with(|| after(op, before))
        }
        _ => state,
    };
    let starts = graph.forward(
        Some(Addressing::default()),
        |block, state| {
            *state = graph.code(block).iter().fold(*state, |state, placed| step(&placed.op, state))
        },
        |known, more| {
            let joined = known.zip(*more).filter(|(a, b)| a.banks == b.banks).map(|(a, b)| Addressing {
                banks: a.banks,
                may_index: a.may_index || b.may_index,
                may_skip_vectors: a.may_skip_vectors || b.may_skip_vectors,
            });
            std::mem::replace(known, joined) != joined
        },
    );
    for (block, start) in graph.blocks.iter().zip(starts) {
        let Some(mut state) = start else { continue };
        for placed in &mut graph.instructions[block.instructions.clone()] {
            let addressing = state.ok_or(FlowError::UnknownMode(placed.address))?;
            if addressing != placed.op.addressing {
                placed.op = cache.get(&placed.op.instruction, addressing);
            }
            state = step(&placed.op, state);
        }
    }
    Ok(())
}
