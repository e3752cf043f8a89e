//! Evaluates one instruction in reality and in each world, and compares what it does.

use std::sync::OnceLock;

use rj_analysis::evaluate::{Evaluation, Plane};
use rj_isa::WaveSize;
use rj_lane::ir::{self, AccessKind, Atomic, AtomicOp, Helper, Lanes, Node, Op, Value};
use rj_lane::{Environment, Mode, Trace};
use rj_plugin::{Instruction, OperandsEvent, Register, Stored};

use super::origin::Use;
use super::registers::Registers;
use super::{Delta, WORLDS};

/// The meaning of a block's one instruction, worked out when something undefined first reaches it.
#[derive(Default)]
pub struct Lifted(OnceLock<Option<Trace>>);

/// Where the differences come from.
#[derive(Clone, Copy)]
pub enum Inputs<'a> {
    Registers(&'a Registers, Stored<'a, OperandsEvent>),
    /// The results of one of the instruction's accesses. What follows a load only moves bits, so all else can be zero.
    Loaded {
        effect: usize,
        results: &'a [Delta],
    },
}

pub struct Write {
    pub register: Register,
    pub lanes: u64,
    pub delta: Delta,
}

impl Write {
    pub fn differs(&self) -> bool {
        differing(&self.delta) & self.lanes != 0
    }
}

#[derive(Default)]
pub struct Outcome {
    pub writes: Vec<Write>,
    /// For each access, each dword of data.
    pub stored: Vec<Vec<Delta>>,
    /// With their lanes.
    pub uses: Vec<(Use, u64)>,
}

fn differing(delta: &Delta) -> u64 {
    (0..64).fold(0, |lanes, lane| lanes | u64::from(delta.iter().any(|world| world[lane] != 0)) << lane)
}

fn abi_register(register: ir::Register, index: u64) -> Register {
    Register(register.number().wrapping_add(index as u16))
}

fn wave_size(instruction: &Instruction) -> WaveSize {
    if instruction.wave_size == 32 { WaveSize::Wave32 } else { WaveSize::Wave64 }
}

impl Inputs<'_> {
    /// A register in `world`, or in reality. One that the instruction only preserves counts as zero there.
    fn register(self, register: Register, exec: u64, world: Option<usize>) -> Plane {
        let mut plane = match register {
            Register::EXEC_LO => [exec & 0xffff_ffff; 64],
            Register::EXEC_HI => [exec >> 32; 64],
            _ => [0; 64],
        };
        let Self::Registers(registers, operands) = self else { return plane };
        if let Some((_, lanes)) = operands.values().find(|(read, _)| read.register == register) {
            plane = std::array::from_fn(|lane| lanes[lane & (lanes.len() - 1)].into());
        }
        if let Some(delta) = world.and_then(|world| registers.delta(register, world)) {
            plane.iter_mut().zip(delta).for_each(|(value, delta)| *value ^= u64::from(delta));
        }
        plane
    }

    fn evaluate(self, trace: &Trace, wave: WaveSize, exec: u64, world: Option<usize>) -> Evaluation {
        let read = |register| self.register(abi_register(register, 0), exec, world);
        let mut accesses = 0;
        Evaluation::of(&trace.nodes, wave, read, |node, known| match (&node.op, self, world) {
            (Op::Memory(_), Self::Loaded { effect, results }, Some(world)) => {
                accesses += 1;
                let own = results.iter().filter(|_| accesses == effect + 1);
                own.map(|delta| delta[world].map(u64::from)).collect()
            }
            (Op::Helper(Helper::ReadIndexed(first)), ..) => {
                vec![self.register(abi_register(*first, known.value(node.args[0])[0]), exec, world)]
            }
            (Op::Helper(Helper::Scatter), ..) => {
                let mut received = [0; 64];
                for lane in (0..known.lanes()).filter(|lane| exec >> lane & 1 != 0) {
                    received[known.value(node.args[0])[lane] as usize % known.lanes()] =
                        known.value(node.args[1])[lane];
                }
                vec![received]
            }
            _ => Vec::new(),
        })
    }
}

/// An instruction's values in reality and in each world.
struct Comparison {
    real: Evaluation,
    worlds: [Evaluation; WORLDS],
}

impl Comparison {
    /// The halves of a 64-bit value are folded together.
    fn delta(&self, value: Value) -> Delta {
        self.worlds.each_ref().map(|world| {
            std::array::from_fn(|lane| {
                let delta = world.value(value)[lane] ^ self.real.value(value)[lane];
                delta as u32 | (delta >> 32) as u32
            })
        })
    }

    fn access(&self, node: &Node, access: ir::Access, outcome: &mut Outcome) {
        let (address, data) = node.args[1..].split_at(access.space.address_arguments());
        let astray = address.iter().fold(0, |lanes, &part| lanes | differing(&self.delta(part)));
        let astray = astray & self.real.value(node.args[0])[0];
        if astray != 0 {
            outcome.uses.push((Use::Address, astray));
        }
        outcome.stored.push(data.iter().map(|&dword| self.delta(dword)).collect());
    }
}

impl Lifted {
    fn trace(&self, instruction: &Instruction) -> Option<&Trace> {
        let lift = || {
            let Instruction { vector_registers, accum_offset, .. } = *instruction;
            let (target, wave) = (instruction.target.as_str().parse().ok()?, wave_size(instruction));
            let decoded = rj_isa::decode(target, wave, &instruction.encoding).ok()?;
            rj_lane::trace(
                &Environment { target, wave, vector_registers, accum_offset },
                Mode(instruction.mode),
                &decoded,
            )
            .ok()
        };
        self.0.get_or_init(lift).as_ref()
    }

    /// Whether it is an atomic whose new value owes nothing to the old.
    pub fn swaps(&self, instruction: &Instruction) -> bool {
        let swaps = |node: &Node| {
            matches!(
                node.op,
                Op::Memory(ir::Access { kind: AccessKind::Atomic(Atomic { op: AtomicOp::Swap, .. }), .. })
            )
        };
        self.trace(instruction).is_some_and(|trace| trace.nodes.iter().any(swaps))
    }

    /// `None` for an instruction that cannot run.
    pub fn evaluate(&self, instruction: &Instruction, exec: u64, inputs: Inputs) -> Option<Outcome> {
        let (trace, wave) = (self.trace(instruction)?, wave_size(instruction));
        let values = Comparison {
            real: inputs.evaluate(trace, wave, exec, None),
            worlds: std::array::from_fn(|world| inputs.evaluate(trace, wave, exec, Some(world))),
        };
        let mut outcome = Outcome::default();
        for write in &trace.writes {
            let register =
                abi_register(write.register, write.index.map_or(0, |index| values.real.value(index)[0]));
            let lanes = match (write.register, write.lanes) {
                (ir::Register::Scalar(_), _) => 1,
                (_, Lanes::Active) => exec,
                (_, Lanes::All) => wave.all_lanes(),
            };
            outcome.writes.push(Write { register, lanes, delta: values.delta(write.value) });
        }
        for node in &trace.nodes {
            if let Op::Memory(access) = node.op {
                values.access(node, access, &mut outcome);
            }
        }
        if let Some((exit, value)) = trace.exit.as_ref().and_then(|exit| Some((exit, exit.value()?))) {
            let is_test = matches!(exit, ir::Exit::Branch { .. });
            let way = |values: &Evaluation| {
                if is_test { values.value(value)[0].min(1) } else { values.value(value)[0] }
            };
            if values.worlds.iter().any(|world| way(world) != way(&values.real)) {
                outcome.uses.push((Use::Control, 0));
            }
        }
        Some(outcome)
    }
}
