//! Moves the bulk of a long expansion to a subroutine, which all instructions of its kind can share.
//!
//! A kernel has hundreds of matrix products that differ only in their registers. With each written out, its loop would
//! be thirty times as long, and far beyond an instruction cache.

use rj_analysis::Op;
use rj_isa::{Field, Role};
use rj_lane::ir::Register;

use super::template::Operands;
use crate::code::{Arg, File, Item, Place, Program, Step};
use crate::machine::Machine;

/// A subroutine has at least this many steps, and this many for each dword that is copied in or out.
const SHORTEST: usize = 24;
const STEPS_PER_COPY: usize = 2;
/// A branch must be able to leap over it, as no island can lie within.
const LONGEST: usize = 1000;

/// An operand that the subroutine finds in a temporary.
#[derive(Clone, Copy, Default)]
struct Passed {
    is_named: bool,
    is_written: bool,
    is_named_elsewhere: bool,
}

/// The longest run of steps in which every lane is active, and nothing branches.
fn bulk(program: &Program) -> Option<std::ops::Range<usize>> {
    let activates_all = |step: &Step| matches!(step, Step::Copy { to, from } if to.is_exec() && *from == Arg::constant(u64::MAX, to.dwords));
    let is_plain = |step: &&Step| {
        let mut writes_exec =
            matches!(step, Step::Do(item) if item.name.contains("exec") || item.name.contains("cmpx"));
        step.visit(|arg, is_result| writes_exec |= is_result && arg.is_exec());
        !writes_exec && matches!(step, Step::Do(_) | Step::Copy { .. } | Step::Wait(_))
    };
    let starts = (1..program.steps.len()).filter(|&start| activates_all(&program.steps[start - 1]));
    let runs = starts.map(|start| start..start + program.steps[start..].iter().take_while(is_plain).count());
    runs.max_by_key(ExactSizeIterator::len).filter(|run| (SHORTEST..=LONGEST).contains(&run.len()))
}

/// None unless that would pay.
pub fn outline(program: &Program, op: &Op, operands: &Operands, host: &Machine) -> Option<Program> {
    let (bulk, own) = (bulk(program)?, Vec::from_iter(operands.iter()));
    let (mut passed, mut can_pass) = (vec![Passed::default(); own.len()], true);
    for (index, step) in program.steps.iter().enumerate() {
        step.visit(|arg, is_result| match operands.find(arg) {
            Some((place, _)) if !bulk.contains(&index) => passed[place].is_named_elsewhere = true,
            Some((place, dword)) => {
                passed[place] = Passed {
                    is_named: true,
                    is_written: passed[place].is_written || is_result,
                    ..passed[place]
                };
                can_pass &= dword + arg.dwords <= own[place].dwords;
            }
            None => can_pass &= !matches!(arg.place, Place::Guest(Register::Vector(_))),
        });
    }
    // Two operands that share only some registers would part.
    let is_distinct = |place: usize| own[..place].iter().all(|other| !other.overlaps(own[place]));
    can_pass &= (0..own.len()).all(|place| !passed[place].is_named || is_distinct(place));

    let (mut new, mut homes) = (Program { steps: Vec::new(), ..program.clone() }, own.clone());
    let (mut before, mut after, mut copied) = (Vec::new(), Vec::new(), 0);
    for (place, passed) in passed.iter().enumerate().filter(|(_, passed)| passed.is_named) {
        let (own, uses) = (own[place], op.uses());
        let is_only_result = own.each().all(|dword| {
            matches!(dword.place, Place::Guest(register) if uses.kills_active.contains(register) && !uses.reads.contains(register))
        });
        let is_needed = !is_only_result || passed.is_named_elsewhere;
        homes[place] = new.temporary(if own.is_vector() { File::Vector } else { File::Scalar }, own.dwords);
        before.extend(is_needed.then_some(Step::Copy { to: homes[place], from: own }));
        after.extend(passed.is_written.then_some(Step::Copy { to: own, from: homes[place] }));
        copied += (usize::from(is_needed) + usize::from(passed.is_written)) * usize::from(own.dwords);
    }
    if !can_pass || own.is_empty() || bulk.len() < STEPS_PER_COPY * copied {
        return None;
    }
    let mut body = Program { steps: program.steps[bulk.clone()].to_vec(), ..Program::default() };
    body.rename(|arg| {
        if let Some((place, dword)) = operands.find(*arg) {
            *arg = homes[place].part(dword, arg.dwords);
        }
    });
    let link = new.temporary(File::Scalar, 2);
    let transfer = |names, role, fields: &[_]| {
        Some(Step::Do(Item {
            name: host.name(names)?,
            operands: [(role, link)][..].into(),
            fields: fields.into(),
        }))
    };
    before.push(transfer("s_call_i64|s_call_b64", Role::Dst, &[(Field::Simm16, 1)])?);
    body.steps.push(transfer("s_set_pc_i64|s_setpc_b64", Role::Src0, &[])?);
    new.steps =
        [&program.steps[..bulk.start], &before, &body.steps, &after, &program.steps[bulk.end..]].concat();
    Some(new)
}
