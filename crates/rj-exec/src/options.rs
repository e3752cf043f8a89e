//! How waves are to be run.

use std::sync::Arc;

use crate::observe::CodeObserver;
use crate::{Jit, VectorUnit};

#[derive(Clone)]
pub struct Options {
    /// The interpreter's vector unit.
    pub unit: VectorUnit,
    /// Without one, everything is interpreted.
    pub jit: Option<Jit>,
    /// With one, every dispatch must be given its own observer.
    pub observer: Option<Arc<dyn CodeObserver>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { unit: VectorUnit::best(), jit: Jit::proven(), observer: None }
    }
}
