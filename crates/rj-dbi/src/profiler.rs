//! Counts how often waves enter each basic block.

use std::fmt::Write;

use rj_analysis::flow::Unit;
use rj_code::demangle;
use rj_isa::Location::Integer;
use rj_isa::Role::{Address, Base, Data0};

use crate::{Class, Editor, Fork, Pass, Request, Result, Site, Tool, print};

/// How many of a function's blocks are listed.
const LISTED: usize = 10;

#[derive(Default)]
pub struct Profiler {}

impl Pass for Profiler {
    fn fork(&self) -> Option<Fork> {
        Some(Box::new(Self {}))
    }

    fn select(&mut self, _: usize, _: &Unit) -> Result<bool> {
        Ok(true)
    }

    fn before(&mut self, editor: &mut Editor) -> Result<()> {
        let block = &editor.unit().graph.blocks[editor.block()].instructions;
        if editor.index() != block.start {
            return Ok(());
        }
        let counter = editor.allocate(8)?;
        editor.record(counter, block.len() as u32);
        // Lane 0 counts for the wave, active or not.
        let base = editor.address_of(counter)?.location();
        let one = editor.reserve(Request::new(Class::Vgpr).count(2).in_all_lanes())?;
        let exec = editor.reserve(Request::new(Class::Exec))?.location();
        editor.alu("s_mov_b*", [exec, Integer(1)]);
        editor.copy(Integer(1), one.part(0));
        editor.copy(Integer(0), one.part(1));
        editor.emit(
            "global_atomic_add_u64|global_atomic_add_x2",
            &[(Address, one.part(1)), (Data0, one.location()), (Base, base)],
            &[],
        );
        Ok(())
    }
}

impl Tool for Profiler {
    fn name(&self) -> &'static str {
        "profile"
    }

    fn collect(&mut self, sites: &[Site]) {
        let instructions = |block: &Site| u128::from(block.number(0, 8)) * u128::from(block.tag);
        for blocks in sites.chunk_by(|a, b| a.function == b.function) {
            let total: u128 = blocks.iter().map(instructions).sum();
            let mut hottest: Vec<_> = blocks.iter().filter(|block| instructions(block) > 0).collect();
            hottest.sort_by_key(|block| std::cmp::Reverse(instructions(block)));
            let mut text = format!(
                "instructions={total} blocks={}/{} function={}",
                hottest.len(),
                blocks.len(),
                demangle(blocks[0].function)
            );
            for block in hottest.iter().take(LISTED) {
                let share = 100.0 * instructions(block) as f64 / total as f64;
                let line = block.source().pop().map_or(String::new(), |frame| format!(" at {frame}"));
                _ = write!(
                    text,
                    "\n  {share:5.1}% waves={} length={} offset={:#x}{line}",
                    block.number(0, 8),
                    block.tag,
                    block.offset
                );
            }
            if total > 0 {
                print(self.name(), text);
            }
        }
    }
}
