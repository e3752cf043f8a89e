//! Fetches the elements of A and B for the lanes that want them, as they are or as `f32`s.

use rj_lane::matrix::{Element, Matrix, Part, Place};
use rj_lane::ops::PureOp;

use super::halves::Halves;
use super::shuffle::{Bits, Shuffler};
use super::{Index, compute};
use crate::code::{Arg, Code};

/// One of the products that are summed for each result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub depth: usize,
    /// A sparse A holds two elements for every four depths, and either may be at this one. Each gets a term.
    pub candidate: usize,
}

/// What a lane wants: a term's element of a row of A, or of a column of B.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wanted {
    pub block: usize,
    pub line: usize,
    pub term: Term,
}

pub(super) struct Factors<'a> {
    pub matrix: &'a Matrix,
    /// Where each of [`Part::ALL`] starts among the arguments.
    starts: [usize; 6],
    pub shuffler: Shuffler,
    /// For small floats: a scale, with the correction that turns an `f16` with their bits into their value.
    multipliers: Vec<((Arg, u32), Arg)>,
}

impl<'a> Factors<'a> {
    pub fn new(matrix: &'a Matrix, arguments: &[Arg]) -> Self {
        let starts = Part::ALL.map(|part| matrix.arguments(part).start);
        Self { matrix, starts, shuffler: Shuffler::new(arguments), multipliers: Vec::new() }
    }

    /// All terms, lane by lane and register by register. With `in_pairs`, those that [`Self::values`] can
    /// convert together are neighbours.
    pub fn terms(&self, in_pairs: bool) -> Vec<Term> {
        let matrix = self.matrix;
        let candidates =
            |depth| (0..1 + usize::from(matrix.sparse)).map(move |candidate| Term { depth, candidate });
        let mut terms: Vec<_> = (0..matrix.depth).flat_map(candidates).collect();
        let in_pairs = in_pairs && matrix.elements[1].bits().is_power_of_two();
        terms.sort_by_cached_key(|term| {
            let Place { lane, bit } = matrix.place(Part::B, 0, 0, term.depth);
            (lane, bit / 32, term.candidate, if in_pairs { bit % 16 } else { 0 }, bit)
        });
        terms
    }

    fn fetch(
        &mut self,
        code: &mut Code,
        part: Part,
        indices: impl Iterator<Item = Index>,
        dword: usize,
    ) -> Bits {
        let places: Vec<_> =
            indices.map(|Index { block, line, at }| self.matrix.place(part, block, line, at)).collect();
        self.shuffler.field(
            code,
            self.starts[part as usize] + dword,
            &places,
            self.matrix.element(part).bits().min(32),
        )
    }

    /// A dword of the element that each lane wants. `part` may also be that of its index or its scale.
    pub fn bits(&mut self, code: &mut Code, part: Part, wanted: &[Wanted], dword: usize) -> Bits {
        let Matrix { sparse, scales, .. } = *self.matrix;
        let index = |&Wanted { block, line, term }: &Wanted| {
            let at = match (part, scales) {
                (Part::A | Part::Index, _) if sparse => term.depth / 4 * 2 + term.candidate,
                (Part::ScaleA | Part::ScaleB, Some(scales)) => term.depth / scales.run,
                _ => term.depth,
            };
            Index { block, line, at }
        };
        self.fetch(code, part, wanted.iter().map(index), dword)
    }

    /// One or two small floats for each lane, without their scales.
    pub fn halves(&mut self, code: &mut Code, part: Part, wanted: &[Vec<Wanted>]) -> Option<Halves> {
        let Element::Small(format) = self.matrix.element(part) else { return None };
        let bits = [&wanted[0], &wanted[wanted.len() - 1]].map(|wanted| self.bits(code, part, wanted, 0));
        Some(Halves::of(code, &mut self.shuffler, format, bits))
    }

    /// One or two elements for each lane, as `f32`s with their scales applied.
    pub fn values(&mut self, code: &mut Code, part: Part, wanted: &[Vec<Wanted>]) -> Vec<Arg> {
        let halves = self.halves(code, part, wanted);
        let finish = |(which, wanted): (usize, &Vec<Wanted>)| {
            let value = match &halves {
                Some(halves) => {
                    let multiplier = self.multiplier(code, part, wanted, halves.excess);
                    halves.times(code, which, multiplier)
                }
                None => {
                    let bits = self.bits(code, part, wanted, 0);
                    value(code, self.matrix.element(part), bits)
                }
            };
            if !self.matrix.sparse || part != Part::A {
                return value;
            }
            let index = self.bits(code, Part::Index, wanted, 0).extract(code);
            let place = code.lanes(|lane| (wanted[lane as usize % wanted.len()].term.depth % 4) as u32);
            let is_here = code.apply(PureOp::Eq, index, place);
            code.select(is_here, value, 0).low_half()
        };
        wanted.iter().enumerate().map(finish).collect()
    }

    /// Each lane's scale times `2^excess`.
    fn multiplier(&mut self, code: &mut Code, part: Part, wanted: &[Wanted], excess: u32) -> Arg {
        let correction = (127 + excess) << 23;
        if self.matrix.scales.is_none() {
            return self.shuffler.constant(code, correction);
        }
        let scale =
            self.bits(code, if part == Part::A { Part::ScaleA } else { Part::ScaleB }, wanted, 0).word;
        let known = self.multipliers.iter().find(|known| known.0 == (scale, excess)).map(|known| known.1);
        known.unwrap_or_else(|| {
            let multiplier = compute(code, PureOp::MulF32, &[correction.into(), scale]);
            self.multipliers.push(((scale, excess), multiplier));
            multiplier
        })
    }
}

fn value(code: &mut Code, element: Element, bits: Bits) -> Arg {
    let Bits { word, offset, width } = bits;
    match element {
        Element::F32 | Element::F64 => word,
        Element::F16 => {
            let half = bits.at(code, 0);
            compute(code, PureOp::F32FromF16, &[half])
        }
        Element::Bf16 if offset == 0 => bits.at(code, 16),
        Element::Bf16 => compute(code, PureOp::And, &[word, 0xffff_0000.into()]),
        Element::Small(_) => unreachable!("they come in pairs"),
        Element::Integer { signed, .. } => {
            let extract = if signed { PureOp::ExtractS } else { PureOp::ExtractU };
            let integer = compute(code, extract, &[word, offset.into(), width.into()]);
            compute(code, PureOp::F32FromS, &[integer])
        }
    }
}
