//! The ways in which a unit's floats can be rounded, flushed and saturated while it runs.

use rj_analysis::flow::Graph;
use rj_lane::Mode;

use crate::rules::Rules;
use crate::select;

/// A set of values of MODE's [`Rules::ARITHMETIC`] bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modes([u128; 4]);

/// What an instruction does to MODE.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    pub mask: u32,
    /// In their places, unless only a run can tell.
    pub bits: Option<u32>,
}

impl Modes {
    pub const EXACT: Self = Self([0, 1 << (Rules::EXACT % 128), 0, 0]);

    /// Those that the code's writes, in any order, can make of the modes that its waves start in.
    pub fn reachable(initial: &[Mode], graph: &Graph) -> Self {
        let instructions = graph.instructions.iter().map(|placed| &placed.op.instruction);
        let mut writes: Vec<Write> = instructions.filter_map(select::mode_write).collect();
        writes.sort_unstable();
        writes.dedup();
        let (mut modes, mut pending) = (Self::default(), Vec::from_iter(initial.iter().map(|mode| mode.0)));
        while let Some(mode) = pending.pop() {
            let index =
                mode & Rules::ROUNDING_AND_DENORMALS | u32::from(mode & Rules::FP16_OVERFLOW != 0) << 8;
            let (word, bit) = (&mut modes.0[index as usize / 128], 1 << (index % 128));
            if std::mem::replace(word, *word | bit) & bit != 0 {
                continue;
            }
            for &Write { mask, bits } in &writes {
                match bits {
                    Some(bits) => pending.push(mode & !mask | bits & mask),
                    None => pending.extend(each_bit(mask & Rules::ARITHMETIC).map(|bit| mode ^ bit)),
                }
            }
        }
        modes
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        let indices = (0..512).filter(move |index| self.0[*index as usize / 128] >> (index % 128) & 1 != 0);
        indices
            .map(|index: u32| index & Rules::ROUNDING_AND_DENORMALS | ((index >> 8) * Rules::FP16_OVERFLOW))
    }

    /// Whether some of them is not [`Rules::EXACT`] in these bits.
    pub fn may_be_inexact(self, mask: u32) -> bool {
        self != Self::EXACT && self.iter().any(|mode| (mode ^ Rules::EXACT) & mask != 0)
    }
}

pub fn each_bit(mask: u32) -> impl Iterator<Item = u32> {
    (0..32).map(|bit| 1 << bit).filter(move |bit| mask & bit != 0)
}
