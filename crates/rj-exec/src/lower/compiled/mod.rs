//! Turns a block of lane IR into the JIT's tasks, with steps for those that it has no code for.

mod access;

use rj_jit::input::{self, Call, LaneOperation, Segment, Sink, Source, Word};
use rj_lane::Environment;
use rj_lane::ir::{Block, Type};
use rj_lane::ops::PureOp;

use super::allocate::Allocation;
use super::plan::{Action, Part, Plan, Task};
use super::{fuse, program};
use crate::VectorUnit;
use crate::code::Translation;
use crate::frame::STRIP;
use crate::program::Program;
use crate::step::transfer::Transfer;

const NO_SEGMENT: usize = usize::MAX;

/// What compiled code points into. It must stay where it is while that code lives.
pub struct Support {
    /// The steps that are called, and the exit.
    pub program: Program,
    _tables: Vec<Box<[u32]>>,
}

pub struct Lowered {
    pub support: Box<Support>,
    pub tasks: Vec<input::Task>,
    pub exit_value: [Word; 2],
}

fn is_called(task: &Task) -> bool {
    match task.action {
        Action::Pure { op, uniform: true } => !rj_jit::compiles_uniform(op),
        Action::ReadLane => false,
        ref action => !action.fuses(),
    }
}

/// `block` is what is wanted of the one that `interpreted` was made from.
pub fn lower(
    block: &Block,
    interpreted: &Translation,
    environment: &Environment,
    unit: VectorUnit,
) -> Lowered {
    let mask_words = environment.wave.lanes() / STRIP;
    let mut plan = Plan::new(block, environment.wave);
    fuse::rearrange(&mut plan, mask_words);
    let tables = plan.tables.clone();
    let mut allocation = Allocation::new(&mut plan, environment);
    let mut lowering = Lowering::new(&plan, &mut allocation, &tables, mask_words, interpreted);
    let (mut tasks, exit_value) = (lowering.tasks(), plan.exit.map(|part| lowering.word(part)));
    let program = program(block, &plan, allocation, unit, is_called);
    let mut steps = program.steps.iter().zip(&program.step_addresses);
    for task in &mut tasks {
        if let input::Task::Call(call) | input::Task::Access(_, call) = task {
            let (step, &address) = steps.next().expect("each call has a step");
            *call = Call {
                routine: step.routine.address(),
                argument: std::ptr::from_ref(step).expose_provenance(),
                extra: program.extent.constants_end().expose_provenance(),
                fault_token: call.fault_token.map(|_| address as usize),
            };
            if let input::Task::Access(access, _) = task {
                access::share_site(access, step.key());
            }
        }
    }
    Lowered { support: Box::new(Support { program, _tables: tables }), tasks, exit_value }
}

/// The types of a per-lane task's arguments.
fn argument_types(action: &Action) -> &'static [Type] {
    match action {
        Action::Pure { op, .. } => op.inputs(),
        Action::Logic(_) => &[Type::Bool; 2],
        _ => &[Type::B32],
    }
}

struct Lowering<'a> {
    plan: &'a Plan,
    allocation: &'a mut Allocation,
    tables: &'a [Box<[u32]>],
    mask_words: usize,
    /// For each task that is in a segment: the segment's first task, and its own place in the segment.
    seats: Vec<Option<(usize, usize)>>,
    /// For each result, whether something reads it from memory.
    escapes: Vec<bool>,
    all_lanes_active: bool,
    /// What the interpreter has seen of the accesses that are still to come.
    profile: std::vec::IntoIter<&'a Transfer>,
    /// The addresses that accesses have checked, by the check's number.
    checked: Vec<access::Checked>,
}

impl<'a> Lowering<'a> {
    fn new(
        plan: &'a Plan,
        allocation: &'a mut Allocation,
        tables: &'a [Box<[u32]>],
        mask_words: usize,
        interpreted: &'a Translation,
    ) -> Self {
        let escapes = vec![false; plan.results.len()];
        let mut lowering = Self {
            plan,
            allocation,
            tables,
            mask_words,
            seats: Vec::new(),
            escapes,
            all_lanes_active: interpreted.key.1.all_lanes_active,
            profile: interpreted.program.transfers().into_iter(),
            checked: Vec::new(),
        };
        lowering.form_segments();
        let uses = plan.tasks.iter().zip(&lowering.seats).flat_map(|(task, seat)| {
            task.inputs.iter().map(move |&part| (part, seat.map(|(segment, _)| segment)))
        });
        for (part, segment) in uses.chain(plan.exit.map(|part| (part, None))) {
            if let Part::Result(result) = part {
                let made_in = lowering.seats[plan.results[result].task].map(|(segment, _)| segment);
                lowering.escapes[result] |= made_in != segment || segment.is_none();
            }
        }
        lowering
    }

    fn form_segments(&mut self) {
        // The seat for the next task, and whether scalar tasks have come since the last.
        let (mut open, mut interrupted) = (None, false);
        for (index, task) in self.plan.tasks.iter().enumerate() {
            if !task.action.fuses() {
                let touches_only_words = matches!(task.action, Action::Pure { uniform: true, .. });
                (open, interrupted) = (open.filter(|_| touches_only_words), true);
                self.seats.push(None);
                continue;
            }
            let fits = |&(segment, place): &(usize, usize)| {
                place < rj_jit::MOST_OPERATIONS
                    && if interrupted {
                        self.touches_only_planes(task)
                    } else {
                        self.can_follow(task, segment)
                    }
            };
            let (segment, place) = open.filter(fits).unwrap_or((index, 0));
            self.seats.push(Some((segment, place)));
            (open, interrupted) = (Some((segment, place + 1)), interrupted && place > 0);
        }
    }

    fn touches_only_planes(&self, task: &Task) -> bool {
        let is_fixed = |part| self.plan.is_plane(part) || matches!(part, Part::ConstantWord(_));
        task.inputs
            .iter()
            .copied()
            .chain(task.outputs.iter().map(|&result| Part::Result(result)))
            .all(is_fixed)
    }

    /// The maker of a part, if that is in `segment`.
    fn maker_in(&self, part: Part, segment: usize) -> Option<usize> {
        let Part::Result(result) = part else { return None };
        let task = self.plan.results[result].task;
        self.seats[task].filter(|&(own, _)| own == segment).map(|_| task)
    }

    /// A lane mask is whole only after its segment, so until then it can serve only as a condition.
    fn can_follow(&self, task: &Task, segment: usize) -> bool {
        task.inputs.chunks(2).zip(argument_types(&task.action)).all(|(parts, &ty)| {
            let mut words = parts.iter().filter(|&&part| !self.plan.is_plane(part));
            words.find_map(|&part| self.maker_in(part, segment)).is_none_or(|maker| {
                ty == Type::Bool && self.plan.tasks[maker].makes(&parts[..self.mask_words])
            })
        })
    }

    fn word(&mut self, part: Part) -> Word {
        match part {
            Part::ConstantWord(value) | Part::ConstantPlane(value) => Word::Constant(value),
            _ => Word::At(self.allocation.input(part).offset()),
        }
    }

    fn source(&mut self, part: Part, segment: usize) -> Source {
        if let (Some(maker), Part::Result(result)) = (self.maker_in(part, segment), part) {
            let operation = self.seats[maker].map_or(0, |(_, place)| place);
            return Source::Earlier { operation, half: result - self.plan.tasks[maker].outputs[0] };
        }
        match part {
            Part::Table(table) => Source::Table(self.tables[table].as_ptr().expose_provenance()),
            _ => match self.word(part) {
                Word::At(offset) if self.plan.is_plane(part) => Source::Plane(offset),
                word => Source::Word(word),
            },
        }
    }

    /// Where a result goes, unless nothing wants it there.
    fn sink(&self, result: usize) -> Option<Sink> {
        let output = self.allocation.output(result);
        let is_wanted = self.escapes[result] || self.allocation.is_in_register(result);
        is_wanted.then(|| Sink { offset: output.slot().offset(), merges: output.merges() })
    }

    fn lane_operation(&mut self, task: &Task, segment: usize) -> LaneOperation {
        let arguments = task.inputs.chunks(2).zip(argument_types(&task.action)).map(|(parts, &ty)| {
            let is_narrow_mask = ty == Type::Bool && self.mask_words == 1;
            let high = if is_narrow_mask { parts[0] } else { parts[parts.len() - 1] };
            [parts[0], high].map(|part| self.source(part, segment))
        });
        let args = arguments.collect();
        let op = match task.action {
            Action::Pure { op, .. } | Action::Logic(op) => op,
            _ => PureOp::Copy,
        };
        let on_conditions = matches!(task.action, Action::Logic(_));
        LaneOperation {
            op,
            on_conditions,
            args,
            outputs: [0, 1].map(|half| task.outputs.get(half).and_then(|&result| self.sink(result))),
        }
    }

    /// Calls are left blank, until their steps exist.
    fn tasks(&mut self) -> Vec<input::Task> {
        let (mut tasks, mut latest_segment) = (Vec::new(), 0);
        for (task, seat) in self.plan.tasks.iter().zip(self.seats.clone()) {
            let Some((segment, place)) = seat else {
                tasks.push(self.lone_task(task));
                continue;
            };
            if place == 0 {
                latest_segment = tasks.len();
                tasks.push(input::Task::Segment(Segment::default()));
            }
            let operation = self.lane_operation(task, segment);
            let input::Task::Segment(segment) = &mut tasks[latest_segment] else { unreachable!() };
            segment.operations.push(operation);
            segment.needs_inactive_lanes |=
                task.outputs.iter().any(|&result| self.allocation.is_wanted_in_all_lanes(result));
        }
        tasks
    }

    fn lone_task(&mut self, task: &Task) -> input::Task {
        let outputs = task.outputs.iter().map(|&result| self.allocation.output(result).slot().offset());
        match task.action {
            _ if is_called(task) => {
                let can_fault = matches!(task.action, Action::Memory { .. } | Action::Helper(_));
                let call = Call { routine: 0, argument: 0, extra: 0, fault_token: can_fault.then_some(0) };
                self.access(task).map_or(input::Task::Call(call), |access| input::Task::Access(access, call))
            }
            Action::Pure { op, .. } => input::Task::Uniform {
                op,
                outputs: outputs.collect(),
                args: task
                    .inputs
                    .chunks(2)
                    .map(|parts| [0, parts.len() - 1].map(|half| self.word(parts[half])))
                    .collect(),
            },
            _ => {
                let output = outputs.sum();
                let (lane, plane) = (self.word(task.inputs[2]), task.inputs[0]);
                let plane = self.source(plane, NO_SEGMENT);
                input::Task::ReadLane { plane, lane, output }
            }
        }
    }
}
