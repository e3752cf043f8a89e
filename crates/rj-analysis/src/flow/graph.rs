//! Basic blocks with their edges, and the fixed point of a forward analysis over them.

use std::ops::Range;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use crate::Op;

/// After this many instructions, a fixed point looks whether its state is one that it has already followed.
const CHECKPOINTS: usize = 96;

#[derive(Clone, Debug)]
pub struct Placed {
    pub address: u64,
    pub op: Rc<Op>,
}

impl Placed {
    #[inline]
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
    /// It ends in a call of one of [`Graph::subroutines`], which returns to the next block.
    pub calls_subroutine: bool,
}

/// A block that is fallen into comes right after the one that falls.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub instructions: Vec<Placed>,
    pub blocks: Vec<Block>,
    /// The blocks at which waves start.
    pub entries: Vec<usize>,
    /// Blocks that are entered only by later calls, and end in the return. A translation has them for long expansions.
    pub subroutines: Vec<usize>,
}

impl Graph {
    #[inline]
    pub fn code(&self, block: usize) -> &[Placed] {
        &self.instructions[self.blocks[block].instructions.clone()]
    }

    /// The subroutine that a block calls at its end.
    #[inline]
    pub fn callee(&self, block: usize) -> Option<usize> {
        self.blocks[block].target.filter(|_| self.blocks[block].calls_subroutine)
    }

    /// The blocks and edges, without the instructions, for an analysis that looks at each call's subroutine itself, and so
    /// does not mix what different callers bring. Calls lead straight on, and subroutines are entries that lead nowhere.
    /// Long blocks are cut, so that [`Self::settle`] can stop early in a loop's second turn.
    pub fn in_pieces(&self) -> Self {
        let pieces = |index: usize| match self.blocks[index].instructions.len() {
            length if length <= CHECKPOINTS || self.subroutines.contains(&index) => 1,
            length => length / CHECKPOINTS,
        };
        let counted = (0..self.blocks.len())
            .scan(0, |count, index| Some(std::mem::replace(count, *count + pieces(index))));
        let (firsts, mut blocks) = (Vec::from_iter(counted), Vec::with_capacity(self.blocks.len()));
        for (index, block) in self.blocks.iter().enumerate() {
            let mut start = block.instructions.start;
            for _ in 1..pieces(index) {
                let instructions = start..start + CHECKPOINTS;
                start = instructions.end;
                blocks.push(Block {
                    instructions,
                    successors: smallvec![blocks.len() + 1],
                    ..Block::default()
                });
            }
            let successors = match block.calls_subroutine {
                true => smallvec![blocks.len() + 1],
                false if block.successors.is_empty() || self.subroutines.contains(&index) => SmallVec::new(),
                false => block.successors.iter().map(|&successor| firsts[successor]).collect(),
            };
            let (instructions, target) =
                (start..block.instructions.end, block.target.map(|target| firsts[target]));
            blocks.push(Block { instructions, successors, target, ..*block });
        }
        let subroutines = Vec::from_iter(self.subroutines.iter().map(|&subroutine| firsts[subroutine]));
        let entries =
            self.entries.iter().map(|&entry| firsts[entry]).chain(subroutines.iter().copied()).collect();
        Self { instructions: Vec::new(), blocks, entries, subroutines }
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
        join: impl FnMut(&mut S, &S) -> bool,
    ) -> Vec<Option<S>> {
        let mut starts = vec![None; self.blocks.len()];
        let run = |block: usize, state: &mut S| {
            starts[block] = Some(state.clone());
            run(block, state);
        };
        self.settle(initial, run, join);
        starts
    }

    /// As [`Self::forward`], but it keeps states only where paths meet, and now and then. A block's last run is for all paths to it.
    pub fn settle<S: Clone>(
        &self,
        initial: S,
        mut run: impl FnMut(usize, &mut S),
        mut join: impl FnMut(&mut S, &S) -> bool,
    ) {
        let mut ways_in = vec![0u8; self.blocks.len()];
        for &block in self.blocks.iter().flat_map(|block| &block.successors).chain(&self.entries) {
            ways_in[block] = ways_in[block].saturating_add(1);
        }
        let mut unchecked = 0;
        for (ways, block) in ways_in.iter_mut().zip(&self.blocks) {
            *ways = ways.saturating_add((unchecked >= CHECKPOINTS).into());
            unchecked = block.instructions.len() + if *ways > 1 { 0 } else { unchecked };
        }
        // States are large, and are passed on far more often than they are copied.
        let mut states: Vec<Option<Box<S>>> = vec![None; self.blocks.len()];
        let mut is_queued = vec![false; self.blocks.len()];
        for &entry in &self.entries {
            (states[entry], is_queued[entry]) = (Some(Box::new(initial.clone())), true);
        }
        // A loop settles before the code after it runs, but only its last edge back starts it again: going back
        // at once would repeat it for each inner edge.
        let mut loop_ends = vec![0; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&successor| loop_ends[successor] = index);
        }
        let (mut next, mut again) = (0, None::<(usize, usize)>);
        let (mut settled, mut scanned, mut returns_from, mut spares) = (0, 0, 0, Vec::new());
        let copy = |state: &S, spares: &mut Vec<Box<S>>| match spares.pop() {
            Some(mut spare) => {
                S::clone_from(&mut spare, state);
                spare
            }
            None => Box::new(state.clone()),
        };
        loop {
            if let Some((start, _)) = again.take_if(|again| next > again.1) {
                next = start;
            }
            let (block, Some(queued)) = (next, is_queued.get_mut(next)) else { return };
            next += 1;
            if !std::mem::take(queued) {
                continue;
            }
            let mut state = match &states[block] {
                Some(known) if ways_in[block] > 1 => Some(copy(known, &mut spares)),
                _ => states[block].take(),
            };
            run(block, state.as_deref_mut().expect("a queued block has one"));
            let successors = &self.blocks[block].successors;
            for (place, &successor) in successors.iter().enumerate() {
                match (&mut states[successor], &state) {
                    (Some(known), Some(state)) if ways_in[successor] > 1 => {
                        if !join(known, state) {
                            continue;
                        }
                    }
                    (slot, Some(state)) if place + 1 < successors.len() => {
                        *slot = Some(copy(state, &mut spares))
                    }
                    (slot, _) => *slot = state.take(),
                }
                is_queued[successor] = true;
                if successor <= block {
                    let (start, end) = again.unwrap_or((successor, block));
                    again = Some((start.min(successor), end.max(loop_ends[successor])));
                }
            }
            spares.extend(state);
            // Once no edge leads back to this block or before it, those states are of no more use.
            if again.is_none() && scanned <= block {
                returns_from =
                    loop_ends[scanned..=block].iter().fold(returns_from, |last, &end| last.max(end));
                scanned = block;
                if returns_from <= block {
                    spares.extend(states[settled..=block].iter_mut().filter_map(Option::take));
                    settled = block + 1;
                }
            }
        }
    }
}
