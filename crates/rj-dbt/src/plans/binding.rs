//! Bound code as the host's instructions, for one choice of temporaries and any seats of the same classes.

use std::cell::RefCell;
use std::rc::Rc;

use rj_analysis::Op;
use rj_analysis::effects::Flow;
use rj_analysis::waits::Wait;
use rj_isa::{Field, Instruction, Location, Role};
use rj_rewrite::{Editor, Sequence, next_location};
use smallvec::SmallVec;

use super::seats::{Seat, Seats};
use crate::bind::{Bound, Chunk};
use crate::code::{Arg, Item, Label, Place, Result, Step};

/// How many choices of temporaries are kept.
const VARIANTS: usize = 16;

pub struct Binding {
    pub bound: Bound,
    /// Those of the instruction that it was bound for. There are none if it serves no other.
    seats: Seats,
    variants: RefCell<SmallVec<[Variant; 1]>>,
    /// Its instructions as they were last encoded anew, and with which temporaries.
    models: RefCell<(Chunks, Vec<Instruction>)>,
}

type Variant = (Chunks, Rc<[Line]>);

/// The first register of each chunk of temporaries.
pub type Chunks = SmallVec<[Location; 4]>;

pub enum Line {
    Op(Rc<Op>),
    /// An instruction that names some of the guest's operands.
    Seated(Box<Seated>),
    /// An `s_call`, and the code that it runs.
    Call(Box<(Rc<Op>, Sequence)>),
    Label(Label),
    Branch(&'static str, Label),
    Wait(Wait),
}

pub struct Seated {
    model: Instruction,
    /// What names which dword of which operand. With no role it is the offset in scratch memory.
    references: SmallVec<[(Option<Role>, u8, u8); 4]>,
}

impl Seated {
    pub fn at(&self, seats: &Seats) -> Result<Instruction> {
        let moved = |instruction: Instruction, &(role, operand, dword): &(Option<Role>, u8, u8)| {
            let seat = seats.0[usize::from(operand)]?;
            match role {
                Some(role) => instruction.renumbered(role, seat.register(dword)?),
                None => instruction.with_offset(4 * (i32::from(seat.first) + i32::from(dword))),
            }
        };
        let instruction = self.references.iter().try_fold(self.model, moved);
        instruction.ok_or_else(|| format!("{} cannot have these operands", self.model.name()))
    }
}

impl Binding {
    pub fn new(bound: Bound, seats: Seats) -> Self {
        Self { bound, seats, variants: RefCell::default(), models: RefCell::default() }
    }

    #[inline]
    pub fn lines(&self, chunks: &[Location], editor: &mut Editor) -> Result<Rc<[Line]>> {
        if let Some(known) = self.variants.borrow().iter().rfind(|known| known.0[..] == *chunks) {
            return Ok(known.1.clone());
        }
        let (lines, mut variants) = (self.encode(chunks, editor)?, self.variants.borrow_mut());
        if variants.len() == VARIANTS {
            variants.remove(0);
        }
        variants.push((chunks.into(), lines.clone()));
        Ok(lines)
    }

    fn references(&self, step: usize, item: &Item) -> SmallVec<[(Option<Role>, u8, u8); 4]> {
        let registers = item.operands.iter().filter_map(|&(role, arg)| match arg.place {
            Place::Host(location) => Some((Some(role), Seat::of_register(location, 1)?)),
            _ => None,
        });
        let offset =
            item.fields.iter().find(|field| field.0 == Field::Offset && self.bound.exiles.contains(&step));
        let in_memory = offset.and_then(|field| Some((None, Seat::in_memory(field.1 as u32, 1)?)));
        let refer = |(role, seat)| self.seats.find(seat).map(|(operand, dword)| (role, operand, dword));
        registers.chain(in_memory).filter_map(refer).collect()
    }

    #[cold]
    fn encode(&self, chunks: &[Location], editor: &mut Editor) -> Result<Rc<[Line]>> {
        let Bound { program, forms, layout, .. } = &self.bound;
        let location = |place| match place {
            Place::Host(location) => location,
            Place::Temporary { id, dword, .. } => {
                let (chunk, within) = layout.places[usize::from(id)];
                next_location(chunks[usize::from(chunk)], within + dword)
            }
            Place::Guest(_) | Place::Constant(_) => unreachable!("binding has placed it"),
        };
        let class =
            |(chunk, &first): (&Chunk, &Location)| Seat::of_register(first, chunk.dwords).map(Seat::class);
        let (known, models) = &mut *self.models.borrow_mut();
        if !layout.chunks.iter().zip(&*known).map(class).eq(layout.chunks.iter().zip(chunks).map(class)) {
            (*known, *models) = (chunks.into(), Vec::new());
        }
        let (mut forms, mut lines) = (forms.iter().enumerate(), Vec::with_capacity(program.steps.len()));
        for (index, step) in program.steps.iter().enumerate() {
            lines.push(match *step {
                Step::Do(ref item) => {
                    let (number, form) = forms.next().expect("each has one");
                    let renumber = |model: Instruction, &(role, arg): &(Role, Arg)| match arg.place {
                        Place::Temporary { .. } => model.renumbered(role, location(arg.place)),
                        _ => Some(model),
                    };
                    let operands = || {
                        Vec::from_iter(item.operands.iter().map(|&(role, arg)| (role, location(arg.place))))
                    };
                    let model =
                        models.get(number).and_then(|&model| item.operands.iter().try_fold(model, renumber));
                    let model = model.or_else(|| form.encode(&operands(), &item.fields));
                    let model = model
                        .ok_or_else(|| format!("{} cannot have the operands {:?}", item.name, operands()))?;
                    models.extend((number == models.len()).then_some(model));
                    match self.references(index, item) {
                        references if references.is_empty() => Line::Op(editor.op(&model)),
                        references => Line::Seated(Box::new(Seated { model, references })),
                    }
                }
                Step::Encoded(ref instruction) => Line::Op(editor.op(instruction)),
                Step::Label(label) => Line::Label(label),
                Step::Branch(name, label) => Line::Branch(name, label),
                Step::Wait(wait) => Line::Wait(wait),
                Step::Both(_) | Step::Copy { .. } => unreachable!("binding has replaced it"),
            });
        }
        Ok(fold_subroutine(lines, editor)?.into())
    }
}

/// Makes one line of an [outlined](super::outline) stretch, which lies between a call and a return.
fn fold_subroutine(mut lines: Vec<Line>, editor: &mut Editor) -> Result<Vec<Line>> {
    let transfers =
        |line: &Line| matches!(line, Line::Op(op) if matches!(op.flow, Flow::Call(_) | Flow::Indirect));
    let (Some(start), Some(end)) = (lines.iter().position(transfers), lines.iter().rposition(transfers))
    else {
        return Ok(lines);
    };
    if start == end {
        return Ok(lines);
    }
    let mut code = Vec::new();
    for line in lines.drain(start..=end) {
        match line {
            Line::Op(op) => code.push(op),
            Line::Wait(wait) => code.extend_from_slice(&editor.ops_of(wait)),
            _ => return Err("its subroutine does not run straight through".into()),
        }
    }
    lines.insert(start, Line::Call(Box::new((code[0].clone(), code[1..].into()))));
    Ok(lines)
}
