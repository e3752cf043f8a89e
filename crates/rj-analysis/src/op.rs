//! Instructions, decoded and analysed once however often their encoding occurs.

use std::cell::OnceCell;
use std::sync::Arc;

use rj_isa::{Feature, Format, Instruction, Role, Target};
use rj_lane::ir::{Register, Scalar};
use rj_lane::{Environment, Mode};

use crate::effects::Flow;
use crate::hazards::Footprint;
use crate::register_set::number;
use crate::shape::Shape;
use crate::{Effects, RegisterList, flow};

/// In an [`Op`], `aN` is `Vector(FIRST_AGPR + N)` whatever the kernel's descriptor says.
pub const FIRST_AGPR: u16 = 256;

/// What is known of the bits of MODE that decide which registers an instruction touches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Addressing {
    /// Two bits for the destination, then two for each source.
    pub banks: u8,
    pub may_index: bool,
    pub may_skip_vectors: bool,
}

impl Addressing {
    const BANKS: u32 = 12;
    const INDEXING: u32 = 27;
    const SKIPPING: u32 = 28;

    pub(crate) fn of(mode: Mode, target: Target) -> Self {
        Self {
            banks: if target.has(Feature::VgprBanks) { (mode.0 >> Self::BANKS) as u8 } else { 0 },
            may_index: mode.0 >> Self::INDEXING & 1 != 0,
            may_skip_vectors: mode.0 >> Self::SKIPPING & 1 != 0,
        }
    }

    pub(crate) fn mode(self) -> Mode {
        let flags =
            u32::from(self.may_index) << Self::INDEXING | u32::from(self.may_skip_vectors) << Self::SKIPPING;
        Mode(u32::from(self.banks) << Self::BANKS | flags)
    }

    /// Whether a vector instruction put here would do just what it says.
    pub fn is_plain(self) -> bool {
        !self.may_index && !self.may_skip_vectors
    }

    /// Where in [`Self::banks`] the two bits for a VGPR operand are.
    pub fn bank_shift(instruction: &Instruction, role: Role) -> u8 {
        let numbered = Self { banks: 0b11_10_01_00, ..Self::default() };
        match rj_lane::register_of(&environment(instruction), numbered.mode(), instruction, role, 0) {
            Some(Register::Vector(index)) => (index / 256 * 2) as u8,
            _ => 0,
        }
    }
}

pub(crate) fn environment(instruction: &Instruction) -> Environment {
    let (target, wave) = (instruction.target(), instruction.wave_size());
    Environment { target, wave, vector_registers: u16::MAX, accum_offset: FIRST_AGPR }
}

/// An instruction, wherever it lies. Its effects are derived when they are first needed.
// Passes over millions of instructions are bound by memory, so what they all look at comes first.
#[derive(Debug)]
#[repr(C)]
pub struct Op {
    pub instruction: Instruction,
    pub flow: Flow,
    pub addressing: Addressing,
    /// It reads the program counter, or transfers control in a way that [`Self::flow`] does not tell.
    pub(crate) handles_pc: bool,
    pub writes_mode: bool,
    pub(crate) changes_addressing: bool,
    /// An [`OpCache`](crate::OpCache) counts those that it makes, so that a table can keep more about each.
    pub number: u32,
    derived: OnceCell<Derived>,
    /// Unless they are those of its shape.
    effects: OnceCell<Option<Box<Effects>>>,
}

#[derive(Debug)]
#[repr(C)]
struct Derived {
    shape: Arc<Shape>,
    footprint: Footprint,
    uses: Uses,
    /// [`RegisterList::sgprs`] of its reads and of its writes.
    sgprs: [[u64; 2]; 2],
}

/// An instruction's [`Effects`] on registers, in the form that dataflow needs.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Uses {
    pub writes_exec: bool,
    /// It may touch vector registers, or scalar ones, that it does not name.
    pub indexes_vectors: bool,
    pub indexes_scalars: bool,
    /// Its results arrive later.
    pub is_late: bool,
    /// It waits for some counter.
    pub(crate) waits: bool,
    /// Whether SCC is live before it, unless that depends on what follows.
    pub(crate) needs_scc: Option<bool>,
    /// One more than the highest SGPR that it names, VGPR below [`FIRST_AGPR`], and vector register from there on.
    pub ends: [u16; 3],
    /// What it reads or writes.
    pub named: RegisterList,
    pub reads: RegisterList,
    pub writes: RegisterList,
    /// The registers that it overwrites in all lanes, whatever EXEC holds.
    pub kills: RegisterList,
    /// Those that it overwrites in the active lanes, at least.
    pub kills_active: RegisterList,
}

impl Uses {
    /// All that does not depend on the numbers of an instruction's registers.
    pub(crate) fn without_registers(effects: &Effects) -> Self {
        let kills_scc =
            effects.writes.iter().any(|write| write.register == Scalar::SCC.into() && write.kills(false));
        Self {
            writes_exec: [Scalar::EXEC_LO, Scalar::EXEC_HI]
                .iter()
                .any(|&half| effects.writes_register(half.into())),
            is_late: !effects.counts.is_empty(),
            waits: !effects.wait.is_empty(),
            needs_scc: if effects.reads_register(Scalar::SCC.into()) {
                Some(true)
            } else {
                kills_scc.then_some(false)
            },
            ..Self::default()
        }
    }

    pub fn touches(&self, register: Register) -> bool {
        let indexes =
            if matches!(register, Register::Vector(_)) { self.indexes_vectors } else { self.indexes_scalars };
        indexes || self.named.contains(register)
    }
}

impl Op {
    pub fn new(instruction: Instruction, addressing: Addressing) -> Self {
        let (derived, effects) = (OnceCell::new(), OnceCell::new());
        let handles_pc = instruction.format() < Format::Smem && flow::handles_pc(instruction.name());
        let mut op = Self {
            instruction,
            addressing,
            flow: Flow::Next,
            handles_pc,
            writes_mode: false,
            changes_addressing: false,
            number: 0,
            derived,
            effects,
        };
        if matches!(instruction.format(), Format::Sopp | Format::Sop1 | Format::Sopk | Format::Sopc) {
            op.writes_mode = op.uses().writes.contains(Scalar::MODE);
            op.changes_addressing = flow::changes_addressing(&op);
            op.flow = match (op.derived().shape.flow(&instruction), instruction.branch_offset()) {
                // Only a debugger takes it, but it must still lead somewhere.
                (Flow::Next, Some(distance)) => Flow::Branch(distance.into()),
                (flow, _) => flow,
            };
        }
        op
    }

    #[inline]
    pub fn name(&self) -> &'static str {
        self.instruction.name()
    }

    /// As if vector instructions were neither indexed nor skipped.
    #[inline]
    pub fn effects(&self) -> &Effects {
        let shape = &self.derived().shape;
        let derive = || {
            let is_other = shape.effects.instruction != self.instruction;
            is_other.then(|| Box::new(shape.effects_of(&self.instruction)))
        };
        self.effects.get_or_init(derive).as_deref().unwrap_or(&shape.effects)
    }

    /// The effects of an instruction that differs at most in its register numbers, offsets, literal and branch
    /// distance. They cost far less than its own.
    #[inline]
    pub fn shape(&self) -> &Effects {
        &self.derived().shape.effects
    }

    #[inline]
    pub fn uses(&self) -> &Uses {
        &self.derived().uses
    }

    #[inline]
    pub(crate) fn footprint(&self) -> Footprint {
        self.derived().footprint
    }

    #[inline]
    pub(crate) fn sgprs(&self, is_write: bool) -> u128 {
        let [low, high] = self.derived().sgprs[usize::from(is_write)];
        u128::from(high) << 64 | u128::from(low)
    }

    #[inline]
    fn derived(&self) -> &Derived {
        self.derived.get_or_init(|| self.derive())
    }

    #[inline(never)]
    fn derive(&self) -> Derived {
        let (shape, numbers) = Shape::of(&self.instruction, self.addressing.banks);
        let mut uses = Uses { indexes_vectors: self.addressing.may_index, ..shape.plain_uses.clone() };
        let is_certain = self.addressing.is_plain() || self.instruction.format() <= Format::Smem;
        let vectors = number(Register::Vector(0)) as u16;
        for run in shape.runs(&numbers) {
            let (registers, is_vector) = (run.first..run.first + run.count, run.first >= vectors);
            uses.indexes_vectors |= run.is_indexed && is_vector;
            uses.indexes_scalars |= run.is_indexed && !is_vector;
            let (file, end) = match is_vector {
                true => (1 + usize::from(registers.end - vectors > FIRST_AGPR), registers.end - vectors),
                false => (
                    0,
                    if run.first < Scalar::SGPRS.into() {
                        registers.end.min(Scalar::SGPRS.into())
                    } else {
                        0
                    },
                ),
            };
            uses.ends[file] = uses.ends[file].max(end);
            uses.named.insert(registers.clone());
            if run.is_write { &mut uses.writes } else { &mut uses.reads }.insert(registers.clone());
            for (kills, is_killed) in [&mut uses.kills, &mut uses.kills_active].into_iter().zip(run.kills) {
                if is_certain && is_killed {
                    kills.insert(registers.clone());
                }
            }
        }
        let sgprs = [&uses.reads, &uses.writes].map(RegisterList::sgprs);
        Derived { footprint: Footprint::of(&uses), shape, uses, sgprs }
    }
}
