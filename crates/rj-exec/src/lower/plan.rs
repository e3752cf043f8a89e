//! Lists the work in a block, over values split into 32-bit parts.
//!
//! A 64-bit value is two parts, and a per-lane condition is the words of its lane mask, so packing,
//! unpacking and ballots take no work at all.

use rj_isa::WaveSize;
use rj_lane::ir::{Access, Block, Helper, Lanes, Node, Op, Register, Type, Value};
use rj_lane::ops::PureOp;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::step::matrix::{Chain, Operand};
use crate::step::transfer::Prefetch;

/// A word, or a plane of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    ConstantWord(u32),
    ConstantPlane(u32),
    /// An index into [`Plan::tables`].
    Table(usize),
    /// As it was when the block began.
    Register(Register),
    /// An index into [`Plan::results`].
    Result(usize),
}

pub enum Action {
    Pure {
        op: PureOp,
        uniform: bool,
    },
    Broadcast,
    /// A bitwise operation on per-lane conditions. Only the JIT has these.
    Logic(PureOp),
    ReadLane,
    Permute,
    Memory {
        access: Access,
        uniform: bool,
    },
    Helper(Helper),
    /// What [`super::products`] makes of matrix products.
    Unpack(Box<Operand>),
    Multiply(Box<Chain>),
}

impl Action {
    /// Roughly how many simple steps take as long.
    pub fn cost(&self) -> i64 {
        match self {
            // Waves take the same turns whether or not they are observed.
            Self::Helper(Helper::Probe(_)) => 0,
            Self::Helper(Helper::Matrix(_)) => 64,
            Self::Multiply(chain) => 64 * chain.links.len() as i64,
            Self::Helper(Helper::TypedBuffer(_) | Helper::Image(_) | Helper::Tensor { .. }) => 512,
            Self::Memory { uniform: false, .. } | Self::Permute | Self::Helper(_) => 4,
            _ => 1,
        }
    }

    /// Whether it runs once, rather than once for each strip.
    pub fn is_uniform(&self) -> bool {
        matches!(self, Self::Pure { uniform: true, .. } | Self::Memory { uniform: true, .. } | Self::ReadLane)
    }

    pub fn reads_inactive_lanes(&self) -> bool {
        match self {
            Self::ReadLane | Self::Permute | Self::Unpack(_) | Self::Multiply(_) => true,
            Self::Helper(helper) => helper.reads_inactive_lanes(),
            _ => false,
        }
    }
}

pub struct Task {
    pub action: Action,
    pub inputs: SmallVec<[Part; 8]>,
    pub outputs: SmallVec<[usize; 2]>,
    pub instruction: u32,
}

impl Task {
    /// Whether these parts are all its results, in order.
    pub fn makes(&self, parts: &[Part]) -> bool {
        self.outputs.iter().map(|&result| Part::Result(result)).eq(parts.iter().copied())
    }
}

#[derive(Clone, Copy)]
pub struct TaskResult {
    pub task: usize,
    pub is_plane: bool,
}

pub struct Plan {
    pub tasks: Vec<Task>,
    pub results: Vec<TaskResult>,
    pub tables: Vec<Box<[u32]>>,
    pub writes: Vec<(Register, Part, Lanes)>,
    /// The halves of the value that the block's exit looks at.
    pub exit: [Part; 2],
    pub prefetch: Prefetch,
}

impl Plan {
    pub fn new(block: &Block, wave: WaveSize) -> Self {
        let nothing = [Part::ConstantWord(0); 2];
        let plan = Self {
            tasks: vec![],
            results: vec![],
            tables: vec![],
            writes: vec![],
            exit: nothing,
            prefetch: Prefetch::Ahead(1),
        };
        let mut planner = Planner {
            plan,
            block,
            wave,
            parts: vec![nothing; block.nodes.len()],
            broadcasts: FxHashMap::default(),
            instruction: 0,
        };
        for ((index, node), live) in block.nodes.iter().enumerate().zip(block.live_nodes()) {
            if live {
                planner.instruction = node.instruction;
                planner.parts[index] = planner.node(node);
            }
        }
        for write in &block.writes {
            let part = planner.parts_of(write.value, matches!(write.register, Register::Vector(_)))[0];
            planner.plan.writes.push((write.register, part, write.lanes));
        }
        if let Some(value) = block.exit.value() {
            planner.plan.exit = planner.parts[value.index()];
        }
        let mut plan = planner.plan;
        super::products::split(&mut plan);
        if plan.tasks.iter().any(|task| matches!(task.action, Action::Multiply(_))) {
            plan.prefetch = Prefetch::DuringProducts;
        } else if plan.cost() < 100 {
            // One turn of a short loop is quicker than memory.
            plan.prefetch = Prefetch::Ahead(4);
        }
        plan
    }

    /// Roughly how many simple steps take as long.
    pub fn cost(&self) -> i64 {
        4 + self.tasks.iter().map(|task| task.action.cost()).sum::<i64>()
    }

    /// Replaces the tasks with others that make the same results, or fewer.
    pub fn set_tasks(&mut self, tasks: Vec<Task>) {
        for (index, task) in tasks.iter().enumerate() {
            task.outputs.iter().for_each(|&result| self.results[result].task = index);
        }
        self.tasks = tasks;
    }

    pub fn is_plane(&self, part: Part) -> bool {
        match part {
            Part::ConstantWord(_) | Part::Register(Register::Scalar(_)) => false,
            Part::Result(result) => self.results[result].is_plane,
            _ => true,
        }
    }

    /// Adds a task with `count` results, and returns the index of the first.
    pub fn add(
        &mut self,
        action: Action,
        inputs: SmallVec<[Part; 8]>,
        count: usize,
        is_plane: bool,
        instruction: u32,
    ) -> usize {
        let first = self.results.len();
        self.results.extend(std::iter::repeat_n(TaskResult { task: self.tasks.len(), is_plane }, count));
        self.tasks.push(Task { action, inputs, outputs: (first..first + count).collect(), instruction });
        first
    }

    /// Adds a task that copies a part, and returns its result.
    pub fn copy(&mut self, part: Part) -> usize {
        let is_plane = self.is_plane(part);
        self.add(Action::Pure { op: PureOp::Copy, uniform: !is_plane }, smallvec![part], 1, is_plane, 0)
    }
}

struct Planner<'a> {
    plan: Plan,
    block: &'a Block,
    wave: WaveSize,
    /// The low and high part of each value. A narrow value has a zero for its high part.
    parts: Vec<[Part; 2]>,
    broadcasts: FxHashMap<Part, Part>,
    instruction: u32,
}

impl Planner<'_> {
    fn task(
        &mut self,
        action: Action,
        inputs: SmallVec<[Part; 8]>,
        count: usize,
        is_plane: bool,
    ) -> [Part; 2] {
        let first = self.plan.add(action, inputs, count, is_plane, self.instruction);
        [Part::Result(first), if count == 2 { Part::Result(first + 1) } else { Part::ConstantWord(0) }]
    }

    fn plane(&mut self, part: Part) -> Part {
        match part {
            Part::ConstantWord(value) => Part::ConstantPlane(value),
            _ if self.plan.is_plane(part) => part,
            _ => self.broadcasts.get(&part).copied().unwrap_or_else(|| {
                let plane = self.task(Action::Broadcast, smallvec![part], 1, true)[0];
                self.broadcasts.insert(part, plane);
                plane
            }),
        }
    }

    /// A value's parts, in the form that a uniform or a per-lane task takes.
    fn parts_of(&mut self, value: Value, per_lane: bool) -> [Part; 2] {
        let (node, [low, high]) = (self.block.node(value), self.parts[value.index()]);
        match node.ty {
            _ if !per_lane => [low, high],
            Type::Bool if !node.uniform => [low, high],
            Type::Bool => match low {
                Part::ConstantWord(holds) => [Part::ConstantWord(holds.wrapping_neg()); 2],
                _ => {
                    let negate = Action::Pure { op: PureOp::Sub, uniform: true };
                    [self.task(negate, smallvec![high, high, low, high], 1, false)[0]; 2]
                }
            },
            Type::B64 => [self.plane(low), self.plane(high)],
            _ => [self.plane(low), high],
        }
    }

    /// The parts of 32-bit arguments, of which the first `uniform` stay words.
    fn dwords(&mut self, args: &[Value], uniform: usize) -> SmallVec<[Part; 8]> {
        args.iter().enumerate().map(|(i, &arg)| self.parts_of(arg, i >= uniform)[0]).collect()
    }

    fn node(&mut self, node: &Node) -> [Part; 2] {
        let zero = Part::ConstantWord(0);
        let arg = |index: usize| self.parts[node.args[index].index()];
        let uniform = node.uniform;
        let count = match node.ty {
            Type::Tuple(count) => count.into(),
            Type::B64 => 2,
            Type::Bool if !uniform && self.wave == WaveSize::Wave64 => 2,
            _ => 1,
        };
        match &node.op {
            Op::Constant(bits) => [*bits, bits >> 32].map(|half| Part::ConstantWord(half as u32)),
            Op::Lanes(table) => {
                self.plan.tables.push(table.clone());
                [Part::Table(self.plan.tables.len() - 1), zero]
            }
            Op::Read(register) => [Part::Register(*register), zero],
            Op::Pack => [arg(0)[0], arg(1)[0]],
            Op::Low => [arg(0)[0], zero],
            Op::High => [arg(0)[1], zero],
            Op::Ballot | Op::FromMask => arg(0),
            Op::Result(index) => match arg(0)[0] {
                Part::Result(first) => [Part::Result(first + usize::from(*index)), zero],
                part => unreachable!("{part:?} is no tuple"),
            },
            &Op::Pure(op) => {
                let inputs = node.args.iter().flat_map(|&arg| self.parts_of(arg, !uniform)).collect();
                self.task(Action::Pure { op, uniform }, inputs, count, !uniform && node.ty != Type::Bool)
            }
            Op::ReadLane | Op::Permute => {
                let inputs =
                    [self.parts_of(node.args[0], true), self.parts_of(node.args[1], !uniform)].concat();
                self.task(
                    if uniform { Action::ReadLane } else { Action::Permute },
                    inputs.into(),
                    1,
                    !uniform,
                )
            }
            &Op::Memory(access) => {
                let mut inputs = SmallVec::from_slice(&arg(0));
                let words = if uniform { usize::MAX } else { access.space.uniform_arguments() };
                inputs.extend(self.dwords(&node.args[1..], words));
                self.task(Action::Memory { access, uniform }, inputs, count, !uniform)
            }
            Op::Helper(helper) => {
                let inputs = self.dwords(&node.args, helper.uniform_arguments());
                self.task(Action::Helper(helper.clone()), inputs, count, !uniform)
            }
        }
    }
}
