//! Steps for matrix products.
//!
//! A step first unpacks its operands into *panels*: for 16 lines, a row of `f32`s for each place along
//! them. A GEMM micro-kernel then computes the result a few rows at a time, held in host registers.

mod panels;
mod tiles;
mod transpose;

use std::cell::Cell;
use std::marker::PhantomData;

use rj_lane::matrix::{Element, Matrix, Part};
use rj_lane::ops::float::Float;

use self::panels::{Panels, Row, Source};
use self::tiles::{Dense, Method, Scaled, Sparse, TILE_ROWS, Tile};
pub use self::transpose::routine as transpose_routine;
use super::{Context, Detail, Kernel, Operands, Outcome, Step};
use crate::VectorUnit;
use crate::frame::{Frame, Output, STRIP, Strip};
use crate::simd::{Routine, Simd};

/// A product with every place worked out.
pub struct Product {
    matrix: Matrix,
    /// Of every part but C.
    panels: Vec<Panels>,
    tiles: Vec<Tile>,
    outputs: Vec<Output>,
}

impl Product {
    pub fn new(matrix: &Matrix, operands: &Operands) -> Self {
        let slots = |part| &operands.inputs[matrix.arguments(part)];
        let mut panels: Vec<Panels> = Vec::new();
        for part in Part::ALL.into_iter().filter(|&part| part != Part::C && matrix.line_length(part) > 0) {
            panels.push(Panels::new(matrix, part, slots(part), panels.last().map_or(0, Panels::end)));
        }
        let (size, addends) = (matrix.size, slots(Part::C));
        let mut tiles = Vec::new();
        for block in 0..matrix.blocks {
            for column in (0..size).step_by(panels::LINES) {
                for row in (0..size).step_by(TILE_ROWS) {
                    let places: [_; TILE_ROWS] =
                        std::array::from_fn(|i| matrix.place(Part::C, block, column, row + i));
                    let start = |part, line: usize| {
                        let panels = panels.iter().find(|panels| panels.part == part);
                        panels.map_or(0, |panels| panels.start(block * size + line))
                    };
                    tiles.push(Tile {
                        a: start(Part::A, row),
                        b: start(Part::B, column),
                        index: start(Part::Index, row),
                        scales: [start(Part::ScaleA, row), start(Part::ScaleB, column)],
                        row: (block * size + row) % panels::LINES,
                        column: (block * size + column) % panels::LINES,
                        addends: places.map(|place| Source::new(addends, place)),
                        results: places.map(|place| (place.bit / 32, place.lane)),
                    });
                }
            }
        }
        Self { matrix: *matrix, panels, tiles, outputs: operands.outputs.to_vec() }
    }
}

pub fn routine(matrix: &Matrix, unit: VectorUnit) -> Routine {
    match (matrix.elements[0], matrix.size) {
        (Element::F64, 4) => unit.routine::<Doubles<4>>(),
        (Element::F64, _) => unit.routine::<Doubles<16>>(),
        (_, 4) => unit.routine::<Singles<Dense, 4>>(),
        _ if matrix.sparse => unit.routine::<Singles<Sparse, 16>>(),
        _ if matrix.scales.is_some() => unit.routine::<Singles<Scaled, 16>>(),
        _ => unit.routine::<Singles<Dense, 16>>(),
    }
}

/// Results wait here until all is read, since an output may share its slot with any input.
type Results = [[Strip; 2]; 32];

/// Too large to clear for each step.
struct Workspace {
    rows: [Row; panels::MOST_ROWS],
    results: Results,
}

thread_local! {
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

impl Workspace {
    #[inline(never)]
    fn borrow() -> Box<Self> {
        WORKSPACE.take().unwrap_or_else(Self::new)
    }

    #[cold]
    #[inline(never)]
    fn new() -> Box<Self> {
        Box::new(Self { rows: [Row::ZERO; _], results: [[Strip::ZERO; 2]; _] })
    }

    #[inline(always)]
    fn finish(self: Box<Self>, product: &Product, frame: &mut Frame, context: &Context) -> Outcome {
        for (&output, plane) in product.outputs.iter().zip(&self.results) {
            frame.set_strip(output, 0, &plane[0], context.inactive[0]);
            if context.strips > 1 {
                frame.set_strip(output, 1, &plane[1], context.inactive[1]);
            }
        }
        WORKSPACE.set(Some(self));
        Ok(())
    }
}

#[inline(always)]
fn product(step: &Step) -> &Product {
    let Some(Detail::Matrix(product)) = step.detail.as_deref() else { unreachable!() };
    product
}

#[inline(always)]
fn result_lanes<const N: usize>(results: &mut Results, register: usize, lane: usize) -> &mut [u32; N] {
    &mut results[register % 32][lane / STRIP % 2].as_chunks_mut().0[lane % STRIP / N]
}

/// A product with `f32` sums, in tiles of `N` columns.
struct Singles<M, const N: usize>(PhantomData<M>);

impl<M: Method, const N: usize> Kernel for Singles<M, N> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let (product, mut workspace) = (product(step), Workspace::borrow());
        let Workspace { rows, results } = &mut *workspace;
        for panels in &product.panels {
            panels.unpack::<S>(&frame, rows);
        }
        for tile in &product.tiles {
            let mut sums = [[0.0; N]; TILE_ROWS];
            for i in 0..TILE_ROWS {
                let addends = tile.addends[i].low::<N>(&frame);
                for j in 0..N {
                    sums[i][j] = f32::from_bits(addends[j]);
                }
            }
            let sums = M::accumulate(&product.matrix, tile, rows, sums);
            for i in 0..TILE_ROWS {
                let lanes = result_lanes::<N>(results, tile.results[i].0, tile.results[i].1);
                for j in 0..N {
                    lanes[j] = if sums[i][j].is_nan() { f32::DEFAULT_NAN } else { sums[i][j] }.to_bits();
                }
            }
        }
        workspace.finish(product, &mut frame, context)
    }
}

/// A product of `f64`s, which is one panel wide and four deep.
struct Doubles<const N: usize>;

impl<const N: usize> Kernel for Doubles<N> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let (product, mut workspace) = (product(step), Workspace::borrow());
        let (a, b) = (product.panels[0].doubles(&frame), product.panels[1].doubles(&frame));
        for tile in &product.tiles {
            for i in 0..TILE_ROWS {
                let mut sums = tile.addends[i].doubles::<N>(&frame);
                for (a, b) in a.iter().zip(&b) {
                    let (a, b) = (a[(tile.row + i) % a.len()], tiles::part::<_, N>(b, tile.column));
                    for j in 0..N {
                        sums[j] = a.mul_add(b[j], sums[j]);
                    }
                }
                let (register, lane) = tile.results[i];
                for half in 0..2 {
                    let lanes = result_lanes::<N>(&mut workspace.results, register + half, lane);
                    for j in 0..N {
                        let sum = if sums[j].is_nan() { f64::DEFAULT_NAN } else { sums[j] };
                        lanes[j] = (sum.to_bits() >> (32 * half)) as u32;
                    }
                }
            }
        }
        workspace.finish(product, &mut frame, context)
    }
}
