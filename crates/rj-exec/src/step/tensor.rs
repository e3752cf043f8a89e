//! The step that copies a tensor's tile between global memory and LDS.

use std::ops::Range;

use rj_lane::ir::{Atomic, AtomicOp};
use rj_lane::tensor::{Row, TensorCopy};

use super::{Context, Operands, Outcome, StepFault};
use crate::FaultKind;
use crate::frame::Frame;
use crate::memory::{Location, Memory};

/// The wave makes the copy once, whatever its EXEC.
#[inline(never)]
pub fn copy(store: bool, operands: &Operands, frame: &Frame, context: &mut Context) -> Outcome {
    let words = std::array::from_fn(|i| frame.word(operands.inputs[i]));
    let copy = TensorCopy::new(&words, store, context.environment.target.lds_bytes());
    let Some(copy) = copy.map_err(StepFault::unsupported)? else { return Ok(()) };
    perform(&copy, store, &mut context.memory).map_err(|kind| Box::new(StepFault { kind, lane: None }))
}

fn perform(copy: &TensorCopy, store: bool, memory: &mut Memory) -> Result<(), FaultKind> {
    let mut bytes = Vec::new();
    for row in &copy.rows {
        bytes.clear();
        bytes.resize(row.bytes as usize, 0);
        let runs = lds_runs(copy, row, memory.lds.len());
        if store {
            runs.for_each(|(in_row, in_lds)| bytes[in_row].copy_from_slice(&memory.lds[in_lds]));
            memory.global.write(row.address, &bytes[..row.inside as usize])?;
        } else {
            memory.global.read(row.address, &mut bytes[..row.inside as usize])?;
            runs.for_each(|(in_row, in_lds)| memory.lds[in_lds].copy_from_slice(&bytes[in_row]));
        }
    }
    if let Some(barrier) = copy.barrier {
        let arrive = Atomic { op: AtomicOp::BarrierArrive, wide: true };
        memory.update(Location::Lds(barrier), 0, true, |old| arrive.apply(old, [1, 0]))?;
    }
    Ok(())
}

/// The parts of a row that lie in LDS, between the padding: their bytes in the row, and in LDS.
pub fn lds_runs(
    copy: &TensorCopy,
    row: &Row,
    lds_bytes: usize,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (address, run) = copy.lds_run(row.position + done as u64);
        let (start, address) = (done, address as usize);
        let count = (run as usize).min(row.bytes as usize - done).min(lds_bytes.saturating_sub(address));
        done += count;
        (count > 0).then_some((start..done, address..address + count))
    })
}
