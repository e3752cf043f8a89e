//! Steps that load, store and update memory.
//!
//! Each first tries to place all the lanes of a strip in one window with one check. What is left,
//! faults included, goes lane by lane.

mod address;
mod atomic;
mod scalar;
mod vector;

use rj_lane::ir::{Access, AccessKind};

use super::{Detail, Operands, Step, StepFault};
use crate::simd::Routine;
use crate::{FaultKind, VectorUnit};

pub fn routine(access: &Access, uniform: bool, unit: VectorUnit) -> Routine {
    macro_rules! by_size {
        ($kernel:ident: $($bytes:literal)*) => {
            match access.bytes {
                $($bytes => unit.routine::<vector::$kernel<$bytes>>(),)*
                bytes => unreachable!("no vector access has {bytes} bytes"),
            }
        };
    }
    match access.kind {
        AccessKind::Load if uniform => unit.scalar_routine::<scalar::Load>(),
        _ if uniform => unit.scalar_routine::<scalar::Write>(),
        AccessKind::Load => by_size!(Load: 1 2 4 8 12 16),
        AccessKind::Store => by_size!(Store: 1 2 4 8 12 16),
        AccessKind::Atomic(atomic) if atomic.wide => unit.routine::<atomic::Update<8>>(),
        AccessKind::Atomic(_) => unit.routine::<atomic::Update<4>>(),
    }
}

/// A memory step's inputs are the two halves of a lane mask, then the address, then the data.
const ADDRESS: usize = 2;

#[inline(always)]
fn detail(step: &Step) -> (&Access, &Operands) {
    match step.detail.as_deref() {
        Some(Detail::Memory(access, operands)) => (access, operands),
        _ => unreachable!("a memory step has an access"),
    }
}

#[cold]
fn fault(kind: FaultKind, lane: Option<u32>) -> Box<StepFault> {
    Box::new(StepFault { kind, lane })
}
