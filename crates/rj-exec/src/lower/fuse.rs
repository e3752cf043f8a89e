//! Rearranges a plan for the JIT, so that per-lane work comes in long runs that can stay in host registers.

use rj_lane::ir::{AccessKind, Helper, Space};
use rj_lane::ops::PureOp;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::plan::{Action, Part, Plan, Task};

/// The results that may wait in memory for one run, before they crowd the host's first cache.
const MOST_WAITING_PLANES: usize = 32;

impl Action {
    /// Whether it can be part of a [`rj_jit::input::Segment`].
    pub fn fuses(&self) -> bool {
        match *self {
            Self::Pure { op, uniform } => !uniform && rj_jit::compiles_per_lane(op),
            Self::Broadcast | Self::Logic(_) => true,
            _ => false,
        }
    }

    fn has_effects(&self) -> bool {
        matches!(self, Self::Memory { .. } | Self::Helper(_) | Self::Unpack(_))
    }
}

/// New tasks go at the end, so each pass hands on the order in which the tasks are to run.
pub fn rearrange(plan: &mut Plan, mask_words: usize) {
    let order = load_shared_words_once(plan);
    read_words_in_place(plan);
    let order = keep_conditions_in_lanes(plan, order, mask_words);
    let order = without_unused(plan, order);
    let order = gather_runs(plan, order);
    let mut tasks: Vec<_> = std::mem::take(&mut plan.tasks).into_iter().map(Some).collect();
    plan.set_tasks(order.into_iter().filter_map(|index| tasks[index].take()).collect());
}

fn maker(plan: &Plan, part: Part) -> Option<&Task> {
    let Part::Result(result) = part else { return None };
    Some(&plan.tasks[plan.results[result].task])
}

/// Turns a load from one place in LDS, which cannot fault, into a scalar load and broadcasts.
fn load_shared_words_once(plan: &mut Plan) -> Vec<usize> {
    let mut order = Vec::new();
    for index in 0..plan.tasks.len() {
        let Task { action, inputs, outputs, instruction } = &plan.tasks[index];
        let shared = match *action {
            Action::Memory { access, uniform: false }
                if (access.kind, access.space, access.coherent) == (AccessKind::Load, Space::Lds, false) =>
            {
                word_behind(plan, inputs[2]).map(|address| (access, address))
            }
            _ => None,
        };
        let Some((access, address)) = shared else {
            order.push(index);
            continue;
        };
        let (planes, instruction) = (outputs.clone(), *instruction);
        let (load, inputs) =
            (Action::Memory { access, uniform: true }, smallvec![inputs[0], inputs[1], address]);
        order.push(plan.tasks.len());
        let first = plan.add(load, inputs, planes.len(), false, instruction);
        for (plane, word) in planes.into_iter().zip(first..) {
            plan.results[plane].task = plan.tasks.len();
            order.push(plan.tasks.len());
            let (inputs, outputs) = (smallvec![Part::Result(word)], smallvec![plane]);
            plan.tasks.push(Task { action: Action::Broadcast, inputs, outputs, instruction });
        }
    }
    order
}

/// The word that every lane of a plane holds, if that is known.
fn word_behind(plan: &Plan, plane: Part) -> Option<Part> {
    match (plane, maker(plan, plane)) {
        (Part::ConstantPlane(value), _) => Some(Part::ConstantWord(value)),
        (_, Some(Task { action: Action::Broadcast, inputs, .. })) => Some(inputs[0]),
        _ => None,
    }
}

/// Compiled code broadcasts a word as it loads it.
fn read_words_in_place(plan: &mut Plan) {
    for index in 0..plan.tasks.len() {
        if plan.tasks[index].action.fuses() {
            let source = |&part: &Part| word_behind(plan, part).unwrap_or(part);
            plan.tasks[index].inputs = plan.tasks[index].inputs.iter().map(source).collect();
        }
    }
}

/// Redoes, lane by lane, the logic on lane masks that only leads from comparisons back to lanes.
fn keep_conditions_in_lanes(plan: &mut Plan, order: Vec<usize>, mask_words: usize) -> Vec<usize> {
    let mut conditions = Conditions { mask_words, known: FxHashMap::default(), order: Vec::new() };
    for index in order {
        if let Action::Pure { op, .. } = plan.tasks[index].action
            && plan.tasks[index].action.fuses()
        {
            for (arg, _) in op.inputs().iter().enumerate().filter(|(_, ty)| **ty == rj_lane::ir::Type::Bool) {
                let words = [0, 1].map(|half| plan.tasks[index].inputs[2 * arg + half]);
                if let Some(condition) = conditions.in_lanes(plan, words, index) {
                    plan.tasks[index].inputs[2 * arg..2 * arg + 2].copy_from_slice(&condition);
                }
            }
        }
        conditions.order.push(index);
    }
    conditions.order
}

struct Conditions {
    mask_words: usize,
    known: FxHashMap<[Part; 2], Option<[Part; 2]>>,
    order: Vec<usize>,
}

impl Conditions {
    /// A lane mask as the result of per-lane tasks, if a comparison of this block goes into it.
    fn in_lanes(&mut self, plan: &mut Plan, words: [Part; 2], user: usize) -> Option<[Part; 2]> {
        use PureOp::*;
        if let Some(&known) = self.known.get(&words) {
            return known;
        }
        let task = maker(plan, words[0]).filter(|task| task.makes(&words[..self.mask_words]))?;
        let op = match task.action {
            Action::Pure { op: And | And64, uniform: true } => And,
            Action::Pure { op: AndNot | AndNot64, uniform: true } => AndNot,
            Action::Pure { op: Or | Or64, uniform: true } => Or,
            Action::Pure { op: Xor | Xor64, uniform: true } => Xor,
            _ => return task.action.fuses().then_some(words),
        };
        let masks = [0, 2].map(|first| [task.inputs[first], task.inputs[first + 1]]);
        let [a, b] = masks.map(|mask| self.in_lanes(plan, mask, user));
        let condition = a.or(b).map(|_| {
            let ([a0, a1], [b0, b1]) = (a.unwrap_or(masks[0]), b.unwrap_or(masks[1]));
            let instruction = plan.tasks[user].instruction;
            self.order.push(plan.tasks.len());
            let first =
                plan.add(Action::Logic(op), smallvec![a0, a1, b0, b1], self.mask_words, false, instruction);
            [first, first + self.mask_words - 1].map(Part::Result)
        });
        self.known.insert(words, condition);
        condition
    }
}

fn without_unused(plan: &Plan, mut order: Vec<usize>) -> Vec<usize> {
    let mut is_used = vec![false; plan.tasks.len()];
    let mark = |is_used: &mut [bool], part: &Part| {
        if let &Part::Result(result) = part {
            is_used[plan.results[result].task] = true;
        }
    };
    plan.writes.iter().map(|(_, part, _)| part).chain(&plan.exit).for_each(|part| mark(&mut is_used, part));
    for &index in order.iter().rev() {
        is_used[index] |= plan.tasks[index].action.has_effects();
        if is_used[index] {
            plan.tasks[index].inputs.iter().for_each(|part| mark(&mut is_used, part));
        }
    }
    order.retain(|&index| is_used[index]);
    order
}

/// Moves other tasks out of each run: before it where they can go, and else, if they are scalar, after it.
fn gather_runs(plan: &Plan, order: Vec<usize>) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
    enum Place {
        Before,
        InRun,
        After,
    }
    let mut places = vec![Place::Before; plan.tasks.len()];
    let (mut before, mut run, mut after) = (Vec::with_capacity(order.len()), Vec::new(), Vec::new());
    let mut waiting_planes = 0;
    for index in order {
        let task = &plan.tasks[index];
        let place_of = |part: &Part| match *part {
            Part::Result(result) => places[plan.results[result].task],
            _ => Place::Before,
        };
        let latest = task.inputs.iter().map(place_of).max().unwrap_or(Place::Before);
        let (place, ends_run) = match task.action {
            _ if task.action.fuses() => (Place::InRun, latest == Place::After),
            Action::Pure { uniform: true, .. } | Action::ReadLane if latest > Place::Before => {
                (Place::After, false)
            }
            Action::Helper(Helper::WriteIndexed(_)) => (Place::Before, true),
            _ => (Place::Before, latest > Place::Before || waiting_planes >= MOST_WAITING_PLANES),
        };
        if ends_run {
            for index in run.drain(..).chain(after.drain(..)) {
                places[index] = Place::Before;
                before.push(index);
            }
            waiting_planes = 0;
        }
        places[index] = place;
        match place {
            Place::Before => {
                waiting_planes +=
                    task.outputs.iter().filter(|&&result| plan.results[result].is_plane).count();
                before.push(index);
            }
            Place::InRun => run.push(index),
            Place::After => after.push(index),
        }
    }
    [before, run, after].concat()
}
