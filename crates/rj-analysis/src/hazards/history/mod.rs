//! The recent instructions that a later one could still come too close to.

mod subroutine;

use std::fmt;
use std::hash::{Hash, Hasher};

use rj_isa::{Instruction, Role};
use rj_lane::ir::Register;
pub use subroutine::Subroutine;

use super::handle::{Footprint, HasEffects};
use super::masks::{CLOCKS, MASKS, Masks, set_bits};
use super::profile::Class;
use super::rdna;
use super::remedy::{Cure, Remedy};
use super::rule::{Family, Marks, Pair, Rule, RuleSet, numbered};
use crate::Effects;
use crate::effects::Flow;

/// An instruction that comes too soon after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub rule: &'static str,
    /// The earlier instruction, with the place that [`History::advance`] was given.
    pub earlier: (u64, Instruction),
    /// The name of the register that connects the two, if one does.
    pub register: Option<String>,
    /// The wait states that there are and that there must be, if wait states are the cure.
    pub wait_states: Option<(u8, u8)>,
    /// What to insert just before the later instruction.
    pub remedy: Vec<Instruction>,
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remedy: Vec<_> = self.remedy.iter().map(Instruction::to_string).collect();
        write!(f, "missing `{}` for the hazard {}", remedy.join("; "), self.rule)?;
        if let Some(register) = &self.register {
            write!(f, " on {register}")?;
        }
        match self.wait_states {
            Some((present, needed)) => write!(f, " ({present} of {needed} wait states)"),
            None => Ok(()),
        }
    }
}

/// An instruction that is the first of some rules.
#[derive(Clone, Debug)]
struct Open<E> {
    place: u64,
    /// A bit for each of those, and for each that still waits to be armed.
    rules: u64,
    unarmed: u64,
    /// On each clock, or zero if none of the rules goes by it.
    distances: [u8; CLOCKS],
    first: E,
}

impl<E> Open<E> {
    fn key(&self) -> (u64, u64, u64, [u8; CLOCKS]) {
        (self.place, self.rules, self.unarmed, self.distances)
    }

    fn distance(&self, rule: &Rule) -> u8 {
        rule.clock.place().map_or(0, |clock| self.distances[clock])
    }

    /// Whether every hazard of `other` is one of its own too.
    fn covers(&self, other: &Self, masks: &Masks) -> bool {
        let is_as_close = |clock: usize| {
            other.rules & masks.timed[clock] == 0 || self.distances[clock] <= other.distances[clock]
        };
        self.place == other.place
            && other.rules & (!self.rules | self.unarmed & !other.unarmed) == 0
            && (0..CLOCKS).all(is_as_close)
    }
}

impl<E> PartialEq for Open<E> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl<E> Eq for Open<E> {}

impl<E> Hash for Open<E> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// How much too soon an instruction comes.
struct Shortfall<'a, E> {
    open: &'a Open<E>,
    rule: &'static Rule,
    amount: u8,
    register: Option<Register>,
}

/// Histories are compared by the places of their instructions, so a place must keep its instruction.
#[derive(Debug)]
pub struct History<E> {
    rules: RuleSet,
    masks: &'static Masks,
    open: Vec<Open<E>>,
    marked: u128,
    /// At least the rules and the registers of all that are open. They show most instructions to concern none.
    open_rules: u64,
    footprint: Footprint,
}

impl<E: Clone> Clone for History<E> {
    fn clone(&self) -> Self {
        Self { open: self.open.clone(), ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        self.open.clone_from(&source.open);
        *self = Self { open: std::mem::take(&mut self.open), ..*source };
    }
}

impl<E> PartialEq for History<E> {
    fn eq(&self, other: &Self) -> bool {
        (self.rules, &self.open, self.marked) == (other.rules, &other.open, other.marked)
    }
}

impl<E> Eq for History<E> {}

impl<E> Hash for History<E> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.open, self.marked).hash(state);
    }
}

impl<E: HasEffects> History<E> {
    /// The history of a wave that has just started.
    pub fn new(rules: RuleSet) -> Self {
        Self {
            rules,
            masks: &MASKS,
            open: Vec::new(),
            marked: 0,
            open_rules: 0,
            footprint: Footprint::default(),
        }
    }

    /// The same, for rules that may be [`RuleSet::assuming_marks`].
    pub fn assuming(rules: RuleSet, marks: Marks) -> Self {
        Self { marked: if rules.assumes_marks { marks.0 } else { 0 }, ..Self::new(rules) }
    }

    /// The worst hazard that `next` would meet here. After its remedy there may be another.
    pub fn missing(&self, next: &Effects) -> Option<Hazard> {
        let Shortfall { open, rule, amount, register } = self.worst(&next)?;
        let (first, distance) = (open.first.effects(), open.distance(rule));
        let counts_states = rule.remedy == Remedy::WaitStates && !is_clause(rule);
        Some(Hazard {
            rule: rule.name,
            earlier: (open.place, first.instruction),
            register: register.map(|register| first.name_of(register)),
            wait_states: counts_states.then_some((distance, distance + amount)),
            remedy: rule.remedy.cure(amount, &next.instruction).instructions(),
        })
    }

    /// Only the remedy of [`Self::missing`], at far less cost.
    #[inline]
    pub fn cure(&self, next: &E) -> Option<Cure> {
        self.worst(next).map(|worst| worst.rule.remedy.cure(worst.amount, &next.effects().instruction))
    }

    #[inline]
    fn worst(&self, next: &impl HasEffects) -> Option<Shortfall<'_, E>> {
        let (second, mut worst) = (next.shape().profile.parts.second, None);
        let may_depend = self.footprint.may_depend(&next.footprint());
        if self.open_rules & second & if may_depend { u64::MAX } else { self.masks.ignore_registers } == 0 {
            return None;
        }
        for open in &self.open {
            let mut rules = open.rules & !open.unarmed & second;
            if rules != 0 && !open.first.footprint().may_depend(&next.footprint()) {
                rules &= self.masks.ignore_registers;
            }
            if rules & self.masks.need_mark != 0 && open.first.sgprs(true) & next.sgprs(false) == 0 {
                rules &= !self.masks.need_mark;
            }
            if rules != 0 {
                weigh(open, rules, next.effects(), &mut worst);
            }
        }
        worst
    }

    /// Moves past an instruction. `place` is whatever identifies it, such as its address.
    #[inline]
    pub fn advance(&mut self, place: u64, handle: &E) {
        // A loop would otherwise leave one more of these open at each turn.
        let restarted = handle.shape().profile.parts.first;
        if self.open_rules & restarted != 0 {
            self.open.retain_mut(|open| {
                open.rules &= if open.place == place { !restarted } else { u64::MAX };
                open.rules != 0
            });
        }
        self.advance_before(place, handle, || None);
    }

    /// As [`Self::advance`], where paths are [joined](Self::join). It is faster if `ahead` gives the next two instructions. Only waits and remedies may come
    /// in between.
    #[inline(always)]
    pub fn advance_before<'e>(
        &mut self,
        place: u64,
        handle: &E,
        ahead: impl FnOnce() -> Option<[&'e Effects; 2]>,
    ) {
        let (shape, masks) = (handle.shape(), self.masks);
        let parts = &shape.profile.parts;
        if self.open_rules & (masks.expiring | parts.ends | parts.arms) != 0 {
            self.age(handle);
        }
        if !self.rules.crosses_calls && matches!(shape.flow, Flow::Call(_) | Flow::Indirect) {
            return self.leave_function(Family::of(shape.instruction.target()));
        }
        if !self.rules.assumes_marks && shape.profile.may_mark {
            self.marked = rdna::mark(self.marked, handle);
        }
        let mut rules = parts.first & self.rules.numbers;
        if rules & masks.brief != 0
            && let Some([next, second]) = ahead()
        {
            rules &= !masks.brief | next.profile.parts.second | second.profile.parts.second;
        }
        if rules & masks.need_mark != 0 && (self.marked == 0 || handle.sgprs(true) & self.marked == 0) {
            rules &= !masks.need_mark;
        }
        if rules != 0 {
            let unarmed = rules & masks.need_arming;
            self.open.push(Open { place, rules, unarmed, distances: [0; _], first: handle.clone() });
            self.open_rules |= rules;
            self.footprint.unite(&handle.footprint());
        }
        if self.rules.forgets_marks && self.marked != 0 {
            self.marked &= !handle.sgprs(true);
        }
    }

    /// Moves the open hazards past an instruction.
    #[inline]
    fn age(&mut self, handle: &E) {
        let clocks = [self.masks.expiring, self.masks.counting].map(|timed| self.open_rules & timed != 0);
        match clocks {
            [false, _] => self.age_by::<0>(handle),
            [true, false] => self.age_by::<1>(handle),
            [true, true] => self.age_by::<CLOCKS>(handle),
        }
    }

    /// Only the first `RUNNING` clocks matter to them.
    fn age_by<const RUNNING: usize>(&mut self, handle: &E) {
        let (parts, masks, mut open_rules) = (&handle.shape().profile.parts, self.masks, 0);
        let replacing = parts.first & masks.replaceable;
        self.open.retain_mut(|open| {
            let mut rules = open.rules & !parts.ends;
            for clock in 0..RUNNING {
                open.distances[clock] += parts.steps[clock];
                rules &= masks.unexpired[clock][usize::from(open.distances[clock] % 64)];
            }
            if rules & replacing != 0 && open.first.footprint().may_share(&handle.footprint()) {
                rules &= !replaced(
                    rules & replacing,
                    Pair { first: open.first.effects(), second: handle.effects() },
                );
            }
            for clock in 0..RUNNING {
                open.distances[clock] *= u8::from(rules & masks.timed[clock] != 0);
            }
            (open.rules, open.unarmed) = (rules, open.unarmed & rules & !parts.arms);
            open_rules |= rules;
            rules != 0
        });
        self.open_rules = open_rules;
        if open_rules == 0 {
            self.footprint = Footprint::default();
        }
    }

    /// LLVM follows only RDNA4's rewritten SGPRs from one function to another.
    #[cold]
    fn leave_function(&mut self, family: Family) {
        let kept = if family == Family::RDNA4 { self.masks.need_mark } else { 0 };
        self.marked = if kept == 0 { 0 } else { self.marked };
        self.open.retain_mut(|open| {
            (open.rules, open.unarmed, open.distances) = (open.rules & kept, open.unarmed & kept, [0; _]);
            open.rules != 0
        });
    }

    /// Adds the paths that `other` stands for, and returns whether that changed anything.
    pub fn join(&mut self, other: &Self) -> bool {
        let mut has_changed = other.marked & !self.marked != 0;
        self.marked |= other.marked;
        self.open_rules |= other.open_rules;
        self.footprint.unite(&other.footprint);
        // Hazards that no distance ends can pile up by the hundred, and two paths have most in the same order.
        let mut next = 0;
        for theirs in &other.open {
            let covers = |&index: &usize| self.open[index].covers(theirs, self.masks);
            if let Some(index) = (next..self.open.len()).chain(0..next).find(covers) {
                next = index + 1;
            } else {
                self.open.retain(|ours| !theirs.covers(ours, self.masks));
                self.open.push(theirs.clone());
                (next, has_changed) = (next.min(self.open.len()), true);
            }
        }
        has_changed
    }
}

/// Where anything ends the hazard, one wait state is as good as many.
fn is_clause(rule: &Rule) -> bool {
    rule.ended_by.intersects(Class::NOT_SMEM | Class::NOT_VMEM)
}

/// Asks some rules about a pair, and keeps the last of the greatest shortfalls.
#[inline(never)]
fn weigh<'a, E: HasEffects>(
    open: &'a Open<E>,
    rules: u64,
    second: &Effects,
    worst: &mut Option<Shortfall<'a, E>>,
) {
    for rule in set_bits(rules).map(numbered) {
        let Some((needed, register)) = (rule.need)(Pair { first: open.first.effects(), second }) else {
            continue;
        };
        let amount =
            needed.saturating_sub(open.distance(rule)).min(if is_clause(rule) { 1 } else { u8::MAX });
        if amount >= worst.as_ref().map_or(1, |worst| worst.amount) {
            *worst = Some(Shortfall { open, rule, amount, register });
        }
    }
}

/// Those of `rules` in which the second instruction takes the place of the first.
fn replaced(rules: u64, pair: Pair) -> u64 {
    let shares = |role: Role| pair.shares(0, |span| span.role == Some(role), |span| span.role == Some(role));
    set_bits(rules)
        .filter(|&rule| numbered(rule).replaced_by.and_then(shares).is_some())
        .map(|rule| 1 << rule)
        .sum()
}
