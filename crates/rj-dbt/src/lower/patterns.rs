//! Groups of the lane IR's operations that are one instruction, or none.

use rj_isa::{Field, Generation};
use rj_lane::ir::{Block, Helper, Op, Scalar, Type, Value};
use rj_lane::ops::PureOp::{self, *};

use super::float::{SIGN, mnemonic};
use super::{Lowering, Val};
use crate::matrix;
use crate::rules::Rules;

/// Whether the host's instructions for a block may round, flush or saturate as MODE says.
pub(super) fn follows_mode(rules: &Rules, block: &Block) -> bool {
    /// Small floats are converted through `f16`.
    const KEEPS_SMALL_HALVES: u32 = 0xc0;
    block.nodes.iter().any(|node| match node.op {
        Op::Pure(F16FromF32 | TanhF32) => true,
        Op::Pure(
            AddF32 | SubF32 | MulF32 | FmaF32 | FmaToOddF32 | SmallFromF32 | MinF32 | MaxF32 | F32FromF16
            | F64FromF32 | EqF32 | LtF32 | LeF32,
        ) => rules.modes.may_be_inexact(Rules::ROUNDING_AND_DENORMALS),
        Op::Helper(Helper::Matrix(_)) => rules.modes.may_be_inexact(KEEPS_SMALL_HALVES),
        _ => false,
    })
}

impl<'a> Lowering<'a, '_> {
    fn as_pure(&self, value: Value) -> Option<(PureOp, &'a [Value])> {
        let node = self.block.node(value);
        if let Op::Pure(op) = node.op { Some((op, &node.args)) } else { None }
    }

    fn operands_of(&self, op: PureOp, value: Value) -> Option<&'a [Value]> {
        self.as_pure(value).filter(|found| found.0 == op).map(|found| found.1)
    }

    /// What a value is shifted right by `count` from.
    fn unshifted(&self, value: Value, count: u64) -> Option<Value> {
        self.operands_of(Shr, value)
            .filter(|args| self.block.node(args[1]).op == Op::Constant(count))
            .map(|args| args[0])
    }

    /// Whether a value is the guest's EXEC, and the host's is too.
    pub(super) fn is_current_exec(&self, value: Value) -> bool {
        let node = self.block.node(value);
        let is_half = |value, half: Scalar| self.block.node(value).op == Op::Read(half.into());
        let is_exec = match node.op {
            Op::Pack => is_half(node.args[0], Scalar::EXEC_LO) && is_half(node.args[1], Scalar::EXEC_HI),
            _ => is_half(value, Scalar::EXEC_LO) && self.code.guest_exec().dwords == 1,
        };
        is_exec && self.saved_exec.is_none()
    }

    pub(super) fn fused(&mut self, value: Value) -> Option<Val> {
        let node = self.block.node(value);
        if node.op == Op::Permute {
            return self.permute_active(node.args[0], node.args[1]);
        }
        let (op, args) = self.as_pure(value)?;
        match op {
            // A comparison leaves the bits of inactive lanes clear.
            And | And64 if self.is_current_exec(args[1]) => {
                let ballot = Some(self.block.node(args[0])).filter(|node| node.op == Op::Ballot)?;
                self.as_pure(ballot.args[0]).filter(|found| found.0.output() == Type::Bool)?;
                matches!(self.value(ballot.args[0]), Val::Mask(_)).then(|| self.value(args[0]))
            }
            SFromF32 if self.is_integer_sum(args[0]) => Some(self.value(args[0])),
            AddF32 | MulF32 | FmaF32 => self.with_negated_sources(op, args),
            Add64 => self.shift_and_add(args[0], args[1]),
            PackHalves => {
                let halves = [args[0], args[1]].map(|half| {
                    let whole = self.unshifted(half, 16);
                    (self.value(whole.unwrap_or(half)), whole.is_some())
                });
                Some(self.code.pack_halves(halves))
            }
            F16FromF32 => {
                let (op, widened) = self.as_pure(args[0])?;
                let name = match op {
                    AddF32 => "v_add_f16",
                    SubF32 => "v_sub_f16",
                    MulF32 => "v_mul_f16",
                    FmaToOddF32 => "v_fma_f16",
                    _ => return None,
                };
                let halves: Vec<Value> = widened
                    .iter()
                    .map(|&wide| Some(self.operands_of(F32FromF16, wide)?[0]))
                    .collect::<Option<_>>()?;
                let sources: Vec<_> = self.values_of(&halves).into_iter().map(Val::low_half).collect();
                Some(self.code.half(name, &sources))
            }
            SignallingF32 | SignallingF64 => {
                let (choice, operands) = self
                    .as_pure(args[2])
                    .filter(|found| matches!(found.0, MinF32 | MaxF32 | MinF64 | MaxF64))?;
                (operands == &args[..2] && (self.code.passes_signalling() || args[0] == args[1])).then(|| {
                    let operands = self.values_of(operands);
                    self.code.choose(choice, &operands)
                })
            }
            _ => None,
        }
    }

    /// A change of sign costs nothing as the modifier of a source.
    fn with_negated_sources(&mut self, op: PureOp, args: &[Value]) -> Option<Val> {
        let unnegated = |value: Value| {
            let is_negation = |args: &&[Value]| self.block.node(args[1]).op == Op::Constant(SIGN.into());
            self.operands_of(Xor, value).filter(is_negation).map(|args| args[0])
        };
        let negated = args.iter().rev().fold(0, |bits, &arg| bits << 1 | i32::from(unnegated(arg).is_some()));
        if negated == 0 {
            return None;
        }
        let sources = Vec::from_iter(args.iter().map(|&arg| unnegated(arg).unwrap_or(arg)));
        let sources = self.values_of(&sources);
        let sources = self.code.wholes(&sources);
        Some(self.code.compute(mnemonic(op)?, 1, &sources, &[(Field::Neg, negated)]).into())
    }

    /// See [`matrix::helper`].
    fn is_integer_sum(&self, value: Value) -> bool {
        let node = self.block.node(value);
        matches!(node.op, Op::Result(_))
            && matches!(&self.block.node(node.args[0]).op, Op::Helper(Helper::Matrix(product)) if matrix::sums_integers(product))
    }

    /// The 64-bit value that is shifted left by a small constant, as its halves and the count.
    fn unshifted_pair(&self, value: Value) -> Option<([Value; 2], u32)> {
        let pack = Some(self.block.node(value)).filter(|node| node.op == Op::Pack)?;
        let Some((low, funnel)) =
            self.operands_of(Shl, pack.args[0]).zip(self.operands_of(Funnel, pack.args[1]))
        else {
            return Some(([pack.args[0], pack.args[1]], 0));
        };
        let Op::Constant(count @ ..7) = self.block.node(low[1]).op else { return None };
        let is_shift = funnel[1] == low[0] && self.block.node(funnel[2]).op == Op::Constant(32 - count);
        is_shift.then_some(([low[0], funnel[0]], count as u32))
    }

    /// An address from an index and a base takes two instructions, if the result overwrites no part of the index.
    fn shift_and_add(&mut self, index: Value, base: Value) -> Option<Val> {
        let (halves, count) = self.unshifted_pair(index)?;
        let is_overwritten = |half: &Value| {
            self.block.writes.iter().any(|write| self.block.node(*half).op == Op::Read(write.register))
        };
        let (is_overwritten, base) = (halves.iter().any(is_overwritten), self.value(base));
        let [low, high] = halves.map(|half| {
            let half = self.value(half);
            self.code.word(half)
        });
        // On gfx9 an addition with a carry has no room for a scalar.
        let takes_three = base.is_scalar()
            && base.as_constant().is_none()
            && self.code.target().generation() == Generation::Gfx9;
        if !low.is_vector() || !high.is_vector() || count == 0 && (is_overwritten || !takes_three) {
            return None;
        }
        if is_overwritten {
            let shifted = self.code.apply(Shl64, Val::Pair([low, high]), count);
            return Some(self.code.apply(Add64, shifted, base));
        }
        let sum = self.code.pure(MulAddWideU, &[low.into(), (1 << count).into(), base]);
        let upper = self.code.halves(sum)[1];
        self.code.alu("v_lshl_add_u32", [upper, high, count.into(), upper]);
        Some(sum)
    }

    /// `ds_bpermute_b32` gives zero for an inactive lane.
    fn permute_active(&mut self, value: Value, lane: Value) -> Option<Val> {
        let select =
            self.operands_of(Select, value).filter(|args| self.block.node(args[2]).op == Op::Constant(0))?;
        let condition = Some(self.block.node(select[0])).filter(|node| node.op == Op::FromMask)?;
        if !self.is_current_exec(condition.args[0]) || self.code.permutes_by_halves() {
            return None;
        }
        let (value, address) = (self.value(select[1]), self.lane_address(lane));
        Some(self.code.permute_by_address(value, address))
    }

    /// Four times a lane's number, in the bits that the host looks at.
    pub(super) fn lane_address(&mut self, lane: Value) -> Val {
        let address = match self.unshifted(lane, 2) {
            Some(address) => self.value(address),
            None => {
                let lane = self.value(lane);
                self.code.apply(Shl, lane, 2)
            }
        };
        self.code.wrapped(address, 4)
    }
}
