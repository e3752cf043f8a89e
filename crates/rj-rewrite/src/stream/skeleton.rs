//! Finds the blocks and edges of a stream.

use rj_analysis::effects::Flow;
use rj_analysis::flow::{Block, Graph};

use super::{Item, Link, Stream};

/// The blocks' ranges are of positions in the stream.
pub(super) fn skeleton(stream: &Stream, original: &Graph) -> Graph {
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
