//! LDS loads, stores and atomics.

use rj_isa::{Field, Role};

use super::transfer::{Place, Shape};
use crate::ir::{AccessKind, Atomic, AtomicOp, Scalar};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::I32;
use crate::typed::Val;

/// Each operation's name and types. `_rtn` goes between them.
const ATOMICS: [(AtomicOp, &str, &str); 25] = [
    (AtomicOp::Swap, "wrxchg,storexchg", "b32,b64"),
    (AtomicOp::CompareSwap, "cmpst,cmpstore", "b32,b64"),
    (AtomicOp::CompareSwapFloat, "cmpst,cmpstore", "f32,f64"),
    (AtomicOp::Add, "add", "u32,u64"),
    (AtomicOp::Sub, "sub", "u32,u64"),
    (AtomicOp::ReverseSub, "rsub", "u32,u64"),
    (AtomicOp::SubClamp, "sub_clamp", "u32"),
    (AtomicOp::ConditionalSub, "cond_sub", "u32"),
    (AtomicOp::Wrap, "wrap", "b32"),
    (AtomicOp::Increment, "inc", "u32,u64"),
    (AtomicOp::Decrement, "dec", "u32,u64"),
    (AtomicOp::MinSigned, "min", "i32,i64"),
    (AtomicOp::MinUnsigned, "min", "u32,u64"),
    (AtomicOp::MaxSigned, "max", "i32,i64"),
    (AtomicOp::MaxUnsigned, "max", "u32,u64"),
    (AtomicOp::And, "and", "b32,b64"),
    (AtomicOp::Or, "or", "b32,b64"),
    (AtomicOp::Xor, "xor", "b32,b64"),
    (AtomicOp::MaskOr, "mskor", "b32,b64"),
    (AtomicOp::ConditionalSwap, "condxchg32", "b64"),
    (AtomicOp::AddFloat, "add", "f32,f64"),
    (AtomicOp::MinFloat, "min,min_num", "f32,f64"),
    (AtomicOp::MaxFloat, "max,max_num", "f32,f64"),
    (AtomicOp::AddPackedF16, "pk_add", "f16"),
    (AtomicOp::AddPackedBf16, "pk_add", "bf16"),
];

pub(super) fn rules(t: &mut Table) {
    t.custom(
        "ds_{read,load}_{b32,b64,b96,b128,u8,i8,u16,i16,addtid_b32} ds_{read,load}_{u8,i8,u16}_d16{,_hi}",
        |l| Shape::of(l.name()).load(l, &place(l)),
    );
    t.custom("ds_{write,store}_{b8,b16,b32,b64,b96,b128,addtid_b32,b8_d16_hi,b16_d16_hi}", |l| {
        Shape::of(l.name()).store(l, &place(l), Role::Data0);
    });
    t.custom("ds_{read2,read2st64,load_2addr,load_2addr_stride64}_{b32,b64}", |l| {
        l.write(Role::Dst, &two_places(l).map(|(place, _)| Shape::of(l.name()).fetch(l, &place)).concat());
    });
    t.custom("ds_{write2,write2st64,store_2addr,store_2addr_stride64}_{b32,b64}", |l| {
        two_places(l).into_iter().for_each(|(place, role)| Shape::of(l.name()).store(l, &place, role));
    });
    t.custom("ds_{wrxchg2,wrxchg2st64,storexchg_2addr,storexchg_2addr_stride64}_rtn_{b32,b64}", |l| {
        let swap = Atomic { op: AtomicOp::Swap, wide: l.name().ends_with("b64") };
        l.write(
            Role::Dst,
            &two_places(l).map(|(place, role)| place.atomic(l, swap, &l.dwords(role))).concat(),
        );
    });
    for (op, names, types) in ATOMICS {
        t.custom(&format!("ds_{{{names}}}{{,_rtn}}_{{{types}}}"), move |l| {
            // Before gfx11 renamed it, a compare-and-swap took the expected value first.
            let roles = if l.name().starts_with("ds_cmpst_") {
                [Role::Data1, Role::Data0]
            } else {
                [Role::Data0, Role::Data1]
            };
            let atomic = Atomic { op, wide: l.name().ends_with("64") };
            l.write(Role::Dst, &place(l).atomic(l, atomic, &roles.map(|role| l.dwords(role)).concat()));
        });
        t.custom(&format!("ds_{{{names}}}_src2_{{{types}}}"), move |l| combine_within(l, op));
    }
    t.custom("ds_write_src2_{b32,b64}", |l| combine_within(l, AtomicOp::Swap));
    t.custom("ds_append", |l| count_lanes(l, AtomicOp::Add));
    t.custom("ds_consume", |l| count_lanes(l, AtomicOp::Sub));
}

fn address<'a>(l: &Lifter<'a>) -> Val<'a> {
    if l.flag(Field::Gds, 0) {
        return l.refuse("the global data share");
    }
    match l.operand(Role::Address) {
        Some(_) => l.dword(Role::Address, 0),
        None if l.name().contains("addtid") => l.scalar(Scalar::M0).field(0, 16) + (l.lane_id() << 2),
        None => l.scalar(Scalar::M0).field(0, 16),
    }
}

pub(super) fn place<'a>(l: &Lifter<'a>) -> Place<'a> {
    Place::lds(address(l), l.field(Field::Offset))
}

/// The places of a two-address form, each with the operand that holds its data.
fn two_places<'a>(l: &Lifter<'a>) -> [(Place<'a>, Role); 2] {
    let stride = if l.name().contains("st64") || l.name().contains("stride64") { 64 } else { 1 };
    let unit = stride * u32::from(Shape::of(l.name()).bytes);
    [(Field::Offset0, Role::Data0), (Field::Offset1, Role::Data1)]
        .map(|(offset, role)| (Place::lds(address(l), l.field(offset) * unit), role))
}

/// The operand is in LDS too, at a signed number of dwords from the place. That is in the offset field,
/// or if its top bit is set, in the address's top 15 bits.
fn combine_within(l: &Lifter, op: AtomicOp) {
    let (address, offset) = (address(l), l.ir.u32(l.field(Field::Offset)));
    let (first, distance) = match l.flag(Field::Offset, 15) {
        true => (address.field(0, 17), address.cast(I32).field(17, 15)),
        false => (address, offset.cast(I32).field(0, 15)),
    };
    let wide = l.name().ends_with("64");
    let operand =
        Place::lds(first + (distance << 2), 0).access(l, AccessKind::Load, if wide { 8 } else { 4 }, &[]);
    Place::lds(first, 0).atomic(l, Atomic { op, wide }, &operand);
}

/// Changes a counter once by the number of active lanes, and gives them all its old value.
fn count_lanes(l: &Lifter, op: AtomicOp) {
    let kind = AccessKind::Atomic(Atomic { op, wide: false });
    let old = place(l).access_in(l, l.exec().with_bits(1), kind, 4, &[l.exec().count_ones()])[0];
    l.write(Role::Dst, &[old.of_lane(l.ir.u32(0))]);
}
