//! The lane and the bits that hold each element of a matrix.

use rj_isa::WaveSize;

use super::{Element, Matrix, Part};

/// The instructions that lay out their operands alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// MFMA and SMFMAC.
    Mfma,
    /// gfx11's WMMA, where every 16 lanes repeat all of A and B.
    RepeatedWmma,
    /// gfx12's WMMA and SWMMAC.
    Wmma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub lane: usize,
    /// Counted through the operand's registers, from the lowest bit of the first.
    pub bit: usize,
}

/// Deals a line's elements to groups of lanes, a run to each in turn. Gives the group of element `at`,
/// and how many elements come before it there.
fn deal(at: usize, run: usize, groups: usize) -> (usize, usize) {
    (at / run % groups, at / (run * groups) * run + at % run)
}

impl Matrix {
    /// Where element `at` of a line is.
    pub fn place(&self, part: Part, block: usize, line: usize, at: usize) -> Place {
        let (lane, earlier) = match self.family {
            Family::Mfma => self.mfma(part, block, line, at),
            Family::Wmma => self.wmma(part, block, line, at),
            Family::RepeatedWmma if part == Part::C => {
                let (group, earlier) = deal(at, 1, self.wave.lanes() / 16);
                (16 * group + line, earlier)
            }
            Family::RepeatedWmma => (line, at),
        };
        Place { lane, bit: earlier * self.element(part).bits() }
    }

    fn mfma(&self, part: Part, block: usize, line: usize, at: usize) -> (usize, usize) {
        let (size, bits) = (self.size, self.element(part).bits());
        if part == Part::C {
            let run = if self.element(part) == Element::F64 { 1 } else { 4 };
            // Only 4x4 blocks are small enough to share a register.
            let side_by_side = if size == 4 { self.blocks } else { 1 };
            let (group, earlier) = deal(at, run, 64 / (size * side_by_side));
            let lane = line + size * (block % side_by_side + side_by_side * group);
            return (lane, block / side_by_side * size * size / 64 + earlier);
        }
        let groups = 64 / (size * self.blocks);
        let share = self.line_length(part) / groups;
        let (group, earlier) = deal(at, if bits < 8 { share } else { share.min(128 / bits) }, groups);
        (line + size * (block + self.blocks * group), earlier)
    }

    fn wmma(&self, part: Part, block: usize, line: usize, at: usize) -> (usize, usize) {
        let share = |part| self.line_length(part) / 2;
        let run_of = |part| {
            let bits = self.element(part).bits();
            // gfx1250's deeper shapes have longer runs.
            if share(part) * bits < 256 {
                share(part).min(64 / bits)
            } else {
                (128 / bits).next_power_of_two()
            }
        };
        let run = match (part, self.scales) {
            (Part::ScaleA, Some(scales)) => return (scales.first_lanes[0] + 16 * block + line, at),
            (Part::ScaleB, Some(scales)) => return (scales.first_lanes[1] + line, at),
            (Part::B, _) if self.sparse => 2 * run_of(Part::A),
            (Part::Index, _) if share(Part::A) * self.elements[0].bits() < 256 => run_of(Part::A),
            (Part::C | Part::Index, _) => share(part),
            _ => run_of(part),
        };
        let (group, earlier) = deal(at, run, 2);
        // A wave64 keeps the second half of a wave32's registers, if it has several, in its upper lanes.
        let sized_by = if part == Part::Index { Part::A } else { part };
        let folds = self.wave == WaveSize::Wave64 && share(sized_by) * self.element(sized_by).bits() > 32;
        let kept = if folds { share(part) / 2 } else { share(part) };
        // The two blocks of a 32x16 result share B.
        let before = if part == Part::B { 0 } else { block * kept };
        (line + 16 * group + 32 * (earlier / kept), before + earlier % kept)
    }
}
