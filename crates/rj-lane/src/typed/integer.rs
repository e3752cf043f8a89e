//! Integer and bit operations on typed values.

use super::{Num, Term, Val};
use crate::ops::PureOp;

impl<'a> Val<'a> {
    pub(super) fn integer(self, other: Self, narrow: PureOp, wide: PureOp) -> Self {
        self.apply(self.by_width(narrow, wide), &[other], self.ty)
    }

    pub(super) fn logic(self, other: Self, narrow: PureOp, wide: PureOp) -> Self {
        match self.ty {
            Num::Bool if self.is_uniform() && other.is_uniform() => {
                self.resize(Num::U32).integer(other.resize(Num::U32), narrow, wide).ne(0)
            }
            Num::Bool => self.ballot().integer(other.ballot(), narrow, wide).lane_bit(),
            _ => self.integer(other, narrow, wide),
        }
    }

    pub(super) fn shift(self, count: Self, narrow: PureOp, wide: PureOp) -> Self {
        let count = count.dwords()[0];
        self.integer(if self.ty.bits() == 16 { count & 15 } else { count }, narrow, wide)
    }

    pub fn and_not(self, other: Self) -> Self {
        self.integer(other, PureOp::AndNot, PureOp::AndNot64)
    }

    /// Extends or truncates an integer or a condition.
    pub(super) fn resize(self, ty: Num) -> Self {
        match (self.ty.bits(), ty.bits()) {
            (1, _) => self.select(self.ir.bits(ty, 1), 0),
            (64, 64) => self.cast(ty),
            (64, _) => self.split()[0].resize(ty),
            (_, 64) => {
                self.join(if self.ty.is_signed() { self.cast(Num::I32) >> 31 } else { self.with_bits(0) }, ty)
            }
            (_, 16) => self.half(0, ty),
            _ => self.cast(ty),
        }
    }

    /// `width` bits from `offset` on, extended as the type is. The width is below 32.
    pub fn field(self, offset: u32, width: u32) -> Self {
        let dword = self.cast(if self.ty.is_signed() { Num::I32 } else { Num::U32 });
        match (offset, width) {
            _ if offset + width == 32 => dword >> offset,
            (0, _) if !self.ty.is_signed() => dword & ((1u32 << width) - 1),
            _ => dword.extract(self.ir.u32(offset), self.ir.u32(width)),
        }
    }

    /// As [`Self::field`], with the offset and width taken modulo 32.
    pub fn extract(self, offset: Self, width: Self) -> Self {
        self.apply(
            if self.ty.is_signed() { PureOp::ExtractS } else { PureOp::ExtractU },
            &[offset, width],
            self.ty,
        )
    }

    /// This dword with `width` bits from `offset` on replaced by the low bits of `part`.
    pub fn insert(self, offset: u32, width: u32, part: Self) -> Self {
        let (old, part) = (self.raw(), part.raw());
        let mask = (u32::MAX >> (32 - width)) << offset;
        match (offset, width) {
            (0, 16) => part.pack(old >> 16),
            (16, 16) => old.pack(part),
            _ => old & !mask | part << offset & mask,
        }
    }

    /// The low (0) or high (1) half of this dword, as a 16-bit type.
    pub fn half(self, which: u32, ty: Num) -> Self {
        self.cast(ty).field(16 * which, 16).cast(ty)
    }

    /// A dword with this value in its low half.
    pub fn pack(self, high: Self) -> Self {
        self.apply(PureOp::PackHalves, &[high], Num::U32)
    }

    /// The low dword of `self:low >> count`.
    pub fn funnel(self, low: Self, count: Self) -> Self {
        self.apply(PureOp::Funnel, &[low, count], Num::U32)
    }

    pub fn clamp(self, lowest: impl Term<'a>, highest: impl Term<'a>) -> Self {
        self.max(lowest).min(highest)
    }

    /// Limits this integer to the range of a narrower one.
    pub fn saturate(self, bits: u32, signed: bool) -> Self {
        let highest = u64::MAX >> (64 - bits + u32::from(signed));
        let floored = match (self.ty.is_signed(), signed) {
            (true, true) => self.max(self.with_bits(!highest)),
            (true, false) => self.max(0),
            (false, _) => self,
        };
        floored.min(self.with_bits(highest))
    }

    pub fn saturating_add(self, other: Self) -> Self {
        match self.ty {
            Num::U32 => self.apply(PureOp::AddSaturateU, &[other], self.ty),
            Num::I32 => self.apply(PureOp::AddSaturateS, &[other], self.ty),
            Num::U64 => self + other.min(!self),
            ty => (self + other).saturate(16, ty.is_signed()),
        }
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        match self.ty {
            Num::I32 => self.apply(PureOp::SubSaturateS, &[other], self.ty),
            Num::I16 => (self - other).saturate(16, true),
            Num::U64 => self - other.min(self),
            ty => self.apply(PureOp::SubSaturateU, &[other], ty),
        }
    }

    pub fn mul_high(self, other: Self) -> Self {
        self.apply(if self.ty.is_signed() { PureOp::MulHighS } else { PureOp::MulHighU }, &[other], self.ty)
    }

    /// The full product of two dwords, plus a 64-bit addend.
    pub fn mul_add_wide(self, factor: Self, addend: Self) -> Self {
        let op = if self.ty.is_signed() { PureOp::MulAddWideS } else { PureOp::MulAddWideU };
        self.apply(op, &[factor, addend], addend.ty)
    }

    /// The sum and its carry.
    pub fn carrying_add(self, other: Self, carry: Self) -> (Self, Self) {
        let rest = [other, carry];
        (self.apply(PureOp::AddCarry, &rest, self.ty), self.apply(PureOp::Carry, &rest, Num::Bool))
    }

    /// The difference and its borrow.
    pub fn borrowing_sub(self, other: Self, borrow: Self) -> (Self, Self) {
        let rest = [other, borrow];
        (self.apply(PureOp::SubBorrow, &rest, self.ty), self.apply(PureOp::Borrow, &rest, Num::Bool))
    }

    pub fn abs_diff(self, other: Self) -> Self {
        self.max(other) - self.min(other)
    }

    pub fn count_ones(self) -> Self {
        let counts = self.dwords().into_iter().map(|dword| dword.apply(PureOp::CountOnes, &[], Num::U32));
        counts.fold(self.ir.u32(0), |sum, count| sum + count)
    }

    /// All ones for zero.
    pub fn leading_zeros(self) -> Self {
        Self::find_bit(self.dwords().into_iter().rev().collect(), PureOp::LeadingZeros)
    }

    /// All ones for zero.
    pub fn trailing_zeros(self) -> Self {
        Self::find_bit(self.dwords(), PureOp::TrailingZeros)
    }

    fn find_bit(dwords: Vec<Self>, op: PureOp) -> Self {
        let first = dwords[0].apply(op, &[], Num::U32);
        dwords.get(1).map_or(first, |second| first.min(second.apply(op, &[], Num::U32) | 32))
    }

    pub fn reverse_bits(self) -> Self {
        match self
            .dwords()
            .into_iter()
            .map(|dword| dword.apply(PureOp::ReverseBits, &[], Num::U32))
            .collect::<Vec<_>>()[..]
        {
            [low, high] => high.join(low, self.ty),
            ref single => single[0],
        }
    }
}
