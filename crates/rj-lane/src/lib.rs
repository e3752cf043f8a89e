//! The lane IR, and what each AMDGPU instruction means in it.
//!
//! [`lift_block`] turns machine code into an [`ir::Block`]. The arithmetic that a block uses is
//! defined in [`ops`], one lane at a time.

mod bit_field;
pub mod buffer;
pub mod image;
pub mod ir;
mod lift;
pub mod matrix;
mod mode;
pub mod ops;
pub mod tensor;
pub mod texel;
mod typed;

pub use lift::{Dpp, Environment, Precondition, Touch, Trace, is_lifted, lift_block, register_of, trace};
pub use mode::Mode;

/// The flat addresses from here to 4 GiB above reach the workgroup's LDS.
pub const LDS_APERTURE: u64 = 1 << 48;
/// The flat addresses from here to 4 GiB above reach the lane's scratch memory.
pub const SCRATCH_APERTURE: u64 = 2 << 48;
/// Where flat addresses reach scratch memory on targets that put the lane's number in bits 52 and up.
pub const LANE_SCRATCH_APERTURE: u64 = 1 << 58;
