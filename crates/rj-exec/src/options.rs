//! How waves are to be run.

use crate::{Jit, VectorUnit};

#[derive(Clone)]
pub struct Options {
    /// The interpreter's vector unit.
    pub unit: VectorUnit,
    /// Without one, everything is interpreted.
    pub jit: Option<Jit>,
}

impl Default for Options {
    fn default() -> Self {
        Self { unit: VectorUnit::best(), jit: Jit::proven() }
    }
}
