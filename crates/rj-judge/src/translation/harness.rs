//! A kernel that gives each of some instructions random operands and a random EXEC, and records all that it writes.

use fastrand::Rng;
use rj_analysis::{Addressing, Effects, FIRST_AGPR, Op};
use rj_isa::Location::{Agpr, Integer, Literal, Sgpr, Special, Vgpr};
use rj_isa::Special::{ExecHi, ExecLo, M0, Scc, VccHi, VccLo};
use rj_isa::{Builder, Field, Format, Instruction, Location, Opcode, Role, Target, WaveSize};
use rj_lane::ir::{Register, Scalar};

use crate::corners;
use crate::sweep::{Program, step};

/// Where the inputs and the records are, and a temporary.
const INPUTS: u8 = 96;
const RECORDS: u8 = 98;
const SPARE: Location = Sgpr(100);
pub const SCRATCH_BYTES: u32 = 64;
const LDS_ROWS: i32 = 4;

/// How many registers the instructions may name. The harness keeps every one of them live.
#[derive(Clone, Copy)]
pub struct Room {
    pub vgprs: u16,
    pub sgprs: u8,
}

pub struct Harness {
    program: Program,
    random: Rng,
    room: Room,
    /// A row of 64 dwords for each load.
    pub inputs: Vec<u32>,
    /// What each row of the records holds.
    pub records: Vec<(Option<Instruction>, Location)>,
}

pub fn is_matrix(name: &str) -> bool {
    crate::matches_any("v_mfma* v_smfmac* v_wmma* v_swmmac*", name)
}

fn location(register: Register, target: Target) -> Option<Location> {
    let specials = [(Scalar::VCC_LO, VccLo), (Scalar::VCC_HI, VccHi), (Scalar::M0, M0)];
    Some(match register {
        Register::Vector(index @ FIRST_AGPR..) if target.has(rj_isa::Feature::AccVgprs) => {
            Agpr(index - FIRST_AGPR)
        }
        Register::Vector(index) => Vgpr(index),
        Register::Scalar(scalar) => match scalar.index() as u8 {
            index @ ..Scalar::SGPRS => Sgpr(index),
            index @ 108..124 => Location::Ttmp(index - 108),
            _ => Special(specials.into_iter().find(|row| row.0 == scalar)?.1),
        },
    })
}

/// Factors and addends so plain that every sum is exact, in whatever order it is made.
fn plain_dword(random: &mut Rng, name: &str, role: Option<Role>, is_upper: bool) -> u32 {
    let is_factor = matches!(role, Some(Role::Src0 | Role::Src1));
    let is_sparse = name.starts_with("v_s");
    let words = name.split('_').skip(2).filter(|word| !word.starts_with("scale") && *word != "1k");
    let ty = if is_factor { words.last() } else { words.take(1).last() }.unwrap_or_default();
    let mut small = || random.i32(-2..3) as f32;
    match role {
        Some(Role::Scale0 | Role::Scale1) => 0x7e7f_807f,
        Some(Role::Src2) if is_sparse => [0x4444_eeee, 0xd8c9_4e98][random.usize(..2)],
        _ if ty.ends_with("f64") => (f64::from(small()).to_bits() >> 32) as u32 * u32::from(is_upper),
        _ if ty.ends_with("f32") => small().to_bits(),
        _ if ty.ends_with("bf16") => small().to_bits() >> 16 | small().to_bits() & 0xffff_0000,
        _ if ty.ends_with("f16") => {
            (rj_lane::ops::half::f16_from_f32(small()) * 0x1_0001) ^ (random.u32(..) & 0x8000)
        }
        _ if ty.ends_with("f8f6f4") || ty.ends_with("fp8") || ty.ends_with("bf8") => {
            0x3838_3838 | random.u32(..) & 0x8484_8484
        }
        _ => random.u32(..),
    }
}

impl Harness {
    /// The three buffers are at these addresses: inputs, records, and what the instructions access.
    pub fn new(
        target: Target,
        wave: WaveSize,
        room: Room,
        seed: u64,
        [inputs, records, memory]: [u64; 3],
    ) -> Self {
        let program = Program { target, wave, memory, exec: 0, lane_offset: room.vgprs, code: Vec::new() };
        let mut this =
            Self { program, random: Rng::with_seed(seed), room, inputs: Vec::new(), records: Vec::new() };
        let (sixteenths, row) = (Vgpr(room.vgprs), this.row());
        this.program.emit("v_mbcnt_lo_u32_b32", &[row, Integer(-1), Integer(0)]);
        this.program.emit("v_mbcnt_hi_u32_b32", &[row, Integer(-1), row]);
        this.program.emit("v_lshlrev_b32", &[sixteenths, Integer(4), row]);
        this.program.emit("v_lshlrev_b32", &[row, Integer(2), row]);
        for (first, address) in [(INPUTS, inputs), (RECORDS, records)] {
            (0..2).for_each(|half| this.set(Sgpr(first + half), (address >> (32 * half)) as u32));
        }
        for register in this.all_registers() {
            this.fill(register, &mut |random| random.u32(..));
        }
        for index in 0..LDS_ROWS {
            this.fill(this.spare(), &mut |random| (corners::filled(random, "f32")) as u32);
            this.access(
                "ds_store_b32|ds_write_b32",
                &[(Role::Address, row), (Role::Data0, this.spare())],
                256 * index,
            );
        }
        this
    }

    /// Holds four times the lane's number.
    fn row(&self) -> Location {
        Vgpr(self.room.vgprs + 1)
    }

    fn spare(&self) -> Location {
        Vgpr(self.room.vgprs + 2)
    }

    fn all_registers(&self) -> impl Iterator<Item = Location> + use<> {
        (0..self.room.vgprs).map(Vgpr).chain((0..self.room.sgprs).map(Sgpr))
    }

    fn set(&mut self, register: Location, bits: u32) {
        self.program.emit("s_mov_b32", &[register, Literal(bits)]);
    }

    fn set_exec(&mut self, mask: u64) {
        let halves = [(ExecLo, mask), (ExecHi, mask >> 32)];
        halves[..self.program.wave.lanes() / 32]
            .iter()
            .for_each(|&(half, bits)| self.set(Special(half), bits as u32));
    }

    fn access(&mut self, names: &str, operands: &[(Role, Location)], offset: i32) {
        let Program { target, wave, .. } = self.program;
        let name = names.split('|').find(|name| Opcode::named(target, name).next().is_some()).unwrap();
        let builder = Builder::new(target, wave, name).field(Field::Offset, offset);
        let builder =
            operands.iter().fold(builder, |builder, &(role, location)| builder.operand(role, location));
        self.program.code.extend(builder.build().unwrap().to_bytes());
    }

    /// Moves a row between a register and a buffer. The buffer's address moves on after every few.
    fn transfer(&mut self, names: &str, data: (Role, Location), base: u8, row: usize) {
        self.access(
            names,
            &[data, (Role::Address, self.row()), (Role::Base, Sgpr(base))],
            256 * (row % 8) as i32,
        );
        if row % 8 == 7 {
            let add =
                Opcode::named(self.program.target, "s_add_u32").next().map_or("s_add_co_u32", Opcode::name);
            self.program.emit(add, &[Sgpr(base), Sgpr(base), Literal(2048)]);
        }
    }

    fn fill(&mut self, register: Location, dword: &mut dyn FnMut(&mut Rng) -> u32) {
        let (Vgpr(_) | Agpr(_)) = register else {
            let bits = dword(&mut self.random);
            return self.set(register, bits);
        };
        let (row, loaded) =
            (self.inputs.len() / 64, if let Agpr(_) = register { self.spare() } else { register });
        self.inputs.extend((0..64).map(|_| dword(&mut self.random)));
        self.transfer("global_load_b32|global_load_dword", (Role::Dst, loaded), INPUTS, row);
        if loaded != register {
            self.program.emit("v_accvgpr_write_b32", &[register, loaded]);
        }
    }

    fn record(&mut self, instruction: Option<Instruction>, register: Location, name: Location) {
        let stored = if let Vgpr(_) = register { register } else { self.spare() };
        if stored != register {
            self.program.emit(
                if let Agpr(_) = register { "v_accvgpr_read_b32" } else { "v_mov_b32" },
                &[stored, register],
            );
        }
        self.transfer(
            "global_store_b32|global_store_dword",
            (Role::Data0, stored),
            RECORDS,
            self.records.len(),
        );
        self.records.push((instruction, name));
    }

    pub fn add(&mut self, instruction: &Instruction) {
        let op = Op::new(*instruction, Addressing::default());
        let (effects, name, target) = (op.effects(), instruction.name(), self.program.target);
        let is_type = |word: &&str| {
            word.len() > 2
                && word.trim_start_matches(['b', 'f', 'i', 'u']).parse::<u8>().is_ok_and(|bits| bits >= 8)
        };
        let types: Vec<&str> = name.split('_').filter(is_type).chain(["f32"]).collect();
        let mut seen = Vec::new();
        for used in effects.reads.iter().chain(&effects.writes) {
            let Some(register) = location(used.register, target).filter(|register| !seen.contains(register))
            else {
                continue;
            };
            seen.push(register);
            let is_upper = matches!(register, Vgpr(index) | Agpr(index) if index % 2 == 1)
                || matches!(register, Sgpr(index) if index % 2 == 1);
            self.fill(register, &mut |random| match register {
                // An index, or an address in LDS.
                Special(M0) if used.role.is_none() => 4 * random.u32(..3),
                _ if is_matrix(name) => plain_dword(random, name, used.role, is_upper),
                _ => {
                    let ty = types[random.usize(..types.len())];
                    (corners::filled(random, ty) >> (32 * u32::from(is_upper))) as u32
                }
            });
        }
        self.program.aim(instruction);
        self.run(instruction, effects);
    }

    /// Adds an instruction whose operands with these roles come from the inputs, a row for each dword. Gives the first row.
    pub fn add_with_inputs(&mut self, instruction: &Instruction, roles: &[Role]) -> usize {
        let first = self.inputs.len() / 64;
        for operand in roles.iter().filter_map(|&role| instruction.operand(role)) {
            for register in (0..operand.dwords).filter_map(|dword| step(operand.location, dword)) {
                self.fill(if let Sgpr(_) = register { self.spare() } else { register }, &mut |_| 0);
                if let Sgpr(_) = register {
                    self.program.emit("v_readfirstlane_b32", &[register, self.spare()]);
                }
            }
        }
        self.run(instruction, Op::new(*instruction, Addressing::default()).effects());
        first
    }

    /// Sets MODE's rounding and denormal bits, and with the ninth, whether 16-bit results saturate.
    pub fn set_mode(&mut self, bits: u32) {
        let Program { target, wave, .. } = self.program;
        for (field, bits) in [(0x3801, bits & 0xff), (0x05c1, bits >> 8 & 1)] {
            let builder = Builder::new(target, wave, "s_setreg_imm32_b32").field(Field::Simm16, field);
            self.program.code.extend(builder.operand(Role::Src0, Literal(bits)).build().unwrap().to_bytes());
        }
    }

    fn run(&mut self, instruction: &Instruction, effects: &Effects) {
        let (name, target, wave) = (instruction.name(), self.program.target, self.program.wave);
        // Matrix instructions and transposing loads want every lane.
        let choice = if is_matrix(name) || name.contains("_tr") && instruction.format() >= Format::Ds {
            0
        } else {
            self.random.u32(..8)
        };
        let bits = [(); 3].map(|()| self.random.u64(..));
        self.set_exec(
            [u64::MAX, 0, bits[0] & bits[1] & bits[2], bits[0] | bits[1]]
                .get(choice as usize)
                .copied()
                .unwrap_or(bits[0]),
        );
        let compare = Builder::new(target, wave, "s_cmp_eq_u32").operand(Role::Src0, Integer(0));
        self.program
            .code
            .extend(compare.operand(Role::Src1, Integer(self.random.i8(0..2))).build().unwrap().to_bytes());
        self.program.code.extend(instruction.to_bytes());
        self.program.emit("s_cselect_b32", &[SPARE, Integer(1), Integer(0)]);
        let halves = [(ExecLo, Sgpr(101)), (ExecHi, Sgpr(self.room.sgprs))];
        let halves = &halves[..wave.lanes() / 32];
        halves.iter().for_each(|&(half, copy)| self.program.emit("s_mov_b32", &[copy, Special(half)]));
        self.set_exec(u64::MAX);
        for register in effects.writes.iter().filter_map(|write| location(write.register, target)) {
            self.record(Some(*instruction), register, register);
            // A result that is only close must not spoil others.
            if is_matrix(name) || name.contains("tanh") {
                self.program.emit(
                    if let Agpr(_) = register { "v_accvgpr_write_b32" } else { "v_mov_b32" },
                    &[register, Integer(0)],
                );
            }
        }
        for &(name, copy) in [(Scc, SPARE)].iter().chain(halves) {
            self.record(Some(*instruction), copy, Special(name));
        }
    }

    /// Records every register, and LDS. Gives the kernel's code.
    pub fn finish(&mut self) -> Vec<u8> {
        self.all_registers().for_each(|register| self.record(None, register, register));
        for index in 0..LDS_ROWS {
            self.access(
                "ds_load_b32|ds_read_b32",
                &[(Role::Dst, self.spare()), (Role::Address, self.row())],
                256 * index,
            );
            self.record(None, self.spare(), Special(rj_isa::Special::SharedBase));
        }
        self.program.emit("s_endpgm", &[]);
        std::mem::take(&mut self.program.code)
    }
}
