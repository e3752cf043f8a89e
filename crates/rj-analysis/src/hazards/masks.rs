//! The rules as a bit for each, so that a history steps all those of an instruction at once.

use std::sync::LazyLock;

use super::profile::Class;
use super::rule::{Clock, Rule, numbers};

/// How many clocks run. The last counts transcendental instructions.
pub const CLOCKS: usize = 4;

/// The rules in which an instruction plays each part, and how far it moves each clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parts {
    pub first: u64,
    pub second: u64,
    pub ends: u64,
    pub arms: u64,
    pub steps: [u8; CLOCKS],
}

#[derive(Debug)]
pub struct Masks {
    /// By the bit of a class.
    parts: [Parts; 64],
    /// By clock and distance, the rules that may still ask for more.
    pub unexpired: [[u64; 64]; CLOCKS],
    /// By clock, the rules that it matters to.
    pub timed: [u64; CLOCKS],
    /// The rules that go by any clock, and those that are over after two instructions.
    pub expiring: u64,
    pub brief: u64,
    /// Those that go by another clock than wait states.
    pub counting: u64,
    pub need_arming: u64,
    pub need_mark: u64,
    pub replaceable: u64,
    pub ignore_registers: u64,
}

pub static MASKS: LazyLock<Masks> = LazyLock::new(|| {
    // The distance on a clock at which a rule is over.
    let reach = |rule: &Rule, clock: usize| match rule.clock {
        Clock::VectorOrTranscendental if clock == CLOCKS - 1 => Some(2),
        own => (own.place() == Some(clock)).then_some(usize::from(rule.reach)),
    };
    let parts = |bit| {
        let has = |classes: fn(&Rule) -> Class| numbers(|rule| classes(rule).bits() >> bit & 1 != 0);
        let [first, second] = [has(|rule| rule.first), has(|rule| rule.second)];
        Parts {
            first,
            second,
            ends: has(|rule| rule.ended_by),
            arms: has(|rule| rule.armed_by),
            steps: [0; _],
        }
    };
    let unexpired = |clock| {
        std::array::from_fn(|distance| {
            numbers(|rule| reach(rule, clock).is_none_or(|reach| distance < reach))
        })
    };
    Masks {
        parts: std::array::from_fn(parts),
        unexpired: std::array::from_fn(unexpired),
        timed: std::array::from_fn(|clock| numbers(|rule| reach(rule, clock).is_some())),
        expiring: numbers(|rule| rule.clock.place().is_some()),
        brief: numbers(|rule| matches!(rule.clock, Clock::WaitStates) && rule.reach <= 2),
        counting: numbers(|rule| rule.clock.place().is_some_and(|clock| clock != 0)),
        need_arming: numbers(|rule| !rule.armed_by.is_empty()),
        need_mark: numbers(|rule| rule.needs_mark),
        replaceable: numbers(|rule| rule.replaced_by.is_some()),
        ignore_registers: numbers(|rule| rule.ignores_registers),
    }
});

impl Clock {
    /// Among a history's distances.
    pub fn place(self) -> Option<usize> {
        match self {
            Self::WaitStates => Some(0),
            Self::Vector | Self::VectorOrTranscendental => Some(1),
            Self::ScalarResults => Some(2),
            Self::Stopped => None,
        }
    }
}

impl Parts {
    pub fn of(class: Class, wait_states: u8) -> Self {
        let counts = |counted| u8::from(class.intersects(counted));
        let scalar_results = counts(Class::SALU_COMPUTES | Class::VALU_WRITES_SCALAR);
        let steps = [wait_states, counts(Class::VALU), scalar_results, counts(Class::TRANSCENDENTAL)];
        let each = set_bits(class.bits()).map(|bit| &MASKS.parts[usize::from(bit)]);
        let may_start = numbers(|rule| class.contains(rule.first_is_also));
        each.fold(Self { steps, ..Self::default() }, |all, one| Self {
            first: all.first | one.first & may_start,
            second: all.second | one.second,
            ends: all.ends | one.ends,
            arms: all.arms | one.arms,
            steps,
        })
    }
}

#[inline]
pub fn set_bits(mut left: u64) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let bit = left.trailing_zeros() as u8;
        left &= left.checked_sub(1)?;
        Some(bit)
    })
}
