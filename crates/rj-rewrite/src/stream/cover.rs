//! Adds what the final code lacks along any edge: wait states for hazards, and in a translation waits for results.

use std::collections::BTreeMap;
use std::rc::Rc;

use rj_analysis::flow::Graph;
use rj_analysis::hazards::{History, Marks, Subroutine};
use rj_analysis::waits::Outstanding;
use rj_analysis::{Op, RegisterSet};

use super::skeleton::skeleton;
use super::{Item, Link, Stream};
use crate::assembler::Assembler;

struct State {
    /// It stays empty unless the code is a translation.
    outstanding: Outstanding,
    history: History<Rc<Op>>,
}

impl Clone for State {
    fn clone(&self) -> Self {
        Self { outstanding: self.outstanding.clone(), history: self.history.clone() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.outstanding.clone_from(&source.outstanding);
        self.history.clone_from(&source.history);
    }
}

struct Coverer<'a> {
    stream: &'a Stream,
    graph: &'a Graph,
    assembler: &'a mut Assembler,
    marks: Marks,
    /// By block, what goes before which positions.
    additions: Vec<Vec<(usize, Item)>>,
    /// By block, with the registers that each touches.
    subroutines: BTreeMap<usize, (Subroutine<Rc<Op>>, RegisterSet)>,
}

pub(super) fn cover(stream: &mut Stream, original: &Graph, assembler: &mut Assembler) {
    let (graph, rules) =
        (&skeleton(stream, original).in_pieces(), assembler.hazard_rules(assembler.translates));
    let (rules, marks) = rules.within(stream.items.iter().filter_map(Item::op));
    let start = State { outstanding: Outstanding::default(), history: History::assuming(rules, marks) };
    let additions = vec![Vec::new(); graph.blocks.len()];
    let mut coverer = Coverer { stream, graph, assembler, marks, additions, subroutines: BTreeMap::new() };
    let join = |ours: &mut State, theirs: &State| {
        ours.outstanding.join(&theirs.outstanding) | ours.history.join(&theirs.history)
    };
    // A block's last visit is the one with every path to it.
    graph.settle(start, |block, state| coverer.visit(block, state), join);
    let insertions = coverer.additions.into_iter().flatten().collect();
    stream.insert(insertions);
}

impl Coverer<'_> {
    fn visit(&mut self, block: usize, State { outstanding, history }: &mut State) {
        let Self { stream, graph, assembler, marks, additions, subroutines } = self;
        let (positions, added) = (graph.blocks[block].instructions.clone(), &mut additions[block]);
        let (items, is_subroutine) = (&stream.items[..positions.end], graph.subroutines.contains(&block));
        let callee = graph.callee(block).map(|callee| &subroutines[&callee]);
        if is_subroutine {
            history.assume(*marks);
        }
        added.clear();
        for position in positions.clone() {
            let Item::Code(code) = &items[position] else { continue };
            let (op, place) = (&code.op, position as u64);
            let mut add = |ops: &[Rc<Op>], history: &mut History<_>| {
                for op in ops {
                    history.advance_before(!place, op, || None);
                    added.push((position, Item::added(op.clone(), Link::None, code.origin)));
                }
            };
            if assembler.translates
                && let Some(wait) = outstanding.advance(op)
            {
                add(&assembler.wait(wait), history);
            }
            if position + 1 == items.len() && (is_subroutine || callee.is_some()) {
                // Nothing that a subroutine touches is on its way when it starts, or when it returns.
                let awaited = callee
                    .map(|callee| callee.1)
                    .or(is_subroutine.then(|| RegisterSet::default().complement()));
                if let Some(wait) =
                    awaited.and_then(|registers| outstanding.await_all(&registers, assembler.target))
                {
                    add(&assembler.wait(wait), history);
                }
                while let Some(cure) = callee
                    .and_then(|callee| history.first_hazard_in(&callee.0))
                    .and_then(|(op, there)| there.cure(op))
                {
                    add(&assembler.cure(cure, op.addressing), history);
                }
            }
            while let Some(cure) = history.cure(op) {
                add(&assembler.cure(cure, op.addressing), history);
            }
            history.advance_before(place, op, || match &items[position + 1..] {
                [Item::Code(next), Item::Code(second), ..] => Some([next.op.shape(), second.op.shape()]),
                _ => None,
            });
        }
        callee.into_iter().for_each(|callee| history.pass(&callee.0));
        if is_subroutine {
            let added = added.iter().map(|(position, item)| (*position, item));
            let mut all = Vec::from_iter(added.chain(positions.map(|position| (position, &items[position]))));
            all.sort_by_key(|row| row.0);
            let code = Vec::from_iter(all.into_iter().filter_map(|row| row.1.op().cloned()));
            let mut touched = RegisterSet::default();
            code.iter().for_each(|op| touched.add(&op.uses().named));
            subroutines.insert(block, (Subroutine::new(code, history.clone()), touched));
        }
    }
}
