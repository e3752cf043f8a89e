//! The micro-kernels, which add the product of two panels to a tile of the result.

use rj_lane::matrix::{Matrix, Part};

use super::panels::{Row, Source, part};
use crate::frame::OutputSpan;

/// With 16 columns, eight AVX2 registers: as many sums as keep two FMA units busy.
pub const TILE_ROWS: usize = 4;

type Sums<const N: usize> = [[f32; N]; TILE_ROWS];

pub struct Tile {
    /// The first row of each panel, among those of its operand.
    pub a: usize,
    pub b: usize,
    pub index: usize,
    pub scales: [usize; 2],
    /// The first row and column, as lines of their panels.
    pub row: usize,
    pub column: usize,
    pub addends: [Source; TILE_ROWS],
    /// For each row. Only an `f64` has a second dword.
    pub results: [[OutputSpan; 2]; TILE_ROWS],
}

/// The unpacked operands of one product.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub rows: &'a [Row],
    pub link: &'a [usize; Part::ALL.len()],
}

impl<'a> Rows<'a> {
    #[inline(always)]
    fn of(self, part: Part, first: usize, count: usize) -> &'a [Row] {
        let first = self.link[part as usize] + first;
        &self.rows[first..first + count]
    }
}

/// Does what `Matrix::evaluate` does, in the same order.
pub trait Method {
    fn accumulate<const N: usize>(matrix: &Matrix, tile: &Tile, rows: Rows, sums: Sums<N>) -> Sums<N>;
}

#[inline(always)]
fn chain<const N: usize>(tile: &Tile, a: &[Row], b: &[Row], mut sums: Sums<N>) -> Sums<N> {
    for (a, b) in a.iter().zip(b) {
        let (a, b) = (part::<_, TILE_ROWS>(&a.0, tile.row), part::<_, N>(&b.0, tile.column));
        for i in 0..TILE_ROWS {
            for j in 0..N {
                sums[i][j] = a[i].mul_add(b[j], sums[i][j]);
            }
        }
    }
    sums
}

pub struct Dense;

impl Method for Dense {
    #[inline(always)]
    fn accumulate<const N: usize>(matrix: &Matrix, tile: &Tile, rows: Rows, sums: Sums<N>) -> Sums<N> {
        chain(tile, rows.of(Part::A, tile.a, matrix.depth), rows.of(Part::B, tile.b, matrix.depth), sums)
    }
}

pub struct Sparse;

impl Method for Sparse {
    #[inline(always)]
    fn accumulate<const N: usize>(matrix: &Matrix, tile: &Tile, rows: Rows, mut sums: Sums<N>) -> Sums<N> {
        let fours = rows.of(Part::B, tile.b, matrix.depth).as_chunks::<4>().0;
        let stored = rows.of(Part::A, tile.a, matrix.depth / 2).iter().zip(rows.of(
            Part::Index,
            tile.index,
            matrix.depth / 2,
        ));
        for (at, (a, index)) in stored.enumerate() {
            let (a, index) = (part::<_, TILE_ROWS>(&a.0, tile.row), part::<_, TILE_ROWS>(&index.0, tile.row));
            let four = &fours[at / 2];
            for i in 0..TILE_ROWS {
                // Adding 2^23 leaves a small integer in the low bits.
                let b = part::<_, N>(&four[(index[i] + 8_388_608.0).to_bits() as usize % 4].0, tile.column);
                for j in 0..N {
                    sums[i][j] = a[i].mul_add(b[j], sums[i][j]);
                }
            }
        }
        sums
    }
}

pub struct Scaled;

impl Method for Scaled {
    #[inline(always)]
    fn accumulate<const N: usize>(matrix: &Matrix, tile: &Tile, rows: Rows, mut sums: Sums<N>) -> Sums<N> {
        let run = matrix.scales.map_or(matrix.depth, |scales| scales.run);
        for at in 0..matrix.depth / run {
            let (a, b) = (rows.of(Part::A, tile.a + at * run, run), rows.of(Part::B, tile.b + at * run, run));
            let partial = chain(tile, a, b, [[0.0; N]; TILE_ROWS]);
            let a = part::<_, TILE_ROWS>(&rows.of(Part::ScaleA, tile.scales[0] + at, 1)[0].0, tile.row);
            let b = part::<_, N>(&rows.of(Part::ScaleB, tile.scales[1] + at, 1)[0].0, tile.column);
            for i in 0..TILE_ROWS {
                for j in 0..N {
                    let factor = f64::from(a[i]) * f64::from(b[j]);
                    sums[i][j] = (f64::from(partial[i][j]) * factor + f64::from(sums[i][j])) as f32;
                }
            }
        }
        sums
    }
}
