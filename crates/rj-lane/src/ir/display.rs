//! A block as text, for tests and for debugging.

use std::fmt;

use super::{Block, Exit, Lanes, Op, Value};

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// Constants and register reads stand where they are used.
struct Inline<'a>(&'a Block, Value);

impl fmt::Display for Inline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.node(self.1).op {
            Op::Constant(bits) => write!(f, "{bits:#x}"),
            Op::Read(register) => write!(f, "{register}"),
            _ => write!(f, "{}", self.1),
        }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((index, node), live) in self.nodes.iter().enumerate().zip(self.live_nodes()) {
            match &node.op {
                _ if !live => continue,
                Op::Constant(_) | Op::Read(_) => continue,
                Op::Pure(op) => write!(f, "%{index} = {op:?}")?,
                Op::Helper(helper) => write!(f, "%{index} = {helper:?}")?,
                Op::Memory(access) => write!(
                    f,
                    "%{index} = {:?} {:?}{:+} x{}",
                    access.kind, access.space, access.displacement, access.bytes
                )?,
                op => write!(f, "%{index} = {op:?}")?,
            }
            node.args.iter().try_for_each(|&arg| write!(f, " {}", Inline(self, arg)))?;
            writeln!(f)?;
        }
        for write in &self.writes {
            let masked = if write.lanes == Lanes::Active { " if active" } else { "" };
            writeln!(f, "{} <- {}{masked}", write.register, Inline(self, write.value))?;
        }
        match &self.exit {
            Exit::Jump(target) => writeln!(f, "Jump {target:#x}"),
            Exit::Branch { test, nonzero, zero } => {
                writeln!(f, "Branch {} ? {nonzero:#x} : {zero:#x}", Inline(self, *test))
            }
            Exit::Indirect(target) => writeln!(f, "Jump {}", Inline(self, *target)),
            Exit::Call { target, next } => writeln!(f, "Call {}, then {next:#x}", Inline(self, *target)),
            Exit::Pause { pause, next } => writeln!(f, "{pause:?}, then {next:#x}"),
            Exit::End => writeln!(f, "End"),
            Exit::Stop(stop) => writeln!(f, "{stop:?}"),
        }
    }
}
