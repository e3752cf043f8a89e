//! How waves are to be run.

use crate::VectorUnit;

#[derive(Clone)]
pub struct Options {
    /// The interpreter's vector unit.
    pub unit: VectorUnit,
}

impl Default for Options {
    fn default() -> Self {
        Self { unit: VectorUnit::best() }
    }
}
