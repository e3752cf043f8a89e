//! Follows bits backwards through a traced instruction, to tell what it uses from what it preserves.

use rj_lane::ir::{AccessKind, Helper, Op, Register, Value};
use rj_lane::ops::PureOp::*;
use rj_lane::{Touch, Trace};
use smallvec::{SmallVec, smallvec};

const ALL: u32 = u32::MAX;

/// Some bits of an argument, and how far to the left they land in the result.
type Source = (Value, u32, i32);

/// How a write treats what its register held.
#[derive(Clone, Copy, Default)]
pub(super) struct Kept {
    /// The bits that always stay.
    pub bits: u32,
    /// Whether the others stay too in some lanes, or for some operands.
    pub sometimes: bool,
}

pub(super) struct Demand<'a> {
    trace: &'a Trace,
    /// For each node, the bits that something uses. A value of another width has all or none.
    used: Vec<u32>,
}

impl<'a> Demand<'a> {
    /// Also gives an entry for each of the trace's writes.
    pub fn of(trace: &'a Trace) -> (Self, Vec<Kept>) {
        let mut demand = Self { trace, used: vec![0; trace.nodes.len()] };
        let kept = trace.writes.iter().map(|write| demand.follow(write, (write.value, ALL, 0))).collect();
        let indices = trace.reads.iter().chain(&trace.writes).filter_map(|touch| touch.index);
        for value in indices.chain(trace.exit.as_ref().and_then(|exit| exit.value())) {
            demand.used[value.index()] = ALL;
        }
        (0..trace.nodes.len()).rev().for_each(|index| demand.pass_on(index));
        (demand, kept)
    }

    pub fn bits_of(&self, value: Value) -> u32 {
        self.used[value.index()]
    }

    /// Where some bits of a node come from, if it only moves bits.
    fn sources(&self, index: usize, bits: u32) -> Option<SmallVec<[Source; 2]>> {
        let node = &self.trace.nodes[index];
        let Op::Pure(op) = node.op else { return None };
        let constant = |arg: usize| match self.trace.nodes[node.args[arg].index()].op {
            Op::Constant(value) => Some(value as u32),
            _ => None,
        };
        let field = |offset: u32, width: u32, signed: bool| {
            let inside = ALL.checked_shr(32 - width).unwrap_or(0);
            let sign = if signed && bits & !inside != 0 { inside ^ inside >> 1 } else { 0 };
            smallvec![(node.args[0], (bits & inside | sign) << offset, -(offset as i32))]
        };
        Some(match op {
            PackHalves => smallvec![(node.args[0], bits & 0xffff, 0), (node.args[1], bits >> 16, 16)],
            And => smallvec![(node.args[0], bits & constant(1)?, 0)],
            Or => smallvec![(node.args[0], bits, 0), (node.args[1], bits, 0)],
            Shl => {
                constant(1).map(|count| smallvec![(node.args[0], bits >> (count & 31), count as i32 & 31)])?
            }
            Shr | Sar => constant(1).map(|count| field(count & 31, 32 - (count & 31), op == Sar))?,
            ExtractU | ExtractS => field(constant(1)? & 31, constant(2)? & 31, op == ExtractS),
            _ => return None,
        })
    }

    /// Marks the bits that reach a write, except those that are the register's own, in their own place.
    fn follow(&mut self, write: &Touch, (value, bits, moved): Source) -> Kept {
        let is_vector = matches!(write.register, Register::Vector(_));
        let is_own =
            |read: &Touch| (read.value, read.register, read.role) == (value, write.register, write.role);
        if moved == 0 && value != write.value && self.trace.reads.iter().any(is_own) {
            return Kept { bits, sometimes: false };
        }
        let node = &self.trace.nodes[value.index()];
        if node.op == Op::Pure(Select) {
            self.used[node.args[0].index()] = ALL;
            let [a, b] = [1, 2].map(|arg| self.follow(write, (node.args[arg], bits, moved)));
            return Kept { bits: a.bits & b.bits, sometimes: a.sometimes || b.sometimes || a.bits != b.bits };
        }
        let Some(sources) = self.sources(value.index(), bits).filter(|_| is_vector) else {
            self.used[value.index()] |= bits;
            return Kept::default();
        };
        sources.into_iter().filter(|source| source.1 != 0).fold(Kept::default(), |all, (arg, bits, by)| {
            let kept = self.follow(write, (arg, bits, moved + by));
            Kept { bits: all.bits | kept.bits, sometimes: all.sometimes || kept.sometimes }
        })
    }

    fn pass_on(&mut self, index: usize) {
        let (node, bits) = (&self.trace.nodes[index], self.used[index]);
        // An indexed write is among the trace's writes.
        if bits == 0 && !node.has_effects() || matches!(node.op, Op::Helper(Helper::WriteIndexed(_))) {
            return;
        }
        if let Some(sources) = self.sources(index, bits) {
            return sources.into_iter().for_each(|(arg, bits, _)| self.used[arg.index()] |= bits);
        }
        for (place, arg) in node.args.iter().enumerate() {
            let is_last = place + 1 == node.args.len();
            self.used[arg.index()] |= match (&node.op, place) {
                (Op::Pure(F32FromF16 | ClassF16), 0) => 0xffff,
                (Op::Pure(Xor | Copy), _) | (Op::Pure(Select), 1..) | (Op::Permute | Op::ReadLane, 0) => bits,
                (Op::Memory(access), _)
                    if is_last && access.kind == AccessKind::Store && access.bytes < 4 =>
                {
                    ALL >> (32 - 8 * access.bytes)
                }
                _ => ALL,
            };
        }
    }
}
