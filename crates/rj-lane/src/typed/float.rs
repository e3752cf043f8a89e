//! Floating-point operations on typed values, under the wave's rounding and denormal modes.

use super::{Num, Val};
use crate::ops::PureOp::{self, *};
use crate::ops::Rounding;

/// Bits of `v_cmp_class`.
const SIGNALLING_NAN: u32 = 1;
const DENORMAL: u32 = 1 << 4 | 1 << 7;
const INFINITE: u32 = 1 << 2 | 1 << 9;

impl<'a> Val<'a> {
    pub(super) fn map_sign(self, change: impl Fn(Self, u32) -> Self) -> Self {
        match self.dwords()[..] {
            [low, high] => low.join(change(high, 1 << 31), self.ty),
            _ => change(self.raw(), 1 << (self.ty.bits() - 1)).cast(self.ty),
        }
    }

    /// A denormal becomes a zero of the same sign.
    pub fn flush(self) -> Self {
        match self.ty {
            Num::F32 | Num::F64 => self.apply(self.by_width(FlushF32, FlushF64), &[], self.ty),
            ty => self.has_class(self.ir.u32(DENORMAL)).select((self.raw() & 0x8000).cast(ty), self),
        }
    }

    /// The exact value as an f32 or f64, whatever the mode.
    pub fn widen(self) -> Self {
        match self.ty {
            Num::F16 => self.apply(F32FromF16, &[], Num::F32),
            Num::Bf16 => (self.raw() << 16).cast(Num::F32),
            _ => self,
        }
    }

    /// The value as an operation sees it. bf16 has no denormal mode.
    fn input(self) -> Self {
        let flushes = self.ty != Num::Bf16 && self.ir.mode.get().flushes_inputs(self.ty.precision());
        (if flushes { self.flush() } else { self }).widen()
    }

    /// This f32 or f64 as a result of type `ty`, which is no wider.
    fn output(self, ty: Num) -> Self {
        let mode = self.ir.mode.get();
        let mut result = match self.rounding(ty) {
            _ if self.ty == ty => self,
            None => match (self.ty, ty) {
                (_, Num::F32) => self.apply(F32FromF64, &[], ty),
                (Num::F64, _) => self.apply(F16FromF64, &[], ty),
                (_, Num::F16) => self.apply(F16FromF32, &[], ty),
                _ => self.apply(Bf16FromF32, &[], ty),
            },
            Some(rounding) => {
                let op = if ty == Num::F32 { F32FromF64Directed } else { F16FromF64Directed };
                self.double().apply(op, &[rounding], ty)
            }
        };
        if ty.bits() == 16 && mode.saturates_halves() {
            let infinite = self.ir.u32(INFINITE);
            let overflowed = result.has_class(infinite) & !self.has_class(infinite);
            result = overflowed.select((result.raw() - 1).cast(ty), result);
        }
        if ty != Num::Bf16 && mode.flushes_outputs(ty.precision()) { result.flush() } else { result }
    }

    fn double(self) -> Self {
        if self.ty == Num::F32 { self.apply(F64FromF32, &[], Num::F64) } else { self }
    }

    /// The rounding mode for `ty`, unless it is to nearest. bf16 always is.
    fn rounding(self, ty: Num) -> Option<Self> {
        let rounding = self.ir.mode.get().rounding(ty.precision());
        (rounding != Rounding::NearestEven && ty != Num::Bf16).then(|| self.ir.u32(rounding as u32))
    }

    /// Applies the f32 or the f64 operation to this value and other floats of its type.
    pub fn compute(self, [single, double]: [PureOp; 2], others: &[Self]) -> Self {
        self.compute_with([single, double], others, None)
    }

    /// As [`Self::compute`], with a last argument that is passed as it is.
    pub fn compute_with(self, [single, double]: [PureOp; 2], others: &[Self], last: Option<Self>) -> Self {
        let first = self.input();
        let rest: Vec<Self> = others.iter().map(|other| other.input()).chain(last).collect();
        first.apply(self.by_width(single, double), &rest, first.ty).output(self.ty)
    }

    pub(super) fn test_floats(self, other: Self, [single, double]: [PureOp; 2]) -> Self {
        self.input().apply(self.by_width(single, double), &[other.input()], Num::Bool)
    }

    /// Whether neither is a NaN.
    pub fn ordered(self, other: Self) -> Self {
        self.test_floats(other, [OrderedF32, OrderedF64])
    }

    pub fn has_class(self, classes: Self) -> Self {
        match self.ty {
            Num::F16 => self.apply(ClassF16, &[classes], Num::Bool),
            _ => self.widen().apply(self.by_width(ClassF32, ClassF64), &[classes], Num::Bool),
        }
    }

    pub(super) fn float_add(self, other: Self) -> Self {
        match self.rounding(self.ty) {
            None => self.compute([AddF32, AddF64], &[other]),
            Some(_) => self.fused(self.ir.float(self.ty, 1.0), other),
        }
    }

    pub(super) fn float_sub(self, other: Self) -> Self {
        match self.rounding(self.ty) {
            None => self.compute([SubF32, SubF64], &[other]),
            Some(_) => self.float_add(-other),
        }
    }

    pub(super) fn float_mul(self, other: Self) -> Self {
        // The addend is the zero that leaves the sign of a zero product alone.
        let zero = match self.ir.mode.get().rounding(self.ty.precision()) {
            _ if self.rounding(self.ty).is_none() => return self.compute([MulF32, MulF64], &[other]),
            Rounding::Down => 0.0,
            _ => -0.0,
        };
        self.fused(other, self.ir.float(self.ty, zero))
    }

    pub(super) fn fused(self, factor: Self, addend: Self) -> Self {
        let rounding = self.rounding(self.ty);
        let ops = match rounding {
            Some(_) => [FmaDirectedF32, FmaDirectedF64],
            None if self.ty.bits() == 16 => [FmaToOddF32; 2],
            None => [FmaF32, FmaF64],
        };
        self.compute_with(ops, &[factor, addend], rounding)
    }

    /// `result`, unless the mode asks for a signalling NaN among these two to come through.
    pub fn unless_signalling(self, other: Self, result: Self) -> Self {
        if self.ir.mode.get().ieee() { self.signalling_or(other, result) } else { result }
    }

    /// The first signalling NaN among these two, quietened, or else `result`.
    pub fn signalling_or(self, other: Self, result: Self) -> Self {
        if self.ty.bits() > 16 {
            return self.apply(self.by_width(SignallingF32, SignallingF64), &[other, result], self.ty);
        }
        let or_else = |x: Self, rest| x.has_class(self.ir.u32(SIGNALLING_NAN)).select(x.to(x.ty), rest);
        or_else(self, or_else(other, result))
    }

    pub fn ldexp(self, exponent: Self) -> Self {
        match self.rounding(self.ty) {
            Some(rounding) if self.ty == Num::F64 => {
                self.input().apply(LdexpDirectedF64, &[exponent, rounding], Num::F64).output(self.ty)
            }
            Some(_) => {
                let exponent = exponent.cast(Num::I32).clamp(-400, 400);
                self.input().double().apply(LdexpF64, &[exponent], Num::F64).output(self.ty)
            }
            None if self.ty == Num::F16 => {
                self.compute_with([LdexpF32; 2], &[], Some(exponent.cast(Num::I32).clamp(-64, 64)))
            }
            None => self.compute_with([LdexpF32, LdexpF64], &[], Some(exponent)),
        }
    }

    /// The exponent that goes with a mantissa in [0.5, 1).
    pub fn exponent(self) -> Self {
        self.input().apply(self.by_width(ExponentF32, ExponentF64), &[], Num::I32)
    }

    pub fn floor(self) -> Self {
        self.compute([FloorF32, FloorF64], &[])
    }

    pub fn round(self) -> Self {
        self.compute([RoundF32, RoundF64], &[])
    }

    pub(super) fn float_to_float(self, ty: Num) -> Self {
        let exact = self.input();
        (if ty == Num::F64 { exact.double() } else { exact }).output(ty)
    }

    pub(super) fn float_to_integer(self, ty: Num) -> Self {
        let (op, dword) = match ty.is_signed() {
            true => (self.by_width(SFromF32, SFromF64), Num::I32),
            false => (self.by_width(UFromF32, UFromF64), Num::U32),
        };
        let integer = self.widen().apply(op, &[], dword);
        if ty.bits() == 16 { integer.saturate(16, ty.is_signed()).cast(ty) } else { integer }
    }

    pub(super) fn integer_to_float(self, ty: Num) -> Self {
        let signed = self.ty.is_signed();
        if ty == Num::F64 || self.rounding(ty).is_some() {
            return self.apply(if signed { F64FromS } else { F64FromU }, &[], Num::F64).output(ty);
        }
        self.apply(if signed { F32FromS } else { F32FromU }, &[], Num::F32).output(ty)
    }
}
