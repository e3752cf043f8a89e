//! The kinds of probe, and the steps that run them.

use std::iter::empty;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rj_lane::ir::{Access, Helper, Probe, SyncOp};
use rj_plugin_abi::{Block, EndEvent, EventHeader, Instruction, OperandsEvent, Wants};

use super::access::{Claim, Record, Watched};
use super::{barrier, descriptors};
use crate::VectorUnit;
use crate::frame::{Frame, Slot};
use crate::simd::{Routine, Simd};
use crate::step::{Context, Detail, Kernel, Operands, Outcome, Step};

/// What a probe is for, with the instruction that it belongs to.
pub struct Site {
    pub header: EventHeader,
    pub wants: Wants,
    pub purpose: Purpose,
}

pub enum Purpose {
    Enter(&'static Block),
    /// With the id of the latest dispatch that came here.
    Reach(Vec<&'static Instruction>, AtomicU64),
    /// For each of the instruction's reads, the index of its argument.
    Operands(Vec<usize>),
    /// `(mask x2, address)`, before an ordered access.
    Claim(Access, Shape),
    /// `(mask x2, address, data, results)`
    Record(Access, Shape),
    /// The arguments of a helper that accesses memory through a descriptor.
    Descriptor(Helper),
    SignalWorkgroup,
    /// `(id, count)`, before the operation.
    Sync(SyncOp),
    /// After an operation that may complete a named barrier.
    AfterNamed,
    /// `(id)`, before the wave waits.
    Wait(rj_plugin_abi::BarrierKind),
    End,
}

/// What an access's probe needs to know besides the access.
#[derive(Clone, Copy)]
pub struct Shape {
    pub is_scalar: bool,
    /// Its index among the instruction's accesses.
    pub effect: u8,
    pub data_dwords: u8,
    /// The probe comes after the access.
    pub has_results: bool,
}

/// A probe with the slots of its arguments.
pub struct Probed {
    pub(super) site: Arc<Site>,
    pub(super) inputs: Box<[Slot]>,
    pub(super) access: Option<Watched>,
}

fn site(probe: &Probe) -> Arc<Site> {
    probe.site.clone().downcast().expect("only the observation pass adds probes")
}

impl Probed {
    pub fn new(probe: &Probe, operands: &Operands) -> Self {
        let site = site(probe);
        let access = match site.purpose {
            Purpose::Claim(access, shape) | Purpose::Record(access, shape) => {
                Some(Watched::new(access, shape, &operands.inputs))
            }
            _ => None,
        };
        Self { site, inputs: operands.inputs[..].into(), access }
    }

    #[inline(always)]
    pub(super) fn of(step: &Step) -> &Self {
        match step.detail.as_deref() {
            Some(Detail::Probe(probed)) => probed,
            _ => unreachable!("a probe's step has its site"),
        }
    }
}

pub fn routine(probe: &Probe, unit: VectorUnit) -> Routine {
    match site(probe).purpose {
        Purpose::Enter(_) => unit.scalar_routine::<Enter>(),
        Purpose::Reach(..) => unit.scalar_routine::<Reach>(),
        Purpose::Claim(..) => unit.scalar_routine::<Claim>(),
        Purpose::Record(..) => unit.routine::<Record>(),
        _ => unit.scalar_routine::<Other>(),
    }
}

struct Enter;

impl Kernel for Enter {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, _: Frame, context: &mut Context) -> Outcome {
        let Purpose::Enter(block) = Probed::of(step).site.purpose else { unreachable!() };
        context.recorder.enter(context.wave, block, context.exec(), context.memory.lds);
        Ok(())
    }
}

struct Reach;

impl Kernel for Reach {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, _: Frame, context: &mut Context) -> Outcome {
        let Purpose::Reach(instructions, latest) = &Probed::of(step).site.purpose else { unreachable!() };
        if latest.load(Ordering::Relaxed) != context.recorder.dispatch_id {
            std::hint::cold_path();
            latest.store(context.recorder.dispatch_id, Ordering::Relaxed);
            if let Some(dispatch) = &context.recorder.dispatch {
                instructions.iter().for_each(|instruction| dispatch.reached(instruction));
            }
        }
        Ok(())
    }
}

struct Other;

impl Kernel for Other {
    fn run<S: Simd>(step: &Step, frame: Frame, context: &mut Context) -> Outcome {
        let Probed { site, inputs, .. } = Probed::of(step);
        match &site.purpose {
            Purpose::Operands(places) => operands(site, places, inputs, &frame, context),
            Purpose::Descriptor(helper) => descriptors::record(site, helper, inputs, &frame, context),
            Purpose::SignalWorkgroup => barrier::signal_workgroup(site, context),
            Purpose::Sync(op) => barrier::operate(site, *op, frame.word(inputs[0]), context),
            Purpose::AfterNamed => barrier::complete_named(site, context),
            Purpose::Wait(kind) => {
                barrier::wait(site, *kind, inputs.first().map(|&id| frame.word(id)), context)
            }
            Purpose::End => {
                barrier::leave_workgroup(site, context);
                context.recorder.buffer.push(EndEvent { header: site.header, faulted: false }, empty());
            }
            Purpose::Enter(_) | Purpose::Reach(..) | Purpose::Claim(..) | Purpose::Record(..) => {
                unreachable!("they have steps of their own")
            }
        }
        Ok(())
    }
}

fn operands(site: &Site, places: &[usize], inputs: &[Slot], frame: &Frame, context: &mut Context) {
    let event = OperandsEvent {
        header: site.header,
        exec: context.exec(),
        values_at: size_of::<OperandsEvent>() as u32,
    };
    let lanes = context.environment.wave.lanes();
    let values = site.header.instruction.reads.iter().zip(places).map(|(read, &place)| {
        frame.words(inputs[place], if read.register.vector().is_some() { lanes } else { 1 })
    });
    context.recorder.buffer.push(event, values);
}
