//! The recent instructions that a later one could still come too close to.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use rj_isa::Instruction;

use super::profile::Class;
use super::rdna;
use super::remedy::Remedy;
use super::rule::{Clock, Family, Pair, Rule, RuleSet, numbered};
use crate::effects::Flow;
use crate::{Effects, Op};

/// A cheap handle on an instruction's effects.
pub trait HasEffects: Clone {
    fn effects(&self) -> &Effects;
}

impl HasEffects for &Effects {
    fn effects(&self) -> &Effects {
        self
    }
}

impl HasEffects for Arc<Effects> {
    fn effects(&self) -> &Effects {
        self
    }
}

impl HasEffects for Rc<Op> {
    fn effects(&self) -> &Effects {
        Op::effects(self)
    }
}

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

/// The first instruction of a rule.
#[derive(Clone, Debug)]
struct Open<E> {
    place: u64,
    rule: u8,
    is_armed: bool,
    distance: u8,
    transcendentals: u8,
    first: E,
}

impl<E> Open<E> {
    fn key(&self) -> (u64, u8, bool, u8) {
        (self.place, self.rule, self.is_armed, self.transcendentals)
    }
}

impl<E> PartialEq for Open<E> {
    fn eq(&self, other: &Self) -> bool {
        (self.key(), self.distance) == (other.key(), other.distance)
    }
}

impl<E> Eq for Open<E> {}

impl<E> Hash for Open<E> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.key(), self.distance).hash(state);
    }
}

/// Histories are compared by the places of their instructions, so a place must keep its instruction.
#[derive(Clone, Debug)]
pub struct History<E> {
    rules: RuleSet,
    open: Vec<Open<E>>,
    marked: u128,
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
        Self { rules, open: Vec::new(), marked: 0 }
    }

    /// The worst hazard that `next` would meet here. After its remedy there may be another.
    pub fn missing(&self, next: &Effects) -> Option<Hazard> {
        let shortfalls = self.open.iter().filter_map(|open| {
            let rule = numbered(open.rule);
            if !open.is_armed || !rule.second.intersects(next.profile.class) {
                return None;
            }
            let (needed, register) = (rule.need)(Pair { first: open.first.effects(), second: next })?;
            // Where anything ends the hazard, one wait state is as good as many.
            let is_clause = rule.ended_by.intersects(Class::NOT_SMEM | Class::NOT_VMEM);
            (open.distance < needed)
                .then(|| (if is_clause { 1 } else { needed - open.distance }, is_clause, open, register))
        });
        let (shortfall, is_clause, open, register) = shortfalls.max_by_key(|found| found.0)?;
        let rule = numbered(open.rule);
        let counts_states = matches!(rule.remedy, Remedy::WaitStates) && !is_clause;
        Some(Hazard {
            rule: rule.name,
            earlier: (open.place, open.first.effects().instruction),
            register: register.map(|register| open.first.effects().name_of(register)),
            wait_states: counts_states.then_some((open.distance, open.distance + shortfall)),
            remedy: rule.remedy.instructions(shortfall, &next.instruction),
        })
    }

    /// Moves past an instruction. `place` is whatever identifies it, such as its address.
    pub fn advance(&mut self, place: u64, handle: &E) {
        let effects = handle.effects();
        let class = effects.profile.class;
        self.open.retain_mut(|open| {
            let rule = numbered(open.rule);
            open.is_armed |= rule.armed_by.intersects(class);
            open.distance = open.distance.saturating_add(step(rule, effects));
            let counts_both = matches!(rule.clock, Clock::VectorOrTranscendental);
            open.transcendentals += u8::from(counts_both && class.contains(Class::TRANSCENDENTAL));
            let is_replaced = rule.first.intersects(class)
                && (open.place == place
                    || rule.replaced_by.is_some_and(|role| {
                        let pair = Pair { first: open.first.effects(), second: effects };
                        pair.shares(0, |span| span.role == Some(role), |span| span.role == Some(role))
                            .is_some()
                    }));
            open.distance < rule.reach
                && open.transcendentals < 2
                && !rule.ended_by.intersects(class)
                && !is_replaced
        });
        if !self.rules.crosses_calls && matches!(effects.flow, Flow::Call(_) | Flow::Indirect) {
            // LLVM follows only RDNA4's rewritten SGPRs from one function to another.
            let is_rdna4 = Family::of(effects.instruction.target()) == Family::RDNA4;
            self.marked = if is_rdna4 { self.marked } else { 0 };
            return self.open.retain(|open| is_rdna4 && numbered(open.rule).needs_mark);
        }
        self.marked = rdna::mark(self.marked, effects);
        let writes_marked =
            || effects.profile.spans.iter().any(|span| span.is_write && span.sgprs() & self.marked != 0);
        for (number, rule) in self.rules.iter() {
            if rule.first.intersects(class) && (!rule.needs_mark || writes_marked()) {
                let is_armed = rule.armed_by.is_empty();
                self.open.push(Open {
                    place,
                    rule: number,
                    is_armed,
                    distance: 0,
                    transcendentals: 0,
                    first: handle.clone(),
                });
            }
        }
        self.marked = rdna::unmark(self.marked, effects);
    }

    /// Adds the paths that `other` stands for, and returns whether that changed anything.
    pub fn join(&mut self, other: &Self) -> bool {
        let mut has_changed = other.marked & !self.marked != 0;
        self.marked |= other.marked;
        for theirs in &other.open {
            match self.open.iter_mut().find(|ours| ours.key() == theirs.key()) {
                Some(ours) if ours.distance <= theirs.distance => continue,
                Some(ours) => ours.distance = theirs.distance,
                None => self.open.push(theirs.clone()),
            }
            has_changed = true;
        }
        has_changed
    }
}

/// How much distance an instruction adds.
fn step(rule: &Rule, effects: &Effects) -> u8 {
    let class = effects.profile.class;
    match rule.clock {
        Clock::WaitStates => effects.profile.states,
        Clock::Only(counted) => class.intersects(counted).into(),
        Clock::VectorOrTranscendental => class.contains(Class::VALU).into(),
    }
}
