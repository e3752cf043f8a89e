//! The events in a batch.
//!
//! A [`RunEvent`] says which instructions ran. The other events of those instructions follow it, in order.
//! Two can be about an instruction that an earlier batch has run: a barrier's [`BarrierOp::DEPART`], and the
//! rest of an instruction's accesses when one of them has ended a batch.

mod buffer;
mod memory;

pub use buffer::{EventBuffer, Events, Record, Stored};
pub use memory::{AccessKind, Addresses, MemoryEvent, Space};

use crate::numbers::codes;
use crate::{Block, Instruction, RegisterAccess};

codes! {
    EventKind: u16 {
        RUN = 1,
        MEMORY = 2,
        BARRIER = 3,
        OPERANDS = 4,
        END = 5,
    }
}

/// How every event starts.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EventHeader {
    /// The buffer sets this and `size`.
    pub kind: EventKind,
    /// The bytes up to the next event.
    pub size: u16,
    /// The instruction's place in its block.
    pub index: u32,
    pub instruction: &'static Instruction,
}

impl EventHeader {
    #[inline(always)]
    pub fn new(index: u32, instruction: &'static Instruction) -> Self {
        Self { kind: EventKind(0), size: 0, index, instruction }
    }
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Run(&'a RunEvent),
    Memory(Stored<'a, MemoryEvent>),
    Barrier(&'a BarrierEvent),
    Operands(Stored<'a, OperandsEvent>),
    End(&'a EndEvent),
}

/// The instructions of `block` from the header's up to `end` ran. A batch that ends inside a block cuts its
/// run in two.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RunEvent {
    pub header: EventHeader,
    pub block: &'static Block,
    /// As the block began.
    pub exec: u64,
    pub end: u32,
}

impl RunEvent {
    #[inline(always)]
    pub fn range(&self) -> std::ops::Range<usize> {
        self.header.index as usize..self.end as usize
    }

    #[inline(always)]
    pub fn instructions(&self) -> &'static [&'static Instruction] {
        &self.block.instructions.as_slice()[self.range()]
    }
}

codes! {
    BarrierKind: u8 {
        WORKGROUP = 0,
        NAMED = 1,
        CLUSTER = 2,
        /// A barrier or semaphore of the global wave sync unit.
        GWS = 3,
    }
}

codes! {
    BarrierOp: u8 {
        /// The wave signals.
        ARRIVE = 0,
        /// Its signal, or its leaving or ending, was the last that a workgroup or named barrier needed.
        COMPLETE = 1,
        /// It has got past its wait.
        DEPART = 2,
        /// It sets up a named barrier or a resource of the global wave sync unit.
        INIT = 3,
        JOIN = 4,
        LEAVE = 5,
    }
}

/// `s_barrier` is an arrival and a departure.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BarrierEvent {
    pub header: EventHeader,
    /// Of a named barrier or a resource.
    pub id: u32,
    /// For [`BarrierOp::COMPLETE`], a bit for each wave that the barrier lets through.
    pub waves: u32,
    pub op: BarrierOp,
    pub barrier: BarrierKind,
}

/// The values of the registers that an instruction is about to read.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OperandsEvent {
    pub header: EventHeader,
    pub exec: u64,
    /// In bytes from the event's start: a dword for each scalar read, and one for every lane of each vector read.
    pub values_at: u32,
}

impl<'a> Stored<'a, OperandsEvent> {
    #[inline]
    pub fn values(self) -> impl Iterator<Item = (&'static RegisterAccess, &'a [u32])> {
        let (instruction, mut at) = (self.header.instruction, self.values_at as usize);
        instruction.reads.as_slice().iter().map(move |read| {
            let count = if read.register.vector().is_some() { instruction.wave_size.into() } else { 1 };
            at += 4 * count;
            (read, self.dwords(at - 4 * count, count))
        })
    }
}

/// The wave's last event. A wave that is abandoned because another has faulted has none.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EndEvent {
    pub header: EventHeader,
    /// The instruction faulted, and its results mean nothing.
    pub faulted: bool,
}
