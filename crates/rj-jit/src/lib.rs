//! Compiles blocks of lane operations to x86-64.
//!
//! The crate knows nothing of waves or address spaces. Its [`input`] names places in a frame, and whatever it has
//! no code for is a call to a routine that the caller supplies.

mod assembler;
pub mod input;
mod lanes;
mod memory;
mod pages;
pub mod perf_map;
mod region;
mod scalar;

pub use lanes::{MOST_OPERATIONS, compiles_per_lane};
pub use pages::{Code, Entry, Outcome};
pub use region::compile;
pub use scalar::compiles_uniform;

/// The vector instructions that code is compiled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Avx2,
    Avx512,
}

impl Width {
    /// The lanes in a host register.
    fn lanes(self) -> u32 {
        match self {
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }
}
