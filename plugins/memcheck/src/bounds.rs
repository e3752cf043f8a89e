//! Checks that each access lies in memory that the kernel owns.

use std::ops::Range;

use rj_plugin::{AccessKind, Addresses, Instruction, MemoryEvent, Space, Stored};
use rj_report::Key;

use crate::Scene;
use crate::heap::{Block, Heap, Verdict};

/// Compilers widen a scalar load up to the alignment that they can prove.
const WIDENED_LOAD_BYTES: u64 = 16;

/// One workgroup's state.
#[derive(Default)]
pub struct Bounds {
    /// Ranges that were valid in `version` of the heap, the latest first.
    valid: [Range<u64>; 4],
    version: u64,
    /// The latest access that went where no allocation is, in case it faults.
    strays: Vec<Touch>,
}

/// One lane's access.
#[derive(Clone)]
struct Touch {
    instruction: &'static Instruction,
    kind: AccessKind,
    lane: Option<u32>,
    bytes: Range<u64>,
}

/// From the lowest byte of any lane to the highest.
#[inline]
fn span(access: Stored<MemoryEvent>) -> Range<u64> {
    let (low, high) = match access.addresses() {
        line @ Addresses::Strided { .. } => {
            let ends = [access.lanes.trailing_zeros(), access.lanes.ilog2()].map(|lane| line.of(lane));
            (ends[0].min(ends[1]), ends[0].max(ends[1]))
        }
        Addresses::Listed { .. } => {
            access.lane_addresses().fold((u64::MAX, 0), |(low, high), (_, at)| (low.min(at), high.max(at)))
        }
    };
    low..high.saturating_add(access.bytes.into())
}

fn touches(access: Stored<'_, MemoryEvent>) -> impl Iterator<Item = Touch> + '_ {
    access.lane_addresses().map(move |(lane, address)| Touch {
        instruction: access.header.instruction,
        kind: access.kind,
        lane: (access.width > 1).then_some(lane),
        bytes: address..address.saturating_add(access.bytes.into()),
    })
}

/// The size of LDS or of a lane's scratch memory.
fn local_bytes(scene: &Scene, space: Space) -> u64 {
    u64::from(if space == Space::LDS { scene.kernel.lds_bytes } else { scene.kernel.scratch_bytes })
}

impl Touch {
    /// `place` goes on from "Read of 4 bytes at ".
    fn report(&self, scene: &Scene, kind: &'static str, place: impl FnOnce() -> String) {
        scene.reporter.report(Key::single(kind, self.instruction), 1, || {
            let (verb, access) = match self.kind {
                AccessKind::LOAD => ("Read", "read"),
                AccessKind::STORE => ("Write", "write"),
                _ => ("Atomic update", "atomic"),
            };
            let bytes = self.bytes.end - self.bytes.start;
            let finding = scene.finding(kind, self.lane, format!("{verb} of {bytes} byte(s) at {}", place()));
            let finding = finding.field("access", access).field("bytes", bytes);
            finding.field("address", format!("{:#x}", self.bytes.start)).site(access, self.instruction)
        });
    }

    fn report_local(&self, scene: &Scene, space: Space) {
        let (kind, name, owner) = match space {
            Space::LDS => ("lds-out-of-bounds", "LDS", "workgroup"),
            _ => ("scratch-out-of-bounds", "scratch", "lane"),
        };
        // A negative index wraps around.
        let (offset, size) = (self.bytes.start as i32, local_bytes(scene, space));
        self.report(scene, kind, || format!("{name} offset {offset}, outside the {owner}'s {size} bytes"));
    }

    fn report_global(&self, scene: &Scene, block: Option<Block>) {
        let address = self.bytes.start;
        let is_freed = block.is_some_and(|block| block.is_freed && block.range().contains(&address));
        let kind = if is_freed { "use-after-free" } else { "global-out-of-bounds" };
        let place = || block.map_or("far from any allocation".into(), |block| block.place(&self.bytes));
        self.report(scene, kind, || format!("{address:#x}, {}", place()));
    }

    fn is_widened_load_of(&self, block: &Block) -> bool {
        let is_scalar_load =
            self.kind == AccessKind::LOAD && self.instruction.mnemonic.as_str().starts_with("s_");
        let end = block.range().end.next_multiple_of(WIDENED_LOAD_BYTES);
        is_scalar_load
            && !block.is_freed
            && block.range().contains(&self.bytes.start)
            && self.bytes.end <= end
    }
}

impl Bounds {
    #[inline]
    pub fn check(&mut self, scene: &Scene, heap: &Heap, access: Stored<MemoryEvent>) {
        let span = span(access);
        if access.space == Space::GLOBAL {
            return self.check_global(scene, heap, access, &span);
        }
        let size = local_bytes(scene, access.space);
        if span.end > size {
            touches(access)
                .filter(|touch| touch.bytes.end > size)
                .for_each(|touch| touch.report_local(scene, access.space));
        }
    }

    #[inline]
    fn is_known_valid(&self, bytes: &Range<u64>) -> bool {
        self.valid.iter().any(|valid| valid.start <= bytes.start && bytes.end <= valid.end)
    }

    fn check_global(&mut self, scene: &Scene, heap: &Heap, access: Stored<MemoryEvent>, span: &Range<u64>) {
        if self.version != heap.version() {
            (self.valid, self.version) = (Default::default(), heap.version());
        }
        if self.is_known_valid(span) {
            return;
        }
        self.strays.clear();
        let table = heap.table();
        for touch in touches(access) {
            if self.is_known_valid(&touch.bytes) {
                continue;
            }
            match table.judge(&touch.bytes) {
                Verdict::Valid(range) => {
                    self.valid.rotate_right(1);
                    self.valid[0] = range;
                }
                Verdict::Invalid(block) if touch.is_widened_load_of(&block) => {}
                Verdict::Invalid(block) => touch.report_global(scene, Some(block)),
                Verdict::Unknown => self.strays.push(touch),
            }
        }
    }

    /// `instruction` has faulted, so what it reached beside the allocations was not the host's memory either.
    pub fn explain_fault(&mut self, scene: &Scene, heap: &Heap, instruction: &Instruction) {
        for touch in self.strays.drain(..).filter(|touch| touch.instruction.id == instruction.id) {
            // A negative index takes a flat address out of its aperture.
            match (touch.bytes.start | 0xffff_ffff).wrapping_add(1) {
                rj_lane::LDS_APERTURE => touch.report_local(scene, Space::LDS),
                rj_lane::SCRATCH_APERTURE => touch.report_local(scene, Space::SCRATCH),
                _ => touch.report_global(scene, heap.table().suspect(touch.bytes.start)),
            }
        }
    }
}
