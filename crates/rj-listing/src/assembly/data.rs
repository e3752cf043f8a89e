//! Writes data, with descriptors and pointers in symbolic form.

use std::collections::BTreeMap;
use std::ops::Range;

use rj_code::{CodeObject, KernelDescriptor, Relocation, RelocationKind, Section};
use rj_isa::Target;

use super::labels::{Labels, offset_from};
use super::writer::{Mark, Writer, line, quoted};
use super::{descriptor, is_blanked, is_kept};
use crate::Result;

const BYTES_PER_LINE: usize = 16;

/// The places that are not plain bytes: by address, their size and their text.
pub(super) struct Data(BTreeMap<u64, (u64, String)>);

impl Data {
    pub fn new(object: &CodeObject, target: Target, labels: &mut Labels) -> Result<Self> {
        let mut pieces = BTreeMap::new();
        for relocation in &object.relocations {
            let Some(section) = object.section_at(relocation.address).map(|index| &object.sections[index])
            else {
                return Err(rj_code::Error::Elf("a relocation lies outside every section".into()).into());
            };
            if section.is_executable {
                return Err(rj_code::Error::Unsupported("a dynamic relocation in code".into()).into());
            } else if is_kept(section) {
                pieces.insert(relocation.address, pointer(relocation, labels)?);
            }
        }
        for kernel in &object.kernels {
            let (symbol, size) = (kernel.descriptor_symbol, KernelDescriptor::SIZE as u64);
            if let Some(section) = symbol.section.filter(|_| symbol.address % size == 0) {
                labels.mark(section, symbol.address, Mark::Align(size.ilog2()));
            }
            pieces.insert(symbol.address, (size, descriptor::text(kernel, target, labels)));
        }
        Ok(Self(pieces))
    }

    pub fn write(&self, section: &Section, addresses: Range<u64>, out: &mut Writer) {
        let mut here = addresses.start;
        while here < addresses.end {
            if let Some((size, text)) = self.0.get(&here) {
                out.marks_before(here + size, here);
                out.text.push_str(text);
                here += size;
                continue;
            }
            out.marks_before(here + 1, here);
            let next_piece = self.0.range(here..).next().map_or(u64::MAX, |piece| *piece.0);
            let end = addresses.end.min(next_piece).min(out.next_mark());
            let bytes = section.bytes_from(here).and_then(|bytes| bytes.get(..(end - here) as usize));
            match bytes.filter(|_| !is_blanked(section)) {
                Some(bytes) => write_bytes(bytes, here, out),
                None => line!(out, ".zero {}", end - here),
            }
            here = end;
        }
    }
}

fn pointer(relocation: &Relocation, labels: &mut Labels) -> Result<(u64, String)> {
    let unsupported = |what| rj_code::Error::Unsupported(format!("{what} at {:#x}", relocation.address));
    let (size, directive, part) = match relocation.kind {
        RelocationKind::Absolute64 | RelocationKind::Relative64 => (8, ".quad", ""),
        RelocationKind::Absolute32 => (4, ".long", ""),
        RelocationKind::Low32 => (4, ".long", "@abs32@lo"),
        RelocationKind::High32 => (4, ".long", "@abs32@hi"),
        RelocationKind::Other(kind) => {
            return Err(unsupported(format!("the relocation of type {kind}")).into());
        }
    };
    let (name, offset) = match relocation.symbol.filter(|_| relocation.kind != RelocationKind::Relative64) {
        Some(symbol) => (quoted(symbol.name).into_owned(), relocation.addend),
        None => labels
            .name(relocation.addend as u64)
            .ok_or_else(|| unsupported("the pointer to nowhere".into()))?,
    };
    Ok((size, format!("\t{directive} {}\n", offset_from(&(name + part), offset))))
}

/// Chooses among zeros, strings, words and bytes, whichever is easiest to read.
fn write_bytes(mut bytes: &[u8], mut address: u64, out: &mut Writer) {
    while !bytes.is_empty() {
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        let letters = bytes.iter().take_while(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')).count();
        let size = if zeros == bytes.len() || zeros >= BYTES_PER_LINE {
            let size = if zeros == bytes.len() { zeros } else { zeros / 4 * 4 };
            line!(out, ".zero {size}");
            size
        } else if letters >= 8 {
            let is_terminated = bytes.get(letters) == Some(&0);
            let text = bytes[..letters].escape_ascii().to_string().replace(r"\'", "'");
            line!(out, "{} \"{text}\"", if is_terminated { ".asciz" } else { ".ascii" });
            letters + usize::from(is_terminated)
        } else if address.is_multiple_of(4) && bytes.len() >= 4 {
            let words = bytes.as_chunks().0.iter().take(BYTES_PER_LINE / 4);
            let words: Vec<_> = words.map(|&word| format!("{:#010x}", u32::from_le_bytes(word))).collect();
            line!(out, ".long {}", words.join(", "));
            words.len() * 4
        } else {
            let odd: Vec<_> =
                bytes.iter().take(4 - address as usize % 4).map(|byte| format!("{byte:#04x}")).collect();
            line!(out, ".byte {}", odd.join(", "));
            odd.len()
        };
        bytes = &bytes[size..];
        address += size as u64;
    }
}
