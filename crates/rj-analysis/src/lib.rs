//! What AMDGPU instructions read, write and wait for.
//!
//! [`Effects`] describes one instruction. It is derived from the lifter, so it cannot disagree with what
//! the simulator does. [`waits`] has each target's wait counters.

pub mod effects;
pub mod waits;

pub use effects::{Effects, EffectsCache};
