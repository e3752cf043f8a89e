//! Memory accesses in the lane IR.

use crate::ops::float::{self, Float};
use crate::ops::half;

/// Where an access goes, which decides the arguments that form its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// `(low, high)`: the halves of a global address.
    Global,
    /// As `Global`, but the apertures lead to LDS and scratch memory.
    Flat,
    /// `(low, high, offset)`: a uniform global address, and an unsigned offset from it.
    Based,
    /// `(offset)`. Out of range, loads give zero and stores are dropped.
    Lds,
    /// `(offset)` into the lane's own memory.
    Scratch,
    /// `(descriptor x4, scalar offset, index, offset)`; see [`crate::buffer`].
    Buffer { indexed: bool },
}

impl Space {
    #[inline]
    pub fn address_arguments(self) -> usize {
        match self {
            Self::Global | Self::Flat => 2,
            Self::Based => 3,
            Self::Lds | Self::Scratch => 1,
            Self::Buffer { .. } => 7,
        }
    }

    /// How many of those, from the first, are always uniform.
    pub fn uniform_arguments(self) -> usize {
        match self {
            Self::Based => 2,
            Self::Buffer { .. } => 5,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// A result per dword. A narrower value is zero-extended.
    Load,
    /// An argument per dword.
    Store,
    /// Takes the dwords of each operand, and gives those of the old value. Lanes take turns, lowest first.
    Atomic(Atomic),
}

/// The node's arguments are a lane mask, then the dwords of the address and of the data.
/// A uniform node is a scalar access, made once whatever the mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub kind: AccessKind,
    pub space: Space,
    pub bytes: u8,
    /// Added to the address; in a buffer, to the offset.
    pub displacement: i32,
    /// The access bypasses the caches to see what others write, as a loop that waits must.
    pub coherent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Swap,
    /// `(new, expected)`
    CompareSwap,
    CompareSwapFloat,
    Add,
    Sub,
    ReverseSub,
    SubClamp,
    ConditionalSub,
    /// `(subtrahend, addend)`: subtracts if that does not go below zero, else adds.
    Wrap,
    Increment,
    Decrement,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    And,
    Or,
    Xor,
    /// `(clear, set)`
    MaskOr,
    /// Swaps each dword whose new value has its top bit set, and clears that bit.
    ConditionalSwap,
    /// Counts arrivals at a barrier in LDS. Its low 29 bits are how many are pending, less one, the next three
    /// are a phase that counts down, and the 16 after those are where the pending count starts again.
    BarrierArrive,
    AddFloat,
    MinFloat,
    MaxFloat,
    AddPackedF16,
    AddPackedBf16,
}

/// A read-modify-write operation at one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub op: AtomicOp,
    pub wide: bool,
}

impl Atomic {
    pub fn operands(self) -> usize {
        use AtomicOp::*;
        if matches!(self.op, CompareSwap | CompareSwapFloat | Wrap | MaskOr) { 2 } else { 1 }
    }

    /// The value that replaces `old`. A 32-bit operation takes zero-extended values, and the upper half
    /// of its result is to be ignored.
    #[inline(always)]
    pub fn apply(self, old: u64, [a, b]: [u64; 2]) -> u64 {
        use AtomicOp::*;
        let signed = |bits: u64| if self.wide { bits as i64 } else { i64::from(bits as i32) };
        let pick = |condition: bool, then: u64, otherwise: u64| if condition { then } else { otherwise };
        let halves = |add: fn(u32, u32) -> u32| {
            let half = |shift: u32| add(old as u32 >> shift & 0xffff, a as u32 >> shift & 0xffff) << shift;
            u64::from(half(0) | half(16))
        };
        match self.op {
            Swap => a,
            CompareSwap => pick(old == b, a, old),
            Add => old.wrapping_add(a),
            Sub => old.wrapping_sub(a),
            ReverseSub => a.wrapping_sub(old),
            SubClamp => old.saturating_sub(a),
            ConditionalSub => old.checked_sub(a).unwrap_or(old),
            Wrap => old.checked_sub(a).unwrap_or(old.wrapping_add(b)),
            Increment => pick(old >= a, 0, old.wrapping_add(1)),
            Decrement => pick(old == 0 || old > a, a, old.wrapping_sub(1)),
            MinSigned => pick(signed(a) < signed(old), a, old),
            MinUnsigned => old.min(a),
            MaxSigned => pick(signed(a) > signed(old), a, old),
            MaxUnsigned => old.max(a),
            And => old & a,
            Or => old | a,
            Xor => old ^ a,
            MaskOr => old & !a | b,
            ConditionalSwap => {
                let swapped = (a >> 31 & 0x1_0000_0001) * 0xffff_ffff;
                old & !swapped | a & swapped & 0x7fff_ffff_7fff_ffff
            }
            BarrierArrive => {
                let low = u64::from((old as u32).wrapping_sub(a as u32));
                old & !0xffff_ffff | pick(low >> 28 & 1 != 0, low & 0xe000_0000 | old >> 32 & 0xffff, low)
            }
            CompareSwapFloat | AddFloat | MinFloat | MaxFloat if self.wide => self.float::<f64>(old, a, b),
            CompareSwapFloat | AddFloat | MinFloat | MaxFloat => self.float::<f32>(old, a, b),
            AddPackedF16 => {
                halves(|x, y| half::f16_from_f32(float::add(half::f16_to_f32(x), half::f16_to_f32(y))))
            }
            AddPackedBf16 => halves(|x, y| {
                half::bf16_from_f32(float::add(f32::from_bits(x << 16), f32::from_bits(y << 16)))
            }),
        }
    }

    fn float<F: Float>(self, old: u64, a: u64, b: u64) -> u64 {
        let [old, a, b] = [old, a, b].map(F::from_word);
        let new = match self.op {
            AtomicOp::AddFloat => float::add(old, a),
            AtomicOp::MinFloat => float::min_number(a, old),
            AtomicOp::MaxFloat => float::max_number(a, old),
            _ if old == b => a,
            _ => old,
        };
        new.to_word()
    }
}
