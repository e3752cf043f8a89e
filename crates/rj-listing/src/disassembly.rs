//! Machine code as a listing with addresses, in text or JSON.

use std::fmt::Write as _;
use std::io::{self, Write};

use rj_analysis::sweep::{Item, Stretch, StretchKind, stretches};
use rj_code::{BundleEntry, CodeObject, SourceFrame, SourceLines, Symbol, TargetId, demangle};
use rj_isa::Target;
use serde::Serialize;

use crate::directive::as_data;
use crate::{Error, Result, Selection};

const COMMENT_COLUMN: usize = 60;

/// The selected code of a file. It has all been checked, so that printing cannot stop halfway.
pub struct Disassembly<'a> {
    entries: Vec<BundleEntry<'a>>,
    selection: Selection,
    /// Selected targets that are left out because there is no decoder for them.
    pub skipped: Vec<TargetId>,
    /// Whether to show source lines, where the code has them.
    pub with_lines: bool,
}

/// One code object, ready to print.
struct Listing<'a> {
    object: CodeObject<'a>,
    target: Target,
    lines: Option<SourceLines<'a>>,
    /// Each with the index of its section.
    stretches: Vec<(usize, Stretch<'a>)>,
}

impl<'a> Disassembly<'a> {
    pub fn new(file: &'a [u8], selection: Selection) -> Result<Self> {
        let (known, skipped): (Vec<_>, _) =
            selection.targets(file)?.into_iter().partition(|id| id.target().is_some());
        if known.is_empty() {
            return Err(Error::NoDecoder(skipped));
        }
        let mut disassembly = Self { entries: Vec::new(), selection, skipped, with_lines: false };
        for bundle in rj_code::bundles(file)? {
            for entry in bundle.extract(|id| known.contains(id))? {
                if !disassembly.listing(&entry)?.stretches.is_empty() {
                    disassembly.entries.push(entry);
                }
            }
        }
        if disassembly.entries.is_empty() {
            return Err(disassembly.selection.function.map_or(Error::NoCode, Error::NoSuchFunction));
        }
        Ok(disassembly)
    }

    fn listing<'e>(&self, entry: &'e BundleEntry) -> Result<Listing<'e>> {
        let object = CodeObject::parse(&entry.bytes)?;
        let target =
            object.target_id.target().ok_or_else(|| Error::NoDecoder(vec![object.target_id.clone()]))?;
        let stretches = (0..object.sections.len())
            .filter(|&index| object.sections[index].is_executable)
            .flat_map(|index| {
                stretches(&object, index, target).into_iter().map(move |stretch| (index, stretch))
            })
            .filter(|(_, stretch)| self.selection.has_function(stretch.name))
            .map(|(index, mut stretch)| {
                // What lies between a function's end and the next symbol is usually padding.
                let extent = object.function_extent(index, stretch.address);
                let (code, after) =
                    stretch.bytes.split_at(stretch.bytes.len().min((extent.end - extent.start) as usize));
                if is_padding(after) {
                    stretch.bytes = code;
                }
                (index, stretch)
            })
            .collect();
        let lines = self.with_lines.then(|| object.source_lines()).flatten();
        Ok(Listing { object, target, lines, stretches })
    }

    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        for (index, entry) in self.entries.iter().enumerate() {
            let listing = self.listing(entry)?;
            let gap = if index == 0 { "" } else { "\n" };
            writeln!(
                out,
                "{gap}; {}, code object version {}",
                listing.object.target_id, listing.object.version
            )?;
            for (section, stretch) in &listing.stretches {
                listing.write_stretch(listing.object.symbols_in(*section), stretch, out)?;
            }
        }
        Ok(())
    }

    /// Writes one document, a function at a time.
    pub fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        let comma = |index| if index == 0 { "" } else { "," };
        write!(out, r#"{{"code_objects":["#)?;
        for (index, entry) in self.entries.iter().enumerate() {
            let listing = self.listing(entry)?;
            let CodeObject { target_id, version, .. } = &listing.object;
            write!(out, r#"{}{{"target":"{target_id}","version":{version},"functions":["#, comma(index))?;
            for (index, (_, stretch)) in listing.stretches.iter().enumerate() {
                writeln!(out, "{}", comma(index))?;
                out.write_all(&serde_json::to_vec(&listing.record(stretch)).map_err(io::Error::from)?)?;
            }
            write!(out, "]}}")?;
        }
        Ok(writeln!(out, "]}}")?)
    }
}

/// Whether `bytes` are only zeros, `s_nop 0` and either encoding of `s_code_end`.
fn is_padding(bytes: &[u8]) -> bool {
    let is_filler = |&word| matches!(u32::from_le_bytes(word), 0 | 0xbf80_0000 | 0xbf9f_0000);
    bytes.as_chunks().0.iter().all(is_filler)
}

impl Listing<'_> {
    fn source_line(&self, address: u64) -> Option<SourceFrame> {
        self.lines.as_ref()?.frames(address).into_iter().next().filter(|frame| frame.line.is_some())
    }

    fn write_stretch(&self, symbols: &[Symbol], stretch: &Stretch, out: &mut dyn Write) -> io::Result<()> {
        let mut text = format!("\n{:016x} <{}>:\n", stretch.address, demangle(stretch.name));
        let mut labels = &symbols[symbols.partition_point(|symbol| symbol.address <= stretch.address)..];
        let mut last_line = None;
        for item in stretch.items(self.target, stretch.wave) {
            while let [label, later @ ..] = labels
                && label.address <= item.address
            {
                _ = writeln!(text, "{}:", label.name);
                labels = later;
            }
            if let Some(SourceFrame { file, line: Some(line), .. }) = self.source_line(item.address) {
                let place = Some((file, line));
                if place != last_line {
                    last_line = place;
                    last_line.iter().for_each(|(file, line)| _ = writeln!(text, "; {file}:{line}"));
                }
            }
            push_item(&mut text, &item, stretch);
            if text.len() > 1 << 16 {
                out.write_all(text.as_bytes())?;
                text.clear();
            }
        }
        out.write_all(text.as_bytes())
    }

    fn record<'s>(&self, stretch: &Stretch<'s>) -> FunctionRecord<'s> {
        let instructions = stretch.items(self.target, stretch.wave).map(|item| {
            let mut bytes = String::new();
            item.bytes.iter().for_each(|&byte| push_hex::<2>(&mut bytes, byte.into()));
            InstructionRecord {
                address: item.address,
                bytes,
                text: item.instruction.as_ref().map_or_else(|| as_data(&item), ToString::to_string),
                branch_target: item.branch_target(),
                source: self.source_line(item.address).map(|frame| frame.to_string()),
            }
        });
        FunctionRecord {
            name: stretch.name,
            demangled: demangle(stretch.name),
            kernel: stretch.kind == StretchKind::Kernel,
            address: stretch.address,
            instructions: instructions.collect(),
        }
    }
}

#[derive(Serialize)]
struct FunctionRecord<'a> {
    name: &'a str,
    demangled: String,
    kernel: bool,
    address: u64,
    instructions: Vec<InstructionRecord>,
}

#[derive(Serialize)]
struct InstructionRecord {
    address: u64,
    bytes: String,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch_target: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

fn push_item(text: &mut String, item: &Item, stretch: &Stretch) {
    const SPACES: &str = "                                                            ";
    let start = text.len();
    text.push('\t');
    match &item.instruction {
        Some(instruction) => _ = write!(text, "{instruction}"),
        None => text.push_str(&as_data(item)),
    }
    text.push_str(&SPACES[..COMMENT_COLUMN.saturating_sub(text.len() - start).max(1)]);
    text.push_str("// ");
    push_hex::<12>(text, item.address);
    text.push(':');
    for &word in item.bytes.as_chunks().0 {
        text.push(' ');
        push_hex::<8>(text, u32::from_le_bytes(word).into());
    }
    if let Some(target) = item.branch_target() {
        text.push_str(" -> ");
        push_hex::<12>(text, target);
        if let Some(offset) =
            target.checked_sub(stretch.address).filter(|&offset| offset < stretch.bytes.len() as u64)
        {
            _ = write!(text, " <+{offset:#x}>");
        }
    }
    text.push('\n');
}

/// `write!` with `{:08X}` would take as long as decoding and printing the instruction.
fn push_hex<const DIGITS: usize>(text: &mut String, value: u64) {
    let digit = |index: usize| b"0123456789ABCDEF"[(value >> (4 * (DIGITS - 1 - index))) as usize & 15];
    text.push_str(str::from_utf8(&std::array::from_fn::<_, DIGITS, _>(digit)).unwrap_or_default());
}
