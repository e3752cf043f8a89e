//! Picks out the memory accesses that the JIT has code for.

use std::mem::offset_of;

use rj_jit::input::{Access, Check, Direction, Lines, Origin, Source, UniformLoad, Window, Word};
use rj_lane::ir::{self, AccessKind, Space};

use super::{Lowering, NO_SEGMENT};
use crate::lower::plan::{Action, Part, Task};
use crate::memory::{RegionCache, Strides};
use crate::step::Context;

const NO_BASE: [Word; 2] = [Word::Constant(0); 2];

/// Makes an access look where its step, which has this key, keeps its window and its stride.
pub fn share_site(access: &mut Access, key: usize) {
    let (Access::UniformLoad(UniformLoad { window, .. }) | Access::Lines(Lines { window, .. })) = access;
    if let Window::InTable(offset) = window {
        *offset = RegionCache::offset_of(key);
        if let Access::Lines(lines) = access {
            lines.last_offset = Some(Strides::offset_of(2 * key));
        }
    }
}

impl Lowering<'_> {
    pub(super) fn access(&mut self, task: &Task) -> Option<Access> {
        let Action::Memory { access, uniform } = task.action else { return None };
        let window = match access.space {
            // Its step watches for a wave that spins.
            _ if access.coherent => return None,
            Space::Lds => Window::InContext(offset_of!(Context, for_jit.lds) as u32),
            Space::Global | Space::Flat | Space::Based => Window::InTable(0),
            Space::Scratch | Space::Buffer { .. } => return None,
        };
        if uniform {
            self.uniform_load(task, access, window).map(Access::UniformLoad)
        } else {
            self.lines(task, access, window).map(Access::Lines)
        }
    }

    fn uniform_load(&mut self, task: &Task, access: ir::Access, window: Window) -> Option<UniformLoad> {
        let address: Vec<Word> = task.inputs[2..].iter().map(|&part| self.word(part)).collect();
        let (base, offset) = match (access.kind, access.bytes % 4, &address[..]) {
            (AccessKind::Load, 0, &[low, high, offset]) => ([low, high], offset),
            (AccessKind::Load, 0, &[offset]) => (NO_BASE, offset),
            _ => return None,
        };
        let outputs = task.outputs.iter().map(|&result| Some(self.sink(result)?.offset)).collect();
        let ignores_low_bits = access.space != Space::Lds;
        Some(UniformLoad {
            window,
            base,
            offset,
            displacement: access.displacement,
            ignores_low_bits,
            outputs,
        })
    }

    fn plane(&mut self, part: Part) -> Option<u32> {
        let Source::Plane(offset) = self.source(part, NO_SEGMENT) else { return None };
        Some(offset)
    }

    fn lines(&mut self, task: &Task, access: ir::Access, window: Window) -> Option<Lines> {
        let (mask, operands) = task.inputs.split_at(2);
        if access.bytes != 4
            || !self.all_lanes_active
            || mask[..self.mask_words].iter().any(|&half| half != Part::ConstantWord(u32::MAX))
        {
            return None;
        }
        let (origin, offsets) = match (access.space, operands) {
            (Space::Lds, &[offsets, ..]) => (Origin::Base(NO_BASE), offsets),
            (Space::Based, &[low, high, offsets, ..]) => {
                (Origin::Base([self.word(low), self.word(high)]), offsets)
            }
            (_, &[low, high, ..]) => (Origin::HighHalves(self.plane(high)?), low),
            _ => return None,
        };
        let direction = match access.kind {
            AccessKind::Load => {
                let output =
                    Some(self.allocation.output(task.outputs[0])).filter(|output| !output.merges())?;
                Direction::Load(output.slot().offset())
            }
            AccessKind::Store => Direction::Store(self.source(*operands.last()?, NO_SEGMENT)),
            AccessKind::Atomic(_) => return None,
        };
        let addresses = [offsets, if let Origin::HighHalves(_) = origin { operands[1] } else { offsets }];
        let (offsets, displacement) = (self.plane(offsets)?, access.displacement);
        let check = self.check_of(addresses);
        Some(Lines { window, origin, offsets, displacement, direction, check, last_offset: None })
    }

    fn check_of(&mut self, addresses: [Part; 2]) -> Check {
        if let Some(number) = self.checked.iter().position(|&checked| checked == addresses) {
            return Check::Reuse(number as u8);
        }
        if self.checked.len() == 32 {
            self.checked.clear();
        }
        self.checked.push(addresses);
        Check::Make(self.checked.len() as u8 - 1)
    }
}
