//! Finds the literals that are added to a program counter. No relocation is left to say which they are.

use rj_isa::{Instruction, Location, Role};

use crate::sweep::Item;

/// How many instructions may lie between the steps of one address computation.
pub(crate) const WINDOW: usize = 32;

// Each operation has been renamed at least once.
const GET_PC: &[&str] = &["s_getpc_b64", "s_get_pc_i64"];
const ADD: &[&str] = &["s_add_u32", "s_add_co_u32", "s_add_i32", "s_add_co_i32"];
const SUBTRACT: &[&str] = &["s_sub_u32", "s_sub_co_u32"];
const ADD_WITH_CARRY: &[&str] = &["s_addc_u32", "s_add_co_ci_u32"];
const ADD_64: &[&str] = &["s_add_nc_u64"];
const OTHER_STEPS: &[&str] = &["s_subb_u32", "s_sub_co_ci_u32", "s_sext_i32_i16"];
const ADD_TO_PC: &[&str] = &["s_add_pc_i64"];
const NEVER_FALL_THROUGH: &[&str] = &["s_branch", "s_endpgm", "s_setpc_b64", "s_set_pc_i64", "s_add_pc_i64"];

/// An address computed from the program counter.
pub struct Reference {
    pub target: u64,
    pub literals: Vec<Literal>,
}

pub struct Literal {
    /// The index of the instruction that holds it.
    pub item: usize,
    pub part: Part,
    /// What the literal lacks of the distance, because other instructions add it.
    pub shortfall: i64,
}

#[derive(Clone, Copy)]
pub enum Part {
    Low,
    High,
    Whole,
}

pub fn never_falls_through(item: &Item) -> bool {
    named(item, NEVER_FALL_THROUGH).is_some()
}

pub fn reads_pc(item: &Item) -> bool {
    named(item, GET_PC).or(named(item, ADD_TO_PC)).is_some()
}

/// Follows the program counter that `items[start]` reads to the literals that are added to it.
pub fn follow(items: &[Item], start: usize) -> Option<Reference> {
    let anchor = items[start].end();
    let step = match named(&items[start], ADD_TO_PC) {
        Some(jump) => Step::wide(start, location(jump, Role::Src0)?)?,
        None => Step::after(items, start, result(&items[start])?)?,
    };
    let target = anchor.checked_add_signed(step.distance)?;
    (!step.literals.is_empty()).then_some(Reference { target, literals: step.literals })
}

/// The address that the program counter read by `items[start]` becomes, after every constant that is added, and
/// whether something else is then added too.
pub fn destination(items: &[Item], start: usize) -> Option<(u64, bool)> {
    let low = result(&items[start])?;
    let steps =
        std::iter::successors(Step::after(items, start, low), |last| Step::after(items, last.item, low));
    let (last, distance) = steps
        .map(|step| (step.item, step.distance))
        .reduce(|sum, step| (step.0, sum.1.wrapping_add(step.1)))?;
    let adds = |index: usize| {
        [ADD, SUBTRACT, ADD_64].iter().any(|names| addend(&items[index], names, low).is_some())
    };
    Some((items[start].end().checked_add_signed(distance)?, next_step(items, last, low).is_some_and(adds)))
}

/// The first instruction after `items[start]` that changes `low`, or adds to it.
fn next_step(items: &[Item], start: usize, low: Location) -> Option<usize> {
    (start + 1..items.len())
        .take(WINDOW)
        .take_while(|&index| !never_falls_through(&items[index]))
        .find(|&index| writes(&items[index], low) || addend(&items[index], ADD, low).is_some())
}

/// Whether an instruction can be a step from a program counter to an address.
pub fn is_step(instruction: &Instruction) -> bool {
    [ADD, SUBTRACT, ADD_WITH_CARRY, ADD_64, OTHER_STEPS]
        .iter()
        .any(|names| names.contains(&instruction.name()))
}

fn result(item: &Item) -> Option<Location> {
    location(named(item, GET_PC)?, Role::Dst)
}

/// The addition of one constant to an address.
struct Step {
    item: usize,
    distance: i64,
    /// There are none unless an expression for the distance could take their place.
    literals: Vec<Literal>,
}

impl Step {
    fn wide(item: usize, addend: Location) -> Option<Self> {
        // In a 64-bit operand the assembler makes every expression a 64-bit literal, so no other can become one.
        let (distance, literals) = match addend {
            Location::Literal64(bits) => {
                (bits as i64, vec![Literal { item, part: Part::Whole, shortfall: 0 }])
            }
            Location::Literal(bits) => (bits.into(), Vec::new()),
            _ => return None,
        };
        Some(Self { item, distance, literals })
    }

    /// The first step after `items[start]` for the address whose low half is in `low`.
    fn after(items: &[Item], start: usize, low: Location) -> Option<Self> {
        let step = next_step(items, start, low)?;
        if let Some(addend) = addend(&items[step], ADD_64, low) {
            // A target with no 64-bit literals takes one from a pair of registers.
            let staged = |term: Term| Self { item: step, distance: term.value, literals: Vec::new() };
            return Self::wide(step, addend).or_else(|| Term::of(items, step, addend, WINDOW).map(staged));
        }
        let term = match addend(&items[step], ADD, low) {
            Some(addend) => Term::of(items, step, addend, WINDOW)?,
            None => Term::of(items, step, addend(&items[step], SUBTRACT, low)?, WINDOW)?.negated(),
        };
        if term.is_negated {
            // Tensile tests the sign, and subtracts the magnitude only if that is negative.
            let distance = if term.is_magnitude { -term.value } else { term.value };
            return Some(Self { item: step, distance, literals: Vec::new() });
        }
        let mut literals =
            vec![Literal { item: term.item, part: Part::Low, shortfall: term.value - term.literal }];
        // An inline constant in the high half stays as it is: edits do not change the sign of a distance.
        let sign = Location::Literal((term.value >> 32) as u32);
        let carry = (step + 1..items.len())
            .take(WINDOW)
            .find_map(|index| Some((index, addend(&items[index], ADD_WITH_CARRY, high_half(low)?)?)));
        if let Some((item, _)) = carry.filter(|&(_, addend)| addend == sign) {
            literals.push(Literal { item, part: Part::High, shortfall: 0 });
        }
        Some(Self { item: step, distance: term.value, literals })
    }
}

/// A constant that one literal determines. Tensile builds these in a third register.
struct Term {
    value: i64,
    item: usize,
    literal: i64,
    is_negated: bool,
    is_magnitude: bool,
}

impl Term {
    /// The value that `source` has at `items[index]`, looking back over `reach` instructions.
    fn of(items: &[Item], index: usize, source: Location, reach: usize) -> Option<Self> {
        if let Location::Literal(bits) = source {
            let literal = i64::from(bits as i32);
            return Some(Self {
                value: literal,
                item: index,
                literal,
                is_negated: false,
                is_magnitude: false,
            });
        }
        let writer = (0..index)
            .rev()
            .take(reach)
            .take_while(|&index| !never_falls_through(&items[index]))
            .find(|&index| writes(&items[index], source))?;
        let instruction = items[writer].instruction.as_ref()?;
        let earlier = |source| Self::of(items, writer, source, reach - (index - writer));
        match (instruction.name(), location(instruction, Role::Src0)?, location(instruction, Role::Src1)) {
            ("s_mov_b32", source, _) => earlier(source),
            ("s_abs_i32", source, _) => {
                let term = Self { is_magnitude: true, ..earlier(source)? };
                Some(if term.value < 0 { term.negated() } else { term })
            }
            (name, source, Some(Location::Integer(more))) | (name, Location::Integer(more), Some(source))
                if ADD.contains(&name) =>
            {
                earlier(source).map(|term| Self { value: term.value + i64::from(more), ..term })
            }
            _ => None,
        }
    }

    fn negated(self) -> Self {
        Self { value: -self.value, is_negated: !self.is_negated, ..self }
    }
}

fn named<'a>(item: &'a Item, names: &[&str]) -> Option<&'a Instruction> {
    item.instruction.as_ref().filter(|instruction| names.contains(&instruction.name()))
}

fn location(instruction: &Instruction, role: Role) -> Option<Location> {
    Some(instruction.operand(role)?.location)
}

/// If `item` is one of `names` and has `register` as a source, its other source.
fn addend(item: &Item, names: &[&str], register: Location) -> Option<Location> {
    let instruction = named(item, names)?;
    match (location(instruction, Role::Src0)?, location(instruction, Role::Src1)?) {
        (first, second) if first == register => Some(second),
        (first, second) if second == register && names != SUBTRACT => Some(first),
        _ => None,
    }
}

fn high_half(low: Location) -> Option<Location> {
    match low {
        Location::Sgpr(index) => Some(Location::Sgpr(index + 1)),
        Location::Ttmp(index) => Some(Location::Ttmp(index + 1)),
        Location::Special(rj_isa::Special::VccLo) => Some(Location::Special(rj_isa::Special::VccHi)),
        _ => None,
    }
}

fn writes(item: &Item, register: Location) -> bool {
    let mut results =
        [Role::Dst, Role::CarryOut].into_iter().filter_map(|role| item.instruction.as_ref()?.operand(role));
    results.any(|result| match (result.location, register) {
        (Location::Sgpr(first), Location::Sgpr(index)) => index >= first && index - first < result.dwords,
        (location, _) => location == register,
    })
}
