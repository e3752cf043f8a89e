//! Shows what waves do to an observer, which is how plugins see it.
//!
//! A pass adds probes to each lifted block, for just the events that are wanted. Probes run as steps, and
//! append to the workgroup's [`Recorder`].

mod access;
mod barrier;
mod descriptors;
mod order;
mod pass;
mod probe;
mod recorder;

use std::sync::Arc;

pub(crate) use pass::lift;
pub(crate) use probe::{Probed, routine};
pub(crate) use recorder::Recorder;
use rj_lane::{Environment, Mode};
use rj_plugin_abi::{Batch, Block, Instruction, Wants, Workgroup};

/// Is shown code as it is translated.
pub trait CodeObserver: Send + Sync {
    /// What is wanted of every instruction.
    fn wants(&self) -> Wants;

    /// Describes the instruction at the start of `code`, which lies at `pc`.
    fn instruction(&self, environment: &Environment, mode: Mode, pc: u64, code: &[u8]) -> Described;

    fn block(&self, instructions: &[&'static Instruction]) -> &'static Block;
}

#[derive(Clone, Copy)]
pub struct Described {
    pub instruction: &'static Instruction,
    pub wants: Wants,
    /// The mode in which the next instruction names its registers.
    pub mode_after: Mode,
}

pub trait DispatchObserver: Send + Sync {
    /// Not 0, and not that of another dispatch of the same code.
    fn id(&self) -> u64;

    /// What is wanted of every instruction.
    fn wants(&self) -> Wants;

    /// May be called again for the same instruction.
    fn reached(&self, instruction: &'static Instruction);

    /// The workgroup ends when the result is dropped.
    fn begin_workgroup(self: Arc<Self>, workgroup: &Workgroup) -> Box<dyn WorkgroupObserver>;

    /// Every workgroup has ended or been abandoned. May be called again.
    fn end(&self);
}

pub trait WorkgroupObserver: Send {
    fn batch(&mut self, batch: &Batch);
}

/// Ends the observation of a dispatch that is dropped before it has finished.
pub(crate) struct Observed(pub Arc<dyn DispatchObserver>);

impl Drop for Observed {
    fn drop(&mut self) {
        self.0.end();
    }
}
