//! Asks LLVM what bits in one layout mean.

use rj_isa::schema::{Layout, Slot, Spellings, Words};

use crate::disassembler::Disassembler;
use crate::overrides::Overrides;
use crate::text::Text;

/// The operand code of `v0`, and what turns a VGPR's code into an AGPR's.
pub const VECTOR: u32 = 0x100;
pub const ACCUMULATION: u32 = 0x200;
/// What follows an instruction unless a probe says otherwise.
pub const LITERAL: u32 = 0x1234_5678;

#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub disassembler: &'a Disassembler<'a>,
    pub spellings: &'a Spellings,
    pub overrides: &'a Overrides,
    pub layout: &'static Layout,
    /// Once it is known, bits that give another mnemonic count as not decoding.
    pub name: Option<&'a str>,
}

impl Probe<'_> {
    pub fn text(&self, words: &Words) -> Option<Text> {
        self.text_with_literal(words, LITERAL)
    }

    pub fn text_with_literal(&self, words: &Words, literal: u32) -> Option<Text> {
        let length = self.layout.words;
        let mut padded = [literal; 8];
        padded[..length].copy_from_slice(&self.layout.settle(*words)[..length]);
        let (text, dwords) = self.disassembler.disassemble(&padded)?;
        let text = Text::parse(text, dwords, self.layout.is_second)?;
        let fits = dwords == length || (dwords > length && self.layout.takes_literal);
        (fits && self.name.is_none_or(|name| name == text.name)).then_some(text)
    }

    /// Finds an instance of the opcode that decodes.
    pub fn first_instance(&self, opcode: u32) -> Option<(Words, Text)> {
        let blank = self.layout.blank(opcode);
        let sources: Vec<&Slot> = self.layout.slots.iter().filter(|slot| is_general_source(slot)).collect();
        let starts =
            std::iter::once(blank).chain(self.layout.tries.iter().map(|bits| bits.applied_to(&blank)));
        // LLVM wants zero in the sources that an opcode lacks.
        let fillings = |start: Words| {
            let sources = &sources;
            let fill = move |count| {
                sources[..count].iter().fold(start, |words, slot| slot.bits.with(&words, VECTOR))
            };
            (0..=sources.len()).rev().map(fill)
        };
        let decoded = starts.flat_map(fillings).filter_map(|words| Some((words, self.text(&words)?)));
        decoded.into_iter().find(|(_, text)| !text.whole.contains("/* "))
    }
}

/// Whether a slot can hold scalar and vector codes alike.
pub fn is_general_source(slot: &Slot) -> bool {
    slot.bits.footprint(VECTOR) != [0; 5]
}

pub fn union(a: Words, b: Words) -> Words {
    std::array::from_fn(|word| a[word] | b[word])
}

pub fn overlap(a: Words, b: Words) -> bool {
    a.iter().zip(b).any(|(a, b)| a & b != 0)
}
