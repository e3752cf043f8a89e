//! Steps for typed buffers and images, which go lane by lane.

use rj_lane::buffer::Buffer;
use rj_lane::image::{BoundAccess, TexelMemory};
use rj_lane::ir::{ImageAccess, TypedAccess};
use rj_lane::texel::Texel;
use smallvec::SmallVec;

use super::{Context, Operands, Outcome, StepFault};
use crate::FaultKind;
use crate::frame::{Frame, STRIP, Slot, Strip};
use crate::memory::{Global, Location, Memory, set_bits};

impl TexelMemory for Global<'_> {
    type Error = FaultKind;

    #[inline]
    fn read(&mut self, address: u64, bytes: u32) -> Result<u128, FaultKind> {
        let mut bits = [0; 16];
        // Copying a fixed size is cheaper, where the window allows it.
        if !self.window((address >> 20) as usize, address).read(address, &mut bits) {
            Global::read(self, address, &mut bits[..bytes as usize])?;
        }
        Ok(u128::from_le_bytes(bits) & u128::MAX >> (128 - 8 * bytes))
    }

    fn write(&mut self, address: u64, bytes: u32, bits: u128) -> Result<(), FaultKind> {
        Global::write(self, address, &bits.to_le_bytes()[..bytes as usize])
    }

    fn update(&mut self, address: u64, wide: bool, change: impl FnMut(u64) -> u64) -> Result<u64, FaultKind> {
        Global::update(self, address, wide, change)
    }
}

/// Calls `access` with the number and the inputs of each active lane, lowest first, and writes its results.
fn each_lane(
    frame: &mut Frame,
    context: &mut Context,
    (inputs, operands): (&[Slot], &Operands),
    mut access: impl FnMut(&mut Memory, u32, &[u32]) -> Result<Texel, FaultKind>,
) -> Outcome {
    let mut values: SmallVec<[u32; 16]> = inputs.iter().map(|_| 0).collect();
    for strip in 0..context.strips {
        let mut results = [Strip::ZERO; 4];
        for lane in set_bits(!context.inactive[strip]) {
            let number = (strip * STRIP + lane) as u32;
            values.iter_mut().zip(inputs).for_each(|(value, &slot)| *value = frame.strip(slot, strip)[lane]);
            let texel = access(&mut context.memory, number, &values)
                .map_err(|kind| Box::new(StepFault { kind, lane: Some(number) }))?;
            results.iter_mut().zip(texel).for_each(|(result, value)| result[lane] = value);
        }
        for (&output, result) in operands.outputs.iter().zip(&results) {
            frame.set_strip(output, strip, result, context.inactive[strip]);
        }
    }
    Ok(())
}

/// Without an active lane nothing reads the descriptor, which may then hold anything.
fn is_idle(context: &Context) -> bool {
    context.inactive[..context.strips].iter().all(|&lanes| lanes == u32::MAX)
}

#[inline(never)]
pub fn image(access: ImageAccess, operands: &Operands, frame: &mut Frame, context: &mut Context) -> Outcome {
    if is_idle(context) {
        return Ok(());
    }
    let image = std::array::from_fn(|i| frame.word(operands.inputs[i]));
    let sampler = std::array::from_fn(|i| frame.word(operands.inputs[8 + i]));
    let bound = BoundAccess::new(context.environment.target.generation(), access, &image, &sampler)
        .map_err(StepFault::unsupported)?;
    each_lane(frame, context, (&operands.inputs[12..], operands), |memory, _, values| {
        bound.run(std::array::from_fn(|i| values[i]), &values[4..], &mut memory.global)
    })
}

#[inline(never)]
pub fn typed_buffer(
    access: TypedAccess,
    operands: &Operands,
    frame: &mut Frame,
    context: &mut Context,
) -> Outcome {
    if is_idle(context) {
        return Ok(());
    }
    let words = std::array::from_fn(|i| frame.word(operands.inputs[i]));
    let (buffer, scalar_offset) =
        (Buffer::new(context.buffers, words, access.indexed), frame.word(operands.inputs[4]));
    let (format, swizzle) = context.buffers.format(words, access.format).map_err(StepFault::unsupported)?;
    let piece = format.bytes().min(4);
    each_lane(frame, context, (&operands.inputs[5..], operands), |memory, lane, values| {
        let places = buffer.locate_element(lane, values[0], values[1], scalar_offset, format.bytes());
        let places = places.into_iter().map(Location::Global).zip([0, 32, 64, 96]);
        if access.store {
            let bits = format
                .pack(swizzle.store(format.widen(std::array::from_fn(|i| values[2 + i]), access.width)));
            for (place, first) in places {
                memory.store(place, lane, piece as usize, (bits >> first) as u32)?;
            }
            return Ok([0; 4]);
        }
        let mut bits = 0;
        for (place, first) in places {
            bits |= u128::from(memory.load(place, lane, piece as usize)?) << first;
        }
        Ok(format.to_registers(swizzle.load(format.unpack(bits), format.one()), access.width))
    })
}
