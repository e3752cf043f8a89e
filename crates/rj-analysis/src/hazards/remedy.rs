//! The instructions that cure a hazard.

use rj_isa::{Builder, Field, Generation, Instruction, Location, Role, Special};

use super::profile::{Class, DEPENDENCY_COUNTERS};
use crate::waits::{Counter, Wait};

#[derive(Clone, Copy)]
pub enum Remedy {
    WaitStates,
    VectorNops,
    /// A wait for these dependency counters.
    Dependency(Class),
    ScalarMove,
    /// The hardware discards `v_nop`, so it takes a move.
    VectorMove,
    WaitForStores,
    WaitForTranslation,
}

/// What one `s_nop` can give on every target.
const LONGEST_NOP: u8 = 8;

impl Remedy {
    /// What to put just before `second`, which comes too soon by `shortfall`.
    pub fn instructions(self, shortfall: u8, second: &Instruction) -> Vec<Instruction> {
        let (target, wave) = (second.target(), second.wave_size());
        let named = |name| Builder::new(target, wave, name);
        let builders = match self {
            Self::WaitStates => {
                let lengths =
                    (0..shortfall).step_by(LONGEST_NOP.into()).map(|done| LONGEST_NOP.min(shortfall - done));
                lengths.map(|length| named("s_nop").field(Field::Simm16, i32::from(length) - 1)).collect()
            }
            Self::VectorNops => (0..shortfall).map(|_| named("v_nop")).collect(),
            Self::Dependency(counters) => {
                let (name, nothing) = match target.generation() {
                    Generation::Gfx12 => ("s_wait_alu", 0xff9f),
                    Generation::Gfx11 => ("s_waitcnt_depctr", 0xff9f),
                    _ => ("s_waitcnt_depctr", 0xff1f),
                };
                let waited = DEPENDENCY_COUNTERS.into_iter().filter(|counter| counters.contains(counter.0));
                vec![
                    named(name).field(Field::Simm16, waited.fold(nothing, |bits, counter| bits & !counter.1)),
                ]
            }
            Self::ScalarMove => {
                vec![
                    named("s_mov_b32")
                        .operand(Role::Dst, Location::Special(Special::Null))
                        .operand(Role::Src0, Location::Integer(0)),
                ]
            }
            Self::VectorMove => {
                // What `second` reads has no load on its way.
                let source = second.operand(Role::Src0).map(|operand| operand.location);
                let register =
                    source.filter(|source| matches!(source, Location::Vgpr(_))).unwrap_or(Location::Vgpr(0));
                vec![named("v_mov_b32").operand(Role::Dst, register).operand(Role::Src0, register)]
            }
            Self::WaitForTranslation => vec![named("s_wait_xcnt").field(Field::Simm16, 0)],
            Self::WaitForStores => return Wait::default().and(Counter::Store, 0).instructions(target, wave),
        };
        builders
            .iter()
            .map(|builder| builder.build().expect("a target has the cures for its hazards"))
            .collect()
    }
}
