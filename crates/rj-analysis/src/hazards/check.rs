//! Finds the hazards on every path through a graph.

use super::{Hazard, History, RuleSet};
use crate::Effects;
use crate::flow::Graph;

/// Instructions, and the places in each hazard, are indices into [`Graph::instructions`].
pub fn check(graph: &Graph, rules: RuleSet) -> Vec<(usize, Hazard)> {
    let effects = |block: usize| {
        graph.blocks[block].instructions.clone().map(|index| (index, graph.instructions[index].op.effects()))
    };
    let run = |block, history: &mut _| {
        effects(block).for_each(|(index, next)| History::advance(history, index as u64, &next))
    };
    let histories = graph.forward(History::<&Effects>::new(rules), run, History::join);
    let mut found = Vec::new();
    for (block, history) in histories.into_iter().enumerate() {
        let Some(mut history) = history else { continue };
        for (index, next) in effects(block) {
            found.extend(history.missing(next).map(|hazard| (index, hazard)));
            history.advance(index as u64, &next);
        }
    }
    found
}
