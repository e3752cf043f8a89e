//! AMDGPU targets and their instruction sets.

mod format;
mod instruction;
mod operand;
mod target;

pub use format::{Format, Variant};
pub use instruction::{DecodeError, Instruction, decode};
pub use operand::{Field, Half, InlineFloat, Location, Operand, Role, Special};
pub use target::{Feature, Generation, Target, UnknownTarget, WaveSize};
