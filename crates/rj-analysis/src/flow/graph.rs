//! Basic blocks with their edges, and the fixed point of a forward analysis over them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::Op;

#[derive(Clone, Debug)]
pub struct Placed {
    pub address: u64,
    pub op: Rc<Op>,
}

impl Placed {
    pub fn end(&self) -> u64 {
        self.address + self.op.instruction.size() as u64
    }
}

/// Straight-line code. A block with no instructions only joins edges, such as those of all returns.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instructions: Range<usize>,
    /// A call leads to its callee alone, and the callee's return leads back.
    pub successors: SmallVec<[usize; 2]>,
    /// The block whose distance the last instruction holds.
    pub target: Option<usize>,
}

/// A block that is fallen into comes right after the one that falls.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub instructions: Vec<Placed>,
    pub blocks: Vec<Block>,
    /// The blocks at which waves start.
    pub entries: Vec<usize>,
}

impl Graph {
    pub fn code(&self, block: usize) -> &[Placed] {
        &self.instructions[self.blocks[block].instructions.clone()]
    }

    pub fn predecessors(&self) -> Vec<SmallVec<[usize; 2]>> {
        let mut predecessors = vec![SmallVec::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&successor| predecessors[successor].push(index));
        }
        predecessors
    }

    /// The state at the start of each block that can be reached, when waves start in `initial`.
    ///
    /// `run` takes a state through a block. `join` merges its second argument into its first, and tells
    /// whether that changed anything.
    pub fn forward<S: Clone>(
        &self,
        initial: S,
        mut run: impl FnMut(usize, &mut S),
        mut join: impl FnMut(&mut S, &S) -> bool,
    ) -> Vec<Option<S>> {
        let mut states = vec![None; self.blocks.len()];
        let mut is_queued = vec![false; self.blocks.len()];
        let mut queue = BinaryHeap::new();
        for &entry in &self.entries {
            (states[entry], is_queued[entry]) = (Some(initial.clone()), true);
            queue.push(Reverse((0, entry)));
        }
        // Whole sweeps in the order of the code: going back at once would repeat a loop for each inner edge.
        while let Some(Reverse((sweep, block))) = queue.pop() {
            is_queued[block] = false;
            let Some(mut state) = states[block].clone() else { continue };
            run(block, &mut state);
            for &successor in &self.blocks[block].successors {
                let changed = match &mut states[successor] {
                    Some(known) => join(known, &state),
                    unknown => unknown.replace(state.clone()).is_none(),
                };
                if changed && !std::mem::replace(&mut is_queued[successor], true) {
                    queue.push(Reverse((sweep + u32::from(successor <= block), successor)));
                }
            }
        }
        states
    }
}
