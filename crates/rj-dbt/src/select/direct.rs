//! Encodes again an instruction that the host has.

use rj_isa::{Feature, Format, Generation, Instruction, Location, Role, Special};
use rj_lane::buffer::Layout;

use crate::code::{Arg, Code, Item, Step, is_result};
use crate::machine::fields_of;

/// Gives false, and adds nothing, if the host has no instruction that means the same.
pub(super) fn select(code: &mut Code, instruction: &Instruction) -> bool {
    let format = instruction.format();
    if code.addressing.may_index && format > Format::Smem && format < Format::Ds
        || (format == Format::Smem || format > Format::Ds) && !has_same_memory(code)
    {
        return false;
    }
    if let Some(halves) = instruction.dual() {
        let (Some(first), Some(second)) = (item(code, &halves[0]), item(code, &halves[1])) else {
            return false;
        };
        let spoils = |writer: &Item, reader: &Item| {
            writer.operands.iter().any(|result| {
                is_result(result.0) && reader.operands.iter().any(|source| source.1.overlaps(result.1))
            })
        };
        let halves = match (spoils(&first, &second), spoils(&second, &first)) {
            (false, _) => [first, second],
            (true, false) => [second, first],
            (true, true) => return false,
        };
        code.push(Step::Both(Box::new(halves)));
        return true;
    }
    if instruction.name().starts_with("v_accvgpr_") {
        let [to, from] = [Role::Dst, Role::Src0].map(|role| code.operand(instruction, role));
        let operands = to.zip(from).filter(|_| {
            instruction.opcode().variant() == rj_isa::Variant::Plain
                && instruction.operands().all(|(_, operand)| is_portable(code, operand.location))
        });
        return operands.map(|(to, from)| code.copy(to, from)).is_some();
    }
    let Some(mut item) = item(code, instruction) else { return false };
    if matches!(item.name, "v_readlane_b32" | "v_writelane_b32") {
        let lane = &mut item.operands.last_mut().expect("it names a lane").1;
        *lane = code.wrapped((*lane).into(), 1).low_half();
        let lane = *lane;
        // gfx9 has room for a second scalar only in M0.
        let are_registers =
            item.operands[1..].iter().all(|operand| operand.1.as_constant().is_none_or(|bits| bits > 64));
        if item.name == "v_writelane_b32"
            && are_registers
            && code.target().generation() == Generation::Gfx9
            && code.rules.guest.generation() != Generation::Gfx9
        {
            let m0 = Arg::host(Location::Special(Special::M0), 1);
            let (value, saved) = (code.snapshot(item.operands[1].1), code.snapshot(m0));
            code.copy(m0, lane);
            code.alu(item.name, [item.operands[0].1, value, m0]);
            code.copy(m0, saved);
            return true;
        }
    }
    if let Some((Role::Src0, source)) = item.operands.get_mut(1) {
        *source = code.shift_count(item.name, *source);
    }
    code.push(Step::Do(item));
    true
}

/// Whether addresses, descriptors and cache bits mean the same to both.
fn has_same_memory(code: &Code) -> bool {
    let (guest, host) = (code.rules.guest, code.target());
    guest.generation() == host.generation()
        && Layout::of(guest) == Layout::of(host)
        && !code.differs(Feature::ScopeBits)
        && !code.has_scratch_descriptor
        && !code.rules.splits_workgroups
}

fn is_portable(code: &Code, location: Location) -> bool {
    match location {
        Location::Special(Special::Vccz | Special::Execz) => {
            code.target().generation() == code.rules.guest.generation()
        }
        Location::Special(
            Special::FlatScratchBaseLo
            | Special::FlatScratchBaseHi
            | Special::LdsDirect
            | Special::PopsExitingWaveId,
        ) => false,
        _ => true,
    }
}

fn item(code: &Code, instruction: &Instruction) -> Option<Item> {
    let (fields, format) = (fields_of(instruction), instruction.format());
    let name = code.equivalent_in_every_mode(instruction, &fields)?;
    // These reach the upper half of the host's wave. The indexed moves, below, depend on where registers are.
    let wraps =
        code.is_narrow() && (format == Format::Ds && name.contains("permute") || name.ends_with("exec_b64"));
    // Their short encoding is their only one, and with true16 reaches half of the registers.
    let is_short = name.ends_with("k_f16") && code.target().generation() >= Generation::Gfx11;
    // Outside VOP3P, gfx11 and later give an inline constant to both elements of a packed source.
    let repeats = |target: rj_isa::Target| target.generation() >= Generation::Gfx11;
    let reads_otherwise = repeats(code.target()) != repeats(code.rules.guest)
        && format != Format::Vop3p
        && instruction
            .operands()
            .any(|(_, operand)| matches!(operand.location, Location::Integer(_) | Location::Float(_)))
        && (name.contains("_pk_") || name.contains("_dot2"));
    // A result that is kept in memory must be stored under the old EXEC.
    let carries_to_exec = code.operand(instruction, Role::CarryOut).is_some_and(Arg::is_exec);
    // Each indexed instruction is lowered on its own, and nothing would turn the host's indexing off again.
    let starts_indexing = name == "s_set_gpr_idx_on";
    if wraps
        || starts_indexing
        || carries_to_exec
        || reads_otherwise
        || is_short
        || matches!(format, Format::Vop1 | Format::Vop3)
            && ["v_movrel", "v_swaprel"].iter().any(|start| name.starts_with(start))
        || !instruction.operands().all(|(_, operand)| is_portable(code, operand.location))
    {
        return None;
    }
    let shares_data =
        matches!(format, Format::Smem | Format::Buffer | Format::Image) && name.contains("atomic");
    let roles =
        instruction.operands().map(|operand| operand.0).filter(|&role| !(shares_data && role == Role::Dst));
    Some(Item {
        name,
        operands: roles.filter_map(|role| Some((role, code.operand(instruction, role)?))).collect(),
        fields,
    })
}
