//! Moves, selects and swaps within a lane.

use rj_isa::{Field, Role};

use crate::ir::{Lanes, Scalar};
use crate::lift::alu::mnemonic_types;
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;

pub(super) fn rules(t: &mut Table) {
    t.op("s_mov_{b32,b64} s_movk_i32 v_mov_b64 v_accvgpr_{mov_b32,read_b32,write_b32,read,write}", |[a]| a);
    // These move bits, but take the sign modifiers of floats.
    t.op("v_mov_b32", |[a]| a.raw()).source(0, F32);
    t.op("v_mov_b16", |[a]| a.cast(U16)).source(0, F16);
    t.custom("v_cndmask_{b16,b32}", |l| {
        let ty = mnemonic_types(l.name()).0;
        let [otherwise, then] = l.sources(if ty == U16 { F16 } else { F32 });
        l.set_result(l.condition(Role::Src2).select(then, otherwise).cast(ty));
    });
    t.custom("v_pk_mov_b32", |l| {
        let pick = |role, index| l.dword(role, l.flag(Field::OpSel, index).into());
        l.write(Role::Dst, &[pick(Role::Src0, 0), pick(Role::Src1, 1)]);
    });
    t.custom("s_cselect_{b32,b64}", |l| {
        let [then, otherwise] = l.sources(mnemonic_types(l.name()).0);
        l.set_result(l.scalar(Scalar::SCC).select(then, otherwise));
    });
    t.custom("s_cmov_{b32,b64} s_cmovk_i32", |l| {
        let ty = mnemonic_types(l.name()).0;
        l.set_result(l.scalar(Scalar::SCC).select(l.source(0, ty), l.accumulator(ty)));
    });
    t.custom("v_swap_b32", |l| {
        l.write(Role::Dst, &l.dwords(Role::Src0));
        l.write(Role::Src0, &l.dwords(Role::Dst));
    });
    t.custom("v_swap_b16", |l| {
        let (source, old) = (l.source(0, U16), l.accumulator(U16));
        let new = l.dword(Role::Dst, 0).insert(16 * l.half_of(Role::Dst, 3), 16, source);
        let shared = l.register(Role::Dst, 0) == l.register(Role::Src0, 0);
        let around = if shared { new } else { l.dword(Role::Src0, 0) };
        l.write(Role::Dst, &[new]);
        l.write(Role::Src0, &[around.insert(16 * l.half_of(Role::Src0, 0), 16, old)]);
    });

    t.custom("{s,v}_movrels_{b32,b64}", |l| move_relative(l, Some(l.scalar(Scalar::M0)), None));
    t.custom("{s,v}_movreld_{b32,b64}", |l| move_relative(l, None, Some(l.scalar(Scalar::M0))));
    t.custom("v_movrelsd_b32", |l| move_relative(l, Some(l.scalar(Scalar::M0)), Some(l.scalar(Scalar::M0))));
    t.custom("{s,v}_movrelsd_2_b32", |l| {
        let [from, to] = separate_indices(l);
        move_relative(l, Some(from), Some(to));
    });
    t.custom("v_swaprel_b32", |l| {
        let [from, to] = separate_indices(l);
        l.write_indexed(Role::Dst, 0, to, read_indexed(l, Role::Src0, 0, from));
        l.write_indexed(Role::Src0, 0, from, read_indexed(l, Role::Dst, 0, to));
    });
}

fn separate_indices<'a>(l: &Lifter<'a>) -> [Val<'a>; 2] {
    [0, 16].map(|offset| l.scalar(Scalar::M0).field(offset, 10))
}

fn read_indexed<'a>(l: &Lifter<'a>, role: Role, dword: u32, index: Val<'a>) -> Val<'a> {
    match l.register(role, dword) {
        Some(register) => l.read(role, register, Lanes::Active, Some(index)),
        None => l.refuse("an indexed operand that is no register"),
    }
}

fn move_relative<'a>(l: &Lifter<'a>, from: Option<Val<'a>>, to: Option<Val<'a>>) {
    if l.has_dpp() || l.instruction.field(Field::DstSel).is_some() {
        l.refuse("DPP or SDWA");
    }
    let direct = l.bits(Role::Src0, mnemonic_types(l.name()).0).dwords();
    let values: Vec<Val> = (0..)
        .zip(direct)
        .map(|(i, direct)| from.map_or(direct, |from| read_indexed(l, Role::Src0, i, from)))
        .collect();
    match to {
        Some(to) => (0..).zip(values).for_each(|(i, value)| l.write_indexed(Role::Dst, i, to, value)),
        None => l.write(Role::Dst, &values),
    }
}
