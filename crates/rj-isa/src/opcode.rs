//! The opcodes that a target has.

use std::fmt;

use crate::table::{Row, Table};
use crate::{Format, Target, Variant, WaveSize};

/// One operation in one encoding: `v_add_f32` has a VOP2 opcode, a VOP3 one, and more for DPP and SDWA.
#[derive(Clone, Copy)]
pub struct Opcode(pub(crate) &'static Row);

/// Every opcode of a target.
pub fn opcodes(target: Target) -> impl Iterator<Item = Opcode> {
    Table::of(target).all_rows().map(Opcode)
}

impl Opcode {
    /// The opcodes with a mnemonic: the plain ones first, and of those the shortest.
    pub fn named(target: Target, name: &str) -> impl Iterator<Item = Self> + use<> {
        Table::of(target).named(name).iter().copied().map(Self)
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn target(self) -> Target {
        self.0.form.layout.target
    }

    pub fn format(self) -> Format {
        self.0.form.layout.format
    }

    pub fn variant(self) -> Variant {
        self.0.form.layout.variant
    }

    /// The encoding's name in `tables/layouts.txt`.
    pub fn encoding(self) -> &'static str {
        self.0.form.layout.name
    }

    pub fn exists_in(self, wave: WaveSize) -> bool {
        self.0.form.wave.is_none_or(|only| only == wave)
    }

    /// Whether LLVM's assembler writes this instruction in another encoding, or not at all.
    pub fn is_alias(self) -> bool {
        self.0.form.is_alias
    }
}

impl PartialEq for Opcode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Opcode {}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} {})", self.name(), self.target(), self.encoding())
    }
}
