//! Learns which slots an opcode uses, what each accepts, and how large it is.

use rj_isa::schema::{Sizes, Slot, Words};

use crate::probe::{ACCUMULATION, LITERAL, Probe, VECTOR, is_general_source};
use crate::text::{Register, Text};

/// A register number that no default uses.
const MARKER: u32 = 40;
pub const INLINE_ONE: u32 = 129;
const INLINE_HALF: u32 = 240;
const INLINE_INVERSE_TWO_PI: u32 = 248;
const LITERAL_CODE: u32 = 255;

pub struct Found {
    pub slot: &'static Slot,
    /// Its place among the items when every operand is present.
    pub position: usize,
    pub classes: String,
    pub number_type: Option<&'static str>,
    pub dwords: u32,
}

impl Found {
    pub fn is_vector(&self) -> bool {
        self.classes.contains(['v', 'h', 'a'])
    }

    pub fn footprint(&self) -> Words {
        let has_choice = self.classes.contains('a') && self.classes.contains('v');
        self.slot.bits.footprint(if has_choice { u32::MAX } else { !ACCUMULATION })
    }
}

/// Changes the bits on which sizes depend until as many operands as possible are present.
pub fn fullest(probe: &Probe, mut words: Words) -> Words {
    let count = |words: &Words| probe.text(words).map_or(0, |text| text.registers().count());
    let mut selectors: Vec<_> = probe.layout.slots.iter().map(|slot| &slot.sized_by).collect();
    selectors.dedup();
    for selector in selectors.into_iter().filter(|selector| selector.width() > 0) {
        let mut most = count(&words);
        for candidate in (0..=selector.max()).map(|value| selector.with(&words, value)).collect::<Vec<_>>() {
            let present = count(&candidate);
            if present > most {
                (words, most) = (candidate, present);
            }
        }
    }
    words
}

pub fn find(probe: &Probe, fullest: &Words, text: &Text) -> Vec<Found> {
    let mut found: Vec<Found> = Vec::new();
    for slot in &probe.layout.slots {
        if slot.bits.is_constant() {
            found.extend(find_constant(probe, slot, fullest, text, &found));
        } else {
            found.extend(find_register(probe, slot, fullest, &found));
        }
    }
    found.sort_by_key(|found| found.position);
    found
}

fn find_register(probe: &Probe, slot: &'static Slot, words: &Words, taken: &[Found]) -> Option<Found> {
    let show = |code| probe.text(&slot.bits.with(words, code));
    let is_new = |position| taken.iter().all(|found| found.position != position);
    let marked = |code| {
        let text = show(code)?;
        let (position, register) =
            text.registers().find(|(at, register)| register.first == MARKER && is_new(*at))?;
        text.accepts(position).then_some((position, register))
    };
    let mut seen: Vec<(usize, Register)> = marked(VECTOR | MARKER).into_iter().collect();
    if slot.bits.width() > 9 {
        seen.extend(marked(ACCUMULATION | VECTOR | MARKER));
    }
    // No wider operand can be scalar as well as vector, and LLVM may crash if asked.
    if is_general_source(slot) && seen.iter().all(|(_, register)| register.dwords <= 2) {
        seen.extend(marked(MARKER));
    }
    let &(position, register) = seen.first()?;
    if let Some(classes) = probe.overrides.classes(probe.name?, &slot.name) {
        return Some(Found {
            slot,
            position,
            classes: classes.replace('a', if slot.bits.width() > 9 { "a" } else { "" }),
            number_type: None,
            dwords: register.dwords,
        });
    }
    let has = |file| seen.iter().any(|(_, register)| register.file == file);
    let holds = |code| slot.bits.get(&slot.bits.with(words, code)) & 0xff == code;
    let is_source = !["dst", "carry"].contains(&slot.name.as_str()) && (has('s') || is_general_source(slot));
    // In some DPP forms LLVM prints the code of a constant instead of its value.
    let inline = is_source
        && holds(INLINE_ONE)
        && show(INLINE_ONE).is_some_and(|text| matches!(text.head(position), Some("1" | "0x81")));
    let literal = is_source
        && probe.layout.takes_literal
        && register.dwords <= 2
        && holds(LITERAL_CODE)
        && show(LITERAL_CODE).is_some_and(|text| text.dwords > probe.layout.words && text.accepts(position));
    let letters = [
        (has('v'), if register.is_half { 'h' } else { 'v' }),
        (has('a'), 'a'),
        (has('s'), 's'),
        (inline, 'i'),
        (literal, 'l'),
    ];
    Some(Found {
        slot,
        position,
        classes: letters.iter().filter(|letter| letter.0).map(|letter| letter.1).collect(),
        number_type: inline.then(|| number_type(probe, slot, words, position, literal)).flatten(),
        dwords: register.dwords,
    })
}

/// Tells types apart by how LLVM prints constants. `None` stands for plain 32 bits.
fn number_type(
    probe: &Probe,
    slot: &Slot,
    words: &Words,
    position: usize,
    literal: bool,
) -> Option<&'static str> {
    let show = |code, value| {
        let text = probe.text_with_literal(&slot.bits.with(words, code), value);
        text.and_then(|text| Some(text.head(position)?.to_owned())).unwrap_or_default()
    };
    let is_inline = |value| literal && !show(LITERAL_CODE, value).starts_with("0x");
    let is_short = || show(LITERAL_CODE, LITERAL) == "0x5678";
    if literal && is_inline(0x3f80_0000) && !is_short() {
        None
    } else if show(INLINE_HALF, 0) == "0x3800" {
        Some("i16")
    } else if show(INLINE_INVERSE_TWO_PI, 0) == "0.15915494309189532" {
        Some(if is_inline(0x3ff0_0000) { "f64" } else { "i64" })
    } else if is_inline(0x3c00) {
        Some(if is_short() { "f16" } else { "pk_f16" })
    } else if is_inline(0x3f80) {
        Some(if is_short() { "bf16" } else { "pk_bf16" })
    } else {
        None
    }
}

/// Finds the operands that no bits select: `vcc`, and a literal that is always there.
fn find_constant(
    probe: &Probe,
    slot: &'static Slot,
    words: &Words,
    text: &Text,
    taken: &[Found],
) -> Vec<Found> {
    let literal_dwords = (text.dwords - probe.layout.words) as u32;
    let found = |position| {
        let head = text.head(position)?;
        let (classes, number_type, dwords) = match (slot.name.as_str(), literal_dwords) {
            ("vcc", _) if head.starts_with("vcc") => ("s", None, 1),
            ("constant", 1) if head.contains("5678") => {
                let is_hex = probe.text_with_literal(words, 1)?.head(position)? == "0x1";
                (if is_hex { "l" } else { "il" }, taken.iter().find_map(|source| source.number_type), 1)
            }
            ("constant64", 2) if head.contains("5678") => ("l", Some("f64"), 2),
            _ => return None,
        };
        Some(Found { slot, position, classes: classes.to_owned(), number_type, dwords })
    };
    (0..text.items.len())
        .filter(|at| taken.iter().all(|found| found.position != *at))
        .filter_map(found)
        .collect()
}

/// Clears the sources that were set only to make the opcode decode.
pub fn without_unused_sources(probe: &Probe, operands: &[Found], words: Words) -> Words {
    let is_unused = |slot: &&Slot| {
        slot.name.starts_with("src") && operands.iter().all(|operand| operand.slot.name != slot.name)
    };
    let unused = probe
        .layout
        .slots
        .iter()
        .filter(is_unused)
        .filter(|slot| slot.bits.get(&words) == VECTOR && is_general_source(slot));
    let cleared = unused.fold(words, |words, slot| slot.bits.with(&words, 0));
    let whole = |words| probe.text(words).map(|text| text.whole);
    if whole(&cleared) == whole(&words) { cleared } else { words }
}

/// Gives each operand registers of its own.
pub fn spread(operands: &[Found], mut words: Words) -> Words {
    let mut next = [0, 0];
    for operand in operands.iter().filter(|operand| !operand.slot.bits.is_constant()) {
        let next = &mut next[usize::from(operand.is_vector())];
        *next += 8;
        operand.slot.bits.set(&mut words, if operand.is_vector() { VECTOR | *next } else { *next });
        *next += operand.dwords.next_multiple_of(8) - 8;
    }
    words
}

/// An operand's size for each value of its slot's selector, of which the opcode heeds the bits in `heeded`.
pub fn sizes(probe: &Probe, operand: &Found, words: &Words, heeded: Words, item_count: usize) -> String {
    let (slot, position) = (operand.slot, operand.position);
    let number = slot.bits.get(words) & 0xff;
    let size = |words: &Words| {
        let text = probe.text(words)?;
        let dwords = if text.items.len() != item_count {
            let same = |register: &Register| {
                register.first == number && (register.file != 's') == operand.is_vector()
            };
            match text.registers().map(|(_, register)| register).find(same) {
                Some(register) => register.dwords,
                None => return Some(Sizes::OMITTED.into()),
            }
        } else {
            match text.head(position)? {
                "off" => return Some(Sizes::OFF.into()),
                "vcc" => 2,
                _ => text.register(position).map_or(operand.dwords, |register| register.dwords),
            }
        };
        char::from_digit(dwords, 36)
    };
    let mut known: Vec<(Words, char)> = Vec::new();
    let mut table = String::new();
    for value in 0..=slot.sized_by.max() {
        let selected = slot.sized_by.with(words, value);
        let selected =
            std::array::from_fn(|word| selected[word] & heeded[word] | words[word] & !heeded[word]);
        let earlier = known.iter().find(|entry| entry.0 == selected).map(|entry| entry.1);
        let symbol = earlier.or_else(|| size(&selected)).unwrap_or(Sizes::ILLEGAL.into());
        known.push((selected, symbol));
        table.push(symbol);
    }
    if table.bytes().all(|symbol| symbol == table.as_bytes()[0]) {
        table.truncate(1);
    }
    table
}
