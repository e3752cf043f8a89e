//! Sets of registers: a dense one for a point in a program, and a short one for an instruction.

use std::ops::Range;

use rj_lane::ir::{Register, Scalar};

pub(crate) const SCALAR_WORDS: usize = Scalar::COUNT.div_ceil(64);
/// Operands can name a few registers beyond the last bank.
const WORDS: usize = SCALAR_WORDS + 17;

/// How many runs a [`RegisterList`] holds in place, and the bits that give the length of each.
const RUNS: usize = 8;
const LENGTH_BITS: u32 = 5;
const LONGEST_RUN: u16 = (1 << LENGTH_BITS) - 1;

/// By a run's length, its bits.
const LOW_BITS: [u64; 1 << LENGTH_BITS] = {
    let (mut masks, mut length) = ([0; _], 0);
    while length < masks.len() {
        masks[length] = (1 << length) - 1;
        length += 1;
    }
    masks
};

#[inline]
pub(crate) fn number(register: Register) -> usize {
    match register {
        Register::Scalar(scalar) => scalar.index(),
        Register::Vector(index) => 64 * SCALAR_WORDS + usize::from(index),
    }
}

#[inline]
fn place(register: Register) -> (usize, u64) {
    (number(register) / 64, 1 << (number(register) % 64))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

/// The few registers of one instruction.
// It is small, since passes over code wait for memory.
#[derive(Clone, Debug)]
pub struct RegisterList {
    /// Consecutive registers in one word of a set: the first one's number, then how many. The empty ones come
    /// last, and are in different words, so that stores to them do not wait for each other.
    runs: [u16; RUNS],
    more: Option<Box<Self>>,
}

impl Default for RegisterList {
    #[inline]
    fn default() -> Self {
        Self {
            runs: std::array::from_fn(|index| (64 * (WORDS - 1 - index) as u16) << LENGTH_BITS),
            more: None,
        }
    }
}

impl RegisterSet {
    #[inline]
    pub fn contains(&self, register: impl Into<Register>) -> bool {
        let (word, bit) = place(register.into());
        self.0[word] & bit != 0
    }

    #[inline]
    pub fn insert(&mut self, register: Register) {
        let (word, bit) = place(register);
        self.0[word] |= bit;
    }

    #[inline]
    pub fn remove(&mut self, register: Register) {
        let (word, bit) = place(register);
        self.0[word] &= !bit;
    }

    #[inline]
    pub fn add(&mut self, list: &RegisterList) {
        list.each(|word, bits| self.0[word] |= bits);
    }

    #[inline]
    pub fn subtract(&mut self, list: &RegisterList) {
        list.each(|word, bits| self.0[word] &= !bits);
    }

    #[inline]
    pub fn meets(&self, list: &RegisterList) -> bool {
        let mut common = 0;
        list.each(|word, bits| common |= self.0[word] & bits);
        common != 0
    }

    #[inline]
    pub(crate) fn has_any(&self, word: usize, bits: u64) -> bool {
        self.0[word] & bits != 0
    }

    #[inline]
    pub(crate) fn word(&mut self, word: usize) -> &mut u64 {
        &mut self.0[word]
    }

    /// Adds consecutive registers, counted from `first`.
    pub fn insert_range(&mut self, first: Register, range: Range<u16>) {
        let origin = number(first);
        let (start, end) = (origin + usize::from(range.start), origin + usize::from(range.end));
        for (index, word) in self.0.iter_mut().enumerate() {
            let below = |bound: usize| ((1u128 << bound.saturating_sub(64 * index).min(64)) - 1) as u64;
            *word |= below(end) & !below(start);
        }
    }

    /// Every register that it lacks.
    pub fn complement(&self) -> Self {
        Self(self.0.map(|word| !word))
    }

    /// How far after `first` the lowest `count` consecutive registers start that it lacks. The distance is a multiple
    /// of `alignment`, which is a power of two, as `first`'s number is of 64.
    pub fn first_gap(&self, first: Register, count: u8, alignment: usize) -> Option<u16> {
        let aligned = u64::MAX / ((1 << alignment) - 1);
        (0..).zip(self.0[place(first).0..].windows(2)).find_map(|(index, pair)| {
            let free = !(u128::from(pair[1]) << 64 | u128::from(pair[0]));
            let starts =
                (0..count).fold(aligned, |starts, shift| starts & free.unbounded_shr(shift.into()) as u64);
            (starts != 0).then(|| 64 * index + starts.trailing_zeros() as u16)
        })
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
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.runs[0] & LONGEST_RUN == 0
    }

    #[inline]
    pub fn contains(&self, register: impl Into<Register>) -> bool {
        let ((wanted, bit), mut found) = (place(register.into()), false);
        self.each(|word, bits| found |= (word == wanted) & (bits & bit != 0));
        found
    }

    /// Its SGPRs, VCC and trap temporaries, as a bit for each.
    #[inline]
    pub(crate) fn sgprs(&self) -> [u64; 2] {
        let (mut low, mut high) = (0, 0);
        self.each(|word, bits| {
            (low, high) = (low | if word == 0 { bits } else { 0 }, high | if word == 1 { bits } else { 0 })
        });
        [low, high & ((1 << (Scalar::M0.index() - 64)) - 1)]
    }

    /// Adds the registers with these [numbers](number).
    #[inline]
    pub(crate) fn insert(&mut self, mut numbers: Range<u16>) {
        for run in &mut self.runs {
            let (first, length) = (*run >> LENGTH_BITS, *run & LONGEST_RUN);
            let first = if length == 0 { numbers.start } else { first };
            if first + length == numbers.start {
                numbers.start = numbers.end.min(first + LONGEST_RUN).min((first | 63) + 1);
                *run = first << LENGTH_BITS | (numbers.start - first);
                if numbers.is_empty() {
                    return;
                }
            }
        }
        self.more.get_or_insert_default().insert(numbers);
    }

    /// Gives `visit` words of a set, each with some of its bits.
    #[inline(always)]
    pub(crate) fn each(&self, mut visit: impl FnMut(usize, u64)) {
        let mut part = Some(self);
        while let Some(Self { runs, more }) = part {
            for pair in runs.as_chunks::<2>().0 {
                if pair[0] & LONGEST_RUN == 0 {
                    return;
                }
                for run in pair {
                    let first = usize::from(run >> LENGTH_BITS);
                    visit(
                        (first / 64).min(WORDS - 1),
                        LOW_BITS[usize::from(run & LONGEST_RUN)] << (first % 64),
                    );
                }
            }
            part = more.as_deref();
        }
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
        registers
            .into_iter()
            .map(|register| number(register) as u16)
            .for_each(|first| list.insert(first..first + 1));
        list
    }
}
