//! The effects of one instruction.

mod bits;
mod cache;
mod control;
mod memory;
mod registers;

pub use cache::EffectsCache;
pub use control::{Barrier, BarrierKind, Flow};
pub use memory::{CacheControl, MemoryKind, MemorySpace, MemoryUse, Scope};
pub use registers::{LaneSet, RegisterUse, WHOLE};
use rj_isa::{Instruction, Location};
use rj_lane::ir::Register;
use rj_lane::{Environment, Mode};
use smallvec::SmallVec;

use crate::hazards::Profile;
use crate::waits::{Counts, Wait};

/// More than any operand can name, so that effects also show what lies beyond a wave's allocation.
const EVERY_VECTOR_REGISTER: u16 = 2048;

/// What an instruction does, wherever it lies.
#[derive(Clone, Debug)]
pub struct Effects {
    pub instruction: Instruction,
    /// An entry for each register and operand. Preserving a part of the destination is no read. MODE is
    /// listed only where an instruction moves its bits.
    pub reads: Box<[RegisterUse]>,
    pub writes: Box<[RegisterUse]>,
    /// In the order of the lifted block's nodes.
    pub memory: SmallVec<[MemoryUse; 2]>,
    pub cache: Option<CacheControl>,
    pub barrier: Option<Barrier>,
    pub flow: Flow,
    /// The counters that it raises. If there are any, its writes and accesses happen later.
    pub counts: Counts,
    /// What it waits for before it does anything else.
    pub wait: Wait,
    /// The [`Mode::ADDRESSING`] bits that it leaves, unless a register decides them.
    pub mode_after: Option<Mode>,
    /// What the lifter lacks. The registers are then the operands, and no write is certain.
    pub unsupported: Option<Box<str>>,
    pub(crate) profile: Profile,
}

impl Effects {
    /// Of the environment only `accum_offset` matters, and of the mode only [`Mode::ADDRESSING`], which
    /// is zero when a wave starts.
    pub fn of(environment: &Environment, mode: Mode, instruction: &Instruction) -> Self {
        Self::derive(environment, mode, instruction, None)
    }

    /// As [`Self::of`], with the indexed registers that this value of M0 selects.
    pub fn with_m0(environment: &Environment, mode: Mode, instruction: &Instruction, m0: u32) -> Self {
        Self::derive(environment, mode, instruction, Some(m0))
    }

    fn derive(environment: &Environment, mode: Mode, instruction: &Instruction, m0: Option<u32>) -> Self {
        let environment = Environment {
            target: instruction.target(),
            wave: instruction.wave_size(),
            vector_registers: EVERY_VECTOR_REGISTER,
            accum_offset: environment.accum_offset,
        };
        let mode = Mode(mode.0 & Mode::ADDRESSING);
        let (mut trace, unsupported) = match rj_lane::trace(&environment, mode, instruction) {
            Ok(trace) => (Some(trace), None),
            Err(what) => (None, Some(what.into())),
        };
        if let Some((trace, m0)) = trace.as_mut().zip(m0) {
            registers::apply_indices(trace, m0);
        }
        let trace = trace.as_ref();
        let (reads, writes) = registers::derive(&environment, mode, instruction, trace);
        let memory = trace.map(|trace| memory::accesses(instruction, trace)).unwrap_or_default();
        let mut effects = Self {
            instruction: *instruction,
            cache: CacheControl::of(instruction),
            barrier: trace.and_then(Barrier::of),
            flow: trace.map_or(Flow::Next, Flow::of),
            counts: Counts::of(instruction, &memory, !writes.is_empty()),
            wait: Wait::of(instruction),
            mode_after: trace.map_or(Some(mode), |trace| Some(Mode(trace.mode?.0 & Mode::ADDRESSING))),
            reads,
            writes,
            memory,
            unsupported,
            profile: Profile::default(),
        };
        effects.profile = Profile::of(&effects);
        effects
    }

    pub fn reads_register(&self, register: Register) -> bool {
        self.reads.iter().any(|read| read.register == register)
    }

    pub fn writes_register(&self, register: Register) -> bool {
        self.writes.iter().any(|write| write.register == register)
    }

    /// A register as the instruction's text names it, which for an accumulation register is not its number here.
    pub fn name_of(&self, register: Register) -> String {
        let named = |used: &&RegisterUse| used.register == register;
        let role = self.writes.iter().chain(&self.reads).find(named).and_then(|used| used.role);
        let of_operand =
            self.writes.iter().chain(&self.reads).filter(|used| used.role == role).map(|used| used.register);
        match (
            register,
            of_operand.min(),
            role.and_then(|role| Some(self.instruction.operand(role)?.location)),
        ) {
            (Register::Vector(index), Some(Register::Vector(first)), Some(Location::Agpr(number))) => {
                format!("a{}", number + index - first)
            }
            _ => register.to_string(),
        }
    }

    /// Whether M0 decides which registers it touches.
    pub fn indexes_registers(&self) -> bool {
        self.reads.iter().chain(&self.writes).any(|used| used.indexed)
    }
}
