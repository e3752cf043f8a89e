//! Splits a block's matrix products, so that each operand is unpacked once, and a sum that passes through
//! several products stays in host registers.

use std::ops::Range;

use rj_lane::ir::Helper;
use rj_lane::matrix::{self, Element, Matrix};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::plan::{Action, Part, Plan, Task};
use crate::step::matrix::{Chain, Operand, rows_of};

/// The depth beyond which a chain's operands crowd the host's first cache.
const DEEPEST: usize = 128;

pub fn split(plan: &mut Plan) {
    if !plan.tasks.iter().any(|task| product(task).is_some()) {
        return;
    }
    let continued = find_continued(plan);
    let mut splitter = Splitter::default();
    for (task, is_continued) in std::mem::take(&mut plan.tasks).into_iter().zip(continued) {
        match product(&task) {
            Some(matrix) => splitter.add(matrix, task, is_continued),
            None => splitter.tasks.push(task),
        }
    }
    place_operands(&mut splitter.tasks);
    plan.set_tasks(splitter.tasks);
}

/// Products of `f64`s read their operands in place.
fn product(task: &Task) -> Option<Matrix> {
    let Action::Helper(Helper::Matrix(matrix)) = &task.action else { return None };
    (matrix.elements[0] != Element::F64).then_some(**matrix)
}

/// For each task, whether it is a product whose results are only the addends of a later one of its kind.
fn find_continued(plan: &Plan) -> Vec<bool> {
    let mut uses = vec![0; plan.results.len()];
    let inputs = plan.tasks.iter().flat_map(|task| &task.inputs);
    for part in inputs.chain(plan.writes.iter().map(|(_, part, _)| part)) {
        if let &Part::Result(result) = part {
            uses[result] += 1;
        }
    }
    let (mut continued, mut depths) = (vec![false; plan.tasks.len()], vec![0; plan.tasks.len()]);
    for (index, task) in plan.tasks.iter().enumerate() {
        let Some(matrix) = product(task) else { continue };
        depths[index] = matrix.depth;
        if let Part::Result(first) = task.inputs[0]
            && let (at, earlier) = (plan.results[first].task, &plan.tasks[plan.results[first].task])
            && product(earlier) == Some(matrix)
            && earlier.makes(&task.inputs[matrix.arguments(matrix::Part::C)])
            && earlier.outputs.iter().all(|&result| uses[result] == 1)
            && depths[at] + matrix.depth <= DEEPEST
        {
            continued[at] = true;
            depths[index] += depths[at];
        }
    }
    continued
}

type Parts = SmallVec<[Part; 8]>;

/// Until [`place_operands`] has run, an operand's first row is the index of the task that unpacks it.
#[derive(Default)]
struct Splitter {
    tasks: Vec<Task>,
    unpacked: FxHashMap<(Matrix, usize, Parts), usize>,
    /// Chains that wait for their next product, with their addends, by their first result.
    unfinished: FxHashMap<Part, (Chain, Parts)>,
}

impl Splitter {
    fn add(&mut self, matrix: Matrix, task: Task, is_continued: bool) {
        let inputs = |part| Parts::from_slice(&task.inputs[matrix.arguments(part)]);
        let link = matrix::Part::ALL.map(|part| {
            (part != matrix::Part::C && matrix.line_length(part) > 0).then(|| {
                *self.unpacked.entry((matrix, part as usize, inputs(part))).or_insert_with(|| {
                    let action = Action::Unpack(Box::new(Operand { matrix, part, first_row: 0 }));
                    self.tasks.push(Task { action, inputs: inputs(part), outputs: SmallVec::new(), ..task });
                    self.tasks.len() - 1
                })
            })
        });
        let new = || (Chain { matrix, links: Vec::new() }, inputs(matrix::Part::C));
        let (mut chain, addends) = self.unfinished.remove(&task.inputs[0]).unwrap_or_else(new);
        chain.links.push(link);
        if is_continued {
            self.unfinished.insert(Part::Result(task.outputs[0]), (chain, addends));
        } else {
            self.tasks.push(Task { action: Action::Multiply(Box::new(chain)), inputs: addends, ..task });
        }
    }
}

/// Gives each unpacked operand the lowest rows that are free until its last use.
fn place_operands(tasks: &mut [Task]) {
    let mut last_uses = vec![0; tasks.len()];
    for (index, task) in tasks.iter().enumerate() {
        if let Action::Multiply(chain) = &task.action {
            chain.links.iter().flatten().flatten().for_each(|&operand| last_uses[operand] = index);
        }
    }
    let mut first_rows = vec![0; tasks.len()];
    // In order, each with its last use.
    let mut taken: Vec<(Range<usize>, usize)> = Vec::new();
    for (index, task) in tasks.iter_mut().enumerate() {
        match &mut task.action {
            Action::Unpack(operand) => {
                taken.retain(|(_, last_use)| *last_use > index);
                let count = rows_of(&operand.matrix, operand.part);
                let start = |gap: usize| gap.checked_sub(1).map_or(0, |before| taken[before].0.end);
                let gap = (0..taken.len()).find(|&gap| start(gap) + count <= taken[gap].0.start);
                let (gap, first_row) = gap.map_or((taken.len(), start(taken.len())), |gap| (gap, start(gap)));
                taken.insert(gap, (first_row..first_row + count, last_uses[index]));
                (operand.first_row, first_rows[index]) = (first_row, first_row);
            }
            Action::Multiply(chain) => {
                chain
                    .links
                    .iter_mut()
                    .flatten()
                    .flatten()
                    .for_each(|operand| *operand = first_rows[*operand]);
            }
            _ => {}
        }
    }
}
