//! What each instruction means, by family. A rule serves every target and encoding that has the name.

mod bits;
mod compare;
mod control;
mod convert;
mod copies;
mod cross_lane;
mod divergence;
mod dot;
mod float;
mod hardware_registers;
mod integer;
mod lds;
mod matrix;
mod memory;
mod moves;
mod small_floats;
mod sync;
mod texels;
mod transfer;
mod transposing_loads;

use super::table::Table;
use crate::typed::Val;

type Binary = for<'a> fn(Val<'a>, Val<'a>) -> Val<'a>;

pub(super) fn table() -> Table {
    let mut table = Table::default();
    for add_rules in [
        bits::rules,
        compare::rules,
        control::rules,
        convert::rules,
        copies::rules,
        cross_lane::rules,
        divergence::rules,
        dot::rules,
        float::rules,
        hardware_registers::rules,
        integer::rules,
        lds::rules,
        matrix::rules,
        memory::rules,
        moves::rules,
        small_floats::rules,
        transposing_loads::rules,
        sync::rules,
        texels::rules,
    ] {
        add_rules(&mut table);
    }
    table
}
