//! IR values that know what number they hold, so that one expression serves every type of an instruction.

mod float;
mod integer;
mod number;

use std::cell::{Cell, RefCell, RefMut};

pub(crate) use number::Num;

use crate::Mode;
use crate::ir::{Builder, Type, Value};
use crate::ops::{PureOp, half};

/// A builder that many [`Val`]s can refer to.
pub(crate) struct Ir {
    builder: RefCell<Builder>,
    /// The mode that the current instruction runs in.
    pub mode: Cell<Mode>,
}

impl Ir {
    pub fn new(builder: Builder, mode: Mode) -> Self {
        Self { builder: RefCell::new(builder), mode: Cell::new(mode) }
    }

    pub fn builder(&self) -> RefMut<'_, Builder> {
        self.builder.borrow_mut()
    }

    pub fn into_builder(self) -> Builder {
        self.builder.into_inner()
    }

    pub fn build(&self, ty: Num, make: impl FnOnce(&mut Builder) -> Value) -> Val<'_> {
        let id = make(&mut self.builder());
        self.wrap(id, ty)
    }

    pub fn wrap(&self, id: Value, ty: Num) -> Val<'_> {
        Val { ir: self, id, ty }
    }

    pub fn bits(&self, ty: Num, bits: u64) -> Val<'_> {
        self.build(ty, |builder| builder.constant(ty.storage(), bits))
    }

    pub fn u32(&self, value: u32) -> Val<'_> {
        self.bits(Num::U32, value.into())
    }

    pub fn float(&self, ty: Num, value: f64) -> Val<'_> {
        let bits = match ty {
            Num::F16 => half::f16_from_f32(value as f32).into(),
            Num::Bf16 => half::bf16_from_f32(value as f32).into(),
            Num::F64 => value.to_bits(),
            _ => (value as f32).to_bits().into(),
        };
        self.bits(ty, bits)
    }

    /// A constant for each lane.
    pub fn lanes(&self, of_lane: impl Fn(u32) -> u32) -> Val<'_> {
        self.build(Num::U32, |builder| builder.lanes(of_lane))
    }

    /// A condition that holds in the lanes that `holds` picks.
    pub fn lanes_where(&self, holds: impl Fn(u32) -> bool) -> Val<'_> {
        let lanes = self.builder().wave().lanes() as u32;
        let mask = (0..lanes).fold(0, |mask, lane| mask | u64::from(holds(lane)) << lane);
        self.bits(self.mask_type(), mask).lane_bit()
    }

    pub fn mask_type(&self) -> Num {
        if self.builder().mask_type() == Type::B32 { Num::U32 } else { Num::U64 }
    }
}

/// A typed value. A 16-bit integer is held extended to 32 bits, and arithmetic on it does not wrap.
#[derive(Clone, Copy)]
pub(crate) struct Val<'a> {
    pub ir: &'a Ir,
    pub id: Value,
    pub ty: Num,
}

/// A value, or a Rust number that takes the type of the value beside it.
pub(crate) trait Term<'a> {
    fn like(self, other: Val<'a>) -> Val<'a>;
}

impl<'a> Term<'a> for Val<'a> {
    fn like(self, _: Val<'a>) -> Val<'a> {
        self
    }
}

impl<'a> Term<'a> for i32 {
    fn like(self, other: Val<'a>) -> Val<'a> {
        other.with_bits(i64::from(self) as u64)
    }
}

impl<'a> Term<'a> for u32 {
    fn like(self, other: Val<'a>) -> Val<'a> {
        other.with_bits(self.into())
    }
}

impl<'a> Term<'a> for f64 {
    fn like(self, other: Val<'a>) -> Val<'a> {
        other.ir.float(other.ty, self)
    }
}

impl<'a> Val<'a> {
    /// Applies `op` to this value and `rest`.
    pub fn apply(self, op: PureOp, rest: &[Val<'a>], ty: Num) -> Self {
        let args: smallvec::SmallVec<[Value; 4]> = [self].iter().chain(rest).map(|arg| arg.id).collect();
        self.ir.build(ty, |builder| builder.pure(op, &args))
    }

    /// A constant of this value's type.
    pub fn with_bits(self, bits: u64) -> Self {
        self.ir.bits(self.ty, bits)
    }

    /// The same bits as another type of the same storage.
    pub fn cast(self, ty: Num) -> Self {
        debug_assert_eq!(self.ty.storage(), ty.storage());
        Self { ty, ..self }
    }

    pub fn raw(self) -> Self {
        self.cast(if self.ty.bits() == 64 { Num::U64 } else { Num::U32 })
    }

    pub fn as_constant(self) -> Option<u64> {
        self.ir.builder().as_constant(self.id)
    }

    pub fn is_uniform(self) -> bool {
        self.ir.builder().node(self.id).uniform
    }

    /// A 64-bit value from this low dword and a high one.
    pub fn join(self, high: Self, ty: Num) -> Self {
        self.ir.build(ty, |builder| builder.pack(self.id, high.id))
    }

    /// The low and high dwords of a 64-bit value.
    pub fn split(self) -> [Self; 2] {
        let halves = self.ir.builder().unpack(self.id);
        halves.map(|half| self.ir.wrap(half, Num::U32))
    }

    /// The registers that hold the value.
    pub fn dwords(self) -> Vec<Self> {
        if self.ty.bits() == 64 { self.split().into() } else { vec![self.raw()] }
    }

    /// `then` where this condition holds.
    pub fn select(self, then: Self, otherwise: impl Term<'a>) -> Self {
        let otherwise = otherwise.like(then);
        self.ir.build(then.ty, |builder| builder.select(self.id, then.id, otherwise.id))
    }

    /// This condition as a lane mask, with any bits for inactive lanes.
    pub fn ballot(self) -> Self {
        self.ir.build(self.ir.mask_type(), |builder| builder.ballot(self.id))
    }

    /// Each lane's bit of this lane mask.
    pub fn lane_bit(self) -> Self {
        self.ir.build(Num::Bool, |builder| builder.mask_to_condition(self.id))
    }

    /// For each lane, this value in the lane that `lane` names.
    pub fn of_lane(self, lane: Self) -> Self {
        self.ir.build(self.ty, |builder| builder.permute(self.id, lane.id))
    }

    /// Converts the number. Floats round as the mode says, and saturate when they become integers.
    pub fn to(self, ty: Num) -> Self {
        match (self.ty.is_float(), ty.is_float()) {
            (true, true) => self.float_to_float(ty),
            (true, false) => self.float_to_integer(ty),
            (false, true) => self.integer_to_float(ty),
            (false, false) => self.resize(ty),
        }
    }

    pub fn eq(self, other: impl Term<'a>) -> Self {
        use PureOp::*;
        self.compare(other.like(self), [Eq, Eq, Eq64, Eq64, EqF32, EqF64])
    }

    /// For floats, this also holds if either is a NaN.
    pub fn ne(self, other: impl Term<'a>) -> Self {
        if self.ty.is_float() {
            return !self.eq(other);
        }
        self.apply(self.by_width(PureOp::Ne, PureOp::Ne64), &[other.like(self)], Num::Bool)
    }

    pub fn lt(self, other: impl Term<'a>) -> Self {
        use PureOp::*;
        self.compare(other.like(self), [LtU, LtS, LtU64, LtS64, LtF32, LtF64])
    }

    pub fn le(self, other: impl Term<'a>) -> Self {
        use PureOp::*;
        match self.ty {
            Num::U64 | Num::I64 => !self.gt(other),
            _ => self.compare(other.like(self), [LeU, LeS, LeU, LeS, LeF32, LeF64]),
        }
    }

    pub fn gt(self, other: impl Term<'a>) -> Self {
        other.like(self).cast(self.ty).lt(self)
    }

    pub fn ge(self, other: impl Term<'a>) -> Self {
        other.like(self).cast(self.ty).le(self)
    }

    fn compare(self, other: Self, [u32, i32, u64, i64, f32, f64]: [PureOp; 6]) -> Self {
        let op = match self.ty {
            ty if ty.is_float() => return self.test_floats(other, [f32, f64]),
            ty if ty.is_signed() => self.by_width(i32, i64),
            _ => self.by_width(u32, u64),
        };
        self.apply(op, &[other], Num::Bool)
    }

    pub fn min(self, other: impl Term<'a>) -> Self {
        use PureOp::*;
        let other = other.like(self);
        match self.ty {
            Num::U64 | Num::I64 => self.lt(other).select(self, other),
            ty if ty.is_float() => self.compute([MinF32, MinF64], &[other]),
            ty => self.apply(if ty.is_signed() { MinS } else { MinU }, &[other], ty),
        }
    }

    pub fn max(self, other: impl Term<'a>) -> Self {
        use PureOp::*;
        let other = other.like(self);
        match self.ty {
            Num::U64 | Num::I64 => self.gt(other).select(self, other),
            ty if ty.is_float() => self.compute([MaxF32, MaxF64], &[other]),
            ty => self.apply(if ty.is_signed() { MaxS } else { MaxU }, &[other], ty),
        }
    }

    /// `self * factor + addend`, which for floats rounds once.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        if self.ty.is_float() { self.fused(factor, addend) } else { self * factor + addend }
    }

    pub fn abs(self) -> Self {
        if self.ty.is_float() { self.map_sign(|word, sign| word & !sign) } else { self.max(-self) }
    }

    fn by_width(self, narrow: PureOp, wide: PureOp) -> PureOp {
        if self.ty.bits() == 64 { wide } else { narrow }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<'a, T: Term<'a>> std::ops::$operator<T> for Val<'a> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                let ($a, $b) = (self, other.like(self));
                $body
            }
        }
    )*};
}

operators! {
    Add add |a, b| if a.ty.is_float() { a.float_add(b) } else { a.integer(b, PureOp::Add, PureOp::Add64) };
    Sub sub |a, b| if a.ty.is_float() { a.float_sub(b) } else { a.integer(b, PureOp::Sub, PureOp::Sub64) };
    Mul mul |a, b| if a.ty.is_float() { a.float_mul(b) } else { a.integer(b, PureOp::Mul, PureOp::Mul64) };
    BitAnd bitand |a, b| a.logic(b, PureOp::And, PureOp::And64);
    BitOr bitor |a, b| a.logic(b, PureOp::Or, PureOp::Or64);
    BitXor bitxor |a, b| a.logic(b, PureOp::Xor, PureOp::Xor64);
    Shl shl |a, count| a.shift(count, PureOp::Shl, PureOp::Shl64);
    Shr shr |a, count| match a.ty.is_signed() {
        true => a.shift(count, PureOp::Sar, PureOp::Sar64),
        false => a.shift(count, PureOp::Shr, PureOp::Shr64),
    };
}

impl std::ops::Not for Val<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self ^ -1
    }
}

impl std::ops::Neg for Val<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        if self.ty.is_float() { self.map_sign(|word, sign| word ^ sign) } else { self.with_bits(0) - self }
    }
}
