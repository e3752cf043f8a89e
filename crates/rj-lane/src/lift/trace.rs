//! Lifts one instruction for analysis, with a record of every register that its rule touches.
//!
//! A block cannot tell this, because the builder folds `v_mov_b32 v0, v0` away.

use std::cell::RefCell;

use rj_isa::{Instruction, Role};

use super::{Environment, Lifter, Precondition, effective_mode, is_skipped, lift_instruction};
use crate::Mode;
use crate::ir::{Builder, Exit, Lanes, Node, Register, Value};
use crate::typed::Ir;

/// A rule's read or write of one register.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub register: Register,
    /// The operand that names it, unless it is implicit.
    pub role: Option<Role>,
    pub lanes: Lanes,
    /// What is read or written. Each read of an operand has a node of its own.
    pub value: Value,
    /// What is added to the register's number at run time.
    pub index: Option<Value>,
}

#[derive(Default)]
pub(super) struct Log {
    pub reads: RefCell<Vec<Touch>>,
    pub writes: RefCell<Vec<Touch>>,
}

/// The meaning of an instruction at address zero, under any EXEC.
#[derive(Debug)]
pub struct Trace {
    pub nodes: Vec<Node>,
    /// A rule may read a register only to preserve part of it, or for nothing.
    pub reads: Vec<Touch>,
    pub writes: Vec<Touch>,
    pub exit: Option<Exit>,
    /// MODE afterwards, unless that depends on a register.
    pub mode: Option<Mode>,
}

/// Fails with the name of what the lifter does not know.
pub fn trace(environment: &Environment, mode: Mode, instruction: &Instruction) -> Result<Trace, String> {
    let known = Precondition { mode, all_lanes_active: false };
    let ir = Ir::new(Builder::new(environment.wave, known), effective_mode(environment.target, mode));
    let log = Log::default();
    let exit = match is_skipped(instruction, mode) {
        true => None,
        false => lift_instruction(&ir, environment, *instruction, instruction.size() as u64, Some(&log))?,
    };
    let builder = ir.into_builder();
    let (mode, reads, writes) = (builder.mode(), log.reads.into_inner(), log.writes.into_inner());
    Ok(Trace { nodes: builder.into_nodes(), reads, writes, exit, mode })
}

/// The register that holds one dword of an operand, if one does.
pub fn register_of(
    environment: &Environment,
    mode: Mode,
    instruction: &Instruction,
    role: Role,
    dword: u32,
) -> Option<Register> {
    let ir = Ir::new(Builder::new(environment.wave, Precondition { mode, all_lanes_active: false }), mode);
    Lifter::new(&ir, environment, *instruction, 0, None).register(role, dword)
}
