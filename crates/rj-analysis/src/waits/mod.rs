//! Wait counters: which of them an instruction raises, and what a wait on them proves.
//!
//! A counter holds the number of unfinished operations. A wait for it to fall to `n` proves an operation
//! finished if `n` is zero, or if `n` later ones have entered the same [`Queue`].

mod check;
mod conflict;
mod counter;
mod counts;
mod in_flight;
mod outstanding;
mod wait;

pub use check::{check, check_watched};
pub use conflict::{Conflict, MissingWait};
pub use counter::Counter;
pub use counts::{Count, Counts, Queue};
pub use in_flight::InFlight;
pub use outstanding::Outstanding;
pub use wait::Wait;
