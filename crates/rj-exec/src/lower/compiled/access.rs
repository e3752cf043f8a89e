//! Picks out the memory accesses that the JIT has code for.

use std::mem::offset_of;

use rj_jit::input::{
    Access, Check, Direction, Lines, Lone, Movement, Origin, Scattered, Source, UniformLoad, Window, Word,
};
use rj_lane::ir::{self, AccessKind, Atomic, AtomicOp, Scalar, Space};

use super::{Lowering, NO_SEGMENT};
use crate::frame::{GROUP, STRIP};
use crate::lower::plan::{Action, Part, Task};
use crate::memory::{RegionCache, Strides};
use crate::step::Context;
use crate::step::transfer::{Prefetch, Transfer};

/// The low halves of some addresses and, if they are checked for lines, the high halves and the run.
pub type Checked = (Part, Option<(Part, u32)>);

const LDS: u32 = offset_of!(Context, for_jit.lds) as u32;
const NO_BASE: [Word; 2] = [Word::Constant(0); 2];

/// Makes an access look where its step, which has this key, keeps its window and its stride.
pub fn share_site(access: &mut Access, key: usize) {
    match access {
        Access::UniformLoad(UniformLoad { window: Window::InTable(offset), .. })
        | Access::Lone(Lone { window: Window::InTable(offset), .. }) => {
            *offset = RegionCache::offset_of(key);
        }
        Access::Lines(Lines { window: Window::InTable(offset), last_offset, .. }, _) => {
            (*offset, *last_offset) = (RegionCache::offset_of(key), Some(Strides::offset_of(2 * key)));
        }
        _ => {}
    }
}

impl Lowering<'_> {
    pub(super) fn access(&mut self, task: &Task) -> Option<Access> {
        let Action::Memory { access, uniform } = task.action else { return None };
        let has_had_only_lines = self.profile.next().is_some_and(Transfer::has_had_only_lines);
        let window = match access.space {
            // Its step watches for a wave that spins.
            _ if access.coherent => return None,
            Space::Lds => Window::InContext(LDS),
            Space::Global | Space::Flat | Space::Based => Window::InTable(0),
            Space::Scratch | Space::Buffer { .. } => return None,
        };
        if uniform {
            return self.uniform_load(task, access, window).map(Access::UniformLoad);
        }
        let mask = &task.inputs[..self.mask_words];
        if !self.all_lanes_active {
            let exec = [Scalar::EXEC_LO, Scalar::EXEC_HI].map(|half| Part::Register(half.into()));
            return exec.starts_with(mask).then(|| self.lone(task, access, window))?.map(Access::Lone);
        }
        if mask.iter().any(|&half| half != Part::ConstantWord(u32::MAX)) {
            return None;
        }
        let scattered = self.scattered(task, access);
        let run = if has_had_only_lines { STRIP } else { GROUP };
        if let Some(lines) = self.lines(task, access, window, run as u32) {
            return Some(Access::Lines(lines, scattered.filter(|_| !has_had_only_lines)));
        }
        let scattered = scattered?;
        Some(Access::Scattered(Scattered { check: Some(self.check_of((task.inputs[2], None))), ..scattered }))
    }

    fn output_planes(&self, task: &Task) -> Vec<u32> {
        task.outputs.iter().map(|&result| self.allocation.output(result).slot().offset()).collect()
    }

    fn scattered(&mut self, task: &Task, access: ir::Access) -> Option<Scattered> {
        let (Space::Lds, Some(offsets)) = (access.space, self.plane(task.inputs[2])) else { return None };
        let data: Vec<u32> = task.inputs[3..].iter().map(|&part| self.plane(part)).collect::<Option<_>>()?;
        let is_used = task.outputs.iter().any(|&result| self.allocation.is_used(result));
        let movement = match access.kind {
            AccessKind::Load => Movement::Load(self.output_planes(task)),
            AccessKind::Store => Movement::Store(data),
            AccessKind::Atomic(Atomic { op: AtomicOp::Add, wide: false }) if !is_used => {
                Movement::Add(data[0])
            }
            AccessKind::Atomic(_) => return None,
        };
        let (displacement, bytes) = (access.displacement.try_into().ok()?, access.bytes.into());
        Some(Scattered { window: LDS, offsets, displacement, bytes, movement, check: None })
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

    /// Also gives the offsets from it.
    fn origin(&mut self, space: Space, operands: &[Part]) -> Option<(Origin, Part)> {
        Some(match (space, operands) {
            (Space::Lds, &[offsets, ..]) => (Origin::Base(NO_BASE), offsets),
            (Space::Based, &[low, high, offsets, ..]) => {
                (Origin::Base([self.word(low), self.word(high)]), offsets)
            }
            (_, &[low, high, ..]) => (Origin::HighHalves(self.plane(high)?), low),
            _ => return None,
        })
    }

    fn lone(&mut self, task: &Task, access: ir::Access, window: Window) -> Option<Lone> {
        let (address, data) = task.inputs[2..].split_at(access.space.address_arguments());
        let planes = match access.kind {
            AccessKind::Load => self.output_planes(task),
            AccessKind::Store => data.iter().map(|&part| self.plane(part)).collect::<Option<_>>()?,
            AccessKind::Atomic(_) => return None,
        };
        let (origin, offsets) = self.origin(access.space, address)?;
        let (displacement, bytes, stores) = (access.displacement, access.bytes.into(), !data.is_empty());
        Some(Lone { window, origin, offsets: self.plane(offsets)?, displacement, bytes, stores, planes })
    }

    fn lines(&mut self, task: &Task, access: ir::Access, window: Window, run: u32) -> Option<Lines> {
        let operands = Some(&task.inputs[2..]).filter(|_| access.bytes == 4)?;
        let (origin, offsets) = self.origin(access.space, operands)?;
        let direction = match access.kind {
            AccessKind::Load => Direction::Load(self.output_planes(task)[0]),
            AccessKind::Store => Direction::Store(self.source(*operands.last()?, NO_SEGMENT)),
            AccessKind::Atomic(_) => return None,
        };
        let high = if let Origin::HighHalves(_) = origin { operands[1] } else { Part::ConstantWord(0) };
        let (addresses, offsets) = ((offsets, Some((high, run))), self.plane(offsets)?);
        let (displacement, check) = (access.displacement, self.check_of(addresses));
        let strides_ahead = if let Prefetch::Ahead(strides) = self.plan.prefetch { strides } else { 1 };
        Some(Lines {
            window,
            origin,
            offsets,
            displacement,
            direction,
            run,
            check,
            last_offset: None,
            strides_ahead,
        })
    }

    fn check_of(&mut self, addresses: Checked) -> Check {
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
