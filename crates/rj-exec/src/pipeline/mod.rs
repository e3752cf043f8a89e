//! Runs a workgroup with what the hardware's pipelines add: time, accesses that finish late, and hazards.
//!
//! A seed turns the first two on, and strict mode checks the code against the last two. Each wave has a
//! virtual clock, and whatever is earliest happens next.

mod dice;
mod inspector;
mod late;
mod stretch;
mod turn;

pub use inspector::{HazardStates, Strict};
pub use stretch::{Cut, Stretch};

use rj_isa::Target;
use rj_lane::buffer;

use crate::code::KernelCode;
use crate::entry::Entry;
use crate::frame::Registers;
use crate::memory::{Global, set_bits};
use crate::wave::Code;
use crate::workgroup::{Progress, Workgroup};
use crate::{AddressSpace, Fault};
use dice::Dice;
use inspector::{Checks, Inspector};
use late::Late;
use turn::{Spin, Turn};

/// Virtual time, in cycles from the workgroup's start.
type Time = u64;
const NEVER: Time = Time::MAX;

/// How far a wave may run ahead of the others: less than any access takes.
const SEEDED_LEAD: Time = 16;
/// With no seed, how long a wave runs ahead of the others, and a workgroup stays on its thread.
const PLAIN_LEAD: Time = 16 << 10;
const PLAIN_QUANTUM: Time = 64 << 10;

/// What a dispatch asks of the pipelines.
#[derive(Clone, Copy)]
pub struct Plan {
    seed: Option<u64>,
    checks: Option<Checks>,
    pub checks_lds: bool,
}

impl Plan {
    /// There is none without a seed or strict mode.
    pub fn of(entry: &Entry, kernel: &KernelCode, space: &dyn AddressSpace) -> Option<Self> {
        let strict = kernel.options.strict.as_ref();
        kernel.options.models_pipelines().then(|| Self {
            seed: kernel.options.seed,
            checks: strict.map(|strict| Checks::new(strict, entry, kernel, space)),
            checks_lds: strict.is_some_and(|strict| strict.checks(Strict::LDS)),
        })
    }
}

#[derive(Default)]
pub struct Pipeline {
    target: Option<Target>,
    /// There may be more than are in use, left from an earlier workgroup.
    waves: Vec<WaveState>,
    count: usize,
    shared: Shared,
    /// The waves that could not run when the last turn ended.
    blocked: u32,
}

/// What the waves of a workgroup take turns with.
#[derive(Default)]
struct Shared {
    dice: Option<Dice>,
    /// Where a deferred access runs, long after its wave has moved on.
    shadow: Registers,
    /// Whether a wave that waits for others has seen something new.
    saw_change: bool,
}

#[derive(Default)]
struct WaveState {
    clock: Time,
    late: Option<Late>,
    inspector: Option<Inspector>,
    spin: Spin,
}

impl Pipeline {
    pub fn start(&mut self, target: Target, plan: Plan, workgroup: [u32; 3], count: usize) {
        if self.target.replace(target) != Some(target) {
            self.waves.clear();
        }
        self.waves.resize_with(count.max(self.waves.len()), WaveState::default);
        self.shared.dice = plan.seed.map(|seed| Dice::new(seed, workgroup));
        for WaveState { clock, late, inspector, spin } in &mut self.waves[..count] {
            *clock = self.shared.dice.as_mut().map_or(0, Dice::start);
            match plan.seed {
                Some(_) => late.get_or_insert_with(|| Late::new(target)).restart(),
                None => *late = None,
            }
            match plan.checks {
                Some(checks) => inspector.get_or_insert_with(|| Inspector::new(target)).restart(checks),
                None => *inspector = None,
            }
            spin.clear();
        }
        (self.count, self.blocked) = (count, 0);
    }

    /// The wave with the earliest event, the time of that, and the time of the earliest in any other wave.
    fn earliest(&self, runnable: u32) -> (usize, Time, Time) {
        let (mut first, mut earliest, mut second) = (0, NEVER, NEVER);
        for (index, wave) in self.waves[..self.count].iter().enumerate() {
            let own = if runnable & 1 << index != 0 { wave.clock } else { NEVER };
            let time = own.min(wave.late.as_ref().map_or(NEVER, Late::next_access));
            second = second.min(time.max(earliest));
            if time < earliest {
                (first, earliest) = (index, time);
            }
        }
        (first, earliest, second)
    }

    /// Sets the clocks of the waves that something has released at `now`.
    fn wake(&mut self, runnable: u32, now: Time) {
        for index in set_bits(self.blocked & runnable) {
            let delay = self.shared.dice.as_mut().map_or(0, Dice::wake);
            self.waves[index].clock = self.waves[index].clock.max(now) + delay;
        }
        self.blocked = !runnable;
    }

    /// Runs the workgroup for one quantum of virtual time. How much fuel is left makes no difference, so
    /// that a run can be repeated.
    pub fn run(
        &mut self,
        workgroup: &mut Workgroup,
        code: &mut Code,
        global: &mut Global,
        fuel: &mut i64,
    ) -> Result<Progress, Box<Fault>> {
        self.shared.saw_change =
            workgroup.barrier.waits_for_other_workgroups() && workgroup.barrier.poll(global);
        let (lead, quantum) = self
            .shared
            .dice
            .as_mut()
            .map_or((PLAIN_LEAD, PLAIN_QUANTUM), |dice| (SEEDED_LEAD, dice.quantum()));
        let latest = self.waves[..self.count].iter().map(|wave| wave.clock).max().unwrap_or(0);
        self.wake(workgroup.barrier.runnable(), latest);
        let environment = code.kernel.environment;
        let (buffers, mut deadline) = (buffer::Layout::of(environment.target), None);
        loop {
            let runnable = workgroup.barrier.runnable();
            let (index, time, second) = self.earliest(runnable);
            let idle = !self.shared.saw_change;
            if time == NEVER {
                return match workgroup.barrier.members() {
                    0 => Ok(Progress::Done),
                    _ if workgroup.barrier.waits_for_other_workgroups() => Ok(Progress::Spinning { idle }),
                    _ => Err(workgroup.deadlock(code)),
                };
            }
            let deadline = *deadline.get_or_insert(time + quantum);
            if time > deadline {
                let spins =
                    runnable != 0 && set_bits(runnable).all(|index| self.waves[index].spin.is_spinning());
                return Ok(if spins { Progress::Spinning { idle } } else { Progress::OutOfTime });
            }
            let (mut wave, mut context) = workgroup.enter(index, environment, buffers, global);
            let mut turn = Turn {
                state: &mut self.waves[index],
                shared: &mut self.shared,
                horizon: second.saturating_add(lead).min(deadline),
                deadline,
                fuel,
            };
            let outcome = match runnable & 1 << index {
                0 => turn.finish_accesses(wave.registers, &mut context),
                _ => turn.run(&mut wave, code, &mut context),
            };
            if let Err((pc, fault)) = outcome {
                let exec = context.exec();
                return Err(workgroup.describe(index, pc, *fault, exec, code));
            }
            self.wake(workgroup.barrier.runnable(), self.waves[index].clock);
        }
    }
}
