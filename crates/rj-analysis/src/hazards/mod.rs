//! Hazards: pairs of instructions that the hardware does not keep apart by itself.
//!
//! The facts are those that LLVM 22 acts on. A [`History`] follows one path through the code, or with
//! [`History::join`] all paths to a point, and says what is missing before the next instruction.

mod cdna;
mod check;
mod handle;
mod history;
mod masks;
mod matrix;
mod profile;
mod rdna;
mod remedy;
mod rule;

pub use check::check;
pub use handle::{Footprint, HasEffects};
pub use history::{Hazard, History, Subroutine};
pub use matrix::passes;
pub(crate) use profile::Profile;
pub use remedy::Cure;
pub use rule::{Marks, RuleSet, rule_names};
