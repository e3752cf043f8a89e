//! Sets of registers: a dense one for a point in a program, and a short one for an instruction.

use rj_lane::ir::{Register, Scalar};
use smallvec::SmallVec;

const SCALAR_WORDS: usize = Scalar::COUNT.div_ceil(64);
/// Operands can name a few registers beyond the last bank.
const WORDS: usize = SCALAR_WORDS + 17;

fn place(register: Register) -> (usize, u64) {
    let index = match register {
        Register::Scalar(scalar) => scalar.index(),
        Register::Vector(index) => 64 * SCALAR_WORDS + usize::from(index),
    };
    (index / 64, 1 << (index % 64))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

/// The few registers of one instruction.
#[derive(Clone, Debug, Default)]
pub struct RegisterList(SmallVec<[(usize, u64); 3]>);

impl RegisterSet {
    pub fn contains(&self, register: impl Into<Register>) -> bool {
        let (word, bit) = place(register.into());
        self.0[word] & bit != 0
    }

    pub fn insert(&mut self, register: Register) {
        let (word, bit) = place(register);
        self.0[word] |= bit;
    }

    pub fn remove(&mut self, register: Register) {
        let (word, bit) = place(register);
        self.0[word] &= !bit;
    }

    #[inline]
    pub fn add(&mut self, list: &RegisterList) {
        list.0.iter().for_each(|&(word, bits)| self.0[word] |= bits);
    }

    #[inline]
    pub fn subtract(&mut self, list: &RegisterList) {
        list.0.iter().for_each(|&(word, bits)| self.0[word] &= !bits);
    }

    #[inline]
    pub fn meets(&self, list: &RegisterList) -> bool {
        list.0.iter().any(|&(word, bits)| self.0[word] & bits != 0)
    }

    /// Adds `other`, and tells whether that added anything.
    #[inline]
    pub fn unite(&mut self, other: &Self) -> bool {
        let words = self.0.iter_mut().zip(&other.0);
        words.fold(0, |added, (own, more)| added | !std::mem::replace(own, *own | more) & more) != 0
    }

    /// One more than the highest vector register below `end`, or zero. `end` is a multiple of 64.
    pub fn vectors_below(&self, end: u16) -> u16 {
        let words = &self.0[SCALAR_WORDS..SCALAR_WORDS + usize::from(end / 64)];
        let last = words.iter().rposition(|&word| word != 0);
        last.map_or(0, |index| (64 * index as u32 + 64 - words[index].leading_zeros()) as u16)
    }

    /// One more than the highest SGPR, or zero.
    pub fn sgpr_count(&self) -> u8 {
        (0..Scalar::SGPRS).rfind(|&index| self.contains(Scalar::sgpr(index))).map_or(0, |index| index + 1)
    }
}

impl RegisterList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, register: impl Into<Register>) -> bool {
        let (word, bit) = place(register.into());
        self.0.iter().any(|entry| entry.0 == word && entry.1 & bit != 0)
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut set = Self::default();
        registers.into_iter().for_each(|register| set.insert(register));
        set
    }
}

impl FromIterator<Register> for RegisterList {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut list = Self::default();
        for (word, bit) in registers.into_iter().map(place) {
            match list.0.iter_mut().find(|entry| entry.0 == word) {
                Some(entry) => entry.1 |= bit,
                None => list.0.push((word, bit)),
            }
        }
        list
    }
}
