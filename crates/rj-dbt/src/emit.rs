//! Adds bound code to a unit, with registers for its temporaries.

use std::rc::Rc;

use rj_analysis::Op;
use rj_isa::{Location, Special};
use rj_lane::ir::Scalar;
use rj_rewrite::{Class, Editor, Label, Refusal, Request, Result};
use smallvec::SmallVec;

use crate::bind::{Bound, Chunk};
use crate::code::{self, File};
use crate::plans::{Binding, Chunks, Line, Seats};

const SCC: Location = Location::Special(Special::Scc);
pub const CLASSES: [Class; 3] = [Class::Sgpr, Class::Vgpr, Class::Agpr];

/// For each [`File`], the first register and the number of those that are kept for temporaries.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Pools(pub [(u16, u16); 3]);

impl Pools {
    fn location(&self, file: File, offset: u16) -> Location {
        let index = self.0[file as usize].0 + offset;
        match file {
            File::Scalar => Location::Sgpr(index as u8),
            File::Vector => Location::Vgpr(index),
            File::Accumulation => Location::Agpr(index),
        }
    }
}

/// The host's code for one choice of temporaries.
enum Text {
    One(Rc<Op>),
    /// With an instruction for each [`Line::Seated`].
    Many(Rc<[Line]>, Box<[Rc<Op>]>),
}

/// What is added for an instruction.
pub struct Emission {
    /// Its code for the pools that it last took its temporaries from.
    settled: Option<Text>,
    pools: Pools,
    /// The size of each pool with which it never borrows.
    pub needs: [u16; 3],
    /// The code changes SCC, and the guest's instruction does not.
    spoils_scc: bool,
    pub scalar_results: u32,
    binding: Rc<Binding>,
    seats: Seats,
}

impl Emission {
    pub fn new(binding: Rc<Binding>, seats: Seats, guest: &Op) -> Self {
        let spoils_scc = binding.bound.writes_scc && !guest.uses().writes.contains(Scalar::SCC);
        let ([scalars, vectors, accumulators], scalar_results) =
            (binding.bound.layout.needs, binding.bound.scalar_results);
        let needs = [scalars + u16::from(spoils_scc), vectors, accumulators];
        Self { settled: None, pools: Pools::default(), needs, spoils_scc, scalar_results, binding, seats }
    }

    pub fn of_prologue(bound: Bound) -> Self {
        let (needs, seats) = (bound.layout.needs, Seats::default());
        let binding = Rc::new(Binding::new(bound, seats));
        Self {
            settled: None,
            pools: Pools::default(),
            needs,
            spoils_scc: false,
            scalar_results: 0,
            binding,
            seats,
        }
    }

    pub fn is_of(&self, binding: &Rc<Binding>, seats: &Seats) -> bool {
        Rc::ptr_eq(&self.binding, binding) && self.seats == *seats
    }

    /// Adds all of the code, but for a last instruction that transfers control, which it gives.
    #[inline]
    pub fn emit(&mut self, editor: &mut Editor, pools: &Pools, transfers: bool) -> Result<Option<Rc<Op>>> {
        match &self.settled {
            Some(text)
                if (self.needs == [0; 3] || self.pools == *pools)
                    && (!self.spoils_scc || editor.is_dead(SCC)) =>
            {
                Ok(text.add(editor, transfers))
            }
            _ => self.emit_with_care(editor, pools, transfers),
        }
    }

    fn emit_with_care(
        &mut self,
        editor: &mut Editor,
        pools: &Pools,
        transfers: bool,
    ) -> Result<Option<Rc<Op>>> {
        let (bound, needs) = (&self.binding.bound, self.binding.bound.layout.needs);
        if transfers && !bound.layout.chunks.is_empty() {
            return Err(Refusal::Pass("a jump's address is in registers that the host lacks".into()));
        }
        let keeps_scc = self.spoils_scc && !editor.is_dead(SCC);
        if (0..3).any(|file| needs[file] + u16::from(keeps_scc && file == 0) > pools.0[file].1) {
            let chunks = borrow(editor, bound, pools, keeps_scc)?;
            return Ok(self.text(&chunks, editor)?.add(editor, transfers));
        }
        let text = match self.settled.take().filter(|_| self.pools == *pools) {
            Some(text) => text,
            None => {
                let chunks = bound.layout.chunks.iter().map(|chunk| pools.location(chunk.file, chunk.offset));
                self.text(&chunks.collect::<Chunks>(), editor)?
            }
        };
        let saved_scc = keeps_scc.then(|| pools.location(File::Scalar, needs[0]));
        saved_scc.into_iter().for_each(|saved| editor.copy(SCC, saved));
        let last = text.add(editor, transfers);
        saved_scc.into_iter().for_each(|saved| editor.copy(saved, SCC));
        (self.settled, self.pools) = (Some(text), *pools);
        Ok(last)
    }

    fn text(&self, chunks: &[Location], editor: &mut Editor) -> Result<Text> {
        let lines = self.binding.lines(chunks, editor).map_err(Refusal::Pass)?;
        let mut seat = |line: &Line| match line {
            Line::Seated(seated) => {
                Some(seated.at(&self.seats).map(|moved| editor.op(&moved)).map_err(Refusal::Pass))
            }
            _ => None,
        };
        match &lines[..] {
            [Line::Op(op)] => Ok(Text::One(op.clone())),
            [line] if let Some(op) = seat(line) => op.map(Text::One),
            _ => lines.iter().filter_map(seat).collect::<Result<_>>().map(|seated| Text::Many(lines, seated)),
        }
    }
}

impl Text {
    #[inline]
    fn add(&self, editor: &mut Editor, transfers: bool) -> Option<Rc<Op>> {
        match self {
            Self::One(op) if transfers => Some(op.clone()),
            Self::One(op) => {
                editor.push(op.clone(), true);
                None
            }
            Self::Many(lines, seated) => add_lines(editor, lines, seated, transfers),
        }
    }
}

fn add_lines(editor: &mut Editor, lines: &[Line], seated: &[Rc<Op>], transfers: bool) -> Option<Rc<Op>> {
    let (last, lines) = match lines.split_last() {
        Some((Line::Op(last), earlier)) if transfers => (Some(last.clone()), earlier),
        Some((Line::Seated(_), earlier)) if transfers => (seated.last().cloned(), earlier),
        _ => (None, lines),
    };
    let (mut seated, mut labels) = (seated.iter(), SmallVec::<[Label; 4]>::new());
    let mut label = |editor: &mut Editor, label: code::Label| {
        labels.resize_with(labels.len().max(usize::from(label.0) + 1), || editor.label());
        labels[usize::from(label.0)]
    };
    for line in lines {
        match *line {
            Line::Op(ref op) => editor.push(op.clone(), false),
            Line::Seated(_) => editor.push(seated.next().expect("each has one").clone(), false),
            Line::Call(ref call) => editor.call_subroutine(call.0.clone(), &call.1),
            Line::Label(own) => {
                let label = label(editor, own);
                editor.place(label)
            }
            Line::Branch(name, own) => {
                let label = label(editor, own);
                editor.branch(name, label)
            }
            Line::Wait(wait) => editor.wait(wait),
        }
    }
    last
}

/// Takes the temporaries that the pools have no room for from the broker, until the pass's call returns.
fn borrow(editor: &mut Editor, bound: &Bound, pools: &Pools, keeps_scc: bool) -> Result<Chunks> {
    let reserve = |chunk: &Chunk| {
        if chunk.offset + u16::from(chunk.dwords) <= pools.0[chunk.file as usize].1 {
            return Ok(pools.location(chunk.file, chunk.offset));
        }
        let request = Request::new(CLASSES[chunk.file as usize]).count(chunk.dwords);
        Ok(editor.reserve(if bound.in_all_lanes { request.in_all_lanes() } else { request })?.location())
    };
    let locations = bound.layout.chunks.iter().map(reserve).collect::<Result<_>>()?;
    if keeps_scc {
        editor.reserve(Request::new(Class::Scc))?;
    }
    Ok(locations)
}
