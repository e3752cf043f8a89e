//! Learns which of a layout's fields an opcode has, by comparing our spelling of each with LLVM's text.

use rj_isa::Field;
use rj_isa::schema::{FieldLayout, FieldText, FieldUse, Style, Words, matches_any};

use crate::operands::Found;
use crate::probe::{Probe, overlap, union};
use crate::text::Text;

/// Fields wider than this are numbers, whose bits need not be tried one by one.
const WIDEST_PROBED: u32 = 8;

pub struct FoundField {
    pub layout: &'static FieldLayout,
    pub mask: u32,
    /// What follows the name in a table.
    pub detail: String,
    /// For a field that is printed as an operand, its place among the items.
    pub position: Option<usize>,
}

impl FoundField {
    fn new(layout: &'static FieldLayout, mask: u32, position: Option<usize>) -> Self {
        let digits = (0..32).filter(|bit| mask >> bit & 1 == 1).filter_map(|bit| char::from_digit(bit, 36));
        let detail =
            if mask == layout.bits.max() { String::new() } else { format!("={}", String::from_iter(digits)) };
        Self { layout, mask, detail, position }
    }
}

/// Finds the fields, and gives each list in `words` the value that is not printed.
pub fn find(probe: &Probe, operands: &[Found], words: &mut Words, fullest: &Words) -> Vec<FoundField> {
    let mut found: Vec<FoundField> = Vec::new();
    let Some(text) = probe.text(fullest) else { return found };
    let occupied = operands.iter().map(Found::footprint).fold([0; 5], union);
    for layout in &probe.layout.fields {
        if !matches_any(layout.only, &text.name)
            || overlap(layout.bits.footprint(u32::MAX), occupied)
            || found.iter().any(|found| found.layout.field == layout.field)
        {
            continue;
        }
        let field = FieldProbe { probe, layout, words: fullest, text: &text };
        found.extend(match layout.style {
            Style::Hidden => field.unprinted(),
            Style::Source => field.source_modifier(operands),
            Style::List => field.list(words),
            _ => field.value(),
        });
    }
    found
}

/// Adds the numbers, or bits of them, that an opcode has only in another wave size.
pub fn merge(fields: &mut Vec<FoundField>, others: Vec<FoundField>) {
    for (index, other) in
        others.into_iter().enumerate().filter(|(_, other)| other.layout.style == Style::Decimal)
    {
        match fields.iter_mut().find(|field| field.layout.field == other.layout.field) {
            Some(field) => *field = FoundField::new(field.layout, field.mask | other.mask, field.position),
            None => fields.insert(index.min(fields.len()), other),
        }
    }
}

/// Flips each bit that nothing found so far holds, and gives the instances whose text that changes.
pub fn unexplained(
    probe: &Probe,
    operands: &[Found],
    fields: &[FoundField],
    words: &Words,
) -> Vec<(Words, String)> {
    let layout = probe.layout;
    let known = (operands.iter().map(Found::footprint))
        .chain(fields.iter().map(|field| field.layout.bits.footprint(field.mask)))
        .chain(operands.iter().filter_map(|operand| Some(operand.slot.half.as_ref()?.footprint(1))))
        .chain([layout.fixed.mask, layout.opcode.footprint(u32::MAX)])
        .fold([0; 5], union);
    let usual = probe.text(words).map(|text| text.items);
    let flip = |bit: usize| {
        let mut flipped = *words;
        flipped[bit / 32] ^= 1 << (bit % 32);
        let text = probe.text(&flipped).filter(|text| Some(&text.items) != usual.as_ref())?;
        Some((flipped, text.whole))
    };
    (0..32 * layout.words).filter(|bit| known[bit / 32] >> (bit % 32) & 1 == 0).filter_map(flip).collect()
}

struct FieldProbe<'a> {
    probe: &'a Probe<'a>,
    layout: &'static FieldLayout,
    words: &'a Words,
    text: &'a Text,
}

impl FieldProbe<'_> {
    fn show(&self, value: u32) -> Option<Text> {
        self.probe.text(&self.layout.bits.with(self.words, value))
    }

    fn spelling(&self, value: u32) -> Option<String> {
        let usage = FieldUse { layout: self.layout, mask: u32::MAX, entries: "", defaults_to_ones: false };
        let (layout, spellings, words) = (self.probe.layout, self.probe.spellings, self.words);
        let text = FieldText { layout, usage: &usage, words, value, spellings };
        text.is_shown().then(|| text.to_string())
    }

    /// The item in which `spelling` stands.
    fn locate(&self, text: &Text, spelling: &str) -> Option<usize> {
        if self.layout.is_operand {
            let begins = |item: &String| {
                item.strip_prefix(spelling).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
            };
            text.items.iter().position(begins)
        } else {
            text.modifiers().any(|word| word == spelling).then_some(0)
        }
    }

    fn value(&self) -> Option<FoundField> {
        let bits = &self.layout.bits;
        let start = bits.get(self.words);
        let mut position = match self.spelling(start) {
            Some(spelling) => Some(self.locate(self.text, &spelling)?),
            None => None,
        };
        let is_number = bits.width() > WIDEST_PROBED || self.layout.is_operand;
        let mut mask = if is_number || self.layout.whole { bits.max() } else { 0 };
        let is_tried = |bit: &u32| !self.layout.whole && (!is_number || *bit < 2 || *bit == bits.width() - 1);
        for bit in (0..bits.width()).filter(is_tried) {
            let value = start ^ 1 << bit;
            let text = self.show(value).filter(|text| is_number || text.whole != self.text.whole);
            match (text, self.spelling(value)) {
                (None, _) if is_number => return None,
                (None, _) => continue,
                (Some(text), Some(spelling)) => position = Some(self.locate(&text, &spelling)?),
                (Some(_), None) => {}
            }
            mask |= 1 << bit;
        }
        Some(FoundField::new(self.layout, mask, Some(position?).filter(|_| self.layout.is_operand)))
    }

    fn unprinted(&self) -> Option<FoundField> {
        let start = self.layout.bits.get(self.words);
        let free = (0..self.layout.bits.width()).filter(|bit| self.show(start ^ 1 << bit).is_some());
        let mask = free.map(|bit| 1 << bit).sum();
        (mask | start != 0).then(|| FoundField::new(self.layout, mask, None))
    }

    fn source_modifier(&self, operands: &[Found]) -> Option<FoundField> {
        let opening = match self.layout.field {
            Field::Neg => "-",
            Field::Abs => "|",
            _ => "sext(",
        };
        let applies = |bit: &u32| {
            let Some(source) = operands.iter().find(|operand| operand.slot.name == format!("src{bit}"))
            else {
                return false;
            };
            self.show(1 << bit)
                .is_some_and(|text| text.head(source.position).is_some_and(|head| head.starts_with(opening)))
        };
        let mask = (0..self.layout.bits.width()).filter(applies).map(|bit| 1 << bit).sum();
        (mask != 0).then(|| FoundField::new(self.layout, mask, None))
    }

    fn list(&self, words: &mut Words) -> Option<FoundField> {
        let (bits, keyword) = (&self.layout.bits, self.layout.keyword());
        let list = |value| self.show(value)?.list(keyword);
        let start = bits.get(self.words);
        let at_start = self.text.list(keyword);
        let defaults_to_ones = if start == 0 { at_start.is_some() } else { at_start.is_none() };
        let mut entries: Vec<char> = Vec::new();
        let mut mask = 0;
        for bit in 0..bits.width() {
            // A list that reaches its default is no longer printed.
            let (shown, length) = (list(start ^ 1 << bit), at_start.as_ref().map(Vec::len));
            let Some(length) =
                shown.as_ref().map(Vec::len).or(length.filter(|_| self.show(start ^ 1 << bit).is_some()))
            else {
                continue;
            };
            let or_default = |list: Option<Vec<bool>>| list.unwrap_or_else(|| vec![defaults_to_ones; length]);
            let (before, after) = (or_default(at_start.clone()), or_default(shown));
            if entries.is_empty() {
                entries = before.iter().map(|set| if *set { '+' } else { '-' }).collect();
            }
            for index in (0..length).filter(|index| before[*index] != after[*index]) {
                entries[index] = char::from_digit(bit, 10)?;
                mask |= 1 << bit;
            }
        }
        let silent = if defaults_to_ones && !entries.contains(&'-') { mask } else { 0 };
        *words = bits.with(words, bits.get(words) & !mask | silent);
        let detail = format!("={}{}", String::from_iter(&entries), if defaults_to_ones { "~" } else { "" });
        (mask != 0).then_some(FoundField { layout: self.layout, mask, detail, position: None })
    }
}
