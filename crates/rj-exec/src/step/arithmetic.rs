//! Steps for the IR's pure operations.

use std::marker::PhantomData;

use rj_lane::ir::Type;
use rj_lane::ops::{Arguments, Operation, PureOp, Visitor};

use super::{Context, Kernel, Outcome, Step};
use crate::VectorUnit;
use crate::frame::{Frame, STRIP, Strip};
use crate::memory::set_bits;
use crate::simd::{Routine, Simd};

pub fn routine(op: PureOp, uniform: bool, unit: VectorUnit) -> Routine {
    struct Choose(bool, VectorUnit);
    impl Visitor for Choose {
        type Output = Routine;
        fn visit<O: Operation>(self) -> Routine {
            let Self(uniform, unit) = self;
            if uniform { unit.scalar_routine::<Uniform<O>>() } else { unit.routine::<PerLane<O>>() }
        }
    }
    op.visit(Choose(uniform, unit))
}

struct Uniform<O>(PhantomData<O>);

impl<O: Operation> Kernel for Uniform<O> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, _: &mut Context) -> Outcome {
        let mut args = [0; 4];
        for (i, &ty) in O::INPUTS.iter().enumerate() {
            let (low, high) = (step.inputs[2 * i], step.inputs[2 * i + 1]);
            args[i] = if ty == Type::B64 { frame.pair(low, high) } else { frame.word(low).into() };
        }
        let result = O::evaluate(args);
        frame.set_word(step.outputs[0], result as u32);
        if O::OUTPUT == Type::B64 {
            frame.set_word(step.outputs[1], (result >> 32) as u32);
        }
        Ok(())
    }
}

struct PerLane<O>(PhantomData<O>);

/// One argument of an operation, for the lanes of a strip.
#[derive(Clone, Copy)]
struct Source<'a> {
    low: &'a Strip,
    high: &'a Strip,
    mask: u32,
}

impl<O: Operation> PerLane<O> {
    #[inline(always)]
    fn source<'a, const I: usize>(step: &Step, frame: &'a Frame, strip: usize) -> Source<'a> {
        let unused = Source { low: &Strip::ZERO, high: &Strip::ZERO, mask: 0 };
        let (low, high) = (step.inputs[2 * I], step.inputs[2 * I + 1]);
        match O::INPUTS.get(I) {
            None => unused,
            Some(Type::Bool) => Source { mask: frame.word(step.inputs[2 * I + (strip & 1)]), ..unused },
            Some(Type::B64) => {
                Source { low: frame.strip(low, strip), high: frame.strip(high, strip), mask: 0 }
            }
            Some(_) => Source { low: frame.strip(low, strip), ..unused },
        }
    }

    #[inline(always)]
    fn argument<const I: usize>(sources: &[Source; 4], lane: usize) -> u64 {
        let source = sources[I];
        match O::INPUTS.get(I) {
            None => 0,
            Some(Type::Bool) => (source.mask & Strip::BITS[lane] != 0).into(),
            Some(Type::B64) => u64::from(source.low[lane]) | u64::from(source.high[lane]) << 32,
            Some(_) => source.low[lane].into(),
        }
    }

    #[inline(always)]
    fn arguments(sources: &[Source; 4], lane: usize) -> Arguments {
        [
            Self::argument::<0>(sources, lane),
            Self::argument::<1>(sources, lane),
            Self::argument::<2>(sources, lane),
            Self::argument::<3>(sources, lane),
        ]
    }

    #[inline(always)]
    fn sources<'a>(step: &Step, frame: &'a Frame, strip: usize) -> [Source<'a>; 4] {
        [
            Self::source::<0>(step, frame, strip),
            Self::source::<1>(step, frame, strip),
            Self::source::<2>(step, frame, strip),
            Self::source::<3>(step, frame, strip),
        ]
    }

    #[inline(always)]
    fn write(step: &Step, frame: &mut Frame, strip: usize, low: &Strip, high: &Strip, inactive: u32) {
        frame.set_strip(step.outputs[0], strip, low, inactive);
        if O::OUTPUT == Type::B64 {
            frame.set_strip(step.outputs[1], strip, high, inactive);
        }
    }

    /// Computes the first `strips` strips one lane at a time, with the exact rule for NaNs.
    #[cold]
    #[inline(never)]
    fn run_exactly(step: &Step, mut frame: Frame, context: &mut Context, strips: usize) -> Outcome {
        for strip in 0..strips {
            let (sources, inactive) = (Self::sources(step, &frame, strip), context.inactive[strip]);
            let (mut low, mut high) = (Strip::ZERO, Strip::ZERO);
            for lane in set_bits(!inactive) {
                let result = O::evaluate(Self::arguments(&sources, lane));
                (low[lane], high[lane]) = (result as u32, (result >> 32) as u32);
            }
            Self::write(step, &mut frame, strip, &low, &high, inactive);
        }
        Ok(())
    }

    /// Computes a strip and writes it, unless an active lane's result is a NaN that needs refining.
    #[inline(always)]
    fn try_strip<S: Simd>(step: &Step, frame: &mut Frame, strip: usize, inactive: u32) -> bool {
        let sources = Self::sources(step, frame, strip);
        let (mut low, mut high) = (Strip::ZERO, Strip::ZERO);
        for lane in 0..STRIP {
            let result = O::fast(Self::arguments(&sources, lane));
            low[lane] = if O::OUTPUT == Type::Bool { (result as u32).wrapping_neg() } else { result as u32 };
            high[lane] = (result >> 32) as u32;
        }
        // The high half of an f64 NaN is an f32 NaN too.
        if O::REFINES_NAN && S::has_nan(if O::OUTPUT == Type::B64 { &high } else { &low }, !inactive) {
            return false;
        }
        if O::OUTPUT == Type::Bool {
            frame.set_word(step.outputs[strip & 1], S::top_bits(&low));
        } else {
            Self::write(step, frame, strip, &low, &high, inactive);
        }
        true
    }
}

impl<O: Operation> Kernel for PerLane<O> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let mut strip = context.strips;
        loop {
            strip -= 1;
            if !Self::try_strip::<S>(step, &mut frame, strip, context.inactive[strip & 1]) {
                return Self::run_exactly(step, frame, context, strip + 1);
            }
            if strip == 0 {
                return Ok(());
            }
        }
    }
}
