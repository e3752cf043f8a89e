//! One wave, run stretch by stretch until another has something earlier to do.

use rj_isa::Role;
use rj_lane::ir::Register;
use rustc_hash::FxHashMap;

use super::stretch::{Access, SLEEP_CYCLES, Stretch};
use super::{Shared, Time, WaveState};
use crate::frame::{Registers, STRIP};
use crate::program::Program;
use crate::step::Context;
use crate::wave::{self, Code, Thread, WaveFault, Yield};

/// What finding a stretch and keeping its books costs, in simple steps.
const OVERHEAD: i64 = 16;

/// Notices a wave that keeps loading the same value. Unlike [`wave::Polling`] it has a slot for each
/// instruction, so the schedule does not depend on the order in which blocks were translated.
#[derive(Default)]
pub struct Spin {
    /// By the address of each instruction, the low half of the address that it last read, and the value.
    seen: FxHashMap<u64, [u32; 2]>,
    repeats: u32,
    stretches_since: u32,
}

impl Spin {
    const PATIENCE: u32 = 4;
    /// A loop with more stretches than this is doing more than waiting.
    const LONGEST_LOOP: u32 = 64;
    /// Time that each further poll skips.
    const BACKOFF: Time = 1024;

    pub fn clear(&mut self) {
        self.seen.clear();
        self.repeats = 0;
    }

    pub fn is_spinning(&self) -> bool {
        self.repeats >= Self::PATIENCE && self.stretches_since < Self::LONGEST_LOOP
    }

    /// Returns whether the sight is new.
    fn observe(&mut self, instruction: u64, sight: [u32; 2]) -> bool {
        let is_new = self.seen.insert(instruction, sight) != Some(sight);
        (self.repeats, self.stretches_since) = (if is_new { 0 } else { self.repeats.saturating_add(1) }, 0);
        is_new
    }
}

pub struct Turn<'a> {
    pub state: &'a mut WaveState,
    pub shared: &'a mut Shared,
    /// Until then, no other wave does anything.
    pub horizon: Time,
    /// What no other wave can notice may go on until then.
    pub deadline: Time,
    pub fuel: &'a mut i64,
}

impl Turn<'_> {
    /// For a wave that has ended or waits at a barrier.
    pub fn finish_accesses(
        &mut self,
        registers: &mut Registers,
        context: &mut Context,
    ) -> Result<(), WaveFault> {
        let Some(late) = &mut self.state.late else { return Ok(()) };
        late.finish(self.horizon, self.horizon, registers, &mut self.shared.shadow, context).map(drop)
    }

    pub fn run(
        &mut self,
        thread: &mut Thread,
        code: &mut Code,
        context: &mut Context,
    ) -> Result<(), WaveFault> {
        loop {
            let key = wave::next_block(thread, context);
            let block =
                code.recent.find(code.kernel, key, code.space).map_err(|kind| wave::fault(key.0, kind))?;
            let stretch = block.stretch.as_deref().expect("these options cut every block");
            if let Some(late) = &mut self.state.late {
                self.state.clock = self.state.clock.max(late.ready(stretch.wait, stretch.access.as_deref()));
            }
            if !self.catch_up(thread.registers, context)?
                || self.state.clock > if stretch.is_noticed { self.horizon } else { self.deadline }
            {
                return Ok(());
            }
            // A deferred access has its own EXEC.
            context.note_active_lanes(thread.registers);
            if let Some(inspector) = &mut self.state.inspector {
                inspector.inspect(stretch, thread.registers, context, code.kernel)?;
            }
            self.execute(stretch, &block.program, thread.registers, context)?;
            match wave::leave_block(&block.program, thread, context)? {
                Some(Yield::Ended) => {
                    self.state.late.iter_mut().for_each(|late| late.forget_results());
                    context.barrier.leave(context.wave);
                    self.shared.saw_change = true;
                    return Ok(());
                }
                // Waves that a signal has released may be earlier than the horizon.
                stopped if stopped.is_some() || stretch.is_barrier => return Ok(()),
                _ => {}
            }
        }
    }

    /// Finishes what is due, and returns whether the wave can go on before others do.
    #[inline]
    fn catch_up(&mut self, registers: &mut Registers, context: &mut Context) -> Result<bool, WaveFault> {
        let WaveState { clock, late: Some(late), .. } = self.state else { return Ok(true) };
        late.finish(*clock, self.horizon, registers, &mut self.shared.shadow, context)
    }

    #[inline(always)]
    fn execute(
        &mut self,
        stretch: &Stretch,
        program: &Program,
        registers: &mut Registers,
        context: &mut Context,
    ) -> Result<(), WaveFault> {
        let WaveState { clock, late, spin, .. } = &mut *self.state;
        *self.fuel -= program.cost + OVERHEAD;
        spin.stretches_since = spin.stretches_since.saturating_add(1);
        let poll = stretch.access.as_ref().filter(|access| access.polls);
        let lane = context.exec().trailing_zeros() as usize % 64;
        let place = poll.map_or(0, |access| address_dword(access, lane, registers, context));
        context.clock = self.shared.dice.as_ref().map(|_| *clock);
        match (late.as_mut().zip(self.shared.dice.as_mut()), &stretch.access) {
            (Some((late, dice)), Some(access)) => {
                *clock = late
                    .issue(access, *clock + dice.latency(access.path), program, registers, context)?
                    .max(*clock);
            }
            _ => program.run(registers, context)?,
        }
        let cycles = self.shared.dice.as_mut().map_or(stretch.cycles, |dice| dice.issue(stretch.cycles));
        *clock += cycles
            + stretch.sleeps_for.map_or(0, |count| SLEEP_CYCLES * Time::from(registers.scalar(count) & 127));
        if let Some(access) = poll {
            let in_flight = late.as_ref().and_then(|late| late.loaded(access, lane));
            let value = in_flight
                .unwrap_or_else(|| dword(access.effects.writes[0].register, lane, registers, context));
            self.shared.saw_change |= spin.observe(access.address, [place, value]);
            *clock += if spin.is_spinning() { Spin::BACKOFF } else { 0 };
        }
        Ok(())
    }
}

fn dword(register: Register, lane: usize, registers: &mut Registers, context: &Context) -> u32 {
    match register {
        Register::Scalar(scalar) => registers.scalar(scalar),
        Register::Vector(index) if index < context.environment.vector_registers => {
            registers.plane(index, &context.environment)[lane / STRIP][lane % STRIP]
        }
        Register::Vector(_) => 0,
    }
}

/// The registers that make up an address, mixed.
fn address_dword(access: &Access, lane: usize, registers: &mut Registers, context: &Context) -> u32 {
    let parts = access
        .effects
        .reads
        .iter()
        .filter(|read| matches!(read.role, Some(Role::Address | Role::Base | Role::ScalarOffset)));
    parts.fold(0, |mixed: u32, read| mixed.rotate_left(7) ^ dword(read.register, lane, registers, context))
}
