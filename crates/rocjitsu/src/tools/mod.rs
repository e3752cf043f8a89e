//! The commands that work on a code object rather than run a program.

pub(crate) mod checkpoint;
pub mod co2asm;
pub(crate) mod disasm;
mod input;
pub(crate) mod inspect;
pub(crate) mod instrument;
pub(crate) mod launch;
mod output;
pub mod translate;
pub mod waitcheck;
