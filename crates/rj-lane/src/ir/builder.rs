//! Builds a block, sharing equal nodes and forwarding register writes to later reads.

use std::collections::BTreeMap;

use rj_isa::WaveSize;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Access, AccessKind, Block, Exit, Helper, Lanes, Node, Op, Register, Scalar, Type, Value, Write};
use crate::ops::PureOp;
use crate::{Mode, Precondition};

/// What the block has put in a register so far.
#[derive(Clone, Copy)]
struct Contents {
    /// Right in the active lanes.
    active: Value,
    /// Right in the other lanes, if the block has written those.
    inactive: Option<Value>,
}

pub(crate) struct Builder {
    wave: WaveSize,
    nodes: Vec<Node>,
    shared: FxHashMap<(Op, Type, SmallVec<[Value; 4]>), Value>,
    written: BTreeMap<Register, Contents>,
    instructions: Vec<u64>,
    known: Precondition,
}

impl Builder {
    pub fn new(wave: WaveSize, known: Precondition) -> Self {
        Self {
            wave,
            nodes: Vec::new(),
            shared: FxHashMap::default(),
            written: BTreeMap::new(),
            instructions: Vec::new(),
            known,
        }
    }

    pub fn wave(&self) -> WaveSize {
        self.wave
    }

    pub fn begin_instruction(&mut self, address: u64) {
        self.instructions.push(address);
    }

    pub fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.node(value).op {
            Op::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    fn push(&mut self, op: Op, args: &[Value], ty: Type, uniform: bool) -> Value {
        let instruction = self.instructions.len().saturating_sub(1) as u32;
        self.nodes.push(Node { op, args: args.into(), ty, uniform, instruction });
        Value(self.nodes.len() as u32 - 1)
    }

    fn intern(&mut self, op: Op, args: &[Value], ty: Type, uniform: bool) -> Value {
        let key = (op, ty, args.into());
        if let Some(&value) = self.shared.get(&key) {
            return value;
        }
        let value = self.push(key.0.clone(), args, ty, uniform);
        self.shared.insert(key, value);
        value
    }

    fn all_uniform(&self, args: &[Value]) -> bool {
        args.iter().all(|&arg| self.node(arg).uniform)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = match ty {
            Type::Bool => u64::from(bits != 0),
            Type::B32 => bits & 0xffff_ffff,
            _ => bits,
        };
        self.intern(Op::Constant(bits), &[], ty, true)
    }

    pub fn lanes(&mut self, of_lane: impl Fn(u32) -> u32) -> Value {
        let table = (0..self.wave.lanes() as u32).map(of_lane).collect();
        self.intern(Op::Lanes(table), &[], Type::B32, false)
    }

    pub fn pure(&mut self, op: PureOp, args: &[Value]) -> Value {
        debug_assert!(args.iter().map(|&arg| self.node(arg).ty).eq(op.inputs().iter().copied()), "{op:?}");
        if let Some(simpler) = self.simplify(op, args) {
            return simpler;
        }
        let uniform = self.all_uniform(args);
        self.intern(Op::Pure(op), args, op.output(), uniform)
    }

    /// A copy of a 32-bit value that is neither shared nor simplified.
    pub fn opaque(&mut self, value: Value) -> Value {
        self.push(Op::Pure(PureOp::Copy), &[value], Type::B32, self.node(value).uniform)
    }

    pub fn pack(&mut self, low: Value, high: Value) -> Value {
        let (low_node, high_node) = (self.node(low), self.node(high));
        match (&low_node.op, &high_node.op) {
            (&Op::Constant(low), &Op::Constant(high)) => self.constant(Type::B64, high << 32 | low),
            (Op::Low, Op::High) if low_node.args == high_node.args => low_node.args[0],
            _ => self.intern(Op::Pack, &[low, high], Type::B64, self.all_uniform(&[low, high])),
        }
    }

    /// The low and high halves of a 64-bit value.
    pub fn unpack(&mut self, value: Value) -> [Value; 2] {
        let node = self.node(value);
        let uniform = node.uniform;
        match node.op {
            Op::Constant(bits) => [bits, bits >> 32].map(|half| self.constant(Type::B32, half)),
            Op::Pack => [node.args[0], node.args[1]],
            _ => [Op::Low, Op::High].map(|op| self.intern(op, &[value], Type::B32, uniform)),
        }
    }

    pub fn mask_type(&self) -> Type {
        if self.wave == WaveSize::Wave32 { Type::B32 } else { Type::B64 }
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        if self.node(then).ty == Type::B32 {
            return self.pure(PureOp::Select, &[condition, then, otherwise]);
        }
        let (then, otherwise) = (self.unpack(then), self.unpack(otherwise));
        let [low, high] = [0, 1].map(|half| self.select(condition, then[half], otherwise[half]));
        self.pack(low, high)
    }

    pub fn ballot(&mut self, condition: Value) -> Value {
        let node = self.node(condition);
        if node.op == Op::FromMask {
            return node.args[0];
        }
        if !node.uniform {
            return self.intern(Op::Ballot, &[condition], self.mask_type(), true);
        }
        let [all, none] = [u64::MAX, 0].map(|bits| self.constant(Type::B32, bits));
        let half = self.select(condition, all, none);
        if self.wave == WaveSize::Wave32 { half } else { self.pack(half, half) }
    }

    pub fn mask_to_condition(&mut self, mask: Value) -> Value {
        match self.node(mask).op {
            Op::Ballot => self.node(mask).args[0],
            Op::Constant(bits) if bits == 0 || bits == self.wave.all_lanes() => {
                self.constant(Type::Bool, bits)
            }
            _ => self.intern(Op::FromMask, &[mask], Type::Bool, false),
        }
    }

    /// As [`Self::mask_to_condition`], for a condition that only active lanes look at.
    pub fn mask_to_active_condition(&mut self, mask: Value) -> Value {
        let exec = self.entry_exec();
        let node = self.node(mask);
        let limited = matches!(node.op, Op::Pure(PureOp::And | PureOp::And64)) && node.args[1] == exec;
        self.mask_to_condition(if limited { node.args[0] } else { mask })
    }

    pub fn read_lane(&mut self, value: Value, lane: Value) -> Value {
        if self.node(value).uniform {
            value
        } else {
            self.intern(Op::ReadLane, &[value, lane], Type::B32, true)
        }
    }

    pub fn permute(&mut self, value: Value, lane: Value) -> Value {
        if self.node(value).uniform || self.node(lane).uniform {
            return self.read_lane(value, lane);
        }
        self.intern(Op::Permute, &[value, lane], Type::B32, false)
    }

    fn results(&mut self, op: Op, args: &[Value], count: u8, uniform: bool) -> Vec<Value> {
        let tuple = self.push(op, args, Type::Tuple(count), uniform);
        (0..count).map(|index| self.push(Op::Result(index), &[tuple], Type::B32, uniform)).collect()
    }

    pub fn access(&mut self, access: Access, args: &[Value], uniform: bool) -> Vec<Value> {
        let count = if access.kind == AccessKind::Store { 0 } else { access.bytes.div_ceil(4) };
        self.results(Op::Memory(access), args, count, uniform)
    }

    pub fn helper(&mut self, helper: Helper, args: &[Value], results: u8) -> Vec<Value> {
        debug_assert!(self.all_uniform(&args[..helper.uniform_arguments()]));
        let uniform = helper.has_uniform_results();
        self.results(Op::Helper(helper), args, results, uniform)
    }

    fn at_entry(&mut self, register: Register) -> Value {
        if register == Scalar::MODE.into() {
            return self.constant(Type::B32, self.known.mode.0.into());
        }
        let is_exec = register == Scalar::EXEC_LO.into()
            || register == Scalar::EXEC_HI.into() && self.wave == WaveSize::Wave64;
        if is_exec && self.known.all_lanes_active {
            return self.constant(Type::B32, u64::MAX);
        }
        let ty = if register == Scalar::SCC.into() { Type::Bool } else { Type::B32 };
        self.intern(Op::Read(register), &[], ty, matches!(register, Register::Scalar(_)))
    }

    /// The lane mask that the block's vector instructions run under.
    pub fn entry_exec(&mut self) -> Value {
        let [low, high] = [Scalar::EXEC_LO, Scalar::EXEC_HI].map(|half| self.at_entry(half.into()));
        if self.wave == WaveSize::Wave32 { low } else { self.pack(low, high) }
    }

    pub fn exec_was_written(&self) -> bool {
        [Scalar::EXEC_LO, Scalar::EXEC_HI].iter().any(|&half| self.written.contains_key(&half.into()))
    }

    /// The current mode, unless an instruction has made it depend on a register.
    pub fn mode(&self) -> Option<Mode> {
        match self.written.get(&Scalar::MODE.into()) {
            Some(contents) => self.as_constant(contents.active).map(|bits| Mode(bits as u32)),
            None => Some(self.known.mode),
        }
    }

    /// A register's value, which is right in the given lanes.
    pub fn read(&mut self, register: Register, lanes: Lanes) -> Value {
        let Some(&Contents { active, inactive }) = self.written.get(&register) else {
            return self.at_entry(register);
        };
        if lanes == Lanes::Active || inactive == Some(active) {
            return active;
        }
        let inactive = inactive.unwrap_or_else(|| self.at_entry(register));
        let exec = self.entry_exec();
        let is_active = self.mask_to_condition(exec);
        self.select(is_active, active, inactive)
    }

    pub fn write(&mut self, register: Register, value: Value, lanes: Lanes) {
        let is_scalar = matches!(register, Register::Scalar(_));
        debug_assert!(!is_scalar || self.node(value).uniform);
        let inactive = if is_scalar || lanes == Lanes::All || self.known.all_lanes_active {
            Some(value)
        } else {
            self.written.get(&register).and_then(|contents| contents.inactive)
        };
        self.written.insert(register, Contents { active: value, inactive });
    }

    pub fn into_nodes(self) -> Vec<Node> {
        self.nodes
    }

    pub fn finish(mut self, exit: Exit, end: u64) -> Block {
        let mut writes = Vec::new();
        if !matches!(exit, Exit::End | Exit::Stop(_)) {
            for (register, contents) in self.written.clone() {
                let lanes = if contents.inactive.is_some() { Lanes::All } else { Lanes::Active };
                let value = self.read(register, lanes);
                if value != self.at_entry(register) {
                    writes.push(Write { register, value, lanes });
                }
            }
        }
        Block { instructions: self.instructions, end, nodes: self.nodes, writes, exit }
    }
}
