//! A wave's unfinished operations under a seed: results that have yet to land, and deferred accesses.

use std::collections::VecDeque;
use std::sync::Arc;

use rj_analysis::effects::RegisterUse;
use rj_analysis::waits::{InFlight, Queue, Wait};
use rj_isa::Target;
use rj_lane::Environment;
use rj_lane::ir::{Register, Scalar};

use super::stretch::Access;
use super::{NEVER, Time};
use crate::frame::{Registers, STRIP, Strip};
use crate::program::Program;
use crate::step::Context;
use crate::wave::WaveFault;

/// How far apart two operations of one queue finish, at the least.
const SPACING: Time = 4;

/// The values of some registers, in the order of a list of them.
#[derive(Default)]
struct Values {
    scalars: Vec<u32>,
    strips: Vec<Strip>,
}

/// Beyond the allocation, a vector register reads as the first and is never written.
fn allocated(register: Register, environment: &Environment) -> Option<Register> {
    Some(register).filter(|&register| register < Register::Vector(environment.vector_registers))
}

fn sources<'a>(access: &'a Access, environment: &'a Environment) -> impl Iterator<Item = Register> + 'a {
    access
        .effects
        .reads
        .iter()
        .map(|read| allocated(read.register, environment).unwrap_or(Register::Vector(0)))
}

fn results<'a>(access: &'a Access, environment: &'a Environment) -> impl Iterator<Item = &'a RegisterUse> {
    access.effects.writes.iter().filter(|write| allocated(write.register, environment).is_some())
}

impl Values {
    fn take(
        &mut self,
        list: impl Iterator<Item = Register>,
        from: &mut Registers,
        environment: &Environment,
    ) {
        self.scalars.clear();
        self.strips.clear();
        for register in list {
            match register {
                Register::Scalar(scalar) => self.scalars.push(from.scalar(scalar)),
                Register::Vector(index) => self.strips.extend_from_slice(from.plane(index, environment)),
            }
        }
    }

    fn exchange(
        &mut self,
        list: impl Iterator<Item = Register>,
        with: &mut Registers,
        environment: &Environment,
    ) {
        let mut scalars = self.scalars.iter_mut();
        let mut planes = self.strips.chunks_exact_mut(environment.wave.lanes() / STRIP);
        for register in list {
            match register {
                Register::Scalar(scalar) => {
                    let value = scalars.next().expect("the list is the same");
                    with.set_scalar(scalar, std::mem::replace(value, with.scalar(scalar)));
                }
                Register::Vector(index) => {
                    with.plane(index, environment)
                        .swap_with_slice(planes.next().expect("the list is the same"));
                }
            }
        }
    }

    /// Writes just the lanes and bytes that the access does.
    fn land(&self, access: &Access, exec: u64, into: &mut Registers, environment: &Environment) {
        let (mut scalars, mut strips) = (self.scalars.iter(), self.strips.iter());
        for write in results(access, environment) {
            match write.register {
                Register::Scalar(scalar) => {
                    into.set_scalar(scalar, *scalars.next().expect("the list is the same"))
                }
                Register::Vector(index) => {
                    let lanes = access.effects.lane_mask(write.lanes, exec, |_| 0);
                    let bits =
                        u32::from_le_bytes(std::array::from_fn(|byte| 0xff * (write.bytes >> byte & 1)));
                    for (number, (old, new)) in
                        into.plane(index, environment).iter_mut().zip(&mut strips).enumerate()
                    {
                        blend(old, new, (lanes >> (STRIP * number)) as u32, bits);
                    }
                }
            }
        }
    }
}

fn blend(old: &mut Strip, new: &Strip, lanes: u32, bits: u32) {
    if lanes & bits == u32::MAX {
        return *old = *new;
    }
    let chosen = Strip::from_mask(lanes);
    for lane in 0..STRIP {
        old[lane] ^= (old[lane] ^ new[lane]) & chosen[lane] & bits;
    }
}

struct Pending {
    due: Time,
    access: Arc<Access>,
    exec: u64,
    /// The sources of a deferred access, or else the results.
    values: Values,
}

pub struct Late {
    /// Earliest first.
    pending: VecDeque<Pending>,
    /// When the first deferred one is due.
    next_access: Time,
    /// When each operation is due, by the order that waits go by.
    in_flight: InFlight<Time>,
    /// For each queue, when its last operation is due, and its last deferred one.
    tails: [Time; Queue::COUNT],
    deferred_tails: [Time; Queue::COUNT],
    spare: Vec<Values>,
}

impl Late {
    /// Reuses the memory of `finished`.
    pub fn new(target: Target, finished: Option<Self>) -> Self {
        let (pending, spare) = finished.map(|late| (late.pending, late.spare)).unwrap_or_default();
        let (tails, deferred_tails) = Default::default();
        Self { pending, next_access: NEVER, in_flight: InFlight::new(target), tails, deferred_tails, spare }
    }

    pub fn next_access(&self) -> Time {
        self.next_access
    }

    /// When a wait is over, and then `access` can be made.
    #[inline]
    pub fn ready(&mut self, wait: Wait, access: Option<&Access>) -> Time {
        let follows = access.filter(|access| access.deferred.is_none()).and_then(|access| access.follows);
        let mut ready = follows.map_or(0, |queue| self.deferred_tails[queue as usize]);
        if !wait.is_empty() {
            self.in_flight.wait(wait, |due| ready = ready.max(due));
        }
        ready
    }

    /// Starts an access that would be due at `due` if nothing were ahead of it. `program` is the stretch's.
    /// Returns when the wave can go on, which is later if a counter is full.
    pub fn issue(
        &mut self,
        access: &Arc<Access>,
        mut due: Time,
        program: &Program,
        registers: &mut Registers,
        context: &mut Context,
    ) -> Result<Time, WaveFault> {
        let (counts, environment, exec) = (access.effects.counts, context.environment, context.exec());
        let queues = || counts.iter().filter_map(|count| count.queue).map(|queue| queue as usize);
        let after = access.follows.filter(|_| access.deferred.is_some()).map(|queue| queue as usize);
        due = queues().chain(after).fold(due, |due, queue| due.max(self.tails[queue] + SPACING));
        queues().for_each(|queue| self.tails[queue] = due);
        let mut ready = 0;
        self.in_flight.issue(counts, due, |due| ready = ready.max(due));

        let mut values = self.spare.pop().unwrap_or_default();
        if access.deferred.is_some() {
            values.take(sources(access, &environment), registers, &environment);
            queues().for_each(|queue| self.deferred_tails[queue] = due);
            self.next_access = self.next_access.min(due);
        } else {
            let list = || results(access, &environment).map(|write| write.register);
            values.take(list(), registers, &environment);
            program.run(registers, context)?;
            // Which registers a block load writes depends on M0, so its results land at once.
            let is_certain = access.effects.memory.len() <= 2;
            if access.results.is_empty() || !is_certain {
                self.spare.push(values);
                return Ok(ready);
            }
            values.exchange(list(), registers, &environment);
        }
        let place = self.pending.iter().rposition(|pending| pending.due <= due).map_or(0, |index| index + 1);
        self.pending.insert(place, Pending { due, access: access.clone(), exec, values });
        Ok(ready)
    }

    /// The first dword that the latest access has loaded in a lane, if it is still on its way.
    pub fn loaded(&self, access: &Arc<Access>, lane: usize) -> Option<u32> {
        let Pending { values, .. } =
            self.pending.iter().rfind(|pending| Arc::ptr_eq(&pending.access, access))?;
        values.scalars.first().copied().or_else(|| Some(values.strips.get(lane / STRIP)?[lane % STRIP]))
    }

    /// Finishes what is due by `now`, but makes no access after `horizon`. Returns whether that was all.
    #[inline]
    pub fn finish(
        &mut self,
        now: Time,
        horizon: Time,
        registers: &mut Registers,
        shadow: &mut Registers,
        context: &mut Context,
    ) -> Result<bool, WaveFault> {
        while let Some(first) = self.pending.front().filter(|first| first.due <= now) {
            if first.due > horizon && first.access.deferred.is_some() {
                return Ok(false);
            }
            self.finish_first(registers, shadow, context)?;
        }
        Ok(true)
    }

    fn finish_first(
        &mut self,
        registers: &mut Registers,
        shadow: &mut Registers,
        context: &mut Context,
    ) -> Result<(), WaveFault> {
        let Some(Pending { access, exec, mut values, .. }) = self.pending.pop_front() else { return Ok(()) };
        let environment = context.environment;
        if let Some(program) = &access.deferred {
            let next = self.pending.iter().find(|pending| pending.access.deferred.is_some());
            self.next_access = next.map_or(NEVER, |next| next.due);
            shadow.reserve(program.extent.frame_bytes());
            values.exchange(sources(&access, &environment), shadow, &environment);
            shadow.set_scalar(Scalar::EXEC_LO, exec as u32);
            shadow.set_scalar(Scalar::EXEC_HI, (exec >> 32) as u32);
            context.inactive = [!exec as u32, !(exec >> 32) as u32];
            program.run(shadow, context)?;
            values.take(results(&access, &environment).map(|write| write.register), shadow, &environment);
        }
        // A transposing load writes every lane, unless none is active.
        if exec != 0 || !access.effects.writes.iter().any(|write| write.conditional) {
            values.land(&access, exec, registers, &environment);
        }
        self.spare.push(values);
        Ok(())
    }

    /// The wave has ended. Its accesses still take place.
    pub fn forget_results(&mut self) {
        self.pending.retain(|pending| pending.access.deferred.is_some());
    }
}
