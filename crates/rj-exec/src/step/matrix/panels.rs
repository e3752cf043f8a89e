//! Unpacks the operands of a matrix product into the order that its micro-kernel reads them in.

use rj_lane::matrix::{Element, Matrix, Part, Place};

use crate::frame::{Frame, SPAN, Slot, Span};
use crate::simd::Simd;

/// The lines of a panel. Every layout keeps them in neighbouring lanes.
pub const LINES: usize = SPAN;

/// One element of each line of a panel.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [f32; LINES]);

impl Row {
    pub const ZERO: Self = Self([0.0; LINES]);
}

/// The `N` lines from `first` on, which is a multiple of `N`.
#[inline(always)]
pub fn part<T, const N: usize>(row: &[T; LINES], first: usize) -> &[T; N] {
    &row.as_chunks().0[first % LINES / N]
}

/// Where the lanes of a span hold an element each.
#[derive(Clone, Copy)]
pub struct Source {
    /// In the register where the element starts, and in the next.
    low: Span,
    high: Span,
    shift: u32,
}

impl Source {
    pub fn new(slots: &[Slot], place: Place) -> Self {
        let span =
            |next: usize| Span::around(slots[(place.bit / 32 + next).min(slots.len() - 1)], place.lane);
        Self { low: span(0), high: span(1), shift: place.bit as u32 % 32 }
    }

    #[inline(always)]
    pub fn low<'a>(self, frame: &'a Frame) -> &'a [u32; LINES] {
        frame.span(self.low)
    }

    /// The elements of `N` lanes, from `first` on.
    #[inline(always)]
    pub fn doubles<const N: usize>(self, frame: &Frame, first: usize) -> [f64; N] {
        let (low, high) =
            (part::<_, N>(frame.span(self.low), first), part::<_, N>(frame.span(self.high), first));
        let mut values = [0.0; N];
        for i in 0..N {
            values[i] = f64::from_bits(u64::from(low[i]) | u64::from(high[i]) << 32);
        }
        values
    }

    /// Dwords that start with the elements.
    #[inline(always)]
    fn codes(self, frame: &Frame) -> [u32; LINES] {
        let (low, high, mut codes) = (frame.span(self.low), frame.span(self.high), [0; LINES]);
        for i in 0..LINES {
            codes[i] = low[i].wrapping_shr(self.shift) | (high[i] << 1).wrapping_shl(!self.shift);
        }
        codes
    }
}

/// One operand of a product, whose panels take consecutive rows.
pub struct Operand {
    pub matrix: Matrix,
    pub part: Part,
    pub first_row: usize,
}

/// Among an operand's rows, the first of the panel that has a line, counted through all blocks.
pub fn start(matrix: &Matrix, part: Part, line: usize) -> usize {
    line / LINES * matrix.line_length(part)
}

pub fn rows_of(matrix: &Matrix, part: Part) -> usize {
    start(matrix, part, (matrix.blocks * matrix.size).next_multiple_of(LINES))
}

/// An operand with every place worked out.
pub struct Panels {
    element: Element,
    first_row: usize,
    /// For each row.
    sources: Vec<Source>,
}

impl Panels {
    pub fn new(&Operand { matrix, part, first_row }: &Operand, slots: &[Slot]) -> Self {
        let (size, length) = (matrix.size, matrix.line_length(part));
        let panel = |line: usize| {
            (0..length).map(move |at| Source::new(slots, matrix.place(part, line / size, line % size, at)))
        };
        let sources = (0..matrix.blocks * size).step_by(LINES).flat_map(panel).collect();
        Self { element: matrix.element(part), first_row, sources }
    }

    pub fn end(&self) -> usize {
        self.first_row + self.sources.len()
    }

    #[inline(always)]
    pub fn unpack<S: Simd>(&self, frame: &Frame, rows: &mut [Row]) {
        let rows = &mut rows[self.first_row..][..self.sources.len()];
        match self.element {
            Element::F64 => unreachable!("f64 products have a step of their own"),
            Element::F32 => {
                for (row, source) in rows.iter_mut().zip(&self.sources) {
                    let lanes = *source.low(frame);
                    for i in 0..LINES {
                        row.0[i] = f32::from_bits(lanes[i]);
                    }
                }
            }
            // The halves of a dword are neighbours in their line.
            Element::F16 => {
                for ([low, high], [source, _]) in
                    rows.as_chunks_mut().0.iter_mut().zip(self.sources.as_chunks().0)
                {
                    S::widen_halves(source.low(frame), &mut low.0, &mut high.0);
                }
            }
            Element::Bf16 => {
                for ([low, high], [source, _]) in
                    rows.as_chunks_mut().0.iter_mut().zip(self.sources.as_chunks().0)
                {
                    let pairs = *source.low(frame);
                    for i in 0..LINES {
                        low.0[i] = f32::from_bits(pairs[i] << 16);
                        high.0[i] = f32::from_bits(pairs[i] & 0xffff_0000);
                    }
                }
            }
            Element::Small(format) => {
                for (row, source) in rows.iter_mut().zip(&self.sources) {
                    let codes = source.codes(frame);
                    for i in 0..LINES {
                        row.0[i] = format.decode(codes[i]);
                    }
                }
            }
            Element::Integer { bits, signed } => {
                let (mask, sign) = ((1 << bits) - 1, i32::from(signed) << (bits - 1));
                for (row, source) in rows.iter_mut().zip(&self.sources) {
                    let codes = source.codes(frame);
                    for i in 0..LINES {
                        row.0[i] = ((codes[i] as i32 & mask ^ sign) - sign) as f32;
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn doubles(&self, frame: &Frame) -> [[f64; LINES]; 4] {
        let mut rows = [[0.0; LINES]; 4];
        for (row, source) in rows.iter_mut().zip(&self.sources) {
            *row = source.doubles(frame, 0);
        }
        rows
    }
}
