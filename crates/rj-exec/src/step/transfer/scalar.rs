//! Scalar memory accesses.

use rj_lane::buffer::Buffer;
use rj_lane::ir::{AccessKind, Space};

use super::{Transfer, fault};
use crate::frame::Frame;
use crate::memory::Location;
use crate::simd::Simd;
use crate::step::{Context, Kernel, Outcome, Step};

/// The address of an access of `bytes` bytes, and how many of them are in range.
#[inline(always)]
pub(super) fn locate(transfer: &Transfer, bytes: usize, frame: &Frame, context: &Context) -> (u64, usize) {
    let Transfer { access, address, .. } = transfer;
    // The hardware ignores the address bits below the size of a dword or less.
    let aligned = |address: u64| address & !(bytes.min(4) as u64 - 1);
    let word = |index: usize| frame.word(address[index]);
    if access.space == Space::Based {
        let base = frame.pair(address[0], address[1]).wrapping_add(word(2).into());
        return (aligned(base.wrapping_add_signed(access.displacement.into())), bytes);
    }
    let buffer = Buffer::new(context.buffers, [word(0), word(1), word(2), word(3)], false);
    let offset = aligned(word(6).wrapping_add_signed(access.displacement).into());
    let in_range = aligned(buffer.scalar_size().saturating_sub(offset)).min(bytes as u64);
    (aligned(buffer.base) + offset, in_range as usize)
}

pub struct Load<const BYTES: usize>;

impl<const BYTES: usize> Kernel for Load<BYTES> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let transfer = Transfer::of(step);
        if transfer.access.space == Space::Lds {
            return load_from_lds(transfer, frame, context);
        }
        let (address, in_range) = locate(transfer, BYTES, &frame, context);
        let mut bytes = [0; BYTES];
        if in_range < BYTES || !context.memory.global.window(step.key(), address).read(address, &mut bytes) {
            std::hint::cold_path();
            let mut part = [0; BYTES];
            context.memory.global.read(address, &mut part[..in_range]).map_err(|kind| fault(kind, None))?;
            bytes = part;
        }
        for dword in 0..BYTES.div_ceil(4) {
            let mut value = [0; 4];
            value[..BYTES.min(4)].copy_from_slice(&bytes[4 * dword..][..BYTES.min(4)]);
            frame.set_word(transfer.outputs[dword], u32::from_le_bytes(value));
            if dword == 0 && transfer.access.coherent {
                context.polling.observe(2 * step.key(), address as u32, u32::from_le_bytes(value));
            }
        }
        Ok(())
    }
}

/// What the JIT makes of a vector load whose lanes share an address.
#[inline(never)]
fn load_from_lds(transfer: &Transfer, mut frame: Frame, context: &mut Context) -> Outcome {
    let start = Location::Lds(frame.word(transfer.address[0])).offset(transfer.access.displacement);
    let bytes = usize::from(transfer.access.bytes);
    for (dword, &output) in (0..).zip(&transfer.outputs[..bytes.div_ceil(4)]) {
        let value = context.memory.load(start.offset(4 * dword), 0, bytes.min(4));
        frame.set_word(output, value.map_err(|kind| fault(kind, None))?);
    }
    Ok(())
}

/// A store or an atomic.
pub struct Write;

impl Kernel for Write {
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let transfer = Transfer::of(step);
        let bytes = usize::from(transfer.access.bytes);
        let (address, in_range) = locate(transfer, bytes, &frame, context);
        let global = &mut context.memory.global;
        let AccessKind::Atomic(atomic) = transfer.access.kind else {
            let data = transfer.data.map(|slot| frame.word(slot).to_le_bytes());
            return global.write(address, &data.as_flattened()[..in_range]).map_err(|kind| fault(kind, None));
        };
        let mut values = [0; 2];
        for (value, slots) in values.iter_mut().zip(transfer.data().chunks(bytes / 4)) {
            *value = slots.iter().rfold(0, |high, &slot| high << 32 | u64::from(frame.word(slot)));
        }
        let mut old = 0;
        if in_range == bytes {
            old = global
                .update(address, atomic.wide, |old| atomic.apply(old, values))
                .map_err(|kind| fault(kind, None))?;
        }
        if transfer.access.coherent {
            context.polling.observe(2 * step.key(), address as u32, old as u32);
        }
        for (&output, dword) in transfer.outputs[..bytes / 4].iter().zip([old as u32, (old >> 32) as u32]) {
            frame.set_word(output, dword);
        }
        Ok(())
    }
}
