//! The lane IR: one block of straight-line code, in SSA form.
//!
//! A value is *uniform* (one per wave) or *per lane*. Registers are read as they were when the block
//! began, and written when it ends. Every vector instruction of a block runs under the EXEC that the
//! block began with, so operations compute all lanes and only writes and memory accesses are masked.

mod builder;
mod display;
mod memory;
mod probe;
mod register;
mod simplify;
mod sync;
mod texels;

pub(crate) use builder::Builder;
pub use memory::{Access, AccessKind, Atomic, AtomicOp, Space};
pub use probe::{Insertion, Probe, Shown};
pub use register::{Register, Scalar};
use smallvec::SmallVec;
pub use sync::{Awaited, GwsOp, SyncOp};
pub use texels::{Conversion, Coordinates, ImageAccess, ImageOp, Level, Sampling, TypedAccess};

use crate::matrix::{Matrix, Transpose};
use crate::ops::PureOp;

/// The result of the node with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How a value is stored. Operations give the bits their meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    B32,
    B64,
    /// This many 32-bit results, which [`Op::Result`] picks from.
    Tuple(u8),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(u64),
    /// A constant with a value for each lane.
    Lanes(Box<[u32]>),
    Read(Register),
    Pure(PureOp),
    /// `(low, high)` as one 64-bit value.
    Pack,
    Low,
    High,
    /// A per-lane condition as a lane mask. The bits of inactive lanes are unspecified.
    Ballot,
    /// Each lane's bit of a lane mask, as a condition.
    FromMask,
    /// `(value, lane)`: the value of one lane, modulo the wave size.
    ReadLane,
    /// `(value, lane)`: each lane gets the value of the lane that it names, modulo the wave size.
    Permute,
    Memory(Access),
    Helper(Helper),
    Result(u8),
}

/// A rare or bulky operation. Its arguments and results are 32 bits wide, and uniform arguments come first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    /// `(index) -> value`: the register `index` places after this one.
    ReadIndexed(Register),
    /// `(index, value)`: writes that register at once, in the active lanes.
    WriteIndexed(Register),
    /// `(lane, value) -> value`: active lanes send a value to the lane that they name. The highest
    /// sender wins, and a lane that nobody names gets zero.
    Scatter,
    /// `(parts) -> sums`, in every lane; see [`Matrix::evaluate`].
    Matrix(Box<Matrix>),
    /// `(rows) -> columns`, in every lane; see [`Transpose::evaluate`].
    Transpose(Box<Transpose>),
    /// `() -> (low, high)` of the constant-rate clock.
    Clock,
    /// `() -> first`: arrives at the workgroup's barrier, and tells whether no wave was there yet.
    BarrierSignal,
    Sync(SyncOp),
    TypedBuffer(TypedAccess),
    Image(ImageAccess),
    /// `(descriptor x20)`: copies a tile to LDS, or from it; see [`crate::tensor`].
    Tensor {
        store: bool,
    },
    /// Orders the wave's memory accesses as other workgroups and the host see them.
    Fence,
    /// `(id)`: interrupts the host.
    Interrupt,
    /// Shows its arguments to an observer, and has no results.
    Probe(Probe),
}

impl Helper {
    /// How many leading arguments are uniform.
    pub fn uniform_arguments(&self) -> usize {
        match self {
            Self::Tensor { .. } => crate::tensor::DESCRIPTOR_DWORDS,
            Self::Probe(probe) => probe.uniform_arguments,
            Self::Image(_) => 12,
            Self::TypedBuffer(_) => 5,
            Self::WriteIndexed(Register::Scalar(_)) | Self::Sync(_) => 2,
            Self::ReadIndexed(_) | Self::WriteIndexed(_) | Self::Interrupt => 1,
            Self::Matrix(_) | Self::Transpose(_) => 0,
            Self::Scatter | Self::Clock | Self::BarrierSignal | Self::Fence => 0,
        }
    }

    pub fn has_uniform_results(&self) -> bool {
        matches!(
            self,
            Self::ReadIndexed(Register::Scalar(_)) | Self::Clock | Self::BarrierSignal | Self::Sync(_)
        )
    }

    /// Whether a result may depend on the arguments of inactive lanes.
    pub fn reads_inactive_lanes(&self) -> bool {
        matches!(self, Self::Matrix(_) | Self::Transpose(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub op: Op,
    pub args: SmallVec<[Value; 4]>,
    pub ty: Type,
    pub uniform: bool,
    /// An index into [`Block::instructions`].
    pub instruction: u32,
}

impl Node {
    /// Whether the node must run even if nothing uses its result. A load can fault.
    pub fn has_effects(&self) -> bool {
        matches!(self.op, Op::Memory(_) | Op::Helper(_))
    }
}

/// Which lanes of a vector register a write reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    Active,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Write {
    pub register: Register,
    pub value: Value,
    pub lanes: Lanes,
}

/// What a wave waits for before it goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// The workgroup's barrier, which it has signalled.
    Barrier,
    Until(Awaited),
    /// Nothing, but it has asked to let others run.
    Sleep,
}

/// Why a wave cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Trap(u8),
    Illegal(u32),
    /// The instruction runs past the end of the code that was given.
    Truncated,
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Jump(u64),
    /// Tests a uniform value of any type.
    Branch {
        test: Value,
        nonzero: u64,
        zero: u64,
    },
    Indirect(Value),
    /// A jump that has saved `next` as the place to come back to.
    Call {
        target: Value,
        next: u64,
    },
    Pause {
        pause: Pause,
        next: u64,
    },
    End,
    /// The block's last instruction stops the wave.
    Stop(Stop),
}

impl Exit {
    pub fn value(&self) -> Option<Value> {
        match *self {
            Self::Branch { test: value, .. } | Self::Indirect(value) | Self::Call { target: value, .. } => {
                Some(value)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The address of each instruction.
    pub instructions: Vec<u64>,
    /// The address after the last byte that the block depends on.
    pub end: u64,
    pub nodes: Vec<Node>,
    /// They happen at once, and name each register at most once.
    pub writes: Vec<Write>,
    pub exit: Exit,
}

impl Block {
    pub fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    /// The value of each node, in order.
    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.nodes.len() as u32).map(Value)
    }

    /// For each node, whether anything depends on it.
    pub fn live_nodes(&self) -> Vec<bool> {
        let mut live: Vec<bool> = self.nodes.iter().map(Node::has_effects).collect();
        for value in self.writes.iter().map(|write| write.value).chain(self.exit.value()) {
            live[value.index()] = true;
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if live[index] {
                node.args.iter().for_each(|arg| live[arg.index()] = true);
            }
        }
        live
    }
}
