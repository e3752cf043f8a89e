//! Branches that run the lanes of a wave in two turns: gfx9's fork and join, and subvector loops.

use rj_isa::Role;

use super::control::{jump_to, target};
use super::hardware_registers::set_mode_to;
use crate::Mode;
use crate::ir::{Exit, Scalar};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;

pub(super) fn rules(t: &mut Table) {
    t.custom("s_cbranch_i_fork", |l| fork(l, l.ir.bits(U64, target(l))));
    t.custom("s_cbranch_g_fork", |l| fork(l, l.source(1, U64)));
    t.custom("s_cbranch_join", |l| {
        let top = depth(l).wrapping_sub(1);
        let [low, high, address_low, address_high] = stack_entry(top).map(|register| l.scalar(register));
        let pops = l.source(0, U32).ne(depth(l));
        l.set_exec(pops.select(low.join(high, U64), l.exec()));
        set_mode_to(l, Mode::FORK_DEPTH, pops.select(l.ir.u32(top), depth(l)));
        jump_to(l, pops.select(address_low.join(address_high, U64), l.ir.bits(U64, l.next)));
    });

    // The loop runs once for each half of EXEC that is not empty, and its operand holds the other half.
    t.custom("s_subvector_loop_begin", |l| {
        let [low, high] = [Scalar::EXEC_LO, Scalar::EXEC_HI].map(|half| l.scalar(half));
        let runs = (low | high).ne(0);
        l.write(Role::Dst, &[runs.select(low.ne(0).select(high, 0), l.dword(Role::Dst, 0))]);
        l.set_scalar(Scalar::EXEC_HI, low.eq(0).select(high, 0));
        l.leave(Exit::Branch { test: runs.id, nonzero: l.next, zero: target(l) });
    });
    t.custom("s_subvector_loop_end", |l| {
        let [low, high] = [Scalar::EXEC_LO, Scalar::EXEC_HI].map(|half| l.scalar(half));
        let saved = l.dword(Role::Dst, 0);
        let repeats = high.eq(0) & saved.ne(0);
        l.write(Role::Dst, &[repeats.select(low, saved)]);
        l.set_scalar(Scalar::EXEC_LO, high.ne(0).select(saved, saved.eq(0).select(low, 0)));
        l.set_scalar(Scalar::EXEC_HI, repeats.select(saved, high));
        l.leave(Exit::Branch { test: repeats.id, nonzero: target(l), zero: l.next });
    });
}

fn depth(l: &Lifter) -> u32 {
    l.ir.mode.get().0 >> Mode::FORK_DEPTH.trailing_zeros()
}

/// The SGPRs of one entry of the stack: a lane mask, then an address.
fn stack_entry(depth: u32) -> [Scalar; 4] {
    [0, 1, 2, 3].map(|dword| Scalar::sgpr(4 * (depth % 8) as u8 + dword))
}

/// The smaller group of lanes goes on, and the other waits on the stack for a join.
fn fork<'a>(l: &Lifter<'a>, destination: Val<'a>) {
    let (taking, next) = (l.source(0, U64) & l.exec(), l.ir.bits(U64, l.next));
    let staying = l.exec().and_not(taking);
    let splits = taking.ne(0) & staying.ne(0);
    let jumps = staying.eq(0) | splits & taking.count_ones().le(staying.count_ones());
    let waiting = [jumps.select(staying, taking), jumps.select(next, destination)].map(Val::split).concat();
    for (register, dword) in stack_entry(depth(l)).into_iter().zip(waiting) {
        l.set_scalar(register, splits.select(dword, l.scalar(register)));
    }
    l.set_exec(jumps.select(taking, staying));
    set_mode_to(l, Mode::FORK_DEPTH, splits.to(U32) + depth(l));
    jump_to(l, jumps.select(destination, next));
}
