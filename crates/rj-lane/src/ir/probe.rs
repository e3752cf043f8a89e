//! Probes: helpers that a pass adds to a block, to be shown some of its values.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Block, Exit, Helper, Node, Op, Register, Type, Value};
use crate::ir::Scalar;
use crate::ops::PureOp;

#[derive(Clone, Debug)]
pub struct Probe {
    /// Only the pass that made it knows what it is.
    pub site: Arc<dyn Any + Send + Sync>,
    pub uniform_arguments: usize,
}

impl PartialEq for Probe {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.site, &other.site)
    }
}

impl Eq for Probe {}

impl Hash for Probe {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.site).addr().hash(state);
    }
}

/// A dword that a probe is shown.
#[derive(Clone, Copy)]
pub enum Shown {
    /// The value, or its low half.
    Low(Value),
    /// Zero if the value has 32 bits.
    High(Value),
    /// As it was when the block began.
    Register(Register),
}

pub struct Insertion {
    /// The index of the node that the probe goes before, or the number of nodes.
    pub before: usize,
    pub instruction: u32,
    pub probe: Probe,
    pub arguments: Vec<Shown>,
}

#[derive(Default)]
struct Rebuilt {
    nodes: Vec<Node>,
    /// The new place of each old node.
    moved: Vec<Value>,
    reads: FxHashMap<Register, Value>,
    instruction: u32,
}

impl Rebuilt {
    fn push(&mut self, node: Node) -> Value {
        let next = Value(self.nodes.len() as u32);
        let value = match node.op {
            Op::Read(register) => *self.reads.entry(register).or_insert(next),
            _ => next,
        };
        if value == next {
            self.nodes.push(node);
        }
        value
    }

    fn add(&mut self, op: Op, args: &[Value], ty: Type, uniform: bool) -> Value {
        self.push(Node { op, args: args.into(), ty, uniform, instruction: self.instruction })
    }

    fn constant(&mut self, bits: u64) -> Value {
        self.add(Op::Constant(bits), &[], Type::B32, true)
    }

    fn half(&mut self, old: Value, op: Op) -> Value {
        let value = self.moved[old.index()];
        let Node { ty, uniform, .. } = self.nodes[value.index()];
        match (ty, op) {
            (Type::B64, op) => self.add(op, &[value], Type::B32, uniform),
            (_, Op::Low) => value,
            _ => self.constant(0),
        }
    }

    fn dword(&mut self, shown: Shown) -> Value {
        match shown {
            Shown::Low(value) => self.half(value, Op::Low),
            Shown::High(value) => self.half(value, Op::High),
            Shown::Register(register @ Register::Scalar(Scalar::SCC)) => {
                let args =
                    [self.add(Op::Read(register), &[], Type::Bool, true), self.constant(1), self.constant(0)];
                self.add(Op::Pure(PureOp::Select), &args, Type::B32, true)
            }
            Shown::Register(register) => {
                self.add(Op::Read(register), &[], Type::B32, matches!(register, Register::Scalar(_)))
            }
        }
    }

    fn insert(&mut self, insertion: Insertion) {
        self.instruction = insertion.instruction;
        let args: Vec<Value> = insertion.arguments.into_iter().map(|shown| self.dword(shown)).collect();
        self.add(Op::Helper(Helper::Probe(insertion.probe)), &args, Type::Tuple(0), false);
    }
}

impl Block {
    /// Probes at one place keep their order.
    pub fn insert_probes(&mut self, mut insertions: Vec<Insertion>) {
        insertions.sort_by_key(|insertion| insertion.before);
        let (mut rebuilt, mut insertions) = (Rebuilt::default(), insertions.into_iter().peekable());
        for (index, mut node) in std::mem::take(&mut self.nodes).into_iter().enumerate() {
            while let Some(insertion) = insertions.next_if(|insertion| insertion.before == index) {
                rebuilt.insert(insertion);
            }
            node.args.iter_mut().for_each(|arg| *arg = rebuilt.moved[arg.index()]);
            let value = rebuilt.push(node);
            rebuilt.moved.push(value);
        }
        insertions.for_each(|insertion| rebuilt.insert(insertion));
        let tested = match &mut self.exit {
            Exit::Branch { test: value, .. } | Exit::Indirect(value) | Exit::Call { target: value, .. } => {
                Some(value)
            }
            _ => None,
        };
        for value in self.writes.iter_mut().map(|write| &mut write.value).chain(tested) {
            *value = rebuilt.moved[value.index()];
        }
        self.nodes = rebuilt.nodes;
    }
}
