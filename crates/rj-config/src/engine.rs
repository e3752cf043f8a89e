//! What runs a kernel's code.

use strum::{EnumString, IntoStaticStr, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Engine {
    Interpreter,
    /// At the widest vectors that the host has and that have been tested on real hardware.
    Jit,
    JitAvx2,
    JitAvx512,
    /// The JIT, once each dispatch has given the same bits on both engines.
    Compare,
}

impl Engine {
    pub const NAMES: &[&str] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }
}
