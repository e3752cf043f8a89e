//! Steps that load, store and update memory.
//!
//! Each first tries to place all the lanes of a strip in one window with one check. What is left,
//! faults included, goes lane by lane.

mod address;
mod atomic;
mod parts;
mod scalar;
mod vector;

pub use parts::{Part, place_of};
use std::sync::atomic::{AtomicBool, Ordering};

use rj_lane::ir::{Access, AccessKind};

use super::{Detail, Operands, Step, StepFault};
use crate::frame::{Output, Slot};
use crate::simd::Routine;
use crate::{FaultKind, VectorUnit};

pub fn routine(access: &Access, uniform: bool, unit: VectorUnit) -> Routine {
    macro_rules! by_size {
        ($routine:ident, $module:ident::$kernel:ident: $($bytes:literal)*) => {
            match access.bytes {
                $($bytes => unit.$routine::<$module::$kernel<$bytes>>(),)*
                bytes => unreachable!("no such access has {bytes} bytes"),
            }
        };
    }
    match access.kind {
        AccessKind::Load if uniform => by_size!(scalar_routine, scalar::Load: 1 2 4 8 12 16 32 64),
        _ if uniform => unit.scalar_routine::<scalar::Write>(),
        AccessKind::Load => by_size!(routine, vector::Load: 1 2 4 8 12 16),
        AccessKind::Store => by_size!(routine, vector::Store: 1 2 4 8 12 16),
        AccessKind::Atomic(atomic) if atomic.wide => unit.routine::<atomic::Update<8>>(),
        AccessKind::Atomic(_) => unit.routine::<atomic::Update<4>>(),
    }
}

/// When a load fetches what it expects to want later.
#[derive(Clone, Copy)]
pub enum Prefetch {
    /// At once, this many strides on.
    Ahead(u8),
    DuringProducts,
}

/// An access and its slots, in arrays of the largest size so that indexing them needs no check.
pub struct Transfer {
    access: Access,
    /// The halves of the lane mask.
    lanes: [Slot; 2],
    address: [Slot; 7],
    data: [Slot; 4],
    data_dwords: usize,
    outputs: [Output; 16],
    /// Whether anything looks at what an atomic finds.
    pub returns: bool,
    pub prefetch: Prefetch,
    /// For the JIT: whether a strip has been something other than a line, and whether one has been a line.
    patterns: [AtomicBool; 2],
}

impl Transfer {
    /// `operands` has the lane mask, the address and the data as its inputs.
    pub fn new(access: Access, operands: &Operands) -> Self {
        fn padded<T: Copy + Default, const N: usize>(items: &[T]) -> [T; N] {
            std::array::from_fn(|index| items.get(index).copied().unwrap_or_default())
        }
        let (address, data) = operands.inputs[2..].split_at(access.space.address_arguments());
        let (lanes, outputs) = (padded(&operands.inputs), padded(&operands.outputs));
        Self {
            access,
            lanes,
            address: padded(address),
            data: padded(data),
            data_dwords: data.len(),
            outputs,
            returns: true,
            prefetch: Prefetch::Ahead(1),
            patterns: Default::default(),
        }
    }

    #[inline(always)]
    fn of(step: &Step) -> &Self {
        match step.detail.as_deref() {
            Some(Detail::Memory(transfer)) => transfer,
            _ => unreachable!("a memory step has a transfer"),
        }
    }

    #[inline(always)]
    fn note_pattern(&self, is_line: bool) {
        // Only read once it is set, so that threads share its cache line.
        let seen = &self.patterns[usize::from(is_line)];
        if !seen.load(Ordering::Relaxed) {
            seen.store(true, Ordering::Relaxed);
        }
    }

    pub fn has_had_only_lines(&self) -> bool {
        self.patterns.each_ref().map(|seen| seen.load(Ordering::Relaxed)) == [false, true]
    }

    #[inline(always)]
    fn data(&self) -> &[Slot] {
        &self.data[..self.data_dwords]
    }
}

#[cold]
fn fault(kind: FaultKind, lane: Option<u32>) -> Box<StepFault> {
    Box::new(StepFault { kind, lane })
}
