//! Why a kernel was left as it was.

use rj_analysis::flow::FlowError;

use crate::Class;

pub type Result<T> = std::result::Result<T, Refusal>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Flow(#[from] FlowError),
    #[error(transparent)]
    Encoding(#[from] rj_isa::EncodeError),
    #[error("at {address:#x}, no {class:?} register can be freed")]
    NoRegister { class: Class, address: u64 },
    #[error("registers must be spilled to scratch memory, and {0}")]
    NoScratch(&'static str),
    #[error("at {0:#x}, vector instructions may be indexed or skipped")]
    Addressing(u64),

    #[error("the loader patches its instructions")]
    RelocatedCode,
    #[error("too many branches cross one place to be relayed")]
    BranchRange,
    #[error("a pass misused the editor: {0}")]
    Misuse(&'static str),
    #[error("the rewritten code is invalid: {0}")]
    Invalid(String),
    /// A pass's own reason.
    #[error("{0}")]
    Pass(String),
}
