//! The registers and lanes that an instruction really reached, given its operands.

use rj_analysis::Effects;
use rj_analysis::effects::RegisterUse;
use rj_analysis::evaluate::{Evaluation, Plane};
use rj_lane::ir::{Op, Register, Scalar, Value};
use rj_lane::ops::PureOp;
use rj_lane::{Mode, Trace};
use rj_plugin_abi::{OperandsEvent, RegisterAccess, RegisterFlags, Stored};

use crate::catalogue::Entry;
use crate::describe;

/// Whether each lane fetches from a lane that the instruction works out.
pub fn permutes(effects: &Effects) -> bool {
    let name = effects.instruction.name();
    ["v_permlane", "ds_bpermute", "ds_swizzle"].iter().any(|start| name.starts_with(start))
        && !name.contains("_swap")
}

pub fn registers(entry: &Entry, operands: Stored<OperandsEvent>, mut each: impl FnMut(RegisterAccess, bool)) {
    let Some(effects) = entry.effects.as_deref() else { return };
    let (environment, mode, exec) = (&entry.environment, Mode(entry.instruction.mode), operands.exec);
    let values =
        |register: Register| operands.values().find(|(read, _)| read.register.0 == register.number());
    let read = |register: Register| -> Plane {
        match (register, values(register)) {
            (Register::Scalar(Scalar::EXEC_LO), _) => [exec & 0xffff_ffff; 64],
            (Register::Scalar(Scalar::EXEC_HI), _) => [exec >> 32; 64],
            (_, None) => [0; 64],
            (_, Some((_, lanes))) => std::array::from_fn(|lane| lanes[lane % lanes.len()].into()),
        }
    };
    let scalar = |register: Scalar| read(register.into())[0] as u32;
    let indexed = effects
        .indexes_registers()
        .then(|| Effects::with_m0(environment, mode, &effects.instruction, scalar(Scalar::M0)));
    let effects = indexed.as_ref().unwrap_or(effects);
    let trace =
        permutes(effects).then(|| rj_lane::trace(environment, mode, &effects.instruction).ok()).flatten();
    let permuted = trace
        .as_ref()
        .map(|trace| (trace, Evaluation::of(&trace.nodes, environment.wave, read, |_, _| vec![])));

    let mut report = |used: &RegisterUse, is_write: bool| {
        let mut access = describe::access(effects, used, is_write);
        if let Register::Vector(_) = used.register {
            let permuted = permuted.as_ref().filter(|_| !is_write);
            let sources = permuted.and_then(|(trace, evaluation)| fetched(trace, evaluation, used, exec));
            access.lanes = sources.unwrap_or_else(|| effects.lane_mask(used.lanes, exec, scalar));
        }
        access.flags.0 &= !(RegisterFlags::VARIES | RegisterFlags::ACTIVE).0;
        if access.lanes != 0 {
            each(access, is_write);
        }
    };
    effects.reads.iter().for_each(|used| report(used, false));
    effects.writes.iter().for_each(|used| report(used, true));
}

/// The lanes of an operand that the active lanes fetch, if the instruction permutes it.
fn fetched(trace: &Trace, evaluation: &Evaluation, used: &RegisterUse, exec: u64) -> Option<u64> {
    let source =
        trace.reads.iter().find(|touch| (touch.register, touch.role) == (used.register, used.role))?.value;
    let node = |value: Value| &trace.nodes[value.index()];
    let is_source = |value: Value| {
        value == source || node(value).op == Op::Pure(PureOp::Select) && node(value).args[1] == source
    };
    let (index, fetch) = trace
        .nodes
        .iter()
        .enumerate()
        .find(|(_, each)| matches!(each.op, Op::Permute | Op::ReadLane) && is_source(each.args[0]))?;
    let named = (0..evaluation.lanes())
        .filter(|lane| exec >> lane & 1 != 0)
        .map(|lane| evaluation.value(fetch.args[1])[lane]);
    let named = named.fold(0, |mask, lane| mask | 1 << (lane as usize % evaluation.lanes()));
    // Inactive lanes are selected away, either before the fetch or after it.
    let is_selected =
        trace.nodes.iter().any(|each| each.op == Op::Pure(PureOp::Select) && each.args[1].index() == index);
    Some(if is_selected || fetch.args[0] != source { named & exec } else { named })
}
