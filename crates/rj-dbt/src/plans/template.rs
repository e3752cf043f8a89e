//! Translates once the instructions that differ only in their registers' numbers.

use std::rc::Rc;

use rj_analysis::effects::Flow;
use rj_analysis::{Addressing, Op};
use rj_isa::{Field, Location};
use rj_lane::ir::{Register, Scalar};

use super::Setting;
use super::outline::outline;
use crate::bind::{Layout, READ_INDEXED, WRITE_INDEXED};
use crate::code::{self, Arg, Code, Place, Program, Result, Step};
use crate::placement::Usage;
use crate::select;

/// An instruction with more numbered operands has a template of its own.
pub const MOST_OPERANDS: usize = 6;

/// The numbered registers of an instruction: each operand's first one, by a number that serves for both files.
#[derive(Clone, Copy, Default)]
pub struct Operands {
    firsts: [u16; MOST_OPERANDS],
    /// Zero after the last.
    dwords: [u8; MOST_OPERANDS],
}

const FIRST_VECTOR: u16 = 256;

fn number(place: Place) -> Option<u16> {
    match place {
        Place::Guest(Register::Scalar(scalar)) => Some(scalar.index() as u16),
        Place::Guest(Register::Vector(index)) => Some(FIRST_VECTOR + index),
        _ => None,
    }
}

impl Operands {
    #[inline]
    fn get(&self, place: usize) -> Arg {
        let register = match self.firsts[place].checked_sub(FIRST_VECTOR) {
            Some(index) => Register::Vector(index),
            None => Scalar::sgpr(self.firsts[place] as u8).into(),
        };
        Arg { place: Place::Guest(register), dwords: self.dwords[place] }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Arg> {
        (0..MOST_OPERANDS).take_while(|&place| self.dwords[place] != 0).map(|place| self.get(place))
    }

    /// The first operand that has the register at which `arg` starts, and how far into the operand that is.
    pub fn find(&self, arg: Arg) -> Option<(usize, u8)> {
        let own = number(arg.place)?;
        let within = |place: usize| u8::try_from(own.checked_sub(self.firsts[place])?).ok();
        (0..MOST_OPERANDS)
            .find_map(|place| Some((place, within(place).filter(|&dword| dword < self.dwords[place])?)))
    }
}

/// What instructions must agree in to share a template.
#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    words: [u32; 5],
    context: u32,
    addressing: Addressing,
    transfers: bool,
    /// A bit for each operand, and for those that are numbered, whether they are vector ones.
    kinds: u32,
    /// For each two of those, how far apart they start, if they overlap or touch.
    distances: [i8; MOST_OPERANDS * (MOST_OPERANDS - 1) / 2],
}

impl Key {
    /// `context` stands for all but the instruction that its translation depends on. An instruction that shares no
    /// template has no operands here.
    pub fn of(op: &Op, context: u32) -> (Self, Operands) {
        let instruction = &op.instruction;
        let (mut operands, mut count, mut kinds) = (Operands::default(), 0, 0);
        let mut is_apart = instruction.dual().is_some() || op.addressing.may_index;
        // A branch's distance is for the rewriter to fill in.
        let ignored: &[Field] =
            if matches!(op.flow, Flow::Jump(_) | Flow::Branch(_)) { &[Field::Simm16] } else { &[] };
        let mut words = instruction.words_without(ignored, |role, operand| {
            let is_numbered =
                matches!(operand.location, Location::Sgpr(_) | Location::Vgpr(_) | Location::Agpr(_));
            kinds = kinds << 2 | u32::from(is_numbered);
            if let Some(first) =
                is_numbered.then(|| number(code::place(instruction, op.addressing, role, operand))).flatten()
            {
                kinds |= u32::from(first >= FIRST_VECTOR) << 1;
                // The halves of a true16 operand may be bits of its number, and the last SGPR touches VCC.
                is_apart |= count == MOST_OPERANDS
                    || operand.half.is_some()
                    || first + u16::from(operand.dwords) == Scalar::SGPRS.into();
                let place = count % MOST_OPERANDS;
                (operands.firsts[place], operands.dwords[place], count) = (first, operand.dwords, count + 1);
            }
            is_numbered
        });
        if is_apart {
            (words, operands, count) = (instruction.words_without(&[], |_, _| false), Operands::default(), 0);
            kinds = u32::MAX;
        }
        let (mut distances, mut pair) = ([i8::MAX; _], 0);
        for second in 1..count {
            for first in 0..second {
                let distance = operands.firsts[second] as i16 - operands.firsts[first] as i16;
                if (-i16::from(operands.dwords[second])..=operands.dwords[first].into()).contains(&distance) {
                    distances[pair] = distance as i8;
                }
                pair += 1;
            }
        }
        let transfers = op.flow != Flow::Next;
        (Self { words, context, addressing: op.addressing, transfers, kinds, distances }, operands)
    }
}

/// The virtual code of the first instruction that had a key.
pub struct Template {
    operands: Operands,
    has_scratch_descriptor: bool,
    program: Result<Program>,
    /// The registers that it names besides its operands.
    pub usage: Usage,
    /// It touches registers that it does not name.
    pub indexes_vectors: bool,
    pub indexes_scalars: bool,
    /// How many VGPRs its temporaries take, and with its operands if none of those is in a register.
    pub temporaries: u16,
    pub with_operands: u16,
    pub scalar_temporaries: u16,
}

fn program(setting: &Setting, op: &Op, has_scratch_descriptor: bool, may_keep: bool) -> Result<Program> {
    let mut code = Code::new(&setting.machine, &setting.rules);
    (code.addressing, code.has_scratch_descriptor) = (op.addressing, has_scratch_descriptor);
    if !select::keep(&mut code, op, may_keep)? {
        select::replace(&mut code, op)?;
    }
    code.finish()
}

impl Template {
    pub fn new(setting: &Setting, op: &Rc<Op>, operands: Operands, has_scratch_descriptor: bool) -> Self {
        let program = program(setting, op, has_scratch_descriptor, true)
            .map(|whole| outline(&whole, op, &operands, &setting.machine).unwrap_or(whole));
        let (mut usage, mut indexes_vectors, mut indexes_scalars) = (Usage::default(), false, false);
        let mut widest = 0;
        for step in program.iter().flat_map(|program| &program.steps) {
            let mut dwords = 0;
            step.visit(|arg, _| {
                if operands.find(arg).is_none() {
                    usage.add(arg, setting.rules.guest);
                }
                dwords += if arg.is_vector() { u16::from(arg.dwords.next_power_of_two()) } else { 0 };
            });
            widest = widest.max(dwords);
            if let Step::Do(item) = step {
                indexes_vectors |= item.name == READ_INDEXED || item.name == WRITE_INDEXED;
                indexes_scalars |= item.name.starts_with("s_movrel");
            }
        }
        let [scalar_temporaries, temporaries, _] =
            program.as_ref().map_or([0; 3], |program| Layout::of(program).needs);
        let with_operands = temporaries + widest;
        Self {
            operands,
            has_scratch_descriptor,
            program,
            usage,
            indexes_vectors,
            indexes_scalars,
            temporaries,
            with_operands,
            scalar_temporaries,
        }
    }

    /// The code of an instruction with its key.
    pub fn program_for(&self, operands: &Operands) -> Result<Program> {
        let mut program = self.program.clone()?;
        program.rename(|arg| {
            if let Some((place, dword)) = self.operands.find(*arg) {
                *arg = operands.get(place).part(dword, arg.dwords);
            }
        });
        Ok(program)
    }

    /// Likewise, where the host has the instruction, but not with its operands.
    pub fn lowered(&self, setting: &Setting, op: &Op) -> Result<Program> {
        program(setting, op, self.has_scratch_descriptor, false)
    }
}
