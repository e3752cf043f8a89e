//! Writes an executable section, with names in place of the addresses in its instructions.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rj_analysis::pc_relative::{self, Part, Reference};
use rj_analysis::sweep::{Item, StretchKind, stretches};
use rj_code::{CodeObject, Section};
use rj_isa::{Target, WaveSize};

use super::data::Data;
use super::labels::{Labels, offset_from};
use super::spelling;
use super::writer::{Mark, Writer, line};
use crate::directive::as_data;

const ENTRY_ALIGNMENT: u64 = 256;
/// `s_nop 0`, which `.p2align` fills code with.
const FILLER: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
/// The shortest run of one instruction that is written as a repetition.
const LONG_RUN: usize = 8;

pub(super) struct Code<'a> {
    section: &'a Section<'a>,
    blocks: Vec<Block<'a>>,
    /// By address, what stands for an instruction's branch target or literal.
    expressions: HashMap<u64, String>,
    /// By address, the labels of the instructions that read the program counter.
    anchors: HashMap<u64, String>,
    /// The addresses that `.p2align` keeps aligned.
    entries: HashSet<u64>,
}

enum Block<'a> {
    Instructions { items: Vec<Item<'a>>, is_wave64_as_wave32: bool },
    Data(Range<u64>),
}

impl<'a> Code<'a> {
    pub fn new(
        object: &'a CodeObject<'a>,
        index: usize,
        target: Target,
        labels: &mut Labels,
        warnings: &mut Vec<String>,
    ) -> Self {
        let section = &object.sections[index];
        let mut code = Self {
            section,
            blocks: Vec::new(),
            expressions: HashMap::new(),
            anchors: HashMap::new(),
            entries: HashSet::new(),
        };
        for kernel in object.kernels.iter().filter(|kernel| kernel.section == index) {
            // Firmware that preloads arguments enters one block further on.
            let second =
                (!kernel.descriptor.kernarg_preload().is_empty()).then_some(kernel.entry + ENTRY_ALIGNMENT);
            code.entries.extend([kernel.entry].into_iter().chain(second));
        }
        let is_aligned = |address: u64| address.is_multiple_of(ENTRY_ALIGNMENT);
        code.entries.retain(|&entry| {
            is_aligned(entry) && is_aligned(section.address) && section.addresses().contains(&entry)
        });
        for &entry in &code.entries {
            labels.mark(index, entry, Mark::Align(ENTRY_ALIGNMENT.ilog2()));
        }

        for stretch in stretches(object, index, target) {
            if stretch.kind == StretchKind::Data {
                code.blocks.push(Block::Data(stretch.address..stretch.address + stretch.bytes.len() as u64));
                continue;
            }
            // The assembler knows one wave size, and a lane mask's bytes are the same in both.
            let mut items: Vec<_> = stretch.items(target, target.default_wave_size()).collect();
            undecode_data(&mut items);
            for (position, item) in items.iter().enumerate() {
                let is_symbolic = if let Some(address) = item.branch_target() {
                    let is_inside = (section.address..=section.addresses().end).contains(&address);
                    is_inside && code.set_expression(item, labels.name_in(index, address))
                } else if pc_relative::reads_pc(item) {
                    let reference = pc_relative::follow(&items, position);
                    reference.is_some_and(|reference| code.name_reference(&reference, &items, item, labels))
                } else {
                    continue;
                };
                if !is_symbolic {
                    let place = offset_from(stretch.name, (item.address - stretch.address) as i64);
                    warnings
                        .push(format!("the address computed at {place} stays a number; edits may break it"));
                }
            }
            let is_wave64_as_wave32 =
                stretch.wave == WaveSize::Wave64 && stretch.wave != target.default_wave_size();
            code.blocks.push(Block::Instructions { items, is_wave64_as_wave32 });
        }
        code
    }

    fn set_expression(&mut self, item: &Item, expression: String) -> bool {
        let is_possible = item
            .instruction
            .and_then(|instruction| spelling::text(&instruction, Some(&expression)))
            .is_some();
        if is_possible {
            self.expressions.insert(item.address, expression);
        }
        is_possible
    }

    fn name_reference(
        &mut self,
        reference: &Reference,
        items: &[Item],
        reader: &Item,
        labels: &mut Labels,
    ) -> bool {
        let (name, offset, relocation) =
            match (labels.got_symbol(reference.target), labels.name(reference.target)) {
                (Some(name), _) => (name, 0, "gotpcrel"),
                (None, Some((name, offset))) => (name, offset, "rel"),
                (None, None) => return false,
            };
        let anchor = labels.claim(&format!(".Lpc{:x}", reader.address), reader.address);
        self.anchors.insert(reader.address, anchor.clone());
        let offset = offset + 4 - reader.bytes.len() as i64;
        reference.literals.iter().all(|literal| {
            let part = match (literal.part, relocation) {
                (Part::Low, _) => "32@lo",
                (Part::High, _) => "32@hi",
                (Part::Whole, "rel") => "64",
                (Part::Whole, _) => "",
            };
            // A relocation counts from the literal, 4 bytes into its instruction. Counting from the
            // reader's end instead keeps the sum right when instructions are put in between.
            let symbol = offset_from(&format!("{name}@{relocation}{part}"), offset - literal.shortfall);
            self.set_expression(&items[literal.item], format!("{symbol}+(.-{anchor})"))
        })
    }

    pub fn write(&self, data: &Data, out: &mut Writer) {
        for block in &self.blocks {
            match block {
                Block::Data(addresses) => data.write(self.section, addresses.clone(), out),
                Block::Instructions { items, is_wave64_as_wave32 } => {
                    if *is_wave64_as_wave32 {
                        out.marks_before(items[0].address + 1, items[0].address);
                        line!(
                            out,
                            "; Wave64. A lane mask is written as its low half: vcc_lo stands for vcc."
                        );
                    }
                    self.write_items(items, out);
                }
            }
        }
        out.marks_before(u64::MAX, self.section.addresses().end);
    }

    fn write_items(&self, items: &[Item], out: &mut Writer) {
        let mut index = 0;
        while let Some(item) = items.get(index) {
            out.marks_before(item.end(), item.address);
            let expression = self.expressions.get(&item.address).map(String::as_str);
            let repeats = |next: &&Item| {
                next.bytes == item.bytes
                    && next.end() <= out.next_mark()
                    && !self.expressions.contains_key(&next.address)
                    && !self.anchors.contains_key(&next.address)
            };
            let run = if expression.is_some() {
                1
            } else {
                1 + items[index + 1..].iter().take_while(repeats).count()
            };
            let end = items[index + run - 1].end();
            let is_alignment = item.bytes == FILLER
                && self.entries.contains(&end)
                && end - item.address < ENTRY_ALIGNMENT
                && items[..index].last().is_some_and(pc_relative::never_falls_through);
            // A linker pads with zeros, which on gfx9 decode as an illegal `v_cndmask_b32`.
            let is_zeros = item.bytes == [0; 4];
            if is_zeros {
                line!(out, ".zero {}", end - item.address);
            }
            if is_alignment || is_zeros {
                index += run;
                continue;
            }
            let text = item
                .instruction
                .and_then(|instruction| spelling::text(&instruction, expression))
                .unwrap_or_else(|| match &item.instruction {
                    Some(instruction) => format!("{} ; {instruction}", as_data(item)),
                    None => as_data(item),
                });
            if let Some(anchor) = self.anchors.get(&item.address) {
                // On one line, so that nothing can be inserted between them.
                line!(out, "{anchor}: {text}");
                index += 1;
            } else if run >= LONG_RUN {
                line!(out, ".rept {run}\n\t\t{text}\n\t.endr");
                index += run;
            } else {
                line!(out, "{text}");
                index += 1;
            }
        }
    }
}

/// Tables between the code decode by chance, into instructions that clang may refuse. So where nothing falls
/// through or branches to a run of words, and one of them is no instruction, none is taken for one.
fn undecode_data(items: &mut [Item]) {
    if items.iter().all(|item| item.instruction.is_some()) {
        return;
    }
    let computed = (0..items.len()).filter_map(|index| Some(pc_relative::follow(items, index)?.target));
    let targets: HashSet<u64> = items.iter().filter_map(Item::branch_target).collect();
    let computed: HashSet<u64> = computed.collect();
    let starts_run = |item: &Item| targets.contains(&item.address) || computed.contains(&item.address);
    let mut is_entered = true;
    for run in items.chunk_by_mut(|last, next| !pc_relative::never_falls_through(last) && !starts_run(next)) {
        is_entered |= targets.contains(&run[0].address);
        let is_data = !is_entered && run.iter().any(|item| item.instruction.is_none());
        is_entered = is_entered && !run.last().is_some_and(pc_relative::never_falls_through);
        if is_data {
            run.iter_mut().for_each(|item| item.instruction = None);
        }
    }
}
