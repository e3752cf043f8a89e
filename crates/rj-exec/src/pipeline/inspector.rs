//! Strict mode: checks each stretch, just before it runs, for what hardware would not forgive.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rj_analysis::effects::{LaneSet, RegisterUse};
use rj_analysis::hazards::{self, History, RuleSet};
use rj_analysis::waits::{Conflict, InFlight, MissingWait};
use rj_analysis::{Effects, RegisterList, RegisterSet};
use rj_isa::{Feature, Instruction, Location, Target};
use rj_lane::ir::{Register, Scalar};
use rj_lane::{Environment, Mode};
use rustc_hash::FxHashMap;

use super::stretch::{Access, Placed, Stretch};
use crate::code::KernelCode;
use crate::entry::Entry;
use crate::frame::Registers;
use crate::step::Context;
use crate::wave::{WaveFault, fault};
use crate::{AddressSpace, FaultKind, Violation};

/// The size of the `amd_kernel_code_t` that comes before each of the runtime's own kernels.
const LEGACY_HEADER_BYTES: i64 = 256;

/// Strict mode, less the checks that are named.
#[derive(Clone, Debug, Default)]
pub struct Strict {
    pub except: Vec<String>,
}

impl Strict {
    const WAITS: &str = "waits";
    const HAZARDS: &str = "hazards";
    const REGISTERS: &str = "registers";
    pub(crate) const LDS: &str = "lds";
    pub(crate) const SCRATCH: &str = "scratch";

    /// The five kinds of check, and then each hazard rule.
    pub fn check_names() -> Vec<&'static str> {
        [vec![Self::WAITS, Self::HAZARDS, Self::REGISTERS, Self::LDS, Self::SCRATCH], hazards::rule_names()]
            .concat()
    }

    pub(crate) fn checks(&self, name: &str) -> bool {
        self.except.iter().all(|excepted| excepted != name)
    }
}

fn violation(
    pc: u64,
    check: &'static str,
    problem: String,
    earlier: Option<(u64, Instruction)>,
) -> WaveFault {
    let earlier = earlier.map(|(address, instruction)| (address, instruction.to_string()));
    fault(pc, FaultKind::Strict(Box::new(Violation { check, problem, earlier })))
}

/// What a stretch asks of the registers, summed up so that most checks are one test.
pub struct Demands {
    touched: RegisterList,
    sgprs: u32,
    /// It goes beyond the vector registers, or M0 decides.
    needs_closer_look: bool,
}

fn uses(effects: &Effects) -> impl Iterator<Item = &RegisterUse> {
    effects.reads.iter().chain(&effects.writes)
}

fn sgprs_needed(used: &RegisterUse) -> u32 {
    match used.register {
        Register::Scalar(scalar) if scalar.index() < Scalar::SGPRS.into() => scalar.index() as u32 + 1,
        _ => 0,
    }
}

/// The kind of vector register that a use is, and how many of those there are, if it lies beyond them.
fn vector_overrun(
    effects: &Effects,
    used: &RegisterUse,
    environment: &Environment,
) -> Option<(&'static str, u16)> {
    let Register::Vector(index) = used.register else { return None };
    let Environment { vector_registers, accum_offset, target, .. } = *environment;
    let operand = used
        .role
        .filter(|_| target.has(Feature::AccVgprs))
        .and_then(|role| effects.instruction.operand(role));
    match operand.map(|operand| operand.location) {
        Some(Location::Agpr(_)) => (index >= vector_registers)
            .then_some(("accumulation registers", vector_registers.saturating_sub(accum_offset))),
        _ => (index >= accum_offset.min(vector_registers))
            .then_some(("VGPRs", accum_offset.min(vector_registers))),
    }
}

impl Demands {
    pub fn of(instructions: &[Placed], environment: &Environment) -> Self {
        let all =
            || instructions.iter().flat_map(|(_, effects)| uses(effects).map(move |used| (effects, used)));
        Self {
            touched: all().map(|(_, used)| used.register).collect(),
            sgprs: all().map(|(_, used)| sgprs_needed(used)).max().unwrap_or(0),
            needs_closer_look: all()
                .any(|(effects, used)| used.indexed || vector_overrun(effects, used, environment).is_some()),
        }
    }
}

/// The hazard histories that a kernel's waves have had, by number. A history depends only on the path
/// taken, so a wave that follows a known path only looks numbers up.
#[derive(Default)]
pub struct HazardStates {
    numbered: Mutex<Numbered>,
    /// The runtime's own copy kernels keep fewer wait states than LLVM does, and nobody can change them.
    is_exempt: OnceLock<bool>,
}

#[derive(Default)]
struct Numbered {
    histories: Vec<History<Arc<Effects>>>,
    numbers: FxHashMap<History<Arc<Effects>>, u32>,
}

impl Numbered {
    /// Numbers start at one.
    fn number(&mut self, history: History<Arc<Effects>>) -> u32 {
        *self.numbers.entry(history).or_insert_with_key(|history| {
            self.histories.push(history.clone());
            self.histories.len() as u32
        })
    }
}

/// The histories that a stretch has lately been entered with, and has left, as pairs of numbers.
#[derive(Default)]
pub struct Transitions([AtomicU64; 8]);

impl HazardStates {
    fn lock(&self) -> std::sync::MutexGuard<'_, Numbered> {
        self.numbered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn after(&self, stretch: &Stretch, before: u32) -> Result<u32, WaveFault> {
        let slots = &stretch.transitions.0;
        let known =
            slots.iter().map(|slot| slot.load(Ordering::Relaxed)).find(|pair| pair >> 32 == before.into());
        known.map_or_else(|| self.follow(stretch, before), |pair| Ok(pair as u32))
    }

    #[cold]
    fn follow(&self, stretch: &Stretch, before: u32) -> Result<u32, WaveFault> {
        let mut history = self.lock().histories[before as usize - 1].clone();
        for (address, effects) in &stretch.instructions {
            if let Some(hazard) = history.missing(effects) {
                return Err(violation(*address, hazard.rule, hazard.to_string(), Some(hazard.earlier)));
            }
            history.advance(*address, effects);
        }
        let (after, slots) = (self.lock().number(history), &stretch.transitions.0);
        let free = slots.iter().find(|slot| slot.load(Ordering::Relaxed) == 0);
        free.unwrap_or(&slots[before as usize % slots.len()])
            .store(u64::from(before) << 32 | u64::from(after), Ordering::Relaxed);
        Ok(after)
    }
}

/// An operation with results, and the EXEC that it started under.
type Unfinished = Option<(Arc<Access>, u64)>;

/// What strict mode checks in one dispatch.
#[derive(Clone, Copy, Default)]
pub struct Checks {
    waits: bool,
    registers: bool,
    sgprs: u32,
    /// The history that waves start with, if hazards are checked.
    history: Option<u32>,
}

impl Checks {
    pub fn new(strict: &Strict, entry: &Entry, kernel: &KernelCode, space: &dyn AddressSpace) -> Self {
        let target = entry.environment.target;
        let is_exempt = *kernel.hazard_states.is_exempt.get_or_init(|| {
            entry.descriptor.entry_offset() == LEGACY_HEADER_BYTES
                && space.is_outside_code_objects(entry.address)
        });
        let history = (strict.checks(Strict::HAZARDS) && !is_exempt).then(|| {
            let rules = strict
                .except
                .iter()
                .fold(RuleSet::of(target).within_functions(), |rules, name| rules.without(name));
            let rules = if space.has_xnack() { rules } else { rules.without_xnack() };
            kernel.hazard_states.lock().number(History::new(rules))
        });
        let sgprs = entry.descriptor.sgpr_count(target).unwrap_or(u32::MAX);
        Self {
            waits: strict.checks(Strict::WAITS),
            registers: strict.checks(Strict::REGISTERS),
            sgprs,
            history,
        }
    }
}

/// One wave's share of strict mode.
pub struct Inspector {
    checks: Checks,
    in_flight: InFlight<Unfinished>,
    /// At least the registers that those will write.
    unwritten: RegisterSet,
    history: Option<u32>,
}

impl Inspector {
    pub fn new(target: Target) -> Self {
        Self {
            checks: Checks::default(),
            in_flight: InFlight::new(target),
            unwritten: RegisterSet::default(),
            history: None,
        }
    }

    pub fn restart(&mut self, checks: Checks) {
        self.in_flight.drain().for_each(drop);
        (self.checks, self.unwritten, self.history) = (checks, RegisterSet::default(), checks.history);
    }

    #[inline]
    pub fn inspect(
        &mut self,
        stretch: &Stretch,
        registers: &mut Registers,
        context: &Context,
        kernel: &KernelCode,
    ) -> Result<(), WaveFault> {
        if let Some(wait) = stretch.wait.filter(|_| !self.in_flight.is_empty()) {
            self.in_flight.wait(wait, drop);
            self.unwritten = RegisterSet::default();
            self.in_flight.iter().flatten().for_each(|(access, _)| self.unwritten.add(&access.results));
        }
        let Demands { touched, sgprs, needs_closer_look } = &stretch.demands;
        if *needs_closer_look || *sgprs > self.checks.sgprs || self.unwritten.meets(touched) {
            self.look_closer(stretch, registers, context)?;
        }
        self.history = self.history.map(|before| kernel.hazard_states.after(stretch, before)).transpose()?;
        if let Some(access) = stretch.access.as_ref().filter(|_| self.checks.waits) {
            let unfinished = (!access.results.is_empty()).then(|| (access.clone(), context.exec()));
            self.in_flight.issue(access.counts(registers, context), unfinished, drop);
            self.unwritten.add(&access.results);
        }
        Ok(())
    }

    #[cold]
    fn look_closer(
        &self,
        stretch: &Stretch,
        registers: &Registers,
        context: &Context,
    ) -> Result<(), WaveFault> {
        for (address, effects) in &stretch.instructions {
            // Such an instruction has a block of its own, so M0 is as it will find it.
            let indexed = effects.indexes_registers().then(|| {
                let (mode, m0) = (Mode(registers.scalar(Scalar::MODE)), registers.scalar(Scalar::M0));
                Effects::with_m0(&context.environment, mode, &effects.instruction, m0)
            });
            let effects = indexed.as_ref().unwrap_or(effects);
            if let Some(problem) =
                self.overrun(effects, &context.environment).filter(|_| self.checks.registers)
            {
                return Err(violation(*address, Strict::REGISTERS, problem, None));
            }
            if let Some(missing) = self.missing_wait(effects, context.exec()) {
                return Err(violation(*address, Strict::WAITS, missing.to_string(), Some(missing.earlier)));
            }
        }
        Ok(())
    }

    fn overrun(&self, effects: &Effects, environment: &Environment) -> Option<String> {
        uses(effects).find_map(|used| {
            let scalar =
                (sgprs_needed(used) > self.checks.sgprs).then_some(("SGPRs", self.checks.sgprs as u16));
            let (kind, count) = scalar.or_else(|| vector_overrun(effects, used, environment))?;
            Some(format!(
                "{} is beyond the {count} {kind} that the kernel's descriptor allocates",
                effects.name_of(used.register)
            ))
        })
    }

    fn missing_wait(&self, next: &Effects, exec: u64) -> Option<MissingWait> {
        let conflict = |unfinished: &Unfinished| {
            let (access, its_exec) = unfinished.as_ref()?;
            Conflict::between(&access.effects, next, |write, used| {
                // An earlier instruction of the stretch may change the register that names the lane.
                let lanes = if matches!(used.lanes, LaneSet::NamedBy(_)) { LaneSet::All } else { used.lanes };
                access.effects.lane_mask(write.lanes, *its_exec, |_| 0) & next.lane_mask(lanes, exec, |_| 0)
                    != 0
            })
        };
        let (access, found) =
            self.in_flight.iter().rev().find_map(|each| Some((&each.as_ref()?.0, conflict(each)?)))?;
        let wait = self.in_flight.wait_for(|each| conflict(each).is_some());
        Some(MissingWait::new(access.address, &access.effects, found, wait))
    }
}
