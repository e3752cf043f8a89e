//! Takes the `s_nop`s of a compiled program away, one at a time.
//!
//! An `s_nop` changes places with the instruction that it delays. That instruction then comes as soon as if the
//! `s_nop` were gone, and no address changes.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use rj_analysis::OpCache;
use rj_analysis::effects::Flow;
use rj_analysis::flow::{self, FlowError, Graph};
use rj_analysis::hazards::{self, RuleSet};
use rj_code::{CodeObject, TargetId};

const V_NOP: [u8; 4] = 0x7e00_0000u32.to_le_bytes();

pub struct Nop {
    /// The kernels that can reach it, demangled.
    pub kernels: Vec<String>,
    /// The mnemonics on either side of it and of any other `s_nop`s there.
    pub between: [&'static str; 2],
    /// The rule that some path breaks without it.
    pub rule: Option<&'static str>,
    /// In the file: itself, up to the end of the instruction that it delays.
    bytes: Range<usize>,
}

impl Nop {
    pub fn removed_from(&self, file: &[u8]) -> Vec<u8> {
        let mut mutant = file.to_vec();
        mutant[self.bytes.clone()].rotate_left(4);
        mutant
    }
}

/// Those in the code for `target`, which must not be compressed.
pub fn nops(file: &[u8], target: &str) -> Result<Vec<Nop>> {
    let (mut found, mut cache) = (Vec::new(), OpCache::default());
    for bundle in rj_code::bundles(file)? {
        ensure!(!bundle.is_compressed(), "the code is compressed");
        let Some(entry) = bundle.best_for(&TargetId::parse(target))? else { continue };
        let object = CodeObject::parse(&entry.bytes)?;
        let place_in_file = |address: u64| {
            let section = &object.sections[object.section_at(address).context("code lies in a section")?];
            Ok::<_, anyhow::Error>(
                section.bytes.as_ptr().addr() - file.as_ptr().addr() + (address - section.address) as usize,
            )
        };
        for unit in flow::units(&object, target.parse()?, &mut cache) {
            let mut unit = match unit.map_err(|refused| refused.error) {
                // An instruction that is meant to fault must not hide the functions around it.
                Err(FlowError::Undecodable { address, .. } | FlowError::Unresolved { address, .. })
                    if file[place_in_file(address)?..][..4] != V_NOP =>
                {
                    let mut legal = file.to_vec();
                    legal[place_in_file(address)?..][..4].copy_from_slice(&V_NOP);
                    return nops(&legal, target);
                }
                other => other?,
            };
            for routine in &unit.routines {
                let names =
                    routine.kernels.iter().map(|&kernel| object.kernels[unit.kernels[kernel].index].name);
                let kernels: Vec<_> = names.map(rj_code::demangle).collect();
                for block in routine.blocks.clone() {
                    let block = unit.graph.blocks[block].clone();
                    let is_nop = |graph: &Graph, index: usize| graph.instructions[index].op.name() == "s_nop";
                    for index in block.instructions.clone() {
                        if !is_nop(&unit.graph, index) {
                            continue;
                        }
                        let code = &unit.graph.instructions;
                        let before = (0..index).rfind(|&other| !is_nop(&unit.graph, other)).unwrap_or(index);
                        let delayed =
                            (index..block.instructions.end).find(|&other| !is_nop(&unit.graph, other));
                        let last =
                            delayed.filter(|&delayed| code[delayed].op.flow == Flow::Next).unwrap_or(index);
                        let start = place_in_file(code[index].address)?;
                        found.push(Nop {
                            kernels: kernels.clone(),
                            between: [
                                code[before].op.name(),
                                delayed.map_or("a label", |delayed| code[delayed].op.name()),
                            ],
                            bytes: start..start + (code[last].end() - code[index].address) as usize,
                            rule: broken_rule(&mut unit.graph, index..last + 1),
                        });
                    }
                }
            }
        }
    }
    Ok(found)
}

fn broken_rule(graph: &mut Graph, moved: Range<usize>) -> Option<&'static str> {
    let rules = RuleSet::of(graph.instructions[0].op.instruction.target()).within_functions();
    graph.instructions[moved.clone()].rotate_left(1);
    let hazards = hazards::check(graph, rules);
    graph.instructions[moved.clone()].rotate_right(1);
    hazards.into_iter().find(|(index, _)| *index >= moved.start).map(|(_, hazard)| hazard.rule)
}
