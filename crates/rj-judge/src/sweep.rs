//! Takes every opcode of every target from the tables, with random operands and fields: it must lift or be
//! refused by name, and leave the same bits on every engine.

use std::collections::BTreeSet;

use fastrand::Rng;
use rj_exec::Fault;
use rj_isa::{
    Builder, Feature, Field, Format, Instruction, Location, Opcode, Role, Special, Target, WaveSize,
};
use rj_lane::ir::{Block, Exit, Helper, Op, Scalar};
use rj_lane::{Environment, Mode};

use crate::corners;
use crate::machine::{Engine, Machine};
use crate::state::State;

/// Holds 16 times the lane's number.
const LANE_OFFSET: u16 = 250;
/// Sums every result, since later instructions overwrite earlier ones'.
const CHECKSUM: u16 = 251;
const TEMPORARY: Location = Location::Vgpr(255);
/// Batches take turns with these: nearly full, full, and with whole groups of lanes inactive.
const EXEC_MASKS: [u64; 3] = [0xf7ff_fe7f_bfff_7ffd, u64::MAX, 0x0000_a400_0100_00f3];
const MEMORY_DWORDS: usize = 8192;
/// Few enough that most registers still hold their corner values.
const BATCH: usize = 150;

fn lift(instruction: &Instruction, mode: u32) -> Block {
    let target = instruction.target();
    let vector_registers = if target.has(Feature::VgprBanks) { 1024 } else { 512 };
    let environment =
        Environment { target, wave: instruction.wave_size(), vector_registers, accum_offset: 256 };
    let known = rj_lane::Precondition { mode: Mode(mode), all_lanes_active: false };
    rj_lane::lift_block(&environment, known, 0, &instruction.to_bytes())
}

pub fn parts(instruction: &Instruction) -> Vec<Instruction> {
    instruction.dual().map_or(vec![*instruction], Vec::from)
}

/// Whether the instruction can stand in straight-line code, among the registers that the sweep reserves.
pub fn is_runnable(instruction: &Instruction) -> bool {
    let fits = |(role, operand): (Role, rj_isa::Operand)| match operand.location {
        Location::Vgpr(first) => first + u16::from(operand.dwords) <= LANE_OFFSET || first > CHECKSUM,
        Location::Sgpr(first) => first + operand.dwords <= 96,
        _ => !matches!(role, Role::Base | Role::Resource | Role::ScalarOffset),
    };
    // Image instructions need valid descriptors, which their own tests make.
    if instruction.format() == Format::Image
        || !parts(instruction).iter().flat_map(Instruction::operands).all(fits)
    {
        return false;
    }
    let block = lift(instruction, 0x3f0);
    block.exit == Exit::Jump(instruction.size() as u64)
        && block.nodes.iter().all(|node| node.op != Op::Helper(Helper::Clock))
        && block.writes.iter().all(|write| write.register != Scalar::MODE.into())
}

pub fn step(location: Location, dwords: u8) -> Option<Location> {
    match location {
        Location::Vgpr(number) => Some(Location::Vgpr(number + u16::from(dwords))),
        Location::Agpr(number) => Some(Location::Agpr(number + u16::from(dwords))),
        Location::Sgpr(number) => Some(Location::Sgpr(number + dwords)),
        Location::Special(Special::VccLo) if dwords == 1 => Some(Location::Special(Special::VccHi)),
        _ => (dwords == 0).then_some(location),
    }
}

pub struct Program {
    pub target: Target,
    pub wave: WaveSize,
    pub memory: u64,
    pub exec: u64,
    /// The VGPR that holds 16 times the lane's number.
    pub lane_offset: u16,
    pub code: Vec<u8>,
}

impl Program {
    pub fn emit(&mut self, name: &str, operands: &[Location]) {
        let roles = [Role::Dst, Role::Src0, Role::Src1, Role::Src2].into_iter().zip(operands);
        let builder = Builder::new(self.target, self.wave, name);
        let builder = roles.fold(builder, |builder, (role, &location)| builder.operand(role, location));
        self.code.extend(builder.build().unwrap().to_bytes());
    }

    fn add_to(&mut self, sum: Location, addend: Location) {
        self.emit("v_add3_u32", &[sum, sum, addend, Location::Integer(0)]);
    }

    /// Makes the address operands point at valid memory, whatever the offset.
    pub fn aim(&mut self, instruction: &Instruction) {
        let offset = i64::from(instruction.field(Field::Offset).unwrap_or(0));
        let (format, start) = (instruction.format(), self.memory.wrapping_add_signed(-offset));
        let has_base = [Role::Base, Role::Resource].iter().any(|&role| instruction.operand(role).is_some());
        for (role, operand) in instruction.operands() {
            let value = match (role, format) {
                (Role::ScalarOffset, _) => [0; 2],
                (Role::Address, _) if has_base => [0; 2],
                (Role::Address | Role::Base, Format::Ds | Format::Scratch) => [-offset as u64, 0],
                (Role::Address | Role::Base, _) if operand.dwords < 4 => [start, 0],
                (Role::Base | Role::Resource, _) => {
                    crate::raw_buffer(self.target, start, offset.max(0) as u64 + 700)
                }
                _ => continue,
            };
            for dword in 0..operand.dwords.min(4) {
                let bits = (value[usize::from(dword / 2)] >> (32 * (dword % 2))) as u32;
                let register = step(operand.location, dword).unwrap();
                let mov = if matches!(register, Location::Sgpr(_)) { "s_mov_b32" } else { "v_mov_b32" };
                self.emit(mov, &[register, Location::Literal(bits)]);
            }
            if role == Role::Address && format != Format::Scratch {
                self.add_to(operand.location, Location::Vgpr(self.lane_offset));
            }
        }
    }

    fn append(&mut self, instruction: &Instruction) {
        self.aim(instruction);
        self.code.extend(instruction.to_bytes());
        let (checksum, mut changes_exec) = (Location::Vgpr(CHECKSUM), instruction.name().contains("exec"));
        let mut results = Vec::new();
        for (role, operand) in parts(instruction).iter().flat_map(Instruction::operands) {
            if matches!(role, Role::Dst | Role::CarryOut) {
                changes_exec |=
                    matches!(operand.location, Location::Special(Special::ExecLo | Special::ExecHi));
                results.extend((0..operand.dwords).filter_map(|dword| step(operand.location, dword)));
            }
        }
        if changes_exec || instruction.name().contains("cmpx") {
            let halves = [(96, Special::ExecLo), (97, Special::ExecHi)];
            for ((saved, half), shift) in halves.into_iter().zip([0, 32]) {
                let (saved, half) = (Location::Sgpr(saved), Location::Special(half));
                self.emit("s_mov_b32", &[saved, half]);
                self.emit("s_mov_b32", &[half, Location::Literal((self.exec >> shift) as u32)]);
                results.push(saved);
            }
        }
        if instruction.name().starts_with("s_") {
            results.push(Location::Special(Special::Scc));
        }
        for result in results {
            if matches!(result, Location::Agpr(_)) {
                self.emit("v_accvgpr_read_b32", &[TEMPORARY, result]);
            }
            self.add_to(checksum, if matches!(result, Location::Agpr(_)) { TEMPORARY } else { result });
        }
    }
}

struct Sweep {
    target: Target,
    wave: WaveSize,
    state: State,
    memory: Vec<u32>,
}

impl Sweep {
    fn new(target: Target, wave: WaveSize, exec: u64) -> Self {
        let mut random = Rng::with_seed(target as u64);
        let mut dword = || {
            let suffix = ["f16", "bf16", "f32", "f32", "f64", "u16", "u32"][random.usize(..7)];
            (corners::filled(&mut random, suffix) >> 32) as u32
        };
        let mut state = State::new(wave, usize::from(CHECKSUM) + 1);
        state.vgprs.as_flattened_mut().fill_with(&mut dword);
        state.sgprs.fill_with(&mut dword);
        state.vgprs[usize::from(LANE_OFFSET)] = std::array::from_fn(|lane| 16 * lane as u32);
        (state.exec, state.vcc) = (exec & wave.all_lanes(), EXEC_MASKS[0].rotate_left(7) / 3);
        Self { target, wave, state, memory: (0..MEMORY_DWORDS).map(|_| dword()).collect() }
    }

    fn machine(&self, engine: Engine) -> (Machine, u64) {
        let mut machine = Machine::new(self.target, self.wave);
        machine.engine = engine;
        // The first buffer lies where an offset would carry into the upper half of its address.
        machine.buffer(&[0]);
        let memory = machine.buffer(&self.memory);
        (machine, memory)
    }

    /// Runs a batch on each engine, and returns those of it that ran without a fault.
    fn run<'a>(&self, batch: &'a [Instruction], engines: &[Engine]) -> Vec<&'a Instruction> {
        if batch.is_empty() {
            return Vec::new();
        }
        let Self { target, wave, .. } = *self;
        let mut program = Program {
            target,
            wave,
            memory: self.machine(engines[0]).1,
            exec: self.state.exec,
            lane_offset: LANE_OFFSET,
            code: Vec::new(),
        };
        batch.iter().for_each(|instruction| program.append(instruction));
        let outcome = |engine| -> Result<_, Box<Fault>> {
            let (machine, memory) = self.machine(engine);
            Ok((self.state.run(&machine, &program.code)?, machine.read(memory)))
        };
        let middle = match outcome(engines[0]) {
            Ok(first)
                if engines[1..].iter().all(|&engine| outcome(engine).is_ok_and(|other| other == first)) =>
            {
                return batch.iter().collect();
            }
            Ok(_) => {
                let (head, tail) = batch.split_at(batch.len() / 2);
                if !head.is_empty() {
                    self.run(head, engines);
                    self.run(tail, engines);
                }
                panic!("the engines disagree on {batch:?}");
            }
            Err(fault) => {
                let is_culprit =
                    |instruction: &Instruction| Some(instruction.to_string()) == fault.instruction;
                batch.iter().position(is_culprit).unwrap_or_else(|| panic!("{target}: {fault:?}"))
            }
        };
        [self.run(&batch[..middle], engines), self.run(&batch[middle + 1..], engines)].concat()
    }
}

/// Runs an instance of each opcode that can run, and returns the mnemonics that did.
pub fn run(target: Target, wave: WaveSize, opcodes: &[Opcode], engines: &[Engine]) -> BTreeSet<&'static str> {
    let instance = |opcode: &Opcode| {
        let seeds = (1..8).map(|seed| seed + 8 * target as u64).chain([0]);
        seeds.map_while(|seed| opcode.sample(wave, seed)).find(is_runnable)
    };
    let mut instructions: Vec<Instruction> =
        opcodes.iter().filter(|opcode| rj_lane::is_lifted(opcode.name())).filter_map(instance).collect();
    Rng::with_seed(0).shuffle(&mut instructions);
    let sweeps = EXEC_MASKS.map(|exec| Sweep::new(target, wave, exec));
    let batches = instructions.chunks(BATCH).zip(sweeps.iter().cycle().skip(target as usize));
    let ran = batches.flat_map(|(batch, sweep)| sweep.run(batch, engines));
    ran.flat_map(parts).map(|part| part.name()).collect()
}

#[test]
fn every_opcode_lifts_or_is_refused_by_name() {
    use rj_lane::ir::Stop;
    const SKIPS_VECTORS: u32 = 1 << 28;
    let mut random = Rng::with_seed(0);
    for (target, wave) in crate::machines() {
        for opcode in rj_isa::opcodes(target).filter(|opcode| opcode.exists_in(wave)) {
            let name = opcode.name();
            let is_graphics =
                matches!(opcode.format(), Format::Export | Format::Interpolation | Format::LdsDirect);
            assert!(
                !((is_graphics || name.contains("bvh") && !name.contains("wait"))
                    && rj_lane::is_lifted(name)),
                "{name}"
            );
            for (seed, mode) in [(0, 0x3f0), (random.u64(1..), random.u32(..) & !SKIPS_VECTORS)] {
                let instruction = opcode.sample(wave, seed).unwrap();
                let lifted = std::panic::catch_unwind(|| lift(&instruction, mode));
                match lifted
                    .unwrap_or_else(|_| panic!("lifting {instruction:?} in mode {mode:#x} panics"))
                    .exit
                {
                    Exit::Stop(Stop::Unsupported(what)) => {
                        assert!(what.starts_with(name), "{instruction:?}: {what}")
                    }
                    _ => assert!(rj_lane::is_lifted(name), "{instruction:?} has no rule, and is not refused"),
                }
            }
        }
    }
}

#[test]
fn every_opcode_gives_the_same_bits_on_every_engine() {
    for (target, wave) in crate::machines() {
        let opcodes: Vec<Opcode> = rj_isa::opcodes(target).collect();
        let ran = run(target, wave, &opcodes, &Engine::all());
        assert!(
            ["v_add_f32", "v_cmp_eq_u32", "ds_add_u32"].iter().all(|name| ran.contains(name)),
            "{target}"
        );
    }
}

#[test]
fn no_rule_ignores_which_half_an_operand_names() {
    // These, as sampled, give a constant.
    const CONSTANT: &str = "v_cmp*_f_* v_cmp*_t_* v_bitop3_b16";
    let mut ignored = BTreeSet::new();
    for target in Target::ALL {
        let opcodes = rj_isa::opcodes(target).filter(|opcode| opcode.variant() == rj_isa::Variant::Plain);
        for low in opcodes.filter_map(|opcode| opcode.sample(target.default_wave_size(), 0)) {
            for (role, operand) in low.operands().filter(|(_, operand)| operand.half.is_some()) {
                let Location::Vgpr(number) = operand.location else { continue };
                let Ok(high) = low.edit().half_operand(role, number, rj_isa::Half::High).build() else {
                    continue;
                };
                let block = lift(&low, 0x3f0);
                if block == lift(&high, 0x3f0)
                    && !matches!(block.exit, Exit::Stop(_))
                    && !crate::matches_any(CONSTANT, low.name())
                {
                    ignored.insert(format!("{role:?} of {}", low.name()));
                }
            }
        }
    }
    assert!(ignored.is_empty(), "{ignored:?}");
}
