//! Makes a guest's product out of the host's matrix instructions.
//!
//! The sums never move. The host's rows and columns are named after the guest's results that lie in their lanes,
//! and A and B are shuffled to match. The terms can come in any order, so each group of lanes takes those that it
//! already holds.

use rj_lane::matrix::{Element, Part};
use rj_lane::ops::PureOp;

use super::factors::{Factors, Term, Wanted};
use super::instructions::Product;
use super::shuffle::{Bits, Shuffler};
use super::{Index, compute, contents};
use crate::code::{Arg, Code};

/// A block, and a row or column of it.
type Line = (usize, usize);

struct Tiler<'a> {
    product: &'a Product,
    /// What the host wants in A, and alike in B.
    slots: Vec<Vec<Index>>,
    /// Each group of the host's lanes has an equal share.
    terms: Vec<Term>,
    share: usize,
}

pub(super) fn multiply(
    code: &mut Code,
    product: &Product,
    factors: &mut Factors,
    addends: &[Arg],
) -> Vec<Arg> {
    let (guest, host) = (factors.matrix, &product.matrix);
    let terms = factors.terms(!product.is_direct);
    let tiler =
        Tiler { product, slots: contents(host, Part::A), share: terms.len() / product.groups(), terms };
    let steps = tiler.share.div_ceil(tiler.slots.len());
    let (results, places) = (contents(guest, Part::C), contents(host, Part::C));
    // Every tile with the same columns uses the same B.
    let mut known_b: Vec<((Line, usize), Arg)> = Vec::new();
    let mut sums = Vec::new();
    for (results, addends) in results.chunks(places.len()).zip(addends.chunks(host.arguments(Part::C).len()))
    {
        let mut rows = vec![(0, 0); host.size];
        for (results, places) in results.iter().zip(&places) {
            for (place, result) in places.iter().zip(results.iter().cycle()) {
                rows[place.at] = (result.block, result.at);
            }
        }
        // The lanes of a larger product hold several tiles' columns. Each tile is made in all, and kept in its own.
        let mut tiles: Vec<(Line, u64, Arg)> = Vec::new();
        let addend = match addends.iter().all(|addend| addend.as_constant() == Some(0)) {
            true => Arg::constant(0, addends.len() as u8),
            false => code.tuple(addends),
        };
        for (lane, result) in results[0].iter().enumerate() {
            let first = (result.block, result.line / host.size * host.size);
            match tiles.iter_mut().find(|tile| tile.0 == first) {
                Some(tile) => tile.1 |= 1 << lane,
                None => tiles.push((first, 1 << lane, addend)),
            }
        }
        for step in 0..steps {
            let a = tiler.operand(code, factors, Part::A, step, |line| rows[line]);
            for (first, _, sum) in &mut tiles {
                let known = known_b.iter().find(|known| known.0 == (*first, step)).map(|known| known.1);
                let b = known.unwrap_or_else(|| {
                    tiler.operand(code, factors, Part::B, step, |line| (first.0, first.1 + line))
                });
                known_b.push(((*first, step), b));
                *sum = product.emit(code, a, b, *sum);
            }
        }
        for dword in 0..addends.len() as u8 {
            let others = tiles[1..].iter();
            let sum = others.fold(tiles[0].2.dword(dword), |others, tile| {
                factors.shuffler.choose(code, tile.1, tile.2.dword(dword), others)
            });
            sums.push(sum);
        }
    }
    sums
}

impl Tiler<'_> {
    /// The host's A or B for one step along the depth. `lines` gives the guest's line for each of the host's.
    fn operand(
        &self,
        code: &mut Code,
        factors: &mut Factors,
        part: Part,
        step: usize,
        lines: impl Fn(usize) -> Line,
    ) -> Arg {
        let host = &self.product.matrix;
        let wanted_in = |slot: usize| -> Vec<Wanted> {
            let wanted = |index: &Index| {
                let (group, (block, line)) =
                    (host.place(Part::A, 0, 0, index.at).lane / host.size, lines(index.line));
                Wanted { block, line, term: self.terms[group * self.share + step * self.slots.len() + slot] }
            };
            self.slots[slot].iter().map(wanted).collect()
        };
        // Slots beyond the last term are zero in both factors.
        let wanted: Vec<_> =
            (0..self.slots.len().min(self.share - step * self.slots.len())).map(wanted_in).collect();
        let element = host.element(part);
        let mut dwords = Vec::new();
        for wanted in wanted.chunks((32 / element.bits()).max(if self.product.is_direct { 1 } else { 2 })) {
            match element {
                Element::F64 => {
                    dwords.extend([0, 1].map(|dword| factors.bits(code, part, &wanted[0], dword).word))
                }
                _ if self.product.is_direct => {
                    let elements: Vec<_> =
                        wanted.iter().map(|wanted| factors.bits(code, part, wanted, 0)).collect();
                    dwords.push(pack(code, &elements));
                }
                Element::F32 => dwords.extend(factors.values(code, part, wanted)),
                Element::F16 if let Some(halves) = factors.halves(code, part, wanted) => {
                    dwords.push(halves.corrected(code, &mut factors.shuffler))
                }
                _ => {
                    let values = factors.values(code, part, wanted);
                    let pair = [values[0], values.get(1).copied().unwrap_or(0.into())];
                    dwords.push(narrow(code, &mut factors.shuffler, element, pair));
                }
            }
        }
        dwords.resize(host.arguments(part).len(), 0.into());
        code.tuple(&dwords)
    }
}

/// Puts elements side by side, from the lowest bit, with zeros above them.
fn pack(code: &mut Code, elements: &[Bits]) -> Arg {
    let Bits { word, width, .. } = elements[0];
    let in_place = (0..32 / width).map(|index| Bits { word, offset: index * width, width });
    if in_place.eq(elements.iter().copied()) {
        return word;
    }
    (0..).zip(elements).fold(0.into(), |packed, (index, element)| {
        let bits = element.extract(code);
        let bits = compute(code, PureOp::Shl, &[bits, (index * width).into()]);
        compute(code, PureOp::Or, &[packed, bits])
    })
}

/// Packs two `f32`s that a 16-bit type holds exactly.
fn narrow(code: &mut Code, shuffler: &mut Shuffler, element: Element, [low, high]: [Arg; 2]) -> Arg {
    match element {
        Element::F16 => code.compute("v_cvt_pkrtz_f16_f32|v_cvt_pk_rtz_f16_f32", 1, &[low, high], &[]),
        _ => {
            let upper_halves = shuffler.constant(code, 0x0706_0302);
            compute(code, PureOp::PermuteBytes, &[high, low, upper_halves])
        }
    }
}
