//! The registers and lanes that an instruction really reached, given its operands.

use rj_analysis::Effects;
use rj_analysis::effects::{LaneSet, RegisterUse};
use rj_analysis::evaluate::{Evaluation, Plane};
use rj_lane::Mode;
use rj_lane::ir::{Helper, Op, Register, Scalar, Value};
use rj_plugin_abi::{OperandsEvent, RegisterAccess, RegisterFlags, Stored};

use crate::catalogue::Entry;
use crate::describe;

/// Whether each lane fetches from a lane that the instruction works out.
pub fn permutes(effects: &Effects) -> bool {
    let name = effects.instruction.name();
    (name.contains("perm") || name.contains("swizzle")) && !name.contains("_swap")
}

pub fn registers(entry: &Entry, operands: Stored<OperandsEvent>, mut each: impl FnMut(RegisterAccess, bool)) {
    let Some(effects) = entry.effects.as_deref() else { return };
    let values = |register| operands.values().find(|(read, _)| read.register == describe::register(register));
    let read = |register| -> Plane {
        match (register, values(register)) {
            (Register::Scalar(Scalar::EXEC_LO), None) => [operands.exec & 0xffff_ffff; 64],
            (Register::Scalar(Scalar::EXEC_HI), None) => [operands.exec >> 32; 64],
            (_, None) => [0; 64],
            (_, Some((_, lanes))) => std::array::from_fn(|lane| lanes[lane % lanes.len()].into()),
        }
    };
    let environment = &entry.environment;
    let trace = (effects.indexes_registers() || permutes(effects))
        .then(|| rj_lane::trace(environment, Mode(entry.instruction.mode), &effects.instruction).ok())
        .flatten();
    let evaluation = trace
        .as_ref()
        .map(|trace| (trace, Evaluation::of(&trace.nodes, environment.wave, read, |_, _| vec![])));

    let mut report = |used: &RegisterUse, is_write| {
        let mut access = describe::access(effects, used, is_write);
        if let Register::Vector(_) = used.register {
            access.lanes =
                effects.lane_mask(used.lanes, operands.exec, |scalar| read(scalar.into())[0] as u32);
        }
        if let Some((trace, evaluation)) = &evaluation {
            let touches = if is_write { &trace.writes } else { &trace.reads };
            for touch in touches
                .iter()
                .filter(|touch| (touch.register, touch.role) == (used.register, used.role))
                .take(1)
            {
                let index = touch.index.map_or(0, |index| evaluation.value(index)[0]);
                access.register.0 = access.register.0.wrapping_add(index as u16);
                if used.lanes == LaneSet::All && !is_write && matches!(used.register, Register::Vector(_)) {
                    access.lanes =
                        fetched(trace, evaluation, touch.value, operands.exec).unwrap_or(access.lanes);
                }
            }
        }
        access.flags.0 &= !(RegisterFlags::VARIES | RegisterFlags::ACTIVE).0;
        if access.lanes != 0 {
            each(access, is_write);
        }
    };
    effects.reads.iter().for_each(|used| report(used, false));
    effects.writes.iter().for_each(|used| report(used, true));
}

/// The lanes of `source` that the active lanes fetch, if the instruction permutes it.
fn fetched(trace: &rj_lane::Trace, evaluation: &Evaluation, source: Value, exec: u64) -> Option<u64> {
    let uses = |value: Value| value == source || trace.nodes[value.index()].args.contains(&source);
    let moves =
        trace.nodes.iter().filter(|node| matches!(node.op, Op::Permute | Op::ReadLane) && uses(node.args[0]));
    let masks = moves.map(|node| {
        let named = (0..evaluation.lanes())
            .filter(|lane| exec >> lane & 1 != 0)
            .map(|lane| evaluation.value(node.args[1])[lane]);
        let named = named.fold(0, |mask, lane| mask | 1 << (lane as usize % evaluation.lanes()));
        // A source that is first combined with EXEC reads as zero in inactive lanes.
        if node.args[0] == source { named } else { named & exec }
    });
    masks
        .reduce(|a, b| a | b)
        .filter(|_| !trace.nodes.iter().any(|node| node.op == Op::Helper(Helper::Scatter)))
}
