//! Logic, shifts and bit fields.

use rj_isa::{Field, Role};

use super::Binary;
use crate::ir::Scalar;
use crate::lift::alu::mnemonic_types;
use crate::lift::lifter::Lifter;
use crate::lift::modifiers::OtherHalf;
use crate::lift::table::Table;
use crate::ops::PureOp;
use crate::typed::Num::*;
use crate::typed::Val;

/// Each has a plain form, and forms whose second input is EXEC.
const LOGIC: [(&str, Binary); 10] = [
    ("and", |a, b| a & b),
    ("or", |a, b| a | b),
    ("xor", |a, b| a ^ b),
    ("nand", |a, b| !(a & b)),
    ("nor", |a, b| !(a | b)),
    ("xnor", |a, b| !(a ^ b)),
    ("{andn2,and_not1}", |a, b| a.and_not(b)),
    ("{orn2,or_not1}", |a, b| a | !b),
    ("{andn1,and_not0}", |a, b| b.and_not(a)),
    ("{orn1,or_not0}", |a, b| !a | b),
];

pub(super) fn rules(t: &mut Table) {
    for (name, logic) in LOGIC {
        t.op(&format!("s_{name}_{{b32,b64}} v_{name}_{{b16,b32}}"), move |[a, b]| logic(a, b)).sets_scc();
        t.custom(&format!("s_{name}_{{saveexec,wrexec}}_{{b32,b64}}"), move |l| update_exec(l, logic));
    }
    t.op("s_not_{b32,b64} v_not_{b16,b32}", |[a]| !a).sets_scc();
    t.op("v_or3_b32", |[a, b, c]| a | b | c);
    t.op("v_xor3_b32", |[a, b, c]| a ^ b ^ c);
    t.op("v_and_or_b32", |[a, b, c]| a & b | c);
    t.op("v_xad_u32", |[a, b, c]| (a ^ b) + c);
    t.op("v_bfi_b32", |[mask, a, b]| mask & a | b.and_not(mask));
    t.custom("v_bitop3_{b16,b32}", |l| {
        l.set_result(truth_table(l.field(Field::BitOp), &l.sources::<3>(mnemonic_types(l.name()).0)));
    });
    t.custom("v_bitop2_b32", |l| {
        let [a, b] = l.sources(U32);
        l.set_result(truth_table(l.field(Field::BitOp), &[a, b, l.ir.u32(0)]));
    });

    t.op("s_lshl_{b32,b64}", |[a, count]| a << count).source(1, U32).sets_scc();
    t.op("s_lshr_{b32,b64} s_ashr_{i32,i64}", |[a, count]| a >> count).source(1, U32).sets_scc();
    t.op("v_lshlrev_{b16,b32} v_pk_lshlrev_b16", |[count, a]| a << count);
    t.op("v_lshrrev_{b16,b32} v_ashrrev_{i16,i32} v_pk_{lshrrev_b16,ashrrev_i16}", |[count, a]| a >> count);
    t.op("v_lshlrev_b64", |[count, a]| a << count).source(0, U32);
    t.op("v_lshrrev_b64 v_ashrrev_i64", |[count, a]| a >> count).source(0, U32);
    t.op("v_lshl_add_u32", |[a, count, c]| (a << count) + c);
    t.op("v_lshl_add_u64", |[a, count, c]| (a << (count & 7)) + c).source(1, U32);
    t.op("v_add_lshl_u32", |[a, b, count]| (a + b) << count);
    t.op("v_lshl_or_b32", |[a, count, c]| a << count | c);
    t.op("v_alignbit_b32", |[high, low, count]| high.funnel(low, count)).source(2, U16);
    t.op("v_alignbyte_b32", |[high, low, count]| high.funnel(low, count << 3)).source(2, U16);
    t.op("v_perm_b32", |[high, low, selectors]| high.apply(PureOp::PermuteBytes, &[low, selectors], U32));
    for (name, signed) in [("v_ashr_pk_i8_i32", true), ("v_ashr_pk_u8_i32", false)] {
        t.op(name, move |[a, b, count]| {
            let [low, high] = [a, b].map(|x| (x >> count).saturate(8, signed).raw() & 0xff);
            (low | high << 8).cast(U16)
        })
        .other_half(OtherHalf::Kept);
    }

    t.op("v_bfe_{u32,i32}", |[a, offset, width]| a.extract(offset, width));
    t.op("s_bfe_{u32,i32,u64,i64}", |[a, control]| scalar_extract(a, control)).source(1, U32).sets_scc();
    t.op("{s,v}_bfm_b32", |[width, offset]| ones(width.with_bits(1), width) << offset);
    t.op("s_bfm_b64", |[width, offset]| ones(width.ir.bits(U64, 1), width) << offset)
        .source(0, U32)
        .source(1, U32);
    t.op("s_bitset0_{b32,b64}", |[bit, old]| old.and_not(old.with_bits(1) << bit))
        .source(0, U32)
        .accumulates();
    t.op("s_bitset1_{b32,b64}", |[bit, old]| old | old.with_bits(1) << bit).source(0, U32).accumulates();
    t.op("s_sext_i32_i8", |[a]| a.field(0, 8));
    t.op("s_pack_ll_b32_b16", |[a, b]| a.pack(b)).source(0, U32).source(1, U32);
    t.op("s_pack_lh_b32_b16", |[a, b]| a.pack(b >> 16)).source(0, U32).source(1, U32);
    t.op("s_pack_hl_b32_b16", |[a, b]| (a >> 16).pack(b)).source(0, U32).source(1, U32);
    t.op("s_pack_hh_b32_b16", |[a, b]| (a >> 16).pack(b >> 16)).source(0, U32).source(1, U32);

    t.op("s_brev_{b32,b64} v_bfrev_b32", |[a]| a.reverse_bits());
    t.op("s_bcnt0_i32_{b32,b64}", |[a]| (!a).count_ones()).sets_scc();
    t.op("s_bcnt1_i32_{b32,b64}", |[a]| a.count_ones()).sets_scc();
    t.op("v_bcnt_u32_b32", |[a, b]| a.count_ones() + b);
    t.op("s_ff0_i32_{b32,b64}", |[a]| (!a).trailing_zeros());
    t.op("s_{ff1,ctz}_i32_{b32,b64} v_ffbl_b32 v_ctz_i32_b32", |[a]| a.trailing_zeros());
    t.op("s_flbit_i32_{b32,b64} s_clz_i32_{u32,u64} v_ffbh_u32 v_clz_i32_u32", |[a]| a.leading_zeros());
    t.op("s_{flbit,cls}_i32{,_i64} v_{ffbh,cls}_i32", |[a]| (a ^ a >> (a.ty.bits() - 1)).leading_zeros());
    t.op("s_wqm_{b32,b64}", |[a]| any_of_quad(a) * 15).sets_scc();
    t.op("s_quadmask_{b32,b64}", |[a]| {
        let any = any_of_quad(a);
        (0..a.ty.bits() / 4).fold(a.with_bits(0), |mask, quad| mask | any >> (3 * quad) & 1u32 << quad)
    })
    .sets_scc();
    t.op("s_bitreplicate_b64_b32", |[a]| {
        let spread = [16, 8, 4, 2, 1u32].into_iter().fold(a.to(U64), |bits, step| {
            (bits | bits << step) & bits.with_bits(u64::MAX / ((1 << step) + 1))
        });
        spread * 3
    });
    t.op("v_prng_b32", |[a]| super::small_floats::next_random(a));
}

/// `width` ones, in the type of `one`.
fn ones<'a>(one: Val<'a>, width: Val<'a>) -> Val<'a> {
    (one << width) - 1
}

/// Unlike the vector form, this takes widths of the whole type and more.
fn scalar_extract<'a>(value: Val<'a>, control: Val<'a>) -> Val<'a> {
    let (shifted, width) = (value >> control, control.field(16, 7));
    let spare = control.with_bits(value.ty.bits().into()).saturating_sub(width);
    width.ne(0).select(shifted << spare >> spare, 0)
}

/// The lowest bit of each four says whether any of them is set.
fn any_of_quad(bits: Val) -> Val {
    let pairs = bits | bits >> 1;
    (pairs | pairs >> 2) & bits.with_bits(u64::MAX / 15)
}

/// The function whose value for the inputs, read as a binary number, is that bit of `table`.
fn truth_table<'a>(table: u32, inputs: &[Val<'a>]) -> Val<'a> {
    let (first, rows) = (inputs[0], 1 << (inputs.len() - 1));
    let all = (1 << rows) - 1;
    let rest = |table: u32| match inputs.len() {
        1 => first.with_bits(if table == 0 { 0 } else { u64::MAX }),
        _ => truth_table(table, &inputs[1..]),
    };
    let (if_clear, if_set) = (table & all, table >> rows & all);
    match (if_clear, if_set) {
        _ if if_clear == if_set => rest(if_clear),
        (0, _) => first & rest(if_set),
        (_, 0) => rest(if_clear).and_not(first),
        _ if if_set == all => first | rest(if_clear),
        _ => rest(if_clear) ^ first & rest(if_clear ^ if_set),
    }
}

fn update_exec(l: &Lifter, logic: Binary) {
    let ty = mnemonic_types(l.name()).0;
    let low = l.scalar(Scalar::EXEC_LO);
    let old = if ty == U64 { low.join(l.scalar(Scalar::EXEC_HI), ty) } else { low };
    let new = logic(l.source(0, ty), old);
    l.set_exec(new);
    l.write(Role::Dst, &(if l.name().contains("saveexec") { old } else { new }).dwords());
    l.set_scalar(Scalar::SCC, new.ne(0));
}
