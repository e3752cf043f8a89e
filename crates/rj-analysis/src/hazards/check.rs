//! Finds the hazards on every path through a graph.

use std::collections::BTreeMap;

use super::{Hazard, History, RuleSet, Subroutine};
use crate::Op;
use crate::flow::Graph;

/// Instructions, and the places in each hazard, are indices into [`Graph::instructions`].
pub fn check<'a>(graph: &'a Graph, rules: RuleSet) -> Vec<(usize, Hazard)> {
    let (mut found, mut subroutines) = (BTreeMap::new(), BTreeMap::new());
    let (pieces, (rules, marks)) =
        (graph.in_pieces(), rules.within(graph.instructions.iter().map(|placed| &placed.op)));
    let run = |block: usize, history: &mut History<&'a Op>| {
        let (indices, is_subroutine) =
            (pieces.blocks[block].instructions.clone(), pieces.subroutines.contains(&block));
        let code = &graph.instructions[..indices.end];
        if is_subroutine {
            history.assume(marks);
        }
        for index in indices.clone() {
            let next = &*code[index].op;
            if history.cure(&next).is_some() {
                found.extend(history.missing(next.effects()).map(|hazard| (index, hazard)));
            }
            let ahead =
                || Some(code[index + 1..].first_chunk::<2>()?.each_ref().map(|placed| placed.op.shape()));
            history.advance_before(index as u64, &next, ahead);
        }
        if is_subroutine {
            let code = code[indices].iter().map(|placed| &*placed.op).collect();
            subroutines.insert(block, Subroutine::new(code, history.clone()));
        } else if let Some(callee) = pieces.callee(block).map(|callee| &subroutines[&callee]) {
            let hazard = history.first_hazard_in(callee).and_then(|(op, there)| there.missing(op.effects()));
            found.extend(hazard.map(|hazard| (code.len() - 1, hazard)));
            history.pass(callee);
        }
    };
    // More paths only add hazards, so a later run repeats or replaces each finding.
    pieces.settle(History::assuming(rules, marks), run, History::join);
    found.into_iter().collect()
}
