//! The definition of a matrix product, one element at a time.

use super::{Element, Matrix, Part, Place, Plane};
use crate::ops::float::Float;
use crate::ops::half;

/// `width` bits of a lane.
pub(super) fn read(planes: &[Plane], Place { lane, bit }: Place, width: usize) -> u64 {
    let dword = |index: usize| planes.get(bit / 32 + index).map_or(0, |plane| u64::from(plane[lane]));
    (dword(0) | dword(1) << 32) >> (bit % 32) & u64::MAX >> (64 - width)
}

/// Sets bits of a lane that are clear.
pub(super) fn write(planes: &mut [Plane], Place { lane, bit }: Place, value: u64) {
    let shifted = value << (bit % 32);
    for (plane, dword) in planes[bit / 32..].iter_mut().zip([shifted, shifted >> 32]) {
        plane[lane] |= dword as u32;
    }
}

impl Element {
    fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F16 => half::f16_to_f32(bits as u32).into(),
            Self::Bf16 => f32::from_bits((bits as u32) << 16).into(),
            Self::Small(format) => format.decode(bits as u32).into(),
            Self::Integer { bits: width, signed: true } => {
                ((bits << (64 - width)) as i64 >> (64 - width)) as f64
            }
            Self::Integer { signed: false, .. } => bits as f64,
        }
    }
}

impl Matrix {
    /// The helper's results. Each is a chain of fused multiply-adds in the order of the depth, starting
    /// from C. With scales, each run's chain starts from zero, and is scaled and added in `f64`.
    pub fn evaluate(&self, arguments: &[Plane]) -> Vec<Plane> {
        let operands = Part::ALL.map(|part| &arguments[self.arguments(part)]);
        let mut results = vec![[0; 64]; operands[Part::C as usize].len()];
        for block in 0..self.blocks {
            // For each part, the values of each line.
            let [c, a, b, index, scale_a, scale_b] = Part::ALL.map(|part| {
                let element = self.element(part);
                let value = |line, at| {
                    element.value(read(
                        operands[part as usize],
                        self.place(part, block, line, at),
                        element.bits(),
                    ))
                };
                let line = |line| (0..self.line_length(part)).map(|at| value(line, at)).collect();
                (0..self.size).map(line).collect::<Vec<Vec<f64>>>()
            });
            for (row, column) in
                (0..self.size).flat_map(|row| (0..self.size).map(move |column| (row, column)))
            {
                let depth_of =
                    |at: usize| if self.sparse { at / 2 * 4 + index[row][at] as usize } else { at };
                let pairs: Vec<_> =
                    a[row].iter().enumerate().map(|(at, &a)| (a, b[column][depth_of(at)])).collect();
                let factors = scale_a[row].iter().zip(&scale_b[column]).map(|(a, b)| a * b);
                let bits = self.sum(c[column][row], &pairs, factors);
                write(&mut results, self.place(Part::C, block, column, row), bits);
            }
        }
        results
    }

    fn sum(&self, start: f64, pairs: &[(f64, f64)], factors: impl Iterator<Item = f64>) -> u64 {
        if self.element(Part::C) == Element::F64 {
            let sum = pairs.iter().fold(start, |sum, &(a, b)| a.mul_add(b, sum));
            return if sum.is_nan() { f64::DEFAULT_NAN } else { sum }.to_bits();
        }
        let chain = |start, pairs: &[(f64, f64)]| {
            pairs.iter().fold(start, |sum, &(a, b)| (a as f32).mul_add(b as f32, sum))
        };
        let sum = match self.scales {
            None => chain(start as f32, pairs),
            Some(scales) => pairs.chunks(scales.run).zip(factors).fold(start as f32, |sum, (run, factor)| {
                (f64::from(chain(0.0, run)) * factor + f64::from(sum)) as f32
            }),
        };
        if sum.is_nan() { f32::DEFAULT_NAN } else { sum }.to_bits().into()
    }
}
