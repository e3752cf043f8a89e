//! A wave's unfinished operations under a seed: results that have yet to land, and deferred accesses.

use std::collections::VecDeque;
use std::sync::Arc;

use rj_analysis::waits::{InFlight, Queue, Wait};
use rj_isa::Target;
use rj_lane::Environment;
use rj_lane::ir::{Register, Scalar};

use super::stretch::{Access, Landing};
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

fn results(access: &Access) -> impl Iterator<Item = Register> {
    access.landings.iter().map(|landing| landing.register)
}

impl Values {
    #[inline(always)]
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

    #[inline(always)]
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
    #[inline(always)]
    fn land(&self, access: &Access, exec: u64, into: &mut Registers, environment: &Environment) {
        let (mut scalars, mut strips) = (self.scalars.iter(), self.strips.iter());
        for &Landing { register, bits, in_all_lanes } in &access.landings {
            match register {
                Register::Scalar(scalar) => {
                    into.set_scalar(scalar, *scalars.next().expect("the list is the same"))
                }
                Register::Vector(index) => {
                    let lanes = if in_all_lanes && exec != 0 { u64::MAX } else { exec };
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

#[inline(always)]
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
    pub fn new(target: Target) -> Self {
        let (pending, tails, deferred_tails, spare) = Default::default();
        Self { pending, next_access: NEVER, in_flight: InFlight::new(target), tails, deferred_tails, spare }
    }

    /// Makes that of a wave whose accesses are all over serve a new one.
    pub fn restart(&mut self) {
        self.in_flight.drain().for_each(drop);
        (self.tails, self.deferred_tails) = Default::default();
    }

    #[inline]
    pub fn next_access(&self) -> Time {
        self.next_access
    }

    /// When a wait is over, and then `access` can be made.
    #[inline]
    pub fn ready(&mut self, wait: Option<Wait>, access: Option<&Access>) -> Time {
        let follows = access.filter(|access| access.deferred.is_none()).and_then(|access| access.follows);
        let mut ready = follows.map_or(0, |queue| self.deferred_tails[queue as usize]);
        if let Some(wait) = wait {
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
        let (environment, exec) = (context.environment, context.exec());
        let queues = || access.queues.iter().map(|&queue| queue as usize);
        let after = access.follows.filter(|_| access.deferred.is_some()).map(|queue| queue as usize);
        due = queues().chain(after).fold(due, |due, queue| due.max(self.tails[queue] + SPACING));
        queues().for_each(|queue| self.tails[queue] = due);
        let mut ready = 0;
        self.in_flight.issue(access.counts(registers, context), due, |due| ready = ready.max(due));

        if access.deferred.is_none() && access.landings.is_empty() {
            return program.run(registers, context).map(|()| ready);
        }
        let mut values = self.spare.pop().unwrap_or_default();
        if access.deferred.is_some() {
            values.take(access.sources.iter().copied(), registers, &environment);
            queues().for_each(|queue| self.deferred_tails[queue] = due);
            self.next_access = self.next_access.min(due);
        } else {
            values.take(results(access), registers, &environment);
            program.run(registers, context)?;
            values.exchange(results(access), registers, &environment);
        }
        let pending = Pending { due, access: access.clone(), exec, values };
        match self.pending.back() {
            Some(last) if last.due > due => {
                self.pending.insert(self.pending.partition_point(|other| other.due <= due), pending)
            }
            _ => self.pending.push_back(pending),
        }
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
            values.exchange(access.sources.iter().copied(), shadow, &environment);
            shadow.set_scalar(Scalar::EXEC_LO, exec as u32);
            shadow.set_scalar(Scalar::EXEC_HI, (exec >> 32) as u32);
            context.inactive = [!exec as u32, !(exec >> 32) as u32];
            program.run(shadow, context)?;
            values.take(results(&access), shadow, &environment);
        }
        values.land(&access, exec, registers, &environment);
        self.spare.push(values);
        Ok(())
    }

    /// The wave has ended. Its accesses still take place.
    pub fn forget_results(&mut self) {
        self.pending.retain(|pending| pending.access.deferred.is_some());
    }
}
