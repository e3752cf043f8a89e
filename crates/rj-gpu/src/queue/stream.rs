//! What PM4 and SDMA have in common: packets of varying length, run in order, from a ring and its sub-buffers.

use zerocopy::IntoBytes;

use super::{QueueKind, QueueLayout, Ring, Running, Stop};
use crate::task::Work;
use crate::transfer::Transfer;
use crate::{BadAccess, Cause, Gpu, Memory};

/// A ring, an indirect buffer, and one inside that.
const MOST_LEVELS: usize = 3;
/// How many packets run before other queues get a turn.
const PACKETS_PER_TURN: usize = 1024;

/// A sequence of 32-bit words in GPU memory.
pub(super) struct Stream {
    base: u64,
    /// Wraps positions in a ring.
    mask: u64,
    /// In words, like `end`.
    position: u64,
    end: u64,
}

impl Stream {
    pub fn buffer(base: u64, words: u32) -> Self {
        Self { base, mask: u64::MAX, position: 0, end: words.into() }
    }

    fn address(&self, offset: u64) -> u64 {
        self.base.wrapping_add(((self.position + offset) & self.mask) * 4)
    }

    /// The next words, if there are that many.
    pub fn peek<const N: usize>(&self, memory: &Memory) -> Option<[u32; N]> {
        let mut words = [0; N];
        (self.position + N as u64 <= self.end && self.read(memory, &mut words).is_ok()).then_some(words)
    }

    fn read(&self, memory: &Memory, words: &mut [u32]) -> Result<(), BadAccess> {
        let before_wrap = (self.mask - (self.position & self.mask)).saturating_add(1).min(words.len() as u64);
        let (first, second) = words.split_at_mut(before_wrap as usize);
        memory.read_into(self.address(0), first.as_mut_bytes())?;
        memory.read_into(self.address(before_wrap), second.as_mut_bytes())
    }
}

/// What a packet asks of the engine.
pub(super) enum Step {
    Next,
    /// Run this packet again later.
    Wait,
    /// Go on when the task is over.
    Await(Running),
    /// Go on when the bytes have been moved.
    Transfer(Transfer),
    Call(Stream),
    /// Leave the rest of this buffer.
    Jump(Stream),
    /// Leave out this many words after the packet.
    Skip(u32),
}

/// A set of packets.
pub(super) trait Commands: Send {
    const NAME: &str;

    /// The packet's length in words, given as many of its first four as there are.
    fn length(gpu: &Gpu, start: [u32; 4]) -> Result<u32, Cause>;

    fn execute(&mut self, gpu: &Gpu, packet: &[u32]) -> Result<Step, Stop>;

    /// The linear copy that `stream` is at, if any, and its length in words.
    fn copy_at(_gpu: &Gpu, _stream: &Stream) -> Option<(Transfer, u32)> {
        None
    }
}

pub(super) struct Engine<C> {
    commands: C,
    /// The first is never removed.
    levels: Vec<Stream>,
    awaited: Option<Running>,
    packet: Vec<u32>,
}

impl<C: Commands> Engine<C> {
    pub fn new(stream: Stream, commands: C) -> Self {
        Self { commands, levels: vec![stream], awaited: None, packet: Vec::new() }
    }

    pub fn is_drained(&self) -> bool {
        self.awaited.is_none() && self.levels.iter().all(|stream| stream.position >= stream.end)
    }

    pub fn advance(&mut self, gpu: &Gpu) -> Result<bool, Stop> {
        for count in 0..PACKETS_PER_TURN {
            if !self.step(gpu)? {
                return Ok(count > 0);
            }
        }
        Ok(true)
    }

    fn step(&mut self, gpu: &Gpu) -> Result<bool, Stop> {
        if let Some(Running(task)) = &self.awaited {
            let over = task.result(gpu).transpose()?.is_some();
            if self.awaited.take_if(|_| over).is_some() {
                // Any later packet can write to memory that someone watches.
                gpu.note_signal();
            }
            return Ok(over);
        }
        let depth = self.levels.len();
        let stream = &mut self.levels[depth - 1];
        let left = stream.end.saturating_sub(stream.position);
        if left == 0 {
            return Ok(self.levels.pop_if(|_| depth > 1).is_some());
        }
        let mut start = [0; 4];
        stream.read(gpu.memory(), &mut start[..left.min(4) as usize])?;
        let length = C::length(gpu, start)?;
        if u64::from(length) > left {
            let problem =
                format!("the {} packet {:#010x} has {length} words, and {left} are left", C::NAME, start[0]);
            return Err(Cause::MalformedPacket(problem).into());
        }
        self.packet.resize(length as usize, 0);
        stream.read(gpu.memory(), &mut self.packet)?;
        let step = self.commands.execute(gpu, &self.packet)?;
        if matches!(step, Step::Wait) {
            return Ok(false);
        }
        stream.position += u64::from(length);
        match step {
            Step::Next | Step::Wait => {}
            Step::Await(task) => self.awaited = Some(task),
            Step::Transfer(mut transfer) => {
                // The runtime cuts a large copy into packets, and all threads should share the whole.
                while let Some((_, words)) = C::copy_at(gpu, stream).filter(|(next, _)| transfer.absorb(next))
                {
                    stream.position += u64::from(words);
                }
                self.awaited = Some(Running(gpu.start(Work::Transfer(transfer))));
            }
            Step::Skip(words) => stream.position = stream.end.min(stream.position + u64::from(words)),
            Step::Jump(target) if depth > 1 => *stream = target,
            Step::Call(target) | Step::Jump(target) if depth < MOST_LEVELS => self.levels.push(target),
            Step::Call(_) | Step::Jump(_) => {
                return Err(Cause::MalformedPacket("indirect buffers are nested too deeply".into()).into());
            }
        }
        Ok(true)
    }
}

/// An engine that a doorbell feeds.
pub(super) struct StreamRing<C> {
    layout: QueueLayout,
    engine: Engine<C>,
}

impl<C: Commands> StreamRing<C> {
    pub fn new(layout: QueueLayout, commands: C) -> Self {
        let ring = Stream { base: layout.ring, mask: layout.ring_bytes / 4 - 1, position: 0, end: 0 };
        Self { layout, engine: Engine::new(ring, commands) }
    }

    /// SDMA's pointers count bytes, and PM4's words.
    fn units_per_word(&self) -> u64 {
        if self.layout.kind == QueueKind::Sdma { 4 } else { 1 }
    }
}

impl<C: Commands> Ring for StreamRing<C> {
    /// The write pointer may already cover packets that are still being written; the doorbell does not.
    fn rung(&mut self, _: &Gpu, value: u64) -> Result<(), Stop> {
        let end = value / self.units_per_word();
        let ring = &mut self.engine.levels[0];
        if end.checked_sub(ring.position).is_none_or(|words| words > ring.mask + 1) {
            return Err(
                Cause::MalformedPacket(format!("the doorbell value {value} is outside the ring")).into()
            );
        }
        ring.end = end;
        Ok(())
    }

    fn advance(&mut self, gpu: &Gpu) -> Result<bool, Stop> {
        let moved = self.engine.advance(gpu)?;
        // An indirect buffer may lie in the ring itself, so its space is not free until it has run.
        if moved && self.engine.levels.len() == 1 {
            let position = self.engine.levels[0].position * self.units_per_word();
            gpu.memory().store_u64(self.layout.read_pointer, position)?;
        }
        Ok(moved)
    }

    fn is_drained(&self) -> bool {
        self.engine.is_drained()
    }

    fn position(&self) -> String {
        let address = self.engine.levels.last().map_or(0, |stream| stream.address(0));
        format!("the packet at {address:#x} of the {} queue at {:#x}", C::NAME, self.layout.ring)
    }
}

/// Whether a polled word satisfies the comparison that both packet sets number alike.
pub(super) fn compare(function: u32, value: u32, reference: u32) -> Result<bool, Cause> {
    Ok(match function {
        0 => true,
        1 => value < reference,
        2 => value <= reference,
        3 => value == reference,
        4 => value != reference,
        5 => value >= reference,
        6 => value > reference,
        _ => return Err(Cause::MalformedPacket(format!("a wait on the unknown comparison {function}"))),
    })
}
