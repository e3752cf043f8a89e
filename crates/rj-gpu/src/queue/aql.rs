//! HSA's Architected Queuing Language: dispatches, barriers and their signals.

use std::collections::VecDeque;

use rj_code::DispatchPacket;
use rj_exec::AddressSpace;
use zerocopy::transmute;

use super::pm4::Pm4;
use super::stream::{Engine, Stream};
use super::{QueueLayout, Ring, Running, Stop, wide};
use crate::{BadAccess, Cause, Gpu, Launch};

pub(super) const PACKET_BYTES: u64 = DispatchPacket::SIZE as u64;
/// How many packets without the barrier bit run side by side.
const MOST_IN_FLIGHT: usize = 64;
/// Where `amd_queue_t` has the read index.
const READ_INDEX_OFFSET: u64 = 128;

// The low byte of the header.
const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = DispatchPacket::KIND;
const BARRIER_AND: u8 = 3;
const AGENT_DISPATCH: u8 = 4;
const BARRIER_OR: u8 = 5;
const BARRIER_BIT: u32 = 1 << 8;

// The third byte of a vendor packet.
const PM4_BUFFER: u8 = 1;
const BARRIER_VALUE: u8 = 2;

// Offsets into `amd_signal_t`.
const SIGNAL_VALUE: u64 = 8;
const SIGNAL_MAILBOX: u64 = 16;
const SIGNAL_EVENT: u64 = 24;
const SIGNAL_TIMES: u64 = 32;

/// What a started packet waits for.
enum Pending {
    Kernel(Running),
    All([u64; 5]),
    Any([u64; 5]),
    Value { signal: u64, value: i64, mask: i64, holds: fn(&i64, &i64) -> bool },
    Commands(Box<Engine<Pm4>>),
    Nothing,
}

struct Started {
    /// `None` once it is complete.
    pending: Option<Pending>,
    signal: u64,
    start_time: u64,
}

pub(super) struct AqlRing {
    layout: QueueLayout,
    /// The index of the first packet in `started`. Kernels read their packet, so it keeps its slot until it ends.
    read: u64,
    /// The write index when the doorbell last rang.
    limit: u64,
    started: VecDeque<Started>,
    /// The packet that a failure would be blamed on.
    current: u64,
}

impl AqlRing {
    pub fn new(layout: QueueLayout) -> Self {
        Self { layout, read: 0, limit: 0, started: VecDeque::new(), current: 0 }
    }

    fn slots(&self) -> u64 {
        self.layout.ring_bytes / PACKET_BYTES
    }

    fn slot(&self, index: u64) -> u64 {
        self.layout.ring + index % self.slots() * PACKET_BYTES
    }

    fn start_next(&mut self, gpu: &Gpu) -> Result<bool, Stop> {
        let index = self.read + self.started.len() as u64;
        // Everything but a kernel holds up the packets behind it.
        let blocked =
            self.started.back().is_some_and(|last| !matches!(last.pending, None | Some(Pending::Kernel(_))));
        if index >= self.limit || blocked || self.started.len() >= MOST_IN_FLIGHT.min(self.slots() as usize) {
            return Ok(false);
        }
        self.current = index;
        let header = gpu.memory().load_u32(self.slot(index))?;
        if header as u8 == INVALID || header & BARRIER_BIT != 0 && !self.started.is_empty() {
            return Ok(false);
        }
        if header & BARRIER_BIT != 0 {
            gpu.note_barrier();
        }
        let words: [u64; 8] = gpu.memory().read(self.slot(index))?;
        let [_, signals @ .., _, signal] = words;
        let start_time = gpu.timestamp();
        let pending = match (header as u8, (header >> 16) as u8) {
            (DISPATCH, _) => self.dispatch(gpu, index, transmute!(words))?,
            (BARRIER_AND, _) => Pending::All(signals),
            (BARRIER_OR, _) => Pending::Any(signals),
            (VENDOR, BARRIER_VALUE) => barrier_value(signals)?,
            // One INDIRECT_BUFFER command follows the header.
            (VENDOR, PM4_BUFFER) => Pending::Commands(Box::new(Engine::new(
                Stream::buffer(self.slot(index) + 4, 4),
                Pm4::default(),
            ))),
            (VENDOR, format) => {
                return Err(Cause::UnsupportedPacket(format!("AQL vendor packet format {format}")).into());
            }
            (AGENT_DISPATCH, _) => {
                return Err(Cause::MalformedPacket("a GPU takes no agent dispatch".into()).into());
            }
            (kind, _) => return Err(Cause::MalformedPacket(format!("AQL has no packet type {kind}")).into()),
        };
        self.started.push_back(Started { pending: Some(pending), signal, start_time });
        Ok(true)
    }

    fn dispatch(&self, gpu: &Gpu, index: u64, packet: DispatchPacket) -> Result<Pending, Stop> {
        if packet.setup & 3 == 0 {
            return Err(Cause::MalformedPacket("a dispatch of 0 dimensions".into()).into());
        }
        if packet.grid.contains(&0) {
            return Ok(Pending::Nothing);
        }
        let launch = Launch {
            kernel_object: packet.kernel_object,
            kernarg_address: packet.kernarg_address,
            grid: packet.grid,
            workgroup: packet.workgroup,
            lds_bytes: packet.lds_bytes,
            scratch_bytes: packet.scratch_bytes,
            packet_address: self.slot(index),
            queue_address: self.layout.read_pointer.wrapping_sub(READ_INDEX_OFFSET),
            dispatch_id: index,
            ..Launch::default()
        };
        Ok(Pending::Kernel(Running(gpu.launch(launch)?)))
    }

    /// Completes the packets whose wait is over.
    fn complete(&mut self, gpu: &Gpu) -> Result<bool, Stop> {
        let mut moved = false;
        for index in self.read..self.read + self.started.len() as u64 {
            let Some(packet) =
                index.checked_sub(self.read).and_then(|place| self.started.get_mut(place as usize))
            else {
                continue;
            };
            self.current = index;
            let Some(pending) = &mut packet.pending else { continue };
            if pending.is_over(gpu, &mut moved)? {
                packet.pending = None;
                let (signal, start_time) = (packet.signal, packet.start_time);
                // The program may destroy the queue as soon as it sees the signal.
                self.retire(gpu)?;
                send(gpu, signal, start_time)?;
                moved = true;
            }
        }
        Ok(moved)
    }

    /// Gives the slots of completed packets back.
    fn retire(&mut self, gpu: &Gpu) -> Result<(), BadAccess> {
        while self.started.pop_front_if(|packet| packet.pending.is_none()).is_some() {
            gpu.memory().store_u32(self.slot(self.read), INVALID.into())?;
            self.read += 1;
        }
        gpu.memory().store_u64(self.layout.read_pointer, self.read)
    }
}

impl Ring for AqlRing {
    /// Producers can ring out of order, so the value itself says little.
    fn rung(&mut self, gpu: &Gpu, _: u64) -> Result<(), Stop> {
        self.limit = gpu.memory().load_u64(self.layout.write_pointer)?;
        Ok(())
    }

    fn advance(&mut self, gpu: &Gpu) -> Result<bool, Stop> {
        let mut moved = self.complete(gpu)?;
        while self.start_next(gpu)? {
            self.complete(gpu)?;
            moved = true;
        }
        Ok(moved)
    }

    fn is_drained(&self) -> bool {
        self.read >= self.limit
    }

    fn position(&self) -> String {
        format!("packet {} of the AQL queue at {:#x}", self.current, self.layout.ring)
    }
}

fn barrier_value([signal, value, mask, condition, _]: [u64; 5]) -> Result<Pending, Cause> {
    let condition = condition as u32;
    let holds = [i64::eq, i64::ne, i64::lt, i64::ge].get(condition as usize).copied();
    let holds = holds
        .ok_or_else(|| Cause::MalformedPacket(format!("a barrier on the unknown condition {condition}")))?;
    Ok(Pending::Value { signal, value: value as i64, mask: mask as i64, holds })
}

impl Pending {
    fn is_over(&mut self, gpu: &Gpu, moved: &mut bool) -> Result<bool, Stop> {
        let value_of = |signal: u64| gpu.memory().load_u64(signal.wrapping_add(SIGNAL_VALUE));
        // A signal that has been seen at zero counts from then on, whatever becomes of it.
        let mut drop_zeroed = |signals: &mut [u64; 5]| {
            let mut any = false;
            for signal in signals.iter_mut().filter(|signal| **signal != 0) {
                if value_of(*signal)? == 0 {
                    (*signal, any, *moved) = (0, true, true);
                }
            }
            Ok::<_, BadAccess>(any)
        };
        Ok(match self {
            Self::Kernel(Running(task)) => task.result(gpu).transpose()?.is_some(),
            Self::All(signals) => drop_zeroed(signals).map(|_| *signals == [0; 5])?,
            // With no signal at all it could only hang.
            Self::Any(signals) => drop_zeroed(signals)? || *signals == [0; 5],
            Self::Value { signal, value, mask, holds } => {
                *signal == 0 || holds(&(value_of(*signal)? as i64 & *mask), value)
            }
            Self::Commands(engine) => {
                *moved |= engine.advance(gpu)?;
                engine.is_drained()
            }
            Self::Nothing => true,
        })
    }
}

/// Decrements a completion signal, and interrupts the host if it has an event.
fn send(gpu: &Gpu, signal: u64, start_time: u64) -> Result<(), BadAccess> {
    if signal == 0 {
        return Ok(());
    }
    gpu.note_signal();
    let memory = gpu.memory();
    // All is read first, as the signal may be reused once its value has changed.
    let mailbox = memory.load_u64(signal.wrapping_add(SIGNAL_MAILBOX))?;
    let event = memory.load_u32(signal + SIGNAL_EVENT)?;
    memory.write(signal + SIGNAL_TIMES, &[start_time, gpu.timestamp().max(start_time + 1)])?;
    memory.add_u64(signal + SIGNAL_VALUE, u64::MAX)?;
    if mailbox != 0 {
        memory.store_u64(mailbox, wide(event, 0))?;
        memory.interrupt(event);
    }
    gpu.pool().signal_sent();
    Ok(())
}
