//! How a transposing load hands out what its lanes have read.

use super::reference::{read, write};
use super::{Place, Plane};

/// Each lane has `count` elements. A group of `count` neighbouring lanes takes a row from each of `count`
/// lanes, and each of its lanes gets a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transpose {
    pub bits: usize,
    pub count: usize,
    /// This many groups share their source lanes, taking `run` of them in turn.
    pub ways: usize,
    pub run: usize,
}

impl Transpose {
    /// The lane that has read a group's row.
    #[inline(always)]
    pub fn source(&self, group: usize, row: usize) -> usize {
        let Self { count, ways, run, .. } = *self;
        row % run + run * (group % ways + ways * (row / run)) + count * ways * (group / ways)
    }

    /// The helper's results.
    pub fn evaluate(&self, arguments: &[Plane]) -> Vec<Plane> {
        let mut results = vec![[0; 64]; arguments.len()];
        for (lane, row) in (0..64).flat_map(|lane| (0..self.count).map(move |row| (lane, row))) {
            let from =
                Place { lane: self.source(lane / self.count, row), bit: lane % self.count * self.bits };
            write(&mut results, Place { lane, bit: row * self.bits }, read(arguments, from, self.bits));
        }
        results
    }
}
