//! Which registers hold a value that may still be read.
//!
//! A vector write leaves inactive lanes alone, so a register has two kinds of liveness: in any lane, and in
//! the lanes that are active at that point.

use std::ops::RangeInclusive;

use rj_isa::{Location, Role, Special, WaveSize};
use rj_lane::ir::{Register, Scalar};

use crate::effects::Flow;
use crate::flow::Graph;
use crate::{Op, RegisterSet};

/// The registers that matter at one point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    pub in_any_lane: RegisterSet,
    /// A subset of those.
    pub in_active_lanes: RegisterSet,
}

pub struct Liveness {
    /// What indexed operands may name.
    indexed: RegisterSet,
    /// What the calling convention may pass to a function that is not in the graph.
    arguments: RegisterSet,
    /// For each instruction, whether EXEC is certain to be all ones.
    has_all_lanes: Vec<bool>,
    at_ends: Vec<Live>,
}

impl Liveness {
    /// `indexed` is what an indexed operand can reach.
    pub fn new(graph: &Graph, indexed: &RegisterSet) -> Self {
        let mut this = Self {
            indexed: *indexed,
            arguments: (0..34)
                .map(|index| Scalar::sgpr(index).into())
                .chain((0..32).map(Register::Vector))
                .collect(),
            has_all_lanes: all_lanes_active(graph),
            at_ends: vec![Live::default(); graph.blocks.len()],
        };
        let predecessors = graph.predecessors();
        let mut is_stale = vec![true; graph.blocks.len()];
        while is_stale.contains(&true) {
            for block in (0..graph.blocks.len()).rev() {
                if !std::mem::take(&mut is_stale[block]) {
                    continue;
                }
                let mut live = this.at_ends[block];
                graph.blocks[block]
                    .instructions
                    .clone()
                    .rev()
                    .for_each(|index| this.step_back(graph, index, &mut live));
                for &before in &predecessors[block] {
                    let end = &mut this.at_ends[before];
                    is_stale[before] |= end.in_any_lane.unite(&live.in_any_lane)
                        | end.in_active_lanes.unite(&live.in_active_lanes);
                }
            }
        }
        this
    }

    /// Fills `points` with what is live before each instruction of a block, and then after the last.
    pub fn in_block(&self, graph: &Graph, block: usize, points: &mut Vec<Live>) {
        let instructions = graph.blocks[block].instructions.clone();
        let mut live = self.at_ends[block];
        points.resize(points.len().max(instructions.len() + 1), Live::default());
        points[instructions.len()] = live;
        for (point, index) in instructions.enumerate().rev() {
            self.step_back(graph, index, &mut live);
            points[point] = live;
        }
    }

    #[inline]
    fn step_back(&self, graph: &Graph, index: usize, live: &mut Live) {
        let op = &graph.instructions[index].op;
        let uses = op.uses();
        if uses.writes_exec {
            live.in_active_lanes = live.in_any_lane;
        }
        live.in_any_lane.subtract(if self.has_all_lanes[index] { &uses.kills_active } else { &uses.kills });
        live.in_active_lanes.subtract(&uses.kills_active);
        uses.reads.each(|word, bits| {
            *live.in_any_lane.word(word) |= bits;
            *live.in_active_lanes.word(word) |= bits;
        });
        for (is_read, hidden) in [
            (matches!(op.flow, Flow::Call(None)), &self.arguments),
            (uses.indexes_vectors | uses.indexes_scalars, &self.indexed),
        ] {
            if is_read {
                live.in_any_lane.unite(hidden);
                live.in_active_lanes.unite(hidden);
            }
        }
    }
}

/// The liveness of SCC alone, at a small part of the cost.
pub struct SccLiveness {
    at_ends: Vec<bool>,
    /// The instructions at which the last answer holds too, with their block.
    known: (usize, RangeInclusive<usize>, bool),
}

impl SccLiveness {
    pub fn new(graph: &Graph) -> Self {
        let decided = |block| graph.code(block).iter().find_map(|placed| placed.op.uses().needs_scc);
        let at_starts = Vec::from_iter((0..graph.blocks.len()).map(decided));
        let (predecessors, mut at_ends) = (graph.predecessors(), vec![false; graph.blocks.len()]);
        let mut live =
            Vec::from_iter((0..graph.blocks.len()).filter(|&block| at_starts[block] == Some(true)));
        while let Some(block) = live.pop() {
            for &before in &predecessors[block] {
                if !std::mem::replace(&mut at_ends[before], true) && at_starts[before].is_none() {
                    live.push(before);
                }
            }
        }
        Self { at_ends, known: (usize::MAX, 0..=0, false) }
    }

    /// Before the instruction with this index, which may be one past the block's last.
    #[inline]
    pub fn is_live(&mut self, graph: &Graph, block: usize, index: usize) -> bool {
        if self.known.0 != block || !self.known.1.contains(&index) {
            let end = graph.blocks[block].instructions.end;
            let decided = (index..end).find_map(|at| Some((at, graph.instructions[at].op.uses().needs_scc?)));
            let (last, is_live) = decided.unwrap_or((end, self.at_ends[block]));
            self.known = (block, index..=last, is_live);
        }
        self.known.2
    }
}

fn all_lanes_active(graph: &Graph) -> Vec<bool> {
    let mut is_full = vec![false; graph.instructions.len()];
    let run = |block: usize, state: &mut bool| {
        for index in graph.blocks[block].instructions.clone() {
            let op = &graph.instructions[index].op;
            is_full[index] = *state;
            if op.uses().writes_exec {
                *state = activates_all_lanes(op);
            }
        }
    };
    graph.settle(false, run, |known, more| std::mem::replace(known, *known && *more) && !more);
    is_full
}

fn activates_all_lanes(op: &Op) -> bool {
    let location = |role| op.instruction.operand(role).map(|operand| operand.location);
    let is_whole = op.name().ends_with("b64") || op.instruction.wave_size() == WaveSize::Wave32;
    let moves =
        op.name().starts_with("s_mov_") && location(Role::Dst) == Some(Location::Special(Special::ExecLo));
    (moves || op.name().starts_with("s_or_saveexec"))
        && is_whole
        && location(Role::Src0) == Some(Location::Integer(-1))
}
