//! AMDGPU code objects as text: summaries, disassembly and assembly source.

mod assembly;
mod directive;
mod disassembly;
mod error;
mod reassemble;
mod selection;
mod summary;

pub use assembly::Assembly;
pub use disassembly::Disassembly;
pub use error::{Error, Result};
pub use reassemble::Assembler;
pub use selection::Selection;
pub use summary::Summary;
