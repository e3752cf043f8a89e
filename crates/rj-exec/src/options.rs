//! How waves are to be run.

use std::sync::Arc;

use crate::observe::CodeObserver;
use crate::{Jit, Strict, VectorUnit};

#[derive(Clone)]
pub struct Options {
    /// The interpreter's vector unit.
    pub unit: VectorUnit,
    /// Without one, everything is interpreted.
    pub jit: Option<Jit>,
    /// Whether each dispatch is first tried on both engines, and refused if they disagree.
    pub compares_engines: bool,
    /// With one, every dispatch must be given its own observer.
    pub observer: Option<Arc<dyn CodeObserver>>,
    /// With one, waves interleave and accesses take time. This and strict mode use the interpreter.
    pub seed: Option<u64>,
    pub strict: Option<Strict>,
}

impl Options {
    pub(crate) fn models_pipelines(&self) -> bool {
        self.seed.is_some() || self.strict.is_some()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            unit: VectorUnit::best(),
            jit: Jit::proven(),
            compares_engines: false,
            observer: None,
            seed: None,
            strict: None,
        }
    }
}
