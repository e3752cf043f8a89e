//! Loads, stores and atomics.

mod address;
mod atomics;
mod buffer;
mod cache;
mod reach;

pub use cache::{Policy, control_caches};
use rj_analysis::waits::{Counter, Wait};
use rj_isa::{Field, Format, Instruction, Role};
use rj_lane::ir::{Access, AccessKind, Space};
use smallvec::SmallVec;

use crate::code::{Arg, Code, Result};
use crate::lower::Val;
use crate::machine::is_ordinary_access;

fn format_of(code: &Code, space: Space) -> Format {
    match space {
        Space::Global | Space::Based => Format::Global,
        Space::Flat => Format::Flat,
        Space::Lds => Format::Ds,
        Space::Buffer { .. } if !code.has_scratch_descriptor => Format::Buffer,
        Space::Scratch | Space::Buffer { .. } => Format::Scratch,
    }
}

/// The host's mnemonic that does with its data what an instruction with this one access does.
pub fn namesake(code: &Code, instruction: &Instruction, access: Access) -> Option<&'static str> {
    let format =
        if instruction.format() == Format::Smem { Format::Smem } else { format_of(code, access.space) };
    if format == Format::Ds || !is_ordinary_access(instruction.name()) {
        return None;
    }
    let name = code.host.equivalent_access(instruction, format)?;
    let is_buffer = matches!(access.space, Space::Buffer { .. }) && !code.has_scratch_descriptor;
    let returns = matches!(access.kind, AccessKind::Atomic(_)) && instruction.operand(Role::Dst).is_some();
    (!returns || code.host.access(format, is_buffer, access.kind, access.bytes, true).is_some())
        .then_some(name)
}

/// Adds an access under its [`namesake`], with the guest's own data operands.
pub fn reissue(
    code: &mut Code,
    instruction: &Instruction,
    name: &'static str,
    access: Access,
    address: &[Val],
) -> Result<()> {
    let [result, data] = [Role::Dst, Role::Data0].map(|role| code.operand(instruction, role));
    issue(code, name, access, address, result, [data, None]);
    Ok(())
}

fn issue(
    code: &mut Code,
    name: &'static str,
    access: Access,
    address: &[Val],
    result: Option<Arg>,
    mut data: [Option<Arg>; 2],
) {
    let address::Address { mut operands, mut fields } = address::form(code, name, access, address);
    let returns =
        matches!(access.kind, AccessKind::Atomic(_)) && result.is_some() && access.space != Space::Lds;
    fields.extend(cache::fields(code, name, access, returns));
    fields.extend(returns.then_some((Field::Return, 1)));
    // These have one operand for the data and the result.
    let is_shared = returns && (name.starts_with("buffer_") || name.starts_with("s_"));
    if is_shared && data[0].map(|data| data.place) != result.map(|result| result.place) {
        data[0] = data[0].map(|data| {
            let own = if name.starts_with("s_") { code.sgprs(data.dwords) } else { code.vgprs(data.dwords) };
            code.copy(own, data);
            own
        });
    }
    let roles = [(Role::Dst, result.filter(|_| !is_shared)), (Role::Data0, data[0]), (Role::Data1, data[1])];
    operands.extend(roles.into_iter().filter_map(|(role, arg)| Some((role, arg?))));
    code.emit(name, &operands, &fields);
    if let Some((result, data)) = result.zip(data[0]).filter(|_| is_shared) {
        code.copy(result, data.part(0, result.dwords));
    }
}

/// An access in the active lanes. `args` are its address and its data, as in the lane IR.
pub fn access(code: &mut Code, access: Access, args: &[Val]) -> Result<Vec<Val>> {
    let (address, data) = args.split_at(access.space.address_arguments());
    let format = format_of(code, access.space);
    let returns = access.kind != AccessKind::Store;
    let Some(opcode) = code.host.access(format, format == Format::Buffer, access.kind, access.bytes, returns)
    else {
        return match access.kind {
            AccessKind::Atomic(atomic) => atomics::by_compare_and_swap(code, access, atomic, address, data),
            _ => Err(format!("{} has no such access of {} bytes", code.target(), access.bytes)),
        };
    };
    let dwords = access.bytes.div_ceil(4);
    let words: SmallVec<[Arg; 4]> = data
        .iter()
        .map(|&value| if access.bytes < 4 { value.low_half() } else { code.word(value) })
        .collect();
    let mut data = [None; 2];
    for (operand, words) in
        data.iter_mut().zip(words.chunks(if format == Format::Ds { dwords.into() } else { 4 }))
    {
        *operand = Some(code.tuple(words));
    }
    if opcode.is_reversed {
        data.reverse();
    }
    let result = returns.then(|| code.vgprs(dwords));
    issue(code, opcode.name, access, address, result, data);
    Ok(result.into_iter().flat_map(Arg::each).map(Val::from).collect())
}

/// An access that is made once for the wave.
pub fn scalar_access(code: &mut Code, whole: Access, args: &[Val]) -> Result<Vec<Val>> {
    let is_buffer = matches!(whole.space, Space::Buffer { .. });
    let find = |bytes| {
        code.host
            .access(Format::Smem, is_buffer, AccessKind::Load, bytes, true)
            .filter(|_| whole.kind == AccessKind::Load)
    };
    let parts: Option<Vec<_>> = match whole.bytes {
        12 => {
            [(0, 8), (8, 4)].into_iter().map(|(offset, bytes)| Some((offset, bytes, find(bytes)?))).collect()
        }
        bytes => find(bytes).map(|opcode| vec![(0, bytes, opcode)]),
    };
    if let Some(parts) = parts {
        let mut results = Vec::new();
        // A part must not overwrite the address of the next.
        for (offset, bytes, opcode) in parts {
            let (part, result) = (
                Access { bytes, displacement: whole.displacement + offset, ..whole },
                code.sgprs(bytes.div_ceil(4)),
            );
            issue(code, opcode.name, part, args, Some(result), [None; 2]);
            results.extend(result.each().map(Val::from));
        }
        return Ok(results);
    }
    let had_read = code.reads_first_lane;
    let args: &[Val] = &args
        .iter()
        .map(|&arg| if arg.low_half().is_exec() { code.snapshot(arg.low_half()).into() } else { arg })
        .collect::<Vec<_>>();
    let results = code.in_lanes(Arg::constant(1, code.host.mask_dwords()), |code| {
        let results = access(code, whole, args)?;
        Ok(results.into_iter().map(|result| code.uniform(result).into()).collect())
    });
    code.reads_first_lane = had_read;
    finish_accesses(code);
    results
}

/// Waits for accesses that the guest's own waits would look for under another counter.
pub fn finish_accesses(code: &mut Code) {
    code.wait(
        [Counter::Load, Counter::Store, Counter::Ds]
            .into_iter()
            .fold(Wait::default(), |wait, counter| wait.and(counter, 0)),
    );
}
