//! Identities that the builder applies as it goes.

use super::{Builder, Op, Type, Value};
use crate::ops::{Arguments, PureOp};

const ONES: u64 = 0xffff_ffff;

impl Builder {
    /// A cheaper value that equals `op(args)`, if there is one.
    pub(super) fn simplify(&mut self, op: PureOp, args: &[Value]) -> Option<Value> {
        use PureOp::*;
        let known: [Option<u64>; 4] =
            std::array::from_fn(|i| args.get(i).map_or(Some(0), |&a| self.as_constant(a)));
        if known.iter().all(Option::is_some) {
            let bits: Arguments = known.map(Option::unwrap_or_default);
            return Some(self.constant(op.output(), op.evaluate(bits)));
        }
        Some(match (op, known) {
            (Add | Sub | Or | Xor | Add64 | Sub64 | Or64 | Xor64, [_, Some(0), ..]) => args[0],
            (Add | Or | Xor | Add64 | Or64 | Xor64, [Some(0), ..]) => args[1],
            (Shl | Shr | Sar | Shl64 | Shr64 | Sar64, [_, Some(0), ..]) => args[0],
            (And | And64 | Mul, [Some(0), ..] | [_, Some(0), ..]) => self.constant(op.output(), 0),
            (And, [Some(ONES), ..]) | (And64, [Some(u64::MAX), ..]) | (Mul, [Some(1), ..]) => args[1],
            (And64, [_, Some(u64::MAX), ..]) | (Mul, [_, Some(1), ..]) => args[0],
            (And, [_, Some(mask), ..]) if self.possible_bits(args[0]) & !mask == 0 => args[0],
            (And | Or | And64 | Or64, _) if args[0] == args[1] => args[0],
            (Select, [Some(condition), ..]) => args[if condition != 0 { 1 } else { 2 }],
            (Select, _) if args[1] == args[2] => args[1],
            (AddCarry, [_, _, Some(0), _]) => self.pure(Add, &args[..2]),
            (AddCarry, _) => {
                let carry = self.node(args[2]);
                let is_first = carry.op == Op::Pure(Carry) && self.as_constant(carry.args[2]) == Some(0);
                let halves = is_first.then(|| [args[0], args[1], carry.args[0], carry.args[1]])?;
                self.pure(AddHigh, &halves)
            }
            (SubBorrow, [_, _, Some(0), _]) => self.pure(Sub, &args[..2]),
            (Borrow, [_, _, Some(0), _]) => self.pure(LtU, &args[..2]),
            (Shl64, [_, Some(count), ..]) => self.shift_left_by_halves(args[0], count & 63),
            (Shr64 | Sar64, [_, Some(count), ..]) => {
                self.shift_right_by_halves(args[0], count & 63, op == Sar64)
            }
            (Shr, [_, Some(16), ..]) => self.as_halves(args[0])?[1],
            (And, [_, Some(0xffff), ..]) => self.as_halves(args[0])?[0],
            (PackHalves | F32FromF16, _) => {
                let halves: Vec<Value> = args.iter().map(|&arg| self.source_of_low_half(arg)).collect();
                return (halves != args).then(|| self.pure(op, &halves));
            }
            _ => return None,
        })
    }

    /// The bits of a 32-bit value that are not known to be zero.
    fn possible_bits(&self, value: Value) -> u64 {
        use PureOp::*;
        let node = self.node(value);
        let second = || self.as_constant(node.args[1]);
        match node.op {
            Op::Constant(bits) => bits,
            Op::Pure(And) => second().unwrap_or(ONES),
            Op::Pure(Shr) => second().map_or(ONES, |count| ONES >> (count & 31)),
            Op::Pure(F16FromF32 | F16FromF32TowardZero | F16FromF64 | Bf16FromF32) => 0xffff,
            Op::Result(_) => match self.node(node.args[0]).op {
                Op::Memory(access) if access.bytes < 4 => ONES >> (32 - 8 * access.bytes),
                _ => ONES,
            },
            _ => ONES,
        }
    }

    /// The zero-extended halves of a value that was put together from two.
    fn as_halves(&mut self, value: Value) -> Option<[Value; 2]> {
        let node = self.node(value);
        let halves = (node.op == Op::Pure(PureOp::PackHalves)).then(|| [node.args[0], node.args[1]])?;
        Some(halves.map(|half| self.with_constant(PureOp::And, half, 0xffff)))
    }

    /// The simplest value with the same low 16 bits.
    fn source_of_low_half(&self, value: Value) -> Value {
        let node = self.node(value);
        match node.op {
            Op::Pure(PureOp::PackHalves) => node.args[0],
            Op::Pure(PureOp::And) if self.as_constant(node.args[1]) == Some(0xffff) => node.args[0],
            _ => value,
        }
    }

    fn with_constant(&mut self, op: PureOp, value: Value, bits: u64) -> Value {
        let constant = self.constant(Type::B32, bits);
        self.pure(op, &[value, constant])
    }

    fn funnel(&mut self, [low, high]: [Value; 2], count: u64) -> Value {
        let count = self.constant(Type::B32, count);
        self.pure(PureOp::Funnel, &[high, low, count])
    }

    // Registers hold halves, so a shift by a constant is cheaper on them than on the whole.
    fn shift_left_by_halves(&mut self, value: Value, count: u64) -> Value {
        let halves = self.unpack(value);
        let shifted = self.with_constant(PureOp::Shl, halves[0], count & 31);
        let (low, high) = match count {
            0 => return value,
            1..32 => (shifted, self.funnel(halves, 32 - count)),
            _ => (self.constant(Type::B32, 0), shifted),
        };
        self.pack(low, high)
    }

    fn shift_right_by_halves(&mut self, value: Value, count: u64, signed: bool) -> Value {
        let halves = self.unpack(value);
        let shifted =
            self.with_constant(if signed { PureOp::Sar } else { PureOp::Shr }, halves[1], count & 31);
        let (low, high) = match count {
            ..32 => (self.funnel(halves, count), shifted),
            _ if signed => (shifted, self.with_constant(PureOp::Sar, halves[1], 31)),
            _ => (shifted, self.constant(Type::B32, 0)),
        };
        self.pack(low, high)
    }
}
