//! Adds what the final code lacks along any edge: wait states for hazards, and in a translation waits for results.

use std::rc::Rc;

use rj_analysis::Op;
use rj_analysis::effects::Flow;
use rj_analysis::flow::{Block, Graph};
use rj_analysis::hazards::History;
use rj_analysis::waits::Outstanding;

use super::{Item, Link, Stream};
use crate::assembler::Assembler;

type State = (Outstanding, History<Rc<Op>>);

pub(super) fn cover(stream: &mut Stream, original: &Graph, assembler: &mut Assembler) {
    let (graph, rules) = (skeleton(stream, original), assembler.hazard_rules());
    // A block's last visit is the one with every path to it.
    let mut additions = vec![Vec::new(); graph.blocks.len()];
    let run = |block: usize, (outstanding, history): &mut State| {
        let (positions, added) = (graph.blocks[block].instructions.clone(), &mut additions[block]);
        let items = &stream.items[..positions.end];
        added.clear();
        for position in positions {
            let Item::Code(code) = &items[position] else { continue };
            let (op, place) = (&code.op, position as u64);
            let mut add = |ops: &[Rc<Op>], history: &mut History<_>| {
                for op in ops {
                    history.advance(!place, op);
                    added.push((position, Item::added(op.clone(), Link::None, code.origin)));
                }
            };
            if assembler.translates
                && let Some(wait) = outstanding.advance(op)
            {
                add(&assembler.wait(wait), history);
            }
            while let Some(cure) = history.cure(op) {
                add(&assembler.cure(cure, op.addressing), history);
            }
            history.advance_before(place, op, || match &items[position + 1..] {
                [Item::Code(next), Item::Code(second), ..] => Some([next.op.shape(), second.op.shape()]),
                _ => None,
            });
        }
    };
    let join = |ours: &mut State, theirs: &State| ours.0.join(&theirs.0) | ours.1.join(&theirs.1);
    graph.settle((Outstanding::default(), History::new(rules)), run, join);
    stream.insert(additions.into_iter().flatten().collect());
}

/// The stream's blocks and edges. Their ranges are of positions in the stream.
fn skeleton(stream: &Stream, original: &Graph) -> Graph {
    let mut graph = Graph::default();
    // Blocks that only join edges have no place in the stream, so they come first.
    let mut blocks = vec![0; stream.labels as usize];
    let mut edges = Vec::new();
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
                    Link::Branch(label) => edges.push((current, label.0 as usize)),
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
    graph
}
