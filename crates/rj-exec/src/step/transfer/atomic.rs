//! Vector atomics.

use rj_lane::ir::{AccessKind, Atomic, AtomicOp};

use super::address::{Addresses, Origin, common_value, places};
use super::{Transfer, fault};
use crate::frame::{Frame, STRIP, Strip};
use crate::memory::set_bits;
use crate::simd::Simd;
use crate::step::{Context, Kernel, Outcome, Step};

pub struct Update<const BYTES: usize>;

/// The operands of one strip, and the old values that its lanes have seen.
struct Lanes<'a, const BYTES: usize> {
    data: [&'a Strip; 4],
    old: [Strip; 2],
}

impl<const BYTES: usize> Lanes<'_, BYTES> {
    /// Takes one lane's turn.
    #[inline(always)]
    fn apply(&mut self, op: AtomicOp, lane: usize, old: u64) -> u64 {
        let [a, b, c, d] = [self.data[0][lane], self.data[1][lane], self.data[2][lane], self.data[3][lane]];
        let join = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        self.old[0][lane] = old as u32;
        if BYTES == 8 {
            self.old[1][lane] = (old >> 32) as u32;
            return Atomic { op, wide: true }.apply(old, [join(a, b), join(c, d)]);
        }
        Atomic { op, wide: false }.apply(old, [a.into(), b.into()]) & 0xffff_ffff
    }
}

impl<const BYTES: usize> Kernel for Update<BYTES> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let transfer = Transfer::of(step);
        let AccessKind::Atomic(Atomic { op, .. }) = transfer.access.kind else { unreachable!() };
        for strip in 0..context.strips {
            let wanted = frame.word(transfer.lanes[strip & 1]);
            if wanted == 0 {
                continue;
            }
            let addresses = Addresses { transfer, strip };
            let mut turns = Lanes::<BYTES> { data: [&Strip::ZERO; 4], old: [Strip::ZERO; 2] };
            for (data, &slot) in turns.data.iter_mut().zip(transfer.data()) {
                *data = frame.strip(slot, strip);
            }
            let (mut lanes, mut offsets) = (wanted, Strip::ZERO);
            let (offsets, leader) =
                (std::hint::black_box(&mut offsets), wanted.trailing_zeros() as usize % STRIP);
            let origin = addresses.resolve::<S>(&frame, context, &mut lanes, offsets);
            let first_offset = offsets[leader];
            let done = match origin {
                Some(_) if lanes == 0 => true,
                Some(Origin::Lds) => {
                    match places::<S, BYTES>(&mut context.memory, 0, Origin::Lds, offsets, lanes) {
                        Some(places) => {
                            // Counting is common enough to get a loop with no choice in it.
                            match op {
                                AtomicOp::Add if BYTES == 4 && !transfer.returns => places.update(
                                    #[inline(always)]
                                    |lane, old| old + u64::from(turns.data[0][lane]),
                                ),
                                AtomicOp::Add => places.update(
                                    #[inline(always)]
                                    |lane, old| turns.apply(AtomicOp::Add, lane, old),
                                ),
                                _ => places.update(|lane, old| turns.apply(op, lane, old)),
                            }
                            true
                        }
                        None => false,
                    }
                }
                // Lanes that share an address take their turns within one host atomic.
                Some(Origin::Global(base)) => common_value::<S>(offsets, lanes).is_some_and(|offset| {
                    let all_turns =
                        |old| set_bits(lanes).fold(old, |value, lane| turns.apply(op, lane, value));
                    context
                        .memory
                        .global
                        .update(base.wrapping_add(offset.into()), BYTES == 8, all_turns)
                        .is_ok()
                }),
                _ => false,
            };
            if !done {
                update_by_lane(&addresses, &frame, context, wanted, op, &mut turns)?;
            }
            if !transfer.returns {
                continue;
            }
            let old = turns.old;
            if transfer.access.coherent {
                context.polling.observe(2 * step.key() + strip, first_offset, old[0][leader]);
            }
            for (&output, old) in transfer.outputs[..BYTES / 4].iter().zip(&old) {
                frame.set_strip(output, strip, old, context.inactive[strip & 1]);
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn update_by_lane<const BYTES: usize>(
    addresses: &Addresses,
    frame: &Frame,
    context: &mut Context,
    lanes: u32,
    op: AtomicOp,
    turns: &mut Lanes<BYTES>,
) -> Outcome {
    for lane in set_bits(lanes) {
        let (number, location) =
            (addresses.lane_number(lane), addresses.locate(frame, context, lane, 0, BYTES));
        let updated = context.memory.update(location, number, BYTES == 8, |old| turns.apply(op, lane, old));
        updated.map_err(|kind| fault(kind, Some(number)))?;
    }
    Ok(())
}
