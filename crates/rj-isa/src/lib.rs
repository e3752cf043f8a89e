//! AMDGPU targets and their instruction sets.

mod operand;
mod target;

pub use operand::{Field, Half, InlineFloat, Location, Operand, Role, Special};
pub use target::{Feature, Generation, Target, UnknownTarget, WaveSize};
