//! Instructions, decoded and analysed once however often their encoding occurs.

use std::cell::OnceCell;
use std::rc::Rc;

use rj_isa::{DecodeError, Feature, Format, Instruction, Role, Target, WaveSize};
use rj_lane::ir::{Register, Scalar};
use rj_lane::{Environment, Mode};
use rustc_hash::FxHashMap;

use crate::effects::{Flow, RegisterUse};
use crate::{Effects, RegisterList};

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
#[derive(Debug)]
pub struct Op {
    pub instruction: Instruction,
    pub addressing: Addressing,
    pub flow: Flow,
    derived: OnceCell<(Uses, Box<Effects>)>,
}

/// An instruction's [`Effects`] on registers, in the form that dataflow needs.
#[derive(Debug)]
pub struct Uses {
    pub reads: RegisterList,
    pub writes: RegisterList,
    /// The registers that it overwrites in all lanes, whatever EXEC holds.
    pub kills: RegisterList,
    /// Those that it overwrites in the active lanes, at least.
    pub kills_active: RegisterList,
    pub writes_exec: bool,
    /// It may touch vector registers, or scalar ones, that it does not name.
    pub indexes_vectors: bool,
    pub indexes_scalars: bool,
    /// Its results arrive later.
    pub is_late: bool,
}

impl Uses {
    pub fn touches(&self, register: Register) -> bool {
        let indexes =
            if matches!(register, Register::Vector(_)) { self.indexes_vectors } else { self.indexes_scalars };
        indexes || self.reads.contains(register) || self.writes.contains(register)
    }
}

impl Op {
    pub fn new(instruction: Instruction, addressing: Addressing) -> Self {
        let mut op = Self { instruction, addressing, flow: Flow::Next, derived: OnceCell::new() };
        if matches!(instruction.format(), Format::Sopp | Format::Sop1 | Format::Sopk) {
            op.flow = match (op.effects().flow, instruction.branch_offset()) {
                // Only a debugger takes it, but it must still lead somewhere.
                (Flow::Next, Some(distance)) => Flow::Branch(distance.into()),
                (flow, _) => flow,
            };
        }
        op
    }

    pub fn name(&self) -> &'static str {
        self.instruction.name()
    }

    /// As if vector instructions were neither indexed nor skipped.
    #[inline]
    pub fn effects(&self) -> &Effects {
        &self.derived.get_or_init(|| self.derive()).1
    }

    #[inline]
    pub fn uses(&self) -> &Uses {
        &self.derived.get_or_init(|| self.derive()).0
    }

    #[cold]
    fn derive(&self) -> (Uses, Box<Effects>) {
        let plain = Addressing { banks: self.addressing.banks, ..Addressing::default() };
        let effects = Effects::of(&environment(&self.instruction), plain.mode(), &self.instruction);
        let is_vector = |used: &RegisterUse| matches!(used.register, Register::Vector(_));
        let is_certain = self.addressing.is_plain() || self.instruction.format() <= Format::Smem;
        let kills = |all_lanes_active| {
            let writes =
                effects.writes.iter().filter(move |write| is_certain && write.kills(all_lanes_active));
            writes.map(|write| write.register).collect()
        };
        let indexed = || effects.reads.iter().chain(&effects.writes).filter(|used| used.indexed);
        let writes: RegisterList = effects.writes.iter().map(|write| write.register).collect();
        let uses = Uses {
            reads: effects.reads.iter().map(|read| read.register).collect(),
            kills: kills(false),
            kills_active: kills(true),
            writes_exec: writes.contains(Scalar::EXEC_LO) || writes.contains(Scalar::EXEC_HI),
            indexes_vectors: self.addressing.may_index || indexed().any(is_vector),
            indexes_scalars: !indexed().all(is_vector),
            is_late: !effects.counts.is_empty(),
            writes,
        };
        (uses, Box::new(effects))
    }
}

enum Node {
    Op(Rc<Op>),
    /// The instruction goes on, and its next dword is looked up under this number.
    Longer(u32),
}

/// A trie over dwords, so that a known instruction is found without being decoded. One can serve many files.
#[derive(Default)]
pub struct OpCache {
    roots: Vec<((Target, WaveSize, Addressing), u32)>,
    nodes: FxHashMap<(u32, u32), Node>,
    numbers: u32,
}

impl OpCache {
    /// The cache starts again when it has this many nodes, which take some 200 MB.
    const CAPACITY: usize = 1 << 19;

    /// The instruction at the start of `bytes`.
    #[inline]
    pub fn decode(
        &mut self,
        target: Target,
        wave: WaveSize,
        addressing: Addressing,
        bytes: &[u8],
    ) -> Result<Rc<Op>, DecodeError> {
        let root = self.root((target, wave, addressing));
        match self.find(root, bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))) {
            Some(op) => Ok(op),
            None => Ok(self.insert(root, rj_isa::decode(target, wave, bytes)?, addressing)),
        }
    }

    pub fn get(&mut self, instruction: &Instruction, addressing: Addressing) -> Rc<Op> {
        let root = self.root((instruction.target(), instruction.wave_size(), addressing));
        self.find(root, instruction.words().iter().copied())
            .unwrap_or_else(|| self.insert(root, *instruction, addressing))
    }

    #[inline]
    fn root(&mut self, key: (Target, WaveSize, Addressing)) -> u32 {
        self.roots.iter().find(|root| root.0 == key).map(|root| root.1).unwrap_or_else(|| {
            self.numbers += 1;
            self.roots.push((key, self.numbers));
            self.numbers
        })
    }

    #[inline]
    fn find(&self, mut number: u32, words: impl Iterator<Item = u32>) -> Option<Rc<Op>> {
        for word in words {
            match self.nodes.get(&(number, word))? {
                Node::Op(op) => return Some(op.clone()),
                Node::Longer(next) => number = *next,
            }
        }
        None
    }

    fn insert(&mut self, mut number: u32, instruction: Instruction, addressing: Addressing) -> Rc<Op> {
        let op = Rc::new(Op::new(instruction, addressing));
        // This one alone is also the beginning of longer instructions.
        if instruction.name().contains("ld_scale") {
            return op;
        }
        if self.nodes.len() >= Self::CAPACITY {
            self.nodes.clear();
        }
        let (&last, leading) = instruction.words().split_last().expect("an instruction has a dword");
        for &word in leading {
            self.numbers += 1;
            let Node::Longer(next) = self.nodes.entry((number, word)).or_insert(Node::Longer(self.numbers))
            else {
                return op;
            };
            number = *next;
        }
        self.nodes.insert((number, last), Node::Op(op.clone()));
        op
    }
}
