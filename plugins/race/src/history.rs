//! The latest blocks that a wave ran.

use rj_plugin::Instruction;

use crate::block::BlockFacts;

/// In instructions, as in AMD's detector.
const WINDOW: usize = 256;

pub struct History {
    /// Each with its EXEC.
    ring: Box<[Option<(&'static BlockFacts, u64)>; WINDOW]>,
    count: usize,
}

impl Default for History {
    fn default() -> Self {
        Self { ring: Box::new([None; WINDOW]), count: 0 }
    }
}

impl History {
    pub fn clear(&mut self) {
        self.count = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, block: &'static BlockFacts, exec: u64) {
        self.ring[self.count % WINDOW] = Some((block, exec));
        self.count += 1;
    }

    /// That of the latest block.
    pub fn exec(&self) -> u64 {
        self.ring[self.count.wrapping_sub(1) % WINDOW].map_or(0, |(_, exec)| exec)
    }

    /// The instructions before the one at `index` of the latest block, each with its EXEC, latest first.
    pub fn before(&self, index: usize) -> impl Iterator<Item = (&'static Instruction, u64)> {
        let blocks = (0..self.count).rev().take(WINDOW).filter_map(|place| self.ring[place % WINDOW]);
        blocks.enumerate().flat_map(move |(age, (block, exec))| {
            let end = if age == 0 { index } else { block.instructions.len() };
            block.instructions[..end].iter().rev().map(move |&instruction| (instruction, exec))
        })
    }

    /// What ran between `earlier` and the instruction at `index`, in order, unless that is too long ago.
    pub fn since(&self, earlier: &Instruction, index: usize) -> Option<Vec<&'static Instruction>> {
        let mut between: Vec<_> = self.before(index).take(WINDOW).map(|it| it.0).collect();
        between.truncate(between.iter().position(|it| it.pc == earlier.pc)?);
        between.reverse();
        Some(between)
    }
}
