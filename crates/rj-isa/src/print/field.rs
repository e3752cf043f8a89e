//! Prints one field in its style.

use std::fmt::{self, Display, Formatter};

use super::{lanes, program_control};
use crate::schema::{FieldUse, Layout, Spellings, Style, Words};
use crate::{Field, Instruction};

/// A field's text. The table generator compares it with LLVM's to learn which fields an opcode has.
pub struct FieldText<'a> {
    pub layout: &'a Layout,
    pub usage: &'a FieldUse,
    pub words: &'a Words,
    pub value: u32,
    pub spellings: &'a Spellings,
}

/// Whether a field's value means anything.
#[inline]
pub(crate) fn is_legal(instruction: &Instruction, usage: &FieldUse) -> bool {
    match &usage.layout.style {
        Style::Names(names) => (instruction.stored(usage) as usize) < names.len(),
        Style::Dpp16 => lanes::is_dpp_control(instruction.target(), instruction.stored(usage)),
        _ => true,
    }
}

impl FieldText<'_> {
    /// Whether there is any text.
    pub fn is_shown(&self) -> bool {
        let field = self.usage.layout;
        match &field.style {
            Style::Hidden | Style::Source => false,
            Style::Names(names) => names.get(self.value as usize) != Some(&""),
            Style::List => self.entries().any(|entry| entry != self.usage.defaults_to_ones),
            Style::BufferFormat => self.value != 1,
            Style::Dpp16 | Style::Dpp8 | Style::Dimension => true,
            _ => field.is_operand || field.shown || self.value != 0,
        }
    }

    fn entries(&self) -> impl Iterator<Item = bool> {
        self.usage
            .entries
            .chars()
            .map(|entry| entry.to_digit(10).map_or(entry == '+', |bit| self.value >> bit & 1 == 1))
    }

    fn hint(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const DEVICE: u32 = 2;
        const SYSTEM: u32 = 3;
        let scope = self.layout.value_of(Field::Scope, self.words).unwrap_or(0);
        let (kind, names) = match self.usage.layout.style {
            Style::LoadHint => ("LOAD", ["NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""]),
            Style::StoreHint => ("STORE", ["NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"]),
            _ => (
                "ATOMIC",
                ["RETURN", "NT", "NT_RETURN", "CASCADE_RT", "CASCADE_RT", "CASCADE_NT", "CASCADE_NT"],
            ),
        };
        match (kind, names[self.value as usize - 1]) {
            (_, "") => write!(f, "{:#x}", self.value),
            ("ATOMIC", _) if self.value >= 4 && scope < DEVICE => write!(f, "TH_ATOMIC_{:#x}", self.value),
            (_, "LU" | "WB") if scope == SYSTEM => write!(f, "TH_{kind}_BYPASS"),
            (_, name) => write!(f, "TH_{kind}_{name}"),
        }
    }

    fn export_target(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.spellings.get("export", self.value) {
            Some(name) => f.write_str(name),
            None => write!(f, "invalid_target_{}", self.value),
        }
    }
}

impl Display for FieldText<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (field, value, target) = (self.usage.layout, self.value, self.layout.target);
        if !(field.is_operand || field.bare || matches!(field.style, Style::Flag | Style::Dpp16)) {
            write!(f, "{}:", field.keyword())?;
        }
        let number = field.extend(value);
        match &field.style {
            Style::Hidden | Style::Source => Ok(()),
            Style::Flag => f.write_str(field.keyword()),
            Style::Decimal | Style::Branch => write!(f, "{number}"),
            Style::Number if value <= 64 => write!(f, "{value}"),
            Style::TruthTable if value <= 10 => write!(f, "{value}"),
            Style::Hex if number < 0 => write!(f, "-{:#x}", -number),
            Style::Hex | Style::Number | Style::TruthTable => write!(f, "{value:#x}"),
            Style::Names(names) => match names.get(value as usize) {
                Some(name) => f.write_str(name),
                None => write!(f, "{value}"),
            },
            Style::List => lanes::list(self.entries().map(u32::from), f),
            Style::Dpp16 => lanes::dpp_control(target, value, f),
            Style::Dpp8 => lanes::list((0..8).map(|lane| value >> (3 * lane) & 7), f),
            Style::Swizzle => lanes::swizzle(value, f),
            Style::Counters => program_control::counters(target, value, f),
            Style::Depctr => program_control::dependency_counters(self.spellings, value, f),
            Style::Delay => program_control::delay(value, f),
            Style::Message => program_control::message(target, self.spellings, value, f),
            Style::Hwreg => program_control::hardware_register(self.spellings, value, f),
            Style::GprIdx => program_control::index_mode(value, f),
            Style::Version => program_control::version(value, f),
            Style::LoadHint | Style::StoreHint | Style::AtomicHint => self.hint(f),
            Style::BufferFormat => match self.spellings.get("format", value) {
                Some(name) => f.write_str(name),
                None => write!(f, "{value}"),
            },
            Style::Dimension => {
                let names = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
                write!(f, "SQ_RSRC_IMG_{}", names[value as usize])
            }
            Style::Attribute => write!(f, "attr{}.{}", value >> 2, ["x", "y", "z", "w"][value as usize & 3]),
            Style::ExportTarget => self.export_target(f),
        }
    }
}
