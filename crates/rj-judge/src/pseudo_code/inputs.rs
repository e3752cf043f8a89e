//! Chooses the operands and fields of an opcode under test, and the registers that it starts from.

use fastrand::Rng;
use rj_isa::{Builder, Field, Format, Instruction, Location, Opcode, Role, WaveSize};

use super::memory;
use super::value::Type;
use crate::corners;
use crate::state::SGPRS;
use crate::trial::{self, EXEC, M0, Registers, SCC};

/// An instance with separate registers, and random values in the fields that the pseudo-code knows of.
pub fn instance(opcode: Opcode, wave: WaveSize, random: &mut Rng) -> Option<Instruction> {
    let name = opcode.name();
    let sample = opcode.sample(wave, 0)?;
    let mut instruction =
        sample.dual().map_or(sample, |halves| halves[usize::from(halves[0].opcode() != opcode)]);
    let mut change = |edit: &dyn Fn(Builder) -> Builder| {
        let edited = edit(instruction.edit()).build().ok().filter(|edited| edited.opcode() == opcode);
        instruction = edited.unwrap_or(instruction);
        instruction
    };
    if opcode.format() == Format::Buffer {
        change(&|edit| edit.field(Field::Offen, 1).operand(Role::Address, Location::Vgpr(14)));
    }
    let operands: Vec<_> = change(&|edit| edit).operands().collect();
    for (position, &(role, operand)) in (0..).zip(&operands) {
        let location = match operand.location {
            // The other half of a pair writes an odd register.
            Location::Vgpr(_) if opcode.format() == Format::Vopd => Location::Vgpr(2 * u16::from(position)),
            Location::Vgpr(_) | Location::Literal(_) => continue,
            _ if role == Role::Dst => Location::Sgpr(0),
            _ => Location::Sgpr(16 + 8 * position),
        };
        change(&|edit| edit.operand(role, location));
    }

    let first_offset = random.i32(0..2);
    let mut fields = vec![
        (Field::Simm16, corners::integer(random, 16) as i32),
        (Field::BitOp, random.i32(0..256)),
        (Field::Offset, if opcode.format() == Format::Scratch { 8 } else { 16 * random.i32(1..5) }),
        (Field::Offset0, first_offset),
        (Field::Offset1, 1 - first_offset),
        (Field::Return, 1),
    ];
    if name.contains("_mix") || name == "v_pk_mov_b32" {
        fields.extend([(Field::OpSel, random.i32(0..8)), (Field::OpSelHi, random.i32(0..8))]);
    } else if name.contains("_iu") {
        fields.push((Field::Neg, random.i32(0..4)));
    } else if name.starts_with("v_permlane") && !name.contains("swap") && !name.contains("64") {
        // The pseudo-code reads inactive lanes, which takes this bit.
        fields.push((Field::OpSel, 1));
    }
    fields.into_iter().for_each(|(field, value)| _ = change(&|edit| edit.field(field, value)));

    let in_reach = |(_, operand)| trial::locate(operand, 0).is_some() && operand.dwords <= 16;
    let is_literal = |(_, operand): (Role, rj_isa::Operand)| matches!(operand.location, Location::Literal(_));
    instruction.operands().all(|operand| in_reach(operand) || is_literal(operand)).then_some(instruction)
}

/// What to run: half of a dual-issue pair gets a partner that changes nothing.
pub fn runnable(instruction: Instruction) -> Option<Instruction> {
    if instruction.format() != Format::Vopd {
        return Some(instruction);
    }
    let idle = Builder::new(instruction.target(), instruction.wave_size(), "v_dual_mov_b32");
    let idle =
        idle.operand(Role::Dst, Location::Vgpr(15)).operand(Role::Src0, Location::Vgpr(15)).build().unwrap();
    Instruction::pair(&instruction, &idle).or_else(|_| Instruction::pair(&idle, &instruction)).ok()
}

/// Corner values of the types that the mnemonic names, under a full or a partial EXEC.
pub fn registers(instruction: &Instruction, random: &mut Rng) -> Registers {
    let (name, wave) = (instruction.name(), instruction.wave_size());
    let mut types: Vec<&str> = name.split('_').filter(|part| Type::from_suffix(part).is_some()).collect();
    types = [types.repeat(3), vec![if name.ends_with("16") { "i16" } else { "i32" }]].concat();
    let fresh = |random: &mut Rng| {
        let suffix = types[random.usize(..types.len())];
        corners::filled(random, suffix)
    };
    // Drawing from a few values makes operands equal.
    let few: Vec<u64> = (0..[4, 0, 0][random.usize(..3)]).map(|_| fresh(random)).collect();
    let draw = |random: &mut Rng| random.choice(&few).copied().unwrap_or_else(|| fresh(random));

    let mut registers = trial::zeroed(wave);
    let mut vgprs: Vec<usize> = Vec::new();
    for (_, operand) in instruction.operands() {
        if let Location::Vgpr(first) = operand.location {
            let reach = if name.contains("rel") { 8 } else { operand.dwords.into() };
            vgprs.extend((first..first + reach).step_by(2).map(usize::from));
        }
    }
    if memory::is_access(instruction) {
        vgprs.extend((memory::FIRST_VGPR..trial::VGPRS).step_by(2));
    }
    for (vgpr, lane) in vgprs.into_iter().flat_map(|vgpr| (0..wave.lanes()).map(move |lane| (vgpr, lane))) {
        let value = draw(random);
        registers[trial::vgpr(vgpr, lane)] = value as u32;
        registers[trial::vgpr(vgpr + 1, lane)] = (value >> 32) as u32;
    }
    (0..=SGPRS).step_by(2).for_each(|at| trial::set_pair(&mut registers, at, draw(random)));
    registers[SCC] = random.u32(..2);
    registers[M0] = match name {
        _ if name.contains("addtid") => 4 * random.u32(..16),
        _ if name.contains("_2_") || name.contains("swaprel") => {
            (2 * random.u32(..3)) << 16 | random.u32(..3)
        }
        _ => 2 * random.u32(..3),
    };
    // The pseudo-code of the row swaps leaves EXEC out.
    if random.bool() && !(name.starts_with("v_permlane") && name.contains("swap")) {
        let exec = if name.starts_with("s_") { draw(random) } else { random.u64(..) | random.u64(..) };
        trial::set_pair(&mut registers, EXEC, exec & wave.all_lanes());
    }
    registers
}
