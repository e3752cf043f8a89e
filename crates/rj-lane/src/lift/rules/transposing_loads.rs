//! Loads that transpose tiles of a matrix on their way into registers.

use rj_isa::{Format, Generation, Role};

use super::{lds, memory};
use crate::ir::{AccessKind, Helper, Lanes};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::matrix::Transpose;

pub(super) fn rules(t: &mut Table) {
    for (patterns, bits, count, ways, run) in [
        ("ds_read_b64_tr_b16", 16, 4, 4, 1),
        ("ds_read_b64_tr_b8", 8, 8, 2, 1),
        ("ds_read_b96_tr_b6", 6, 16, 1, 1),
        ("ds_read_b64_tr_b4", 4, 16, 1, 1),
        ("{ds,global}_load_tr16_b128 global_load_tr_b128", 16, 8, 1, 1),
        ("{ds,global}_load_tr8_b64 global_load_tr_b64", 8, 8, 2, 4),
        ("{ds,global}_load_tr6_b96", 6, 16, 2, 4),
        ("{ds,global}_load_tr4_b64", 4, 16, 2, 8),
    ] {
        t.custom(patterns, move |l| load(l, Transpose { bits, count, ways, run }));
    }
}

fn load(l: &Lifter, transpose: Transpose) {
    let bytes = (transpose.bits * transpose.count / 8) as u8;
    let fetch = |lanes| {
        let place =
            if l.instruction.format() == Format::Ds { lds::place(l) } else { memory::place(l, bytes) };
        let rows = place.access_in(l, lanes, AccessKind::Load, bytes, &[]);
        l.helper(Helper::Transpose(Box::new(transpose)), &rows, rows.len() as u8)
    };
    // gfx950 wants every lane active. On gfx12 all take part, unless none is active.
    if l.generation() == Generation::Gfx9 {
        return l.write(Role::Dst, &fetch(l.exec()));
    }
    l.read_all_lanes();
    let runs = l.exec().ne(0);
    let mut columns = fetch(runs.select(l.exec().with_bits(u32::MAX.into()), 0));
    // A wave64 loads what a wave32 would, and spreads it over half as many registers.
    if l.lane_count() == 64 {
        let (is_lower, lower) = (l.ir.lanes_where(|lane| lane < 32), l.ir.lanes(|lane| lane % 32));
        let (first, second) = columns.split_at(columns.len() / 2);
        columns = first.iter().zip(second).map(|(&a, b)| is_lower.select(a, b.of_lane(lower))).collect();
    }
    let results: Vec<_> =
        columns.iter().zip(l.dwords(Role::Dst)).map(|(&new, old)| runs.select(new, old)).collect();
    l.write_in(Role::Dst, &results, Lanes::All);
}
