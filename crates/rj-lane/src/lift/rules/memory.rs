//! Global, flat, scratch, buffer and scalar memory instructions.

use rj_isa::{Feature, Field, Format, Generation, Role};

use super::transfer::{Place, Shape};
use crate::ir::{AccessKind, Atomic, AtomicOp, Scalar, Space};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;

const SPACES: &str = "{global,flat,scratch,buffer}";
const SCALAR_SPACES: &str = "{s,s_buffer,s_scratch}";
const DWORDS: &str = "dword,dwordx2,dwordx3,dwordx4,b32,b64,b96,b128";
const NARROW_LOADS: &str = "ubyte,sbyte,ushort,sshort,u8,i8,u16,i16";

/// The 32-bit and the 64-bit spellings of each operation.
const ATOMICS: [(AtomicOp, &str, &str); 21] = [
    (AtomicOp::Swap, "swap,swap_b32", "swap_x2,swap_b64"),
    (AtomicOp::CompareSwap, "cmpswap,cmpswap_b32", "cmpswap_x2,cmpswap_b64"),
    (AtomicOp::CompareSwapFloat, "fcmpswap,cmpswap_f32", "fcmpswap_x2"),
    (AtomicOp::Add, "add,add_u32", "add_x2,add_u64"),
    (AtomicOp::Sub, "sub,sub_u32", "sub_x2,sub_u64"),
    (AtomicOp::SubClamp, "csub,csub_u32,sub_clamp_u32", ""),
    (AtomicOp::ConditionalSub, "cond_sub_u32", ""),
    (AtomicOp::Increment, "inc,inc_u32", "inc_x2,inc_u64"),
    (AtomicOp::Decrement, "dec,dec_u32", "dec_x2,dec_u64"),
    (AtomicOp::MinSigned, "smin,min_i32", "smin_x2,min_i64"),
    (AtomicOp::MinUnsigned, "umin,min_u32", "umin_x2,min_u64"),
    (AtomicOp::MaxSigned, "smax,max_i32", "smax_x2,max_i64"),
    (AtomicOp::MaxUnsigned, "umax,max_u32", "umax_x2,max_u64"),
    (AtomicOp::And, "and,and_b32", "and_x2,and_b64"),
    (AtomicOp::Or, "or,or_b32", "or_x2,or_b64"),
    (AtomicOp::Xor, "xor,xor_b32", "xor_x2,xor_b64"),
    (AtomicOp::AddFloat, "add_f32", "add_f64"),
    (AtomicOp::MinFloat, "fmin,min_f32,min_num_f32", "fmin_x2,min_f64,min_num_f64"),
    (AtomicOp::MaxFloat, "fmax,max_f32,max_num_f32", "fmax_x2,max_f64,max_num_f64"),
    (AtomicOp::AddPackedF16, "pk_add_f16", ""),
    (AtomicOp::AddPackedBf16, "pk_add_bf16", ""),
];

pub(super) fn rules(t: &mut Table) {
    t.custom(
        &format!(
            "{SPACES}_load_{{{DWORDS},{NARROW_LOADS}}} {SPACES}_load_{{ubyte,sbyte,short}}_d16{{,_hi}}
             {SPACES}_load_d16{{,_hi}}_{{u8,i8,b16}} global_load_{{dword_addtid,addtid_b32}}
             {{global,flat}}_load_monitor_{{b32,b64,b128}}
             {{global,scratch,buffer}}_load_lds_{{{DWORDS},{NARROW_LOADS}}}
             {SCALAR_SPACES}_load_{{{DWORDS},{NARROW_LOADS},dwordx8,dwordx16,b256,b512}}"
        ),
        |l| {
            let shape = Shape::of(l.name());
            let place = place(l, shape.bytes);
            if l.name().contains("_lds_") || l.flag(Field::Lds, 0) {
                load_to_lds(l, shape, &place);
            } else {
                shape.load(l, &place);
            }
        },
    );
    t.custom(
        &format!(
            "{SPACES}_store_{{{DWORDS},byte,short,b8,b16,byte_d16_hi,short_d16_hi,d16_hi_b8,d16_hi_b16}}
             global_store_{{dword_addtid,addtid_b32}} {SCALAR_SPACES}_store_dword{{,x2,x4}}"
        ),
        |l| {
            let shape = Shape::of(l.name());
            shape.store(l, &place(l, shape.bytes), Role::Data0);
        },
    );
    for (op, narrow, wide) in ATOMICS {
        for (names, wide) in
            [(narrow, false), (wide, true)].into_iter().filter(|(names, _)| !names.is_empty())
        {
            t.custom(&format!("{{global,flat,buffer,s,s_buffer}}_atomic_{{{names}}}"), move |l| {
                let place = place(l, if wide { 8 } else { 4 });
                l.write(Role::Dst, &place.atomic(l, Atomic { op, wide }, &l.dwords(Role::Data0)));
            });
        }
    }
    t.custom("{global,scratch}_{load,store}_block", block_transfer);
}

/// Where the instruction's address points, for an access of `bytes` bytes.
pub(super) fn place<'a>(l: &Lifter<'a>, bytes: u8) -> Place<'a> {
    let displacement = l.field(Field::Offset) as i32;
    let scale = if l.flag(Field::ScaleOffset, 0) { u32::from(bytes) } else { 1 };
    let optional = |role| if l.operand(role).is_some() { l.dword(role, 0) } else { l.ir.u32(0) };
    let (space, address) = match l.instruction.format() {
        // The register offset of a scalar scratch access counts in units of 64 bytes.
        Format::Smem if l.name().starts_with("s_scratch") => {
            return scalar_place(l, optional(Role::ScalarOffset) * 64);
        }
        Format::Smem => return scalar_place(l, optional(Role::ScalarOffset) * scale),
        Format::Scratch => (Space::Scratch, vec![optional(Role::Base) + optional(Role::Address) * scale]),
        Format::Buffer | Format::TypedBuffer => {
            if l.flag(Field::Tfe, 0) {
                l.refuse("tfe");
            }
            let (indexed, has_offset) = (l.flag(Field::Idxen, 0), l.flag(Field::Offen, 0));
            let part =
                |present: bool, dword: u32| if present { l.dword(Role::Address, dword) } else { l.ir.u32(0) };
            let mut address: Vec<Val> = (0..4).map(|i| l.dword(Role::Resource, i)).collect();
            address.extend([
                optional(Role::ScalarOffset),
                part(indexed, 0),
                part(has_offset, indexed.into()),
            ]);
            (Space::Buffer { indexed }, address)
        }
        format => {
            let space = if format == Format::Flat { Space::Flat } else { Space::Global };
            let offset =
                || if l.name().contains("addtid") { l.lane_id() << 2 } else { optional(Role::Address) };
            match l.operand(Role::Base) {
                None if l.name().contains("addtid") => (space, vec![offset(), l.ir.u32(0)]),
                None => (space, l.bits(Role::Address, U64).dwords()),
                Some(_) if l.target_has(Feature::SignedLaneOffsets) => {
                    let base = l.bits(Role::Base, U64).cast(I64);
                    (space, offset().cast(I32).mul_add_wide(l.ir.u32(scale), base).dwords())
                }
                Some(_) => (Space::Based, based(l, offset())),
            }
        }
    };
    Place { space, address, displacement, is_scalar: false }
}

fn based<'a>(l: &Lifter<'a>, offset: Val<'a>) -> Vec<Val<'a>> {
    vec![l.dword(Role::Base, 0), l.dword(Role::Base, 1), offset]
}

fn scalar_place<'a>(l: &Lifter<'a>, offset: Val<'a>) -> Place<'a> {
    let displacement = l.field(Field::Offset) as i32;
    if !l.name().starts_with("s_buffer") {
        return Place { space: Space::Based, address: based(l, offset), displacement, is_scalar: true };
    }
    let descriptor = if l.operand(Role::Resource).is_some() { Role::Resource } else { Role::Base };
    let mut address: Vec<Val> = (0..4).map(|i| l.dword(descriptor, i)).collect();
    address.extend([l.ir.u32(0), l.ir.u32(0), offset]);
    Place { space: Space::Buffer { indexed: false }, address, displacement, is_scalar: true }
}

/// Each lane's value goes to its own slot after the LDS address in M0.
fn load_to_lds<'a>(l: &Lifter<'a>, shape: Shape, place: &Place<'a>) {
    let dwords = shape.fetch(l, place);
    let slot = if dwords.len() == 1 { 4 } else { 16 };
    let base = l.scalar(Scalar::M0).field(0, if l.generation() == Generation::Gfx9 { 18 } else { 16 }) & !3;
    let destination = Place::lds(base + l.ir.lanes(|lane| lane * slot), place.displacement as u32);
    destination.access(l, AccessKind::Store, 4 * dwords.len() as u8, &dwords);
}

/// Moves those of 32 consecutive registers that M0 has a bit for.
fn block_transfer(l: &Lifter) {
    let mut place = place(l, 4);
    let mut results = Vec::new();
    for dword in 0..32 {
        let wanted = l.scalar(Scalar::M0).field(dword, 1).ne(0);
        let lanes = wanted.select(l.exec(), 0);
        if l.name().contains("load") {
            let loaded = place.access_in(l, lanes, AccessKind::Load, 4, &[])[0];
            results.push(wanted.select(loaded, l.dword(Role::Dst, dword)));
        } else {
            place.access_in(l, lanes, AccessKind::Store, 4, &[l.dword(Role::Data0, dword)]);
        }
        place.displacement += 4;
    }
    l.write(Role::Dst, &results);
}
