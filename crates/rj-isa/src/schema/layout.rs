//! One machine encoding of one target: where its opcode, operands and fields are.

use super::{Bits, Pattern, Words};
use crate::{Field, Format, Target, Variant};

#[derive(Debug)]
pub struct Layout {
    pub name: &'static str,
    pub target: Target,
    pub format: Format,
    pub variant: Variant,
    /// The length in dwords, without a literal.
    pub words: usize,
    /// The bits that identify the layout.
    pub fixed: Pattern,
    /// Two bits that also identify it by differing; the first follows the second.
    pub complement: Option<(Bits, Bits)>,
    pub default: Pattern,
    /// What the generator sets when an opcode does not decode with the defaults.
    pub tries: Vec<Pattern>,
    pub opcode: Bits,
    /// Patterns for the mnemonics that belong here, and for those that do not.
    pub only: &'static str,
    pub except: &'static str,
    pub takes_literal: bool,
    /// Several address operands are printed as one list.
    pub brackets: bool,
    /// For the first half of a dual-issue pair, the layout of the second.
    pub partner: Option<&'static str>,
    pub is_second: bool,
    pub slots: Vec<Slot>,
    /// In the order in which they are printed.
    pub fields: Vec<FieldLayout>,
}

/// A place for an operand.
#[derive(Debug)]
pub struct Slot {
    pub name: String,
    /// Gives an operand code, as `code.rs` defines them.
    pub bits: Bits,
    /// The bit that selects a true16 half, where that is not bit 7 of the register's number.
    pub half: Option<Bits>,
    /// The bits on which the operand's size can depend.
    pub sized_by: Bits,
}

/// A place for a field, with one way of spelling it. A row names the spellings that its opcode uses.
#[derive(Debug)]
pub struct FieldLayout {
    /// The keyword, and after a dot whatever tells it from others with that keyword.
    pub name: &'static str,
    pub field: Field,
    pub bits: Bits,
    pub style: Style,
    /// It is printed among the operands, without its keyword.
    pub is_operand: bool,
    /// It is printed after the operands, without its keyword.
    pub bare: bool,
    /// It is printed even when zero.
    pub shown: bool,
    pub signed: bool,
    /// Every opcode has it, printed or not.
    pub raw: bool,
    /// Some values are illegal, so the generator must not flip single bits.
    pub whole: bool,
    pub only: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Style {
    Hidden,
    Flag,
    Decimal,
    Hex,
    /// Decimal up to 64, else hexadecimal.
    Number,
    /// One name for each legal value; an empty name is not printed.
    Names(Vec<&'static str>),
    /// One bit for each source, printed as `[0,1,0]`.
    List,
    /// One bit for each source, printed around that source.
    Source,
    Branch,
    TruthTable,
    Counters,
    Depctr,
    Delay,
    Message,
    Hwreg,
    GprIdx,
    Version,
    Swizzle,
    Dpp16,
    Dpp8,
    LoadHint,
    StoreHint,
    AtomicHint,
    BufferFormat,
    Dimension,
    Attribute,
    ExportTarget,
}

/// Whether `name` matches one of the comma-separated `patterns`, in which `*` stands for anything.
pub fn matches_any(patterns: &str, name: &str) -> bool {
    fn matches(pattern: &str, name: &str) -> bool {
        let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
        name.strip_prefix(head).is_some_and(|rest| (0..=rest.len()).any(|skip| matches(tail, &rest[skip..])))
    }
    patterns.split(',').any(|pattern| matches(pattern, name))
}

impl Layout {
    #[inline]
    pub fn matches(&self, words: &Words) -> bool {
        self.fixed.matches(words)
            && self.complement.as_ref().is_none_or(|(a, b)| a.get(words) != b.get(words))
    }

    /// Sets the bit that follows another.
    pub fn settle(&self, mut words: Words) -> Words {
        if let Some((follower, leader)) = &self.complement {
            words = follower.with(&words, !leader.get(&words));
        }
        words
    }

    /// An instruction with this opcode and every default.
    pub fn blank(&self, opcode: u32) -> Words {
        self.settle(self.opcode.with(&self.fixed.applied_to(&self.default.value), opcode))
    }

    /// The value of the first field that is a `field`.
    pub fn value_of(&self, field: Field, words: &Words) -> Option<u32> {
        self.fields.iter().find(|candidate| candidate.field == field).map(|found| found.bits.get(words))
    }
}

impl FieldLayout {
    pub fn keyword(&self) -> &'static str {
        self.name.split('.').next().unwrap_or(self.name)
    }

    /// The number that the stored bits stand for.
    pub fn extend(&self, stored: u32) -> i32 {
        let spare = if self.signed { 32 - self.bits.width() } else { 0 };
        (stored << spare) as i32 >> spare
    }
}
