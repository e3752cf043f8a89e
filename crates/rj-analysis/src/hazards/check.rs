//! Finds the hazards on every path through a graph.

use std::collections::BTreeMap;

use super::{Hazard, History, RuleSet};
use crate::Op;
use crate::flow::Graph;

/// Instructions, and the places in each hazard, are indices into [`Graph::instructions`].
pub fn check<'a>(graph: &'a Graph, rules: RuleSet) -> Vec<(usize, Hazard)> {
    let mut found = BTreeMap::new();
    let run = |block: usize, history: &mut History<&'a Op>| {
        let indices = graph.blocks[block].instructions.clone();
        let code = &graph.instructions[..indices.end];
        for index in indices {
            let next = &*code[index].op;
            if history.cure(&next).is_some() {
                found.extend(history.missing(next.effects()).map(|hazard| (index, hazard)));
            }
            let ahead =
                || Some(code[index + 1..].first_chunk::<2>()?.each_ref().map(|placed| placed.op.shape()));
            history.advance_before(index as u64, &next, ahead);
        }
    };
    // More paths only add hazards, so a later run repeats or replaces each finding.
    graph.settle(History::new(rules), run, History::join);
    found.into_iter().collect()
}
