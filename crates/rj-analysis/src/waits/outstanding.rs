//! The results that may still be on their way, for a pass that adds the waits for them.

use rj_isa::Target;

use super::{Count, Queue, Wait};
use crate::flow::Graph;
use crate::{Op, RegisterSet};

/// Registers in one word of a set, with a counter that their operation may not have lowered yet.
#[derive(Clone, Copy)]
struct Owed {
    bits: u64,
    word: u8,
    count: Count,
    result_order: Option<Queue>,
    /// How many operations had entered its queue once it had.
    entered: u32,
    is_watched: bool,
}

impl Owed {
    fn is_like(&self, other: &Self) -> bool {
        (self.bits, self.word, self.count, self.result_order, self.is_watched)
            == (other.bits, other.word, other.count, other.result_order, other.is_watched)
    }
}

/// It goes by whole registers, and takes no full counter for a proof. So it may ask for a wait that
/// [`check`](super::check) would not miss, but never the reverse.
#[derive(Default)]
pub struct Outstanding {
    owed: Vec<Owed>,
    /// By queue, and last for the operations that are in none.
    entered: [u32; Queue::COUNT + 1],
    registers: RegisterSet,
}

impl Clone for Outstanding {
    fn clone(&self) -> Self {
        Self { owed: self.owed.clone(), ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        self.owed.clone_from(&source.owed);
        (self.entered, self.registers) = (source.entered, source.registers);
    }
}

fn queue(count: Count) -> usize {
    count.queue.map_or(Queue::COUNT, |queue| queue as usize)
}

/// The highest value of its counter that proves an operation past it.
#[inline]
fn proof(entered: &[u32; Queue::COUNT + 1], owed: &Owed) -> u32 {
    entered[queue(owed.count)].wrapping_sub(owed.entered)
}

fn conflicts_with(op: &Op) -> impl Fn(&Owed) -> bool {
    let (mut reads, mut writes, counts) = (RegisterSet::default(), RegisterSet::default(), op.shape().counts);
    reads.add(&op.uses().reads);
    writes.add(&op.uses().writes);
    move |&Owed { word, bits, result_order, .. }| {
        reads.has_any(word.into(), bits)
            || writes.has_any(word.into(), bits) && !counts.writes_after_one_in(result_order)
    }
}

impl Outstanding {
    /// Moves past an instruction. Gives the wait that must come before it, if one must.
    #[inline]
    pub fn advance(&mut self, op: &Op) -> Option<Wait> {
        let (uses, mut missing) = (op.uses(), None);
        if !self.owed.is_empty() {
            if uses.waits {
                self.wait(op.shape().wait);
            }
            if self.registers.meets(&uses.named) {
                missing = self.await_operands(op);
            }
        }
        if uses.is_late {
            self.issue(op, false);
        }
        missing
    }

    /// Moves past an instruction, and takes no wait to be there that is not. `is_watched` is asked only of an access.
    #[inline]
    pub fn follow(&mut self, op: &Op, is_watched: impl FnOnce() -> bool) {
        let uses = op.uses();
        if uses.waits && !self.owed.is_empty() {
            self.wait(op.shape().wait);
        }
        if uses.is_late {
            self.issue(op, !uses.writes.is_empty() && is_watched());
        }
    }

    /// At the start of each block, by [`Self::follow`].
    pub fn in_graph(graph: &Graph) -> Vec<Option<Self>> {
        let run = |block, state: &mut Self| {
            graph.code(block).iter().for_each(|placed| state.follow(&placed.op, || false))
        };
        graph.forward(Self::default(), run, Self::join)
    }

    /// The registers that a load may still write. Such a register is of no use to others, even if it is dead.
    pub fn registers(&self) -> &RegisterSet {
        &self.registers
    }

    /// Whether an instruction may come too soon after an access, where one of the two is watched.
    #[inline]
    pub(super) fn may_be_early(&self, op: &Op, is_watched: impl FnOnce() -> bool) -> bool {
        let uses = op.uses();
        !self.owed.is_empty() && self.registers.meets(&uses.named) && {
            let (conflicts, is_watched) = (conflicts_with(op), is_watched());
            self.owed.iter().any(|owed| (is_watched || owed.is_watched) && conflicts(owed))
        }
    }

    /// The wait after which any of these registers can be used, unless none is needed. It is taken to be made.
    pub fn await_all(&mut self, registers: &RegisterSet, target: Target) -> Option<Wait> {
        let wait = self.wait_for(target, |owed| registers.has_any(owed.word.into(), owed.bits));
        (!wait.is_empty()).then(|| self.wait(wait)).map(|()| wait)
    }

    #[inline]
    fn wait_for(&self, target: Target, is_needed: impl Fn(&Owed) -> bool) -> Wait {
        self.owed.iter().filter(|owed| is_needed(owed)).fold(Wait::default(), |wait, owed| {
            let most = proof(&self.entered, owed).min(u32::from(owed.count.counter.limit(target)) - 1);
            wait.and(owed.count.counter, most as u8)
        })
    }

    fn await_operands(&mut self, op: &Op) -> Option<Wait> {
        let wait = self.wait_for(op.instruction.target(), conflicts_with(op));
        if op.uses().is_late {
            // What is overwritten in order needs no wait of its own any more.
            let (mut writes, counts) = (RegisterSet::default(), op.shape().counts);
            writes.add(&op.uses().writes);
            self.retain(wait, |owed| {
                owed.bits & !*writes.word(owed.word.into()) != 0
                    || counts.iter().all(|count| count != owed.count)
            });
        } else {
            self.wait(wait);
        }
        Some(wait).filter(|wait| !wait.is_empty())
    }

    fn wait(&mut self, wait: Wait) {
        self.retain(wait, |_| true);
    }

    /// Keeps those that `wait` does not prove finished, and that `is_wanted` picks.
    #[inline]
    fn retain(&mut self, wait: Wait, mut is_wanted: impl FnMut(&Owed) -> bool) {
        let Self { owed, entered, registers } = self;
        *registers = RegisterSet::default();
        owed.retain(|owed| {
            let is_kept =
                wait.get(owed.count.counter).is_none_or(|most| u32::from(most) > proof(entered, owed))
                    && is_wanted(owed);
            *registers.word(owed.word.into()) |= if is_kept { owed.bits } else { 0 };
            is_kept
        });
    }

    fn issue(&mut self, op: &Op, is_watched: bool) {
        let (counts, writes) = (op.shape().counts, &op.uses().writes);
        for count in counts.iter() {
            let entered = &mut self.entered[queue(count)];
            *entered = entered.wrapping_add(count.queue.is_some().into());
            let (entered, result_order) = (*entered, counts.result_order());
            writes.each(|word, bits| {
                if bits != 0 {
                    self.owed.push(Owed { bits, word: word as u8, count, result_order, entered, is_watched });
                    *self.registers.word(word) |= bits;
                }
            });
        }
    }

    /// Adds the paths that `other` stands for, and tells whether that changed anything.
    pub fn join(&mut self, other: &Self) -> bool {
        if other.owed.is_empty() {
            return false;
        }
        let (mut has_changed, mut next) = (false, 0);
        self.registers.unite(&other.registers);
        for theirs in &other.owed {
            let proven = proof(&other.entered, theirs);
            let moved = Owed { entered: self.entered[queue(theirs.count)].wrapping_sub(proven), ..*theirs };
            // Two paths have most in the same order.
            match (next..self.owed.len()).chain(0..next).find(|&index| self.owed[index].is_like(theirs)) {
                Some(index) => {
                    next = index + 1;
                    if proof(&self.entered, &self.owed[index]) <= proven {
                        continue;
                    }
                    self.owed[index] = moved;
                }
                None => self.owed.push(moved),
            }
            has_changed = true;
        }
        has_changed
    }
}
