//! Translates AMDGPU code objects from one target, the *guest*, to another, the *host*.

mod bind;
mod changes;
mod code;
mod emit;
mod entry;
mod frame;
mod lds;
mod lower;
mod machine;
mod matrix;
mod memory;
mod modes;
mod outcome;
mod pass;
mod placement;
mod plans;
mod rules;
mod select;
mod stack;
mod translator;
mod traps;
mod waits;

pub use changes::{Change, changes};
pub use lds::SLOTS as LDS_SLOTS;
pub use outcome::{KernelOutcome, Launch, Refusal, RefusalKind, Translation};
pub use translator::Translator;
