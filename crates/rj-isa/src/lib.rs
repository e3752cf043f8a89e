//! AMDGPU targets and their instruction sets.
//!
//! [`decode`] turns bytes into an [`Instruction`], whose `Display` is LLVM's text; [`Builder`] goes the other
//! way. All three read the same tables, which `docs/instruction-tables.md` describes.

mod code;
mod decode;
mod encode;
mod format;
mod instruction;
mod opcode;
mod operand;
mod print;
mod sample;
#[doc(hidden)]
pub mod schema;
mod table;
mod target;

pub use decode::{DecodeError, decode};
pub use encode::{Builder, EncodeError};
pub use format::{Format, Variant};
pub use instruction::Instruction;
pub use opcode::{Opcode, opcodes};
pub use operand::{Field, Half, InlineFloat, Location, Operand, Role, Special};
pub use target::{Feature, Generation, Target, UnknownTarget, WaveSize};
