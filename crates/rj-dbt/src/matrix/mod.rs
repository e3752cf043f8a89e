//! Matrix products and transposing loads that the host lacks, or lays out otherwise.
//!
//! Every shuffle is derived from the layout tables of [`rj_lane::matrix`], so nothing here is about one pair of
//! targets. The lifter has applied the modifiers, and all lanes are active.

mod factors;
mod halves;
mod instructions;
mod plain;
mod shuffle;
mod tiles;

use rj_lane::ir::Helper;
use rj_lane::matrix::{Element, Matrix, Part, Place, Transpose};
use rj_lane::ops::PureOp;
use smallvec::SmallVec;

use self::factors::Factors;
use self::instructions::Product;
use self::shuffle::Shuffler;
use crate::code::{Arg, Code};
use crate::lower::Val;

/// The results of a [`Helper::Matrix`] or a [`Helper::Transpose`]. Sums of integers are given as integers, to which
/// the lane IR would convert them next.
pub fn helper(code: &mut Code, helper: &Helper, arguments: &[Val]) -> Vec<Val> {
    let arguments: Vec<_> = arguments.iter().map(|&argument| code.word(argument)).collect();
    let results = match helper {
        Helper::Matrix(matrix) => multiply(code, matrix, &arguments),
        Helper::Transpose(transpose) => transposed(code, transpose, &arguments),
        _ => unreachable!("the others have lowerings of their own"),
    };
    results.into_iter().map(Val::from).collect()
}

/// [`Code::pure`], on whole registers.
fn compute(code: &mut Code, op: PureOp, arguments: &[Arg]) -> Arg {
    let result = code.pure(op, &arguments.iter().copied().map(Val::from).collect::<SmallVec<[_; 3]>>());
    code.whole(result)
}

fn multiply(code: &mut Code, matrix: &Matrix, arguments: &[Arg]) -> Vec<Arg> {
    let (mut factors, addends) = (Factors::new(matrix, arguments), &arguments[matrix.arguments(Part::C)]);
    let product = Product::choose(code, matrix);
    let sums = match &product {
        Some(product) => tiles::multiply(code, product, &mut factors, addends),
        None => plain::multiply(code, &mut factors, addends),
    };
    match sums_integers(matrix) && !product.is_some_and(|product| sums_integers(&product.matrix)) {
        true => sums.into_iter().map(|sum| compute(code, PureOp::SFromF32, &[sum])).collect(),
        false => sums,
    }
}

pub fn sums_integers(matrix: &Matrix) -> bool {
    matches!(matrix.elements[0], Element::Integer { .. })
}

fn transposed(code: &mut Code, transpose: &Transpose, rows: &[Arg]) -> Vec<Arg> {
    let (Transpose { bits, count, .. }, mut shuffler) = (*transpose, Shuffler::new(rows));
    let mut results: Vec<Arg> = vec![0.into(); rows.len()];
    for row in 0..count {
        let place = |lane| Place { lane: transpose.source(lane / count, row), bit: lane % count * bits };
        let places: Vec<_> = (0..code.rules.wave.lanes()).map(place).collect();
        let element = shuffler.field(code, 0, &places, bits).extract(code);
        let (dword, offset) = (row * bits / 32, (row * bits % 32) as u32);
        let low = compute(code, PureOp::Shl, &[element, offset.into()]);
        results[dword] = compute(code, PureOp::Or, &[results[dword], low]);
        if offset + bits as u32 > 32 {
            results[dword + 1] = compute(code, PureOp::Shr, &[element, (32 - offset).into()]);
        }
    }
    results
}

/// An element of a part: see [`Matrix::place`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Index {
    block: usize,
    line: usize,
    at: usize,
}

/// The inverse of [`Matrix::place`]: for each of a lane's elements in turn, what every lane holds there.
fn contents(matrix: &Matrix, part: Part) -> Vec<Vec<Index>> {
    let (bits, lanes) = (matrix.element(part).bits(), matrix.wave.lanes());
    let mut slots = vec![vec![None; lanes]; matrix.lane_bits(part) / bits];
    for (block, line) in (0..matrix.blocks).flat_map(|block| (0..matrix.size).map(move |line| (block, line)))
    {
        for at in 0..matrix.line_length(part) {
            let Place { lane, bit } = matrix.place(part, block, line, at);
            slots[bit / bits][lane] = Some(Index { block, line, at });
        }
    }
    // The lanes that have no place of their own repeat the first ones.
    let fill = |slot: Vec<Option<Index>>| {
        (0..lanes).map(|lane| slot[lane].or(slot[lane % matrix.size]).unwrap_or_default()).collect()
    };
    slots.into_iter().map(fill).collect()
}
