//! Scalar memory accesses.

use rj_lane::buffer::Buffer;
use rj_lane::ir::{Access, AccessKind, Space};

use super::{ADDRESS, detail, fault};
use crate::frame::{Frame, Slot};
use crate::simd::Simd;
use crate::step::{Context, Kernel, Outcome, Step};

/// The address of an access, and how many of its bytes are in range.
#[inline(always)]
fn locate(access: &Access, inputs: &[Slot], frame: &Frame, context: &Context) -> (u64, usize) {
    let bytes = usize::from(access.bytes);
    // The hardware ignores the address bits below the size of a dword or less.
    let aligned = |address: u64| address & !(bytes.min(4) as u64 - 1);
    let word = |index: usize| frame.word(inputs[ADDRESS + index]);
    if access.space == Space::Based {
        let base = frame.pair(inputs[ADDRESS], inputs[ADDRESS + 1]);
        return (
            aligned(base.wrapping_add(word(2).into()).wrapping_add_signed(access.displacement.into())),
            bytes,
        );
    }
    let buffer = Buffer::new(context.buffers, [word(0), word(1), word(2), word(3)], false);
    let offset = aligned(word(6).wrapping_add_signed(access.displacement).into());
    let in_range = aligned(buffer.scalar_size().saturating_sub(offset)).min(bytes as u64);
    (aligned(buffer.base) + offset, in_range as usize)
}

pub struct Load;

impl Kernel for Load {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let (access, operands) = detail(step);
        let (address, in_range) = locate(access, &operands.inputs, &frame, context);
        let mut bytes = [0; 64];
        // Copying a fixed size is cheaper than copying less, where the window allows it.
        let is_whole = in_range == usize::from(access.bytes) && in_range >= 4;
        if !(is_whole && context.memory.global.window(step.key(), address).read(address, &mut bytes)) {
            context.memory.global.read(address, &mut bytes[..in_range]).map_err(|kind| fault(kind, None))?;
        }
        let dwords = bytes.as_chunks().0;
        if access.coherent {
            context.polling.observe(step.key(), address as u32, u32::from_le_bytes(dwords[0]));
        }
        for (&output, &dword) in operands.outputs.iter().zip(dwords) {
            frame.set_word(output, u32::from_le_bytes(dword));
        }
        Ok(())
    }
}

/// A store or an atomic.
pub struct Write;

impl Kernel for Write {
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let (access, operands) = detail(step);
        let (address, in_range) = locate(access, &operands.inputs, &frame, context);
        let data = &operands.inputs[ADDRESS + access.space.address_arguments()..];
        let global = &mut context.memory.global;
        let AccessKind::Atomic(atomic) = access.kind else {
            let bytes: Vec<u8> = data.iter().flat_map(|&slot| frame.word(slot).to_le_bytes()).collect();
            return global.write(address, &bytes[..in_range]).map_err(|kind| fault(kind, None));
        };
        let mut values = [0; 2];
        for (value, slots) in values.iter_mut().zip(data.chunks(operands.outputs.len())) {
            *value = slots.iter().rfold(0, |high, &slot| high << 32 | u64::from(frame.word(slot)));
        }
        let old = match in_range == usize::from(access.bytes) {
            true => global
                .update(address, atomic.wide, |old| atomic.apply(old, values))
                .map_err(|kind| fault(kind, None))?,
            false => 0,
        };
        if access.coherent {
            context.polling.observe(step.key(), address as u32, old as u32);
        }
        for (&output, dword) in operands.outputs.iter().zip([old as u32, (old >> 32) as u32]) {
            frame.set_word(output, dword);
        }
        Ok(())
    }
}
