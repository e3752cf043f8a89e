//! Instructions that move data between lanes.

use rj_isa::{Field, Generation, Role};

use super::Binary;
use crate::ir::{Helper, Lanes};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;

/// The position that a lane reads in its group, from its own and the second source. The third source is
/// the group's width, and a lane that would read outside its group reads itself.
const GROUP_SHUFFLES: [(&str, Binary); 4] = [
    ("bcast", |_, position| position),
    ("up", |own, distance| own - distance),
    ("down", |own, distance| own + distance),
    ("xor", |own, mask| own ^ mask),
];

pub(super) fn rules(t: &mut Table) {
    t.custom("v_readlane_b32", |l| {
        l.write(Role::Dst, &[all_lanes(l, Role::Src0).of_lane(l.dword(Role::Src1, 0))])
    });
    t.custom("v_readfirstlane_b32", |l| {
        let first = l.exec().trailing_zeros().cast(I32).max(0);
        l.write(Role::Dst, &[all_lanes(l, Role::Src0).of_lane(first)]);
    });
    t.custom("v_writelane_b32", |l| {
        let lane = l.dword(Role::Src1, 0);
        if !lane.is_uniform() {
            l.refuse("a lane number in a vector register");
            return;
        }
        let chosen = (l.exec().with_bits(1) << lane).lane_bit();
        l.write_in(Role::Dst, &[chosen.select(l.dword(Role::Src0, 0), all_lanes(l, Role::Dst))], Lanes::All);
    });
    for (name, first_lane) in [("v_mbcnt_lo_u32_b32", 0), ("v_mbcnt_hi_u32_b32", 32)] {
        t.op(name, move |[mask, addend]| {
            let below = move |lane: u32| (((1u64 << lane) - 1) >> first_lane) as u32;
            // A constant mask, as in the idiom for the lane's number, needs no counting at run time.
            addend
                + match mask.as_constant() {
                    Some(bits) => mask.ir.lanes(|lane| (below(lane) & bits as u32).count_ones()),
                    None => (mask & mask.ir.lanes(below)).count_ones(),
                }
        });
    }

    t.custom("v_permlane{,x}16{,_var}_b32", permute_rows);
    t.custom("v_permlane64_b32", |l| {
        if l.lane_count() == 64 {
            l.write(Role::Dst, &[all_lanes(l, Role::Src0).of_lane(l.ir.lanes(|lane| lane ^ 32))]);
        }
    });
    t.custom("v_permlane16_swap_b32", |l| swap_rows(l, 16));
    t.custom("v_permlane32_swap_b32", |l| swap_rows(l, 32));
    for (name, position) in GROUP_SHUFFLES {
        t.custom(&format!("v_permlane_{name}_b32"), move |l| {
            let last = l.dword(Role::Src2, 0) - 1;
            let (own, group) = (l.lane_id() & last, l.lane_id().and_not(last));
            let named = position(own, l.dword(Role::Src1, 0));
            let named = if name == "bcast" { named & last } else { named.le(last).select(named, own) };
            l.write(Role::Dst, &[all_lanes(l, Role::Src0).of_lane(group | named)]);
        });
    }
    t.op("v_permlane_idx_gen_b32", |[position, width]| {
        (width.ir.lanes(|lane| lane).and_not(width - 1) | position & (width - 1)) << 2
    });

    t.custom("ds_bpermute_b32", |l| {
        l.write(Role::Dst, &[l.of_active_lane(l.dword(Role::Data0, 0), named_lane(l))])
    });
    t.custom("ds_bpermute_fi_b32", |l| {
        l.write(Role::Dst, &[all_lanes(l, Role::Data0).of_lane(named_lane(l))])
    });
    t.custom("ds_permute_b32", |l| {
        l.write(Role::Dst, &l.helper(Helper::Scatter, &[named_lane(l), l.dword(Role::Data0, 0)], 1))
    });
    t.custom("ds_swizzle_b32", |l| {
        let pattern = l.field(Field::Offset);
        let data = if l.operand(Role::Address).is_some() { Role::Address } else { Role::Data0 };
        l.write(Role::Dst, &[l.of_active_lane(l.dword(data, 0), l.ir.lanes(|lane| swizzle(pattern, lane)))]);
    });
}

fn all_lanes<'a>(l: &Lifter<'a>, role: Role) -> Val<'a> {
    l.dword_in(role, 0, Lanes::All)
}

/// The lane that a `ds_permute` address names. gfx10 and gfx11 stay within each half of a wave64.
fn named_lane<'a>(l: &Lifter<'a>) -> Val<'a> {
    let lane = (l.dword(Role::Address, 0) + l.field(Field::Offset)) >> 2;
    let by_halves = l.lane_count() == 64 && matches!(l.generation(), Generation::Gfx10 | Generation::Gfx11);
    if by_halves { lane & 31 | l.ir.lanes(|lane| lane & 32) } else { lane }
}

fn swizzle(pattern: u32, lane: u32) -> u32 {
    let (half, within, mask) = (lane & 32, lane & 31, pattern & 31);
    half | match pattern {
        0xe000.. => (within.reverse_bits() >> 27 >> mask.count_ones()) | within & mask,
        0xc000.. => {
            let amount = pattern >> 5 & 31;
            let rotated = if pattern & 1 << 10 == 0 { within + amount } else { within + 32 - amount };
            within & mask | rotated & !mask & 31
        }
        0x8000.. => within & !3 | pattern >> (2 * (lane & 3)) & 3,
        _ => (within & mask | pattern >> 5 & 31) ^ pattern >> 10 & 31,
    }
}

/// `op_sel` holds the fetch-inactive and bound-control bits.
fn permute_rows(l: &Lifter) {
    let other_row = if l.name().starts_with("v_permlanex") { 16 } else { 0 };
    let column = match l.name().contains("_var") {
        true => l.dword(Role::Src1, 0),
        false => {
            let selectors =
                l.ir.lanes_where(|lane| lane & 8 == 0).select(l.dword(Role::Src1, 0), l.dword(Role::Src2, 0));
            selectors >> l.ir.lanes(|lane| 4 * (lane & 7))
        }
    };
    let lane = column & 15 | l.ir.lanes(|lane| lane & !15 ^ other_row);
    let value = all_lanes(l, Role::Src0).of_lane(lane);
    let fallback = if l.flag(Field::OpSel, 1) { l.ir.u32(0) } else { l.dword(Role::Dst, 0) };
    l.write(
        Role::Dst,
        &[if l.flag(Field::OpSel, 0) { value } else { l.is_active(lane).select(value, fallback) }],
    );
}

/// Exchanges the destination's odd rows with the source's even ones.
fn swap_rows(l: &Lifter, row: u32) {
    let (first, second) = (all_lanes(l, Role::Dst), all_lanes(l, Role::Src0));
    let (is_odd, partner) = (l.ir.lanes_where(|lane| lane & row != 0), l.ir.lanes(|lane| lane ^ row));
    l.write(Role::Dst, &[is_odd.select(second.of_lane(partner), first)]);
    l.write(Role::Src0, &[is_odd.select(second, first.of_lane(partner))]);
}
