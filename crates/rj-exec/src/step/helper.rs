//! Steps for the IR's helpers.

use std::sync::atomic::{Ordering, fence};

use rj_lane::ir::{Helper, Register, Scalar};

use super::{Context, Detail, Kernel, Operands, Outcome, Step, StepFault, tensor, texels};
use crate::frame::{Frame, Output, STRIP, Slot, Strip};
use crate::simd::Simd;

/// Runs any helper. Each must read all of its inputs before it writes an output.
pub struct RunHelper;

impl Kernel for RunHelper {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let Some(Detail::Helper(helper, operands)) = step.detail.as_deref() else { unreachable!() };
        let Operands { inputs, outputs } = operands;
        match *helper {
            Helper::ReadIndexed(first) => {
                // As in hardware, a register out of range reads as the first of its file.
                let register = indexed(first, frame.word(inputs[0]), context).unwrap_or(match first {
                    Register::Scalar(_) => Scalar::sgpr(0).into(),
                    Register::Vector(_) => Register::Vector(0),
                });
                copy(&mut frame, context, register, Slot::of(register, &context.environment), outputs[0]);
            }
            Helper::WriteIndexed(first) => {
                if let Some(register) = indexed(first, frame.word(inputs[0]), context) {
                    copy(
                        &mut frame,
                        context,
                        register,
                        inputs[1],
                        Output::new(Slot::of(register, &context.environment), true),
                    );
                }
            }
            Helper::Scatter => scatter(&mut frame, context, operands),
            Helper::BarrierSignal | Helper::Matrix(_) | Helper::Transpose(_) | Helper::Probe(_) => {
                unreachable!("they have steps of their own")
            }
            Helper::Clock => {
                let now = context.clock.unwrap_or_else(crate::realtime);
                frame.set_word(outputs[0], now as u32);
                frame.set_word(outputs[1], (now >> 32) as u32);
            }
            Helper::Sync(op) => {
                let args = [frame.word(inputs[0]), frame.word(inputs[1])];
                let result = context.barrier.perform(op, context.wave, args, &context.memory.global);
                frame.set_word(outputs[0], result.map_err(|kind| StepFault { kind, lane: None })?);
            }
            Helper::TypedBuffer(access) => texels::typed_buffer(access, operands, &mut frame, context)?,
            Helper::Image(access) => texels::image(access, operands, &mut frame, context)?,
            Helper::Tensor { store } => tensor::copy(store, operands, &frame, context)?,
            Helper::Fence => fence(Ordering::SeqCst),
            Helper::Interrupt => context.memory.global.interrupt(frame.word(inputs[0])),
        }
        Ok(())
    }
}

pub struct SignalBarrier;

impl Kernel for SignalBarrier {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        frame.set_word(step.outputs[0], context.barrier.signal(context.wave).into());
        Ok(())
    }
}

fn indexed(first: Register, index: u32, context: &Context) -> Option<Register> {
    match first {
        Register::Scalar(first) => first.offset(index).map(Register::Scalar),
        Register::Vector(first) => {
            let register = first.checked_add(index.try_into().ok()?)?;
            (register < context.environment.vector_registers).then_some(Register::Vector(register))
        }
    }
}

/// Copies a value of the kind that `register` holds.
fn copy(frame: &mut Frame, context: &Context, register: Register, from: Slot, to: Output) {
    if matches!(register, Register::Scalar(_)) {
        return frame.set_word(to, frame.word(from));
    }
    for strip in 0..context.strips {
        let value = *frame.strip(from, strip);
        frame.set_strip(to, strip, &value, context.inactive[strip]);
    }
}

fn scatter(frame: &mut Frame, context: &Context, Operands { inputs, outputs }: &Operands) {
    let mut received = [Strip::ZERO; 2];
    for strip in 0..context.strips {
        let (targets, values) = (frame.strip(inputs[0], strip), frame.strip(inputs[1], strip));
        for lane in crate::memory::set_bits(!context.inactive[strip]) {
            let target = targets[lane] as usize % (context.strips * STRIP);
            received[target / STRIP][target % STRIP] = values[lane];
        }
    }
    for (strip, values) in received[..context.strips].iter().enumerate() {
        frame.set_strip(outputs[0], strip, values, context.inactive[strip]);
    }
}
