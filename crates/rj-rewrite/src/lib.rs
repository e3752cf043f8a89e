//! Edits the machine code of AMDGPU code objects.
//!
//! A [`Rewriter`] walks each group of kernels that share code, and shows every instruction to its [`Pass`]es.
//! They add or replace code through an [`Editor`], which also lends them registers. The result is laid out
//! afresh after everything that the file already holds, so no data moves, and a kernel that cannot be
//! rewritten stays as it was. Nothing is returned that has not passed the validator.

mod assembler;
mod broker;
mod editor;
mod error;
mod frame;
mod helper;
mod job;
mod link;
mod pass;
mod rewriter;
mod scratch;
mod stream;
mod validate;

pub use assembler::Sequence;
pub use broker::{
    Class, Policy, Request, Reserved, SCRATCH_LOADS, SCRATCH_STORES, next_location, register_at,
};
pub use editor::{Data, Editor};
pub use error::{Refusal, Result};
pub use frame::{sgpr_limit, vector_limit};
pub use link::{ABORT_TRAP, add_section, bind_data, data_addresses, disable_kernels};
pub use pass::{Fork, Pass};
pub use rewriter::{Outcome, Record, Rewriter, Rewritten, Status};
pub use stream::Label;
