//! Control-flow graphs.
//!
//! [`units`] follows a code object from its kernels' entries, and gives one [`Graph`] for each group of kernels
//! that share functions. Calls and returns are edges like any other, so an analysis needs no case for them.

mod addressing;
mod graph;
mod routine;
mod unit;

pub(crate) use addressing::changes_addressing;
pub use graph::{Block, Graph, Placed};
pub(crate) use routine::handles_pc;
pub use unit::{Kernel, PcRead, Refused, Routine, Unit, Units, entry_addresses, units};

/// Why a kernel's control flow cannot be followed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlowError {
    #[error("at {address:#x}, {error}")]
    Undecodable { address: u64, error: rj_isa::DecodeError },
    #[error("control reaches {0:#x}, which is not the start of an instruction")]
    Stray(u64),
    #[error("`{instruction}` at {address:#x} leads to an address that cannot be resolved")]
    Unresolved { address: u64, instruction: String },
    #[error("the register bank or indexing mode at {0:#x} is not known")]
    UnknownMode(u64),
    #[error("it shares a function with a kernel of another wave size")]
    MixedWaves,
}
