//! Steps that move values between lanes, or between one lane and the whole wave.

use super::{Context, Kernel, Outcome, Step};
use crate::frame::{Frame, STRIP, Strip};
use crate::simd::Simd;

/// Gives every lane a uniform value.
pub struct Broadcast;

impl Kernel for Broadcast {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let value = Strip([frame.word(step.inputs[0]); STRIP]);
        frame.set_strip(step.outputs[0], 0, &value, context.inactive[0]);
        if context.strips > 1 {
            frame.set_strip(step.outputs[0], 1, &value, context.inactive[1]);
        }
        Ok(())
    }
}

pub struct ReadLane;

impl Kernel for ReadLane {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let lane = frame.word(step.inputs[2]) as usize & (context.strips * STRIP - 1);
        let value = frame.strip(step.inputs[0], lane / STRIP)[lane % STRIP];
        frame.set_word(step.outputs[0], value);
        Ok(())
    }
}

pub struct Permute;

impl Kernel for Permute {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let values = [frame.strip(step.inputs[0], 0).0, frame.strip(step.inputs[0], context.strips - 1).0];
        for strip in 0..context.strips {
            let (lanes, mut result) = (frame.strip(step.inputs[2], strip), Strip::ZERO);
            for lane in 0..STRIP {
                result[lane] = values.as_flattened()[lanes[lane] as usize % (2 * STRIP)];
            }
            frame.set_strip(step.outputs[0], strip, &result, context.inactive[strip & 1]);
        }
        Ok(())
    }
}
