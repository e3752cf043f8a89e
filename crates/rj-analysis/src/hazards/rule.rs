//! The form of a hazard rule, and which rules each target has.

use rj_isa::{Generation, Role, Target};
use rj_lane::ir::Register;

use super::handle::HasEffects;
use super::profile::{Class, Span};
use super::remedy::Remedy;
use super::{cdna, matrix, rdna};
use crate::Effects;

bitflags::bitflags! {
    /// Targets whose pipelines have the same hazards.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Family: u16 {
        const CDNA1 = 1 << 0;
        const CDNA2 = 1 << 1;
        const CDNA3 = 1 << 2;
        const CDNA4 = 1 << 3;
        const CDNA5 = 1 << 4;
        const RDNA1 = 1 << 5;
        const RDNA2 = 1 << 6;
        const RDNA3 = 1 << 7;
        const RDNA3_5 = 1 << 8;
        const RDNA4 = 1 << 9;
    }
}

impl Family {
    pub fn of(target: Target) -> Self {
        match target {
            Target::Gfx908 => Self::CDNA1,
            Target::Gfx90a => Self::CDNA2,
            Target::Gfx942 => Self::CDNA3,
            Target::Gfx950 => Self::CDNA4,
            Target::Gfx1010 => Self::RDNA1,
            Target::Gfx1030 => Self::RDNA2,
            Target::Gfx1100 => Self::RDNA3,
            Target::Gfx1150 | Target::Gfx1151 => Self::RDNA3_5,
            Target::Gfx1200 | Target::Gfx1201 => Self::RDNA4,
            Target::Gfx1250 => Self::CDNA5,
        }
    }
}

/// An instruction, and a later one.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub first: &'a Effects,
    pub second: &'a Effects,
}

/// How far apart a pair must be, and the register that makes it so, if one does.
pub type Need = Option<(u8, Option<Register>)>;

pub fn any(_: &Span) -> bool {
    true
}

pub fn is_write(span: &Span) -> bool {
    span.is_write
}

pub fn is_read(span: &Span) -> bool {
    !span.is_write
}

impl Pair<'_> {
    pub fn family(&self) -> Family {
        Family::of(self.first.instruction.target())
    }

    pub fn first_is(&self, class: Class) -> bool {
        self.first.profile.class.intersects(class)
    }

    pub fn second_is(&self, class: Class) -> bool {
        self.second.profile.class.intersects(class)
    }

    /// `distance`, if an operand of the first that `early` picks overlaps one of the second that `late` picks.
    pub fn shares(&self, distance: u8, early: impl Fn(&Span) -> bool, late: impl Fn(&Span) -> bool) -> Need {
        let mut earlier = self.first.profile.spans.iter().filter(|span| early(span));
        let register = earlier
            .find_map(|a| self.second.profile.spans.iter().find_map(|b| a.overlap(b).filter(|_| late(b))))?;
        Some((distance, Some(register)))
    }

    /// `distance`, if the second reads a result of the first through an operand that `through` picks.
    pub fn reads_result(&self, distance: u8, through: impl Fn(&Span) -> bool) -> Need {
        self.shares(distance, is_write, |span| is_read(span) && through(span))
    }
}

/// What counts towards the distance.
#[derive(Clone, Copy)]
pub enum Clock {
    /// Every instruction is one, and `s_nop N` is `N + 1`.
    WaitStates,
    /// Vector ALU instructions.
    Vector,
    /// The same, but two transcendental ones are enough too.
    VectorOrTranscendental,
    /// ALU instructions that may give a scalar result.
    ScalarResults,
    /// Only an instruction that ends the hazard helps.
    Stopped,
}

pub struct Rule {
    pub name: &'static str,
    pub families: Family,
    /// The classes that the two instructions come from.
    pub first: Class,
    pub second: Class,
    /// The first is in all of these too.
    pub first_is_also: Class,
    pub need: fn(Pair) -> Need,
    /// The greatest distance that `need` gives.
    pub reach: u8,
    pub clock: Clock,
    pub ended_by: Class,
    /// The hazard exists only if one of these comes between the two.
    pub armed_by: Class,
    /// It ends when another first instruction has the same registers in this role.
    pub replaced_by: Option<Role>,
    /// The first instruction must write an SGPR that [`rdna::mark`] has marked.
    pub needs_mark: bool,
    /// Otherwise `need` is asked only if one of the two may write a register that the other touches.
    pub ignores_registers: bool,
    pub remedy: Remedy,
}

impl Rule {
    /// A rule that asks for up to `reach` wait states.
    pub const fn new(
        name: &'static str,
        families: Family,
        [first, second]: [Class; 2],
        reach: u8,
        need: fn(Pair) -> Need,
    ) -> Self {
        let (ended_by, armed_by) = (Class::empty(), Class::empty());
        let (clock, remedy) = (Clock::WaitStates, Remedy::WaitStates);
        Self {
            name,
            families,
            first,
            second,
            first_is_also: Class::empty(),
            need,
            reach,
            clock,
            ended_by,
            armed_by,
            replaced_by: None,
            needs_mark: false,
            ignores_registers: false,
            remedy,
        }
    }

    pub const fn counting(self, clock: Clock, remedy: Remedy) -> Self {
        Self { clock, remedy, ..self }
    }

    pub const fn ended_by(self, ended_by: Class) -> Self {
        Self { ended_by, ..self }
    }

    /// No distance is enough.
    pub const fn until(self, ended_by: Class, remedy: Remedy) -> Self {
        self.counting(Clock::Stopped, remedy).ended_by(ended_by)
    }

    pub const fn armed_by(self, armed_by: Class) -> Self {
        Self { armed_by, ..self }
    }

    pub const fn replaced_by(self, role: Role) -> Self {
        Self { replaced_by: Some(role), ..self }
    }

    pub const fn if_first_is(self, first_is_also: Class) -> Self {
        Self { first_is_also, ..self }
    }

    pub const fn whatever_registers(self) -> Self {
        Self { ignores_registers: true, ..self }
    }

    pub const fn after_mark(self) -> Self {
        Self { needs_mark: true, ..self }
    }
}

/// `a | b`, for constants.
macro_rules! either {
    ($type:ident: $($flag:ident)|+) => { $type::from_bits_retain($($type::$flag.bits())|+) };
}
pub(super) use either;

const TABLES: [&[Rule]; 3] = [cdna::RULES, matrix::RULES, rdna::RULES];

static RULES: std::sync::LazyLock<Vec<&Rule>> =
    std::sync::LazyLock::new(|| TABLES.into_iter().flatten().collect());

/// The names of the rules of all targets.
pub fn rule_names() -> Vec<&'static str> {
    let mut names: Vec<_> = RULES.iter().map(|rule| rule.name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// These two matter only where an access can be replayed.
pub const CLAUSE_RULE: &str = "memory-clause";
pub const REPLAY_RULE: &str = "replayed-operand";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuleSet {
    pub(super) numbers: u64,
    pub(super) crosses_calls: bool,
    /// On gfx11 only the first write after a lane mask was read is at risk.
    pub(super) forgets_marks: bool,
    keeps_marks: bool,
    pub(super) assumes_marks: bool,
}

/// The SGPRs that the vector ALU may hold a stale copy of, anywhere in some code.
#[derive(Clone, Copy, Debug)]
pub struct Marks(pub(super) u128);

impl RuleSet {
    /// All the rules of a target.
    pub fn of(target: Target) -> Self {
        Self {
            numbers: numbers(|rule| rule.families.contains(Family::of(target))),
            crosses_calls: true,
            forgets_marks: target.generation() == Generation::Gfx11,
            keeps_marks: Family::of(target) == Family::RDNA4,
            assumes_marks: false,
        }
    }

    /// Those that are left when XNACK is off, so that no access is replayed.
    pub fn without_xnack(self) -> Self {
        self.without(CLAUSE_RULE).without(REPLAY_RULE)
    }

    pub fn without(self, name: &str) -> Self {
        Self { numbers: self.numbers & numbers(|rule| rule.name != name), ..self }
    }

    /// On RDNA4, takes what is marked anywhere to be marked from the start. That asks for a few more waits, and a loop
    /// need not be followed twice.
    pub fn assuming_marks(self) -> Self {
        Self { assumes_marks: self.keeps_marks, ..self }
    }

    /// Those that can matter in some code, and what it marks.
    pub fn within<'a, E: HasEffects + 'a>(self, code: impl Iterator<Item = &'a E>) -> (Self, Marks) {
        let (mut seconds, mut marks) = (0, if self.forgets_marks { u128::MAX } else { 0 });
        for op in code {
            let profile = &op.shape().profile;
            seconds |= profile.parts.second;
            if self.keeps_marks && profile.may_mark {
                marks |= op.sgprs(false);
            }
        }
        (Self { numbers: self.numbers & seconds, ..self }, Marks(rdna::in_pairs(marks)))
    }

    /// As LLVM has it: a call or a return ends every hazard but those of RDNA4's rewritten SGPRs.
    pub fn within_functions(self) -> Self {
        Self { crosses_calls: false, ..self }
    }
}

pub fn numbers(test: impl Fn(&Rule) -> bool) -> u64 {
    RULES.iter().enumerate().map(|(number, rule)| u64::from(test(rule)) << number).sum()
}

pub fn numbered(number: u8) -> &'static Rule {
    RULES[usize::from(number)]
}
