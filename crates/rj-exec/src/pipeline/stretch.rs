//! Stretches: blocks cut so that a wait comes first, and a memory access or a barrier stands alone.

use std::sync::Arc;

use rj_analysis::effects::{Flow, LaneSet, MemoryKind, MemorySpace, RegisterUse, Scope};
use rj_analysis::waits::{Counter, Counts, Queue, Wait};
use rj_analysis::{Effects, RegisterList};
use rj_isa::{Field, Format, Location, Role};
use rj_lane::ir::{Block, Helper, Op, Register, Scalar};
use rj_lane::{Environment, LDS_APERTURE, Mode};
use smallvec::SmallVec;

use super::Time;
use super::dice::Path;
use super::inspector::{Demands, Transitions};
use crate::VectorUnit;
use crate::frame::Registers;
use crate::lower::lower;
use crate::program::Program;
use crate::step::Context;

/// Results land between stretches, so these must not be long.
const MAX_INSTRUCTIONS: usize = 64;
const ISSUE_CYCLES: Time = 4;
const MATRIX_CYCLES: Time = 32;
/// The unit in which `s_sleep` counts.
pub const SLEEP_CYCLES: Time = 64;

/// An instruction at its address.
pub type Placed = (u64, Arc<Effects>);

/// The instructions that one stretch may hold. The lifter may end it sooner.
pub struct Cut {
    instructions: Vec<Placed>,
    /// How much code to give to the lifter.
    pub bytes: usize,
}

/// Whether an instruction only waits or gives a hint.
fn is_inert(effects: &Effects) -> bool {
    let instruction = &effects.instruction;
    instruction.format() <= Format::Smem
        && (instruction.name().starts_with("s_wait")
            || matches!(instruction.name(), "s_clause" | "s_delay_alu"))
}

fn stands_alone(effects: &Effects) -> bool {
    !effects.counts.is_empty() || effects.barrier.is_some()
}

impl Cut {
    pub fn new(environment: &Environment, mut mode: Mode, address: u64, code: &[u8]) -> Self {
        let (mut instructions, mut bytes, mut has_work) = (Vec::new(), 0, false);
        while instructions.len() < MAX_INSTRUCTIONS {
            let Ok(instruction) = rj_isa::decode(environment.target, environment.wave, &code[bytes..]) else {
                // The lifter says what is wrong with it, once it comes first.
                bytes = if bytes == 0 { code.len() } else { bytes };
                break;
            };
            let effects = Arc::new(Effects::of(environment, mode, &instruction));
            if has_work && (stands_alone(&effects) || !effects.wait.is_empty()) {
                break;
            }
            has_work |= !is_inert(&effects);
            let next_mode =
                effects.mode_after.filter(|_| effects.flow == Flow::Next && !stands_alone(&effects));
            instructions.push((address + bytes as u64, effects));
            bytes += instruction.size();
            let Some(next_mode) = next_mode else { break };
            mode = next_mode;
        }
        Self { instructions, bytes }
    }

    /// `block` is what the lifter made of it.
    pub fn finish(mut self, block: &Block, environment: &Environment, unit: VectorUnit) -> Stretch {
        self.instructions.truncate(block.instructions.len());
        let effects = || self.instructions.iter().map(|(_, effects)| &**effects);
        let last = self.instructions.last().filter(|(_, last)| !last.counts.is_empty());
        let access = last.map(|last| Arc::new(Access::new(last, block, environment, unit)));
        let is_barrier = effects().any(|effects| effects.barrier.is_some());
        Stretch {
            wait: effects().map(|effects| effects.wait).reduce(Wait::merge).filter(|wait| !wait.is_empty()),
            cycles: effects().map(cycles).sum::<Time>().max(1),
            sleeps_for: effects()
                .find(|effects| effects.instruction.name() == "s_sleep_var")
                .and_then(sleep_register),
            is_noticed: is_barrier || access.as_ref().is_some_and(|access| access.deferred.is_none()),
            is_barrier,
            access,
            demands: Demands::of(&self.instructions, environment),
            transitions: Transitions::default(),
            instructions: self.instructions.into(),
        }
    }
}

fn cycles(effects: &Effects) -> Time {
    let instruction = &effects.instruction;
    let count = || match instruction.operand(Role::Src0).map(|operand| operand.location) {
        Some(Location::Integer(count)) => count as Time,
        Some(Location::Literal(count)) => count.into(),
        _ => instruction.field(Field::Simm16).unwrap_or(0) as Time,
    };
    match instruction.name() {
        "s_nop" => ISSUE_CYCLES * (1 + (count() & 15)),
        "s_sleep" | "s_sleep_var" | "s_monitor_sleep" => ISSUE_CYCLES + SLEEP_CYCLES * (count() & 127),
        _ if is_inert(effects) => 0,
        name if ["mfma", "wmma"].iter().any(|part| name.contains(part)) => MATRIX_CYCLES,
        _ => ISSUE_CYCLES,
    }
}

fn sleep_register(effects: &Effects) -> Option<Scalar> {
    match effects.reads.first()?.register {
        Register::Scalar(register) => Some(register),
        Register::Vector(_) => None,
    }
}

pub struct Stretch {
    pub instructions: Box<[Placed]>,
    /// What it waits for before anything else.
    pub wait: Option<Wait>,
    pub cycles: Time,
    /// The register that says how long it sleeps at its end.
    pub sleeps_for: Option<Scalar>,
    pub is_barrier: bool,
    /// Whether other waves can tell when it runs.
    pub is_noticed: bool,
    /// Its last instruction, if that raises a counter.
    pub access: Option<Arc<Access>>,
    pub demands: Demands,
    pub transitions: Transitions,
}

/// An instruction that finishes later.
pub struct Access {
    pub address: u64,
    pub effects: Arc<Effects>,
    pub results: RegisterList,
    /// What it reads and writes of the registers that the wave has. EXEC is left out.
    pub sources: Box<[Register]>,
    pub landings: Box<[Landing]>,
    pub queues: SmallVec<[Queue; 2]>,
    pub path: Path,
    /// An access to LDS takes place when it finishes, by running this. Any other takes place at once.
    pub deferred: Option<Program>,
    /// The queue whose deferred accesses must take place before this one does.
    pub follows: Option<Queue>,
    /// It reads what others write, as a loop that waits for them must.
    pub polls: bool,
    /// For a flat access, the register with the high half of the address.
    aperture: Option<Register>,
}

/// A register that an access writes.
pub struct Landing {
    pub register: Register,
    pub bits: u32,
    /// A transposing load writes every lane, unless none is active.
    pub in_all_lanes: bool,
}

impl Access {
    fn new((address, effects): &Placed, block: &Block, environment: &Environment, unit: VectorUnit) -> Self {
        let touches = |space| effects.memory.iter().any(|used| used.space == space);
        let counters = || effects.counts.iter().map(|count| count.counter);
        let path = match effects.instruction.format() {
            format if format <= Format::Smem => Path::Scalar,
            _ if counters().all(|counter| counter == Counter::Ds) => Path::Lds,
            _ => Path::Vector,
        };
        // An observer must see accesses in the order in which they take place.
        let is_observed = block.nodes.iter().any(|node| matches!(node.op, Op::Helper(Helper::Probe(_))));
        let writes_global = effects
            .memory
            .iter()
            .any(|used| used.space == MemorySpace::Global && used.kind != MemoryKind::Load);
        let is_coherent =
            effects.memory.iter().any(|used| used.space != MemorySpace::Lds && used.scope > Scope::Unmarked);
        // Beyond the allocation, a vector register reads as the first and is never written.
        let is_allocated = |register| register < Register::Vector(environment.vector_registers);
        let sources = effects
            .reads
            .iter()
            .map(|read| if is_allocated(read.register) { read.register } else { Register::Vector(0) });
        let is_exec = |register| [Scalar::EXEC_LO, Scalar::EXEC_HI].map(Register::from).contains(&register);
        let last_of = |role| {
            effects.reads.iter().filter(|read| read.role == Some(role)).map(|read| read.register).max()
        };
        let aperture = last_of(Role::Base).or(last_of(Role::Address));
        let landing = |write: &RegisterUse| Landing {
            register: write.register,
            bits: u32::from_le_bytes(std::array::from_fn(|byte| 0xff * (write.bytes >> byte & 1))),
            in_all_lanes: write.lanes == LaneSet::All,
        };
        // Which registers a block load writes depends on M0, so its results land at once.
        let lands_late = |write: &&RegisterUse| is_allocated(write.register) && effects.memory.len() <= 2;
        Self {
            sources: sources.filter(|&register| !is_exec(register)).collect(),
            landings: effects.writes.iter().filter(lands_late).map(landing).collect(),
            queues: effects.counts.iter().filter_map(|count| count.overflow_queue()).collect(),
            address: *address,
            effects: effects.clone(),
            results: effects.writes.iter().map(|write| write.register).collect(),
            path,
            deferred: (touches(MemorySpace::Lds) && !is_observed).then(|| lower(block, environment, unit)),
            follows: match touches(MemorySpace::Lds) || touches(MemorySpace::Flat) {
                true => Some(Queue::Lds),
                false => writes_global.then_some(Queue::Loads),
            },
            polls: is_coherent && !effects.writes.is_empty(),
            aperture: aperture.filter(|&register| touches(MemorySpace::Flat) && is_allocated(register)),
        }
    }

    /// A flat access needs the wait of just the paths that its lanes take.
    #[inline]
    pub fn counts(&self, registers: &mut Registers, context: &Context) -> Counts {
        let Some(aperture) = self.aperture else { return self.effects.counts };
        let is_lds = |high: u32| u64::from(high) == LDS_APERTURE >> 32;
        let in_lds = match aperture {
            Register::Scalar(scalar) => u64::from(is_lds(registers.scalar(scalar))).wrapping_neg(),
            Register::Vector(index) => {
                let highs = registers.plane(index, &context.environment).iter().flat_map(|strip| strip.0);
                highs.enumerate().fold(0, |lanes, (lane, high)| lanes | u64::from(is_lds(high)) << lane)
            }
        } & context.exec();
        match in_lds == 0 || in_lds == context.exec() {
            true => self.effects.counts.on_one_path(in_lds != 0),
            false => self.effects.counts,
        }
    }
}
