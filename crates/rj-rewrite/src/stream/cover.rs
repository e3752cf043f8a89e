//! Adds what the final code lacks along any edge: wait states for hazards, and in a translation waits for results.

use std::collections::BTreeMap;
use std::rc::Rc;

use rj_analysis::effects::Flow;
use rj_analysis::flow::{Block, Graph};
use rj_analysis::hazards::{History, Marks, Subroutine};
use rj_analysis::waits::Outstanding;
use rj_analysis::{Op, RegisterSet};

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
    let code = stream
        .items
        .iter()
        .filter_map(|item| if let Item::Code(code) = item { Some(&code.op) } else { None });
    let (rules, marks) = rules.within(code);
    let (start, additions) = (
        State { outstanding: Outstanding::default(), history: History::assuming(rules, marks) },
        vec![Vec::new(); graph.blocks.len()],
    );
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
            let mut all = Vec::from_iter(
                added
                    .iter()
                    .map(|(position, item)| (*position, item))
                    .chain(positions.map(|at| (at, &items[at]))),
            );
            all.sort_by_key(|row| row.0);
            let code =
                Vec::from_iter(all.into_iter().filter_map(|row| {
                    if let Item::Code(code) = row.1 { Some(code.op.clone()) } else { None }
                }));
            let mut touched = RegisterSet::default();
            code.iter().for_each(|op| touched.add(&op.uses().named));
            subroutines.insert(block, (Subroutine::new(code, history.clone()), touched));
        }
    }
}

/// The stream's blocks and edges. Their ranges are of positions in the stream.
fn skeleton(stream: &Stream, original: &Graph) -> Graph {
    let mut graph = Graph::default();
    // Blocks that only join edges have no place in the stream, so they come first.
    let mut blocks = vec![0; stream.labels as usize];
    let (mut edges, mut calls) = (Vec::new(), Vec::new());
    for (label, block) in
        original.blocks.iter().enumerate().filter(|(_, block)| block.instructions.is_empty())
    {
        blocks[label] = graph.blocks.len();
        edges.extend(block.successors.iter().map(|&successor| (graph.blocks.len(), successor)));
        graph.blocks.push(Block::default());
    }
    let (mut is_open, mut is_filled, mut falls) = (false, false, false);
    for (position, item) in stream.items.iter().enumerate() {
        if !is_open || is_filled && matches!(item, Item::Label(_)) {
            let count = graph.blocks.len();
            if falls {
                graph.blocks[count - 1].successors.push(count);
            }
            graph.blocks.push(Block { instructions: position..position, ..Block::default() });
            (is_open, is_filled) = (true, false);
        }
        let current = graph.blocks.len() - 1;
        graph.blocks[current].instructions.end += 1;
        match item {
            Item::Label(label) => blocks[label.0 as usize] = current,
            Item::Align => {}
            Item::Code(code) => {
                (is_open, is_filled, falls) =
                    (code.op.flow == Flow::Next, true, matches!(code.op.flow, Flow::Next | Flow::Branch(_)));
                match code.link {
                    Link::Branch(label) | Link::Call(label) => {
                        edges.push((current, label.0 as usize));
                        calls.extend(matches!(code.op.flow, Flow::Call(_)).then_some(current));
                    }
                    Link::Edges(block) => edges.extend(
                        original.blocks[block as usize]
                            .successors
                            .iter()
                            .map(|&successor| (current, successor)),
                    ),
                    _ => {}
                }
            }
        }
    }
    edges.into_iter().for_each(|(from, label)| graph.blocks[from].successors.push(blocks[label]));
    graph.entries = stream.entries.iter().map(|label| blocks[label.0 as usize]).collect();
    if stream.subroutines.is_empty() {
        return graph;
    }
    // Added code may have cut one of the original's in two, and an island may lie between it and a call.
    let returns = |block: &Block| matches!(&stream.items[block.instructions.end - 1], Item::Code(code) if code.op.flow == Flow::Indirect);
    let (ways_in, candidates) =
        (graph.predecessors(), stream.subroutines.iter().map(|label| blocks[label.0 as usize]));
    for callee in Vec::from_iter(candidates.filter(|&callee| returns(&graph.blocks[callee]))) {
        if ways_in[callee].iter().all(|caller| calls.binary_search(caller).is_ok()) {
            graph.subroutines.push(callee);
            for &caller in &ways_in[callee] {
                (graph.blocks[caller].target, graph.blocks[caller].calls_subroutine) = (Some(callee), true);
            }
        }
    }
    graph
}
