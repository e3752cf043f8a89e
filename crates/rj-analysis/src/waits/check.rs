//! Finds the missing waits on every path through a graph.

use std::collections::BTreeMap;

use super::{Conflict, Count, MissingWait, Outstanding, Wait};
use crate::flow::Graph;
use crate::{Op, RegisterSet, Uses};

/// A counter that an operation may not have lowered yet.
#[derive(Clone, Copy)]
struct Owed {
    index: u32,
    count: Count,
    /// How many operations have entered its queue after it, at the least.
    later: u8,
    /// The same, of those that fill its counter.
    crowd: u8,
}

/// Only operations with results are followed.
#[derive(Clone, Default)]
struct Unfinished {
    owed: Vec<Owed>,
    /// At least the registers that those write.
    registers: RegisterSet,
}

impl Unfinished {
    fn wait(&mut self, graph: &Graph, wait: Wait) {
        let count = self.owed.len();
        self.owed.retain(|owed| wait.get(owed.count.counter).is_none_or(|most| most > owed.later));
        if self.owed.len() < count {
            self.registers = RegisterSet::default();
            let ops = self.owed.iter().map(|owed| &graph.instructions[owed.index as usize].op);
            ops.for_each(|op| self.registers.add(&op.uses().writes));
        }
    }

    fn issue(&mut self, index: usize, op: &Op) {
        let (effects, index) = (op.shape(), index as u32);
        self.registers.add(&op.uses().writes);
        for count in effects.counts.iter() {
            let (limit, crowded) = (count.counter.limit(op.instruction.target()), count.overflow_queue());
            self.owed.retain_mut(|owed| {
                owed.later += u8::from(count.queue.is_some() && owed.count == count);
                owed.crowd += u8::from(crowded.is_some() && owed.count.overflow_queue() == crowded);
                (owed.index, owed.count) != (index, count)
                    && (owed.count.counter != count.counter || owed.crowd < limit)
            });
            if !effects.writes.is_empty() {
                self.owed.push(Owed { index, count, later: 0, crowd: 0 });
            }
        }
    }

    fn join(&mut self, other: &Self) -> bool {
        let mut has_changed = false;
        self.registers.unite(&other.registers);
        for theirs in &other.owed {
            match self.owed.iter_mut().find(|ours| (ours.index, ours.count) == (theirs.index, theirs.count)) {
                Some(ours) if ours.later <= theirs.later && ours.crowd <= theirs.crowd => continue,
                Some(ours) => {
                    (ours.later, ours.crowd) = (ours.later.min(theirs.later), ours.crowd.min(theirs.crowd))
                }
                None => self.owed.push(*theirs),
            }
            has_changed = true;
        }
        has_changed
    }

    #[inline]
    fn may_conflict(&self, next: &Uses) -> bool {
        !self.owed.is_empty() && self.registers.meets(&next.named)
    }

    /// Names the latest operation in conflict with `next`, and gives the wait that covers them all.
    fn missing(&self, graph: &Graph, next: &Op) -> Option<MissingWait> {
        let (mut wait, mut found) = (Wait::default(), None);
        let mut touched = RegisterSet::default();
        touched.add(&next.uses().named);
        for owed in &self.owed {
            let unfinished = &graph.instructions[owed.index as usize].op;
            if !touched.meets(&unfinished.uses().writes) {
                continue;
            }
            let unfinished = unfinished.effects();
            if let Some(conflict) = Conflict::between(unfinished, next.effects(), |_, _| true) {
                (wait, found) =
                    (wait.and(owed.count.counter, owed.later), Some((owed.index, unfinished, conflict)));
            }
        }
        found.map(|(index, unfinished, conflict)| MissingWait::new(index.into(), unfinished, conflict, wait))
    }
}

/// Instructions, and the places in each finding, are indices into [`Graph::instructions`]. An operation
/// is named once, at the first use that comes too soon. Any lane and any branch is taken to be possible.
pub fn check(graph: &Graph) -> Vec<(usize, MissingWait)> {
    check_watched(graph, |_| true)
}

/// As [`check`], but it need not find anything unless one of a finding's two instructions is watched.
pub fn check_watched(graph: &Graph, is_watched: impl Fn(usize) -> bool) -> Vec<(usize, MissingWait)> {
    // Most code passes this coarser test, which is far faster.
    let (pieces, mut is_in_doubt) = (graph.in_pieces(), false);
    let run = |block, state: &mut Outstanding| {
        for index in path(&pieces, block) {
            let op = &graph.instructions[index].op;
            is_in_doubt = is_in_doubt || state.may_be_early(op, || is_watched(index));
            state.follow(op, || is_watched(index));
        }
    };
    pieces.settle(Outstanding::default(), run, Outstanding::join);
    if !is_in_doubt {
        return Vec::new();
    }
    let (mut found, mut named) = (check_every_use(graph, &pieces), rustc_hash::FxHashSet::default());
    found.retain(|(_, missing)| named.insert(missing.earlier.0));
    found
}

/// The indices of a block's instructions, and then of those of the subroutine that it calls.
fn path(graph: &Graph, block: usize) -> impl Iterator<Item = usize> {
    let called = graph.callee(block).map_or(0..0, |callee| graph.blocks[callee].instructions.clone());
    graph.blocks[block].instructions.clone().chain(called)
}

fn check_every_use(graph: &Graph, pieces: &Graph) -> Vec<(usize, MissingWait)> {
    let mut found = BTreeMap::new();
    let run = |block: usize, state: &mut Unfinished| {
        // For the rest of its block, a wait that was found missing is taken to be there.
        let (mut mended, mut findings) = (None::<Unfinished>, Vec::new());
        for index in path(pieces, block) {
            let op = &*graph.instructions[index].op;
            let uses = op.uses();
            if uses.waits {
                mended.iter_mut().chain([&mut *state]).for_each(|state| state.wait(graph, op.shape().wait));
            }
            let known = mended.as_ref().unwrap_or(state);
            if known.may_conflict(uses)
                && let Some(missing) = known.missing(graph, op)
            {
                mended.get_or_insert_with(|| state.clone()).wait(graph, missing.wait);
                findings.push((index, missing));
            }
            if uses.is_late {
                mended.iter_mut().chain([&mut *state]).for_each(|state| state.issue(index, op));
            }
        }
        if !findings.is_empty() {
            found.insert(block, findings);
        }
    };
    pieces.settle(Unfinished::default(), run, Unfinished::join);
    found.into_values().flatten().collect()
}
