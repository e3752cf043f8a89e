//! Shares one derivation of effects among instructions that differ only in register numbers and offsets.
//!
//! Lifting an instruction takes microseconds. A library has millions of encodings, and a few thousand shapes.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rj_isa::{Field, Format, Instruction, Location, Operand, Role, Target, WaveSize};
use rj_lane::ir::{Register, Scalar};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::effects::{Flow, LaneSet, RegisterUse};
use crate::op::environment;
use crate::register_set::number;
use crate::{Addressing, Effects, Uses};

/// The table starts again when it has this many, which take some 50 MB.
const CAPACITY: usize = 1 << 16;
const OFFSETS: [Field; 3] = [Field::Offset, Field::Offset0, Field::Offset1];
/// On gfx9 a tuple that goes beyond these reaches special registers.
const PLAIN_SGPRS: u8 = 102;

static SHAPES: LazyLock<Mutex<FxHashMap<Key, Arc<Shape>>>> = LazyLock::new(Mutex::default);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    words: [u32; 5],
    /// A byte for each operand, with what was cleared along with its number.
    kinds: u128,
    machine: (Target, WaveSize),
    banks: u8,
    /// The lifter folds a branch to the next instruction.
    is_leap: bool,
}

/// An operand that starts at a numbered register.
#[derive(Clone, Copy, Debug)]
struct Numbered {
    role: Role,
    is_vector: bool,
    first: u16,
    dwords: u8,
}

impl Numbered {
    /// Banks and the accumulation registers lie at multiples of 256.
    fn holds(&self, register: Register) -> bool {
        let (is_vector, number) = match register {
            Register::Scalar(scalar) => (false, scalar.index() as u16),
            Register::Vector(index) => (true, index),
        };
        is_vector == self.is_vector && number.wrapping_sub(self.first) % 256 < self.dwords.into()
    }
}

/// What sets an instruction apart from others of its shape.
pub(crate) struct Numbers(SmallVec<[Numbered; 8]>);

/// The operand that a register moves with, if any, and where that started.
type Anchor = Option<(u8, u16)>;

#[derive(Debug)]
pub(crate) struct Shape {
    /// Those of the first instruction that had it.
    pub effects: Effects,
    /// For each read and then each write.
    anchors: Box<[Anchor]>,
    runs: Box<[Run]>,
    pub plain_uses: Uses,
}

/// Consecutive registers that are used alike, and move with the same operand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    /// By their numbers in a [`RegisterSet`](crate::RegisterSet).
    pub first: u16,
    pub count: u16,
    pub is_write: bool,
    pub is_indexed: bool,
    /// Under any EXEC, and when all lanes are active.
    pub kills: [bool; 2],
    anchor: Anchor,
}

fn runs(effects: &Effects, anchors: &[Anchor]) -> Box<[Run]> {
    let uses = effects
        .reads
        .iter()
        .map(|read| (read, false))
        .chain(effects.writes.iter().map(|write| (write, true)));
    let mut runs = Vec::<Run>::new();
    for ((used, is_write), &anchor) in uses.zip(anchors) {
        let kills = [false, true].map(|all_lanes_active| is_write && used.kills(all_lanes_active));
        let (first, kind) = (number(used.register) as u16, (is_write, used.indexed, kills, anchor));
        let continued = |run: &&mut Run| {
            run.first + run.count == first && (run.is_write, run.is_indexed, run.kills, run.anchor) == kind
        };
        match runs.iter_mut().rfind(continued) {
            Some(run) => run.count += 1,
            None => runs.push(Run { first, count: 1, is_write, is_indexed: used.indexed, kills, anchor }),
        }
    }
    runs.into()
}

fn outline(instruction: &Instruction, banks: u8) -> (Key, Numbers) {
    let format = instruction.format();
    // Elsewhere a literal can decide which bytes are read, or what becomes of MODE.
    let ignores_literal = format == Format::Sop2 || instruction.name().ends_with("_mov_b32");
    let is_leap = format < Format::Smem && instruction.branch_offset().is_some_and(|distance| distance != 4);
    let (mut kinds, mut numbers) = (0u128, SmallVec::new());
    let fields: &[Field] = if is_leap { &[Field::Simm16] } else { &OFFSETS };
    let words = instruction.words_without(fields, |role, Operand { location, dwords, half }| {
        let (kind, first) = match location {
            Location::Sgpr(first) if first + dwords <= PLAIN_SGPRS => (1, Some(first.into())),
            Location::Vgpr(first) => (2 + half.map_or(0, |half| 1 + half as u8), Some(first)),
            Location::Agpr(first) => (5, Some(first)),
            // The lifter folds these two values away.
            Location::Literal(value) if ignores_literal && value != 0 && value != u32::MAX => (6, None),
            _ => (0, None),
        };
        kinds = kinds << 8 | u128::from(dwords << 3 | kind);
        numbers.extend(first.map(|first| Numbered { role, is_vector: kind != 1, first, dwords }));
        kind != 0
    });
    let machine = (instruction.target(), instruction.wave_size());
    (Key { words, kinds, machine, banks, is_leap }, Numbers(numbers))
}

impl Numbers {
    /// Fails unless each numbered register belongs to just one operand.
    fn anchors(&self, effects: &Effects) -> Option<Box<[Anchor]>> {
        let anchor = |used: &RegisterUse| match (used.register, used.lanes) {
            (_, LaneSet::NamedBy(_)) => None,
            _ if used.indexed => None,
            (Register::Scalar(scalar), _) if scalar.index() >= PLAIN_SGPRS.into() => Some(None),
            (register, _) => {
                let role = used.role?;
                let holders = || (0..).zip(&self.0).filter(|(_, operand)| operand.holds(register));
                // An atomic returns its result in the operand that had its data.
                let has_role = self.0.iter().any(|operand| operand.role == role);
                let mut owners = holders().filter(|(_, operand)| !has_role || operand.role == role);
                let (place, operand) = owners.next()?;
                owners.next().is_none().then_some(Some((place, operand.first)))
            }
        };
        // `ds_swizzle_b32` and its like give their offsets other meanings.
        let has_offset = OFFSETS.iter().any(|&field| effects.instruction.field(field).is_some());
        // What a swap does depends on whether its operands are one register.
        let swaps = effects.writes.iter().any(|write| write.role == Some(Role::Src0));
        if swaps || effects.unsupported.is_some() || has_offset && effects.memory.is_empty() {
            return None;
        }
        effects.reads.iter().chain(&effects.writes).map(anchor).collect()
    }
}

impl Shape {
    fn new(effects: Effects, anchors: Box<[Anchor]>) -> Arc<Self> {
        Arc::new(Self {
            runs: runs(&effects, &anchors),
            plain_uses: Uses::without_registers(&effects),
            effects,
            anchors,
        })
    }

    /// The registers of the instruction with these numbers.
    #[inline]
    pub fn runs<'a>(&'a self, numbers: &'a Numbers) -> impl Iterator<Item = Run> + 'a {
        self.runs.iter().map(|&run| match run.anchor {
            Some((place, old)) => Run { first: run.first + numbers.0[usize::from(place)].first - old, ..run },
            None => run,
        })
    }

    pub fn of(instruction: &Instruction, banks: u8) -> (Arc<Self>, Numbers) {
        let (key, numbers) = outline(instruction, banks);
        let table = || SHAPES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shape) = table().get(&key) {
            return (shape.clone(), numbers);
        }
        let mode = Addressing { banks, ..Addressing::default() }.mode();
        let effects = Effects::of(&environment(instruction), mode, instruction);
        let Some(anchors) = numbers.anchors(&effects) else {
            let anchors = vec![None; effects.reads.len() + effects.writes.len()].into();
            return (Self::new(effects, anchors), numbers);
        };
        let (shape, mut table) = (Self::new(effects, anchors), table());
        if table.len() == CAPACITY {
            table.clear();
        }
        table.insert(key, shape.clone());
        (shape, numbers)
    }

    fn reads<'a>(&'a self, numbers: &'a Numbers) -> impl Iterator<Item = RegisterUse> + 'a {
        moved(&self.effects.reads, &self.anchors, numbers)
    }

    fn writes<'a>(&'a self, numbers: &'a Numbers) -> impl Iterator<Item = RegisterUse> + 'a {
        moved(&self.effects.writes, &self.anchors[self.effects.reads.len()..], numbers)
    }

    pub fn flow(&self, instruction: &Instruction) -> Flow {
        match (self.effects.flow, instruction.branch_offset().map(i64::from)) {
            (Flow::Jump(_), Some(distance)) => Flow::Jump(distance),
            (Flow::Branch(_), Some(distance)) => Flow::Branch(distance),
            (Flow::Call(Some(_)), distance @ Some(_)) => Flow::Call(distance),
            (flow, _) => flow,
        }
    }

    /// Those of another instruction of this shape.
    pub fn effects_of(&self, instruction: &Instruction) -> Effects {
        let (model, numbers) = (&self.effects, outline(instruction, 0).1);
        let (reads, writes): (Box<_>, Box<_>) =
            (self.reads(&numbers).collect(), self.writes(&numbers).collect());
        Effects {
            instruction: *instruction,
            profile: model.profile.with_registers(instruction, &reads, &writes),
            reads,
            writes,
            memory: model.memory.clone(),
            flow: self.flow(instruction),
            unsupported: model.unsupported.clone(),
            ..*model
        }
    }
}

fn moved<'a>(
    uses: &'a [RegisterUse],
    anchors: &'a [Anchor],
    numbers: &'a Numbers,
) -> impl Iterator<Item = RegisterUse> + 'a {
    uses.iter().zip(anchors).map(|(used, anchor)| {
        let Some((place, old)) = *anchor else { return *used };
        let new = numbers.0[usize::from(place)].first;
        let register = match used.register {
            Register::Scalar(scalar) => Scalar::sgpr((scalar.index() as u16 + new - old) as u8).into(),
            Register::Vector(index) => Register::Vector(index + new - old),
        };
        RegisterUse { register, ..*used }
    })
}
