//! How the builder chooses encodings, and what it refuses.

use rj_isa::Location::{Agpr, Integer, Literal, Sgpr, Special, Vgpr};
use rj_isa::Role::{Address, Base, Data0, Dst, Src0, Src1, Src2};
use rj_isa::Special::VccLo;
use rj_isa::{Builder, Field, Half, Instruction, Location, Role, Target};

fn start(target: Target, name: &str, operands: &[(Role, Location)]) -> Builder {
    let builder = Builder::new(target, target.default_wave_size(), name);
    operands.iter().fold(builder, |builder, &(role, location)| builder.operand(role, location))
}

fn outcome(builder: Builder) -> String {
    builder.build().map_or_else(|error| error.to_string(), |instruction| instruction.to_string())
}

fn add() -> Builder {
    start(Target::Gfx950, "v_add_f32", &[(Dst, Vgpr(0)), (Src0, Vgpr(1)), (Src1, Vgpr(2))])
}

#[test]
fn the_shortest_encoding_that_fits_is_chosen() {
    assert_eq!(outcome(add()), "v_add_f32_e32 v0, v1, v2");
    assert_eq!(outcome(add().operand(Src1, Sgpr(2))), "v_add_f32_e64 v0, v1, s2");
    assert_eq!(outcome(add().field(Field::Neg, 2)), "v_add_f32_e64 v0, v1, -v2");
    assert_eq!(
        outcome(add().field(Field::DppCtrl, 0x111)),
        "v_add_f32_dpp v0, v1, v2 row_shr:1 row_mask:0xf bank_mask:0xf"
    );
    let select =
        start(Target::Gfx1201, "v_cndmask_b32", &[(Dst, Vgpr(0)), (Src0, Integer(0)), (Src1, Vgpr(2))]);
    assert_eq!(outcome(select.clone().operand(Src2, Special(VccLo))), "v_cndmask_b32_e32 v0, 0, v2, vcc_lo");
    assert_eq!(outcome(select.operand(Src2, Sgpr(7))), "v_cndmask_b32_e64 v0, 0, v2, s7");
}

#[test]
fn what_does_not_fit_is_refused() {
    assert_eq!(outcome(start(Target::Gfx950, "v_wmma", &[])), "gfx950 has no instruction v_wmma");
    assert_eq!(outcome(add().without_operand(Src1)), "v_add_f32 needs a Src1 operand");
    assert_eq!(outcome(add().operand(Dst, Vgpr(256))), "v_add_f32 cannot have Vgpr(256) as its Dst operand");
    assert_eq!(outcome(add().operand(Src0, Agpr(1))), "v_add_f32 cannot have Agpr(1) as its Src0 operand");
    assert_eq!(
        outcome(add().operand(Src0, Integer(65))),
        "v_add_f32 cannot have Integer(65) as its Src0 operand"
    );
    assert_eq!(outcome(add().field(Field::Omod, 4)), "v_add_f32 cannot have 4 in its Omod field");
    let two_literals =
        start(Target::Gfx950, "s_add_u32", &[(Dst, Sgpr(0)), (Src0, Literal(100)), (Src1, Literal(200))]);
    assert_eq!(outcome(two_literals), "s_add_u32 cannot have Literal(100) as its Src0 operand");
    let misaligned = start(Target::Gfx950, "s_mov_b64", &[(Dst, Sgpr(1)), (Src0, Integer(0))]);
    assert_eq!(outcome(misaligned), "s_mov_b64 cannot have Sgpr(1) as its Dst operand");
}

#[test]
fn memory_forms_follow_from_the_operands() {
    let load = start(Target::Gfx950, "global_load_dword", &[(Dst, Vgpr(0)), (Address, Vgpr(2))]);
    assert_eq!(
        outcome(load.clone().field(Field::Offset, -4096)),
        "global_load_dword v0, v[2:3], off offset:-4096"
    );
    assert_eq!(outcome(load.clone().operand(Base, Sgpr(4))), "global_load_dword v0, v2, s[4:5]");
    assert_eq!(
        outcome(load.field(Field::Offset, 4096)),
        "global_load_dword cannot have 4096 in its Offset field"
    );
    let atomic = start(Target::Gfx1201, "flat_atomic_add_u32", &[(Address, Vgpr(2)), (Data0, Vgpr(4))]);
    assert_eq!(outcome(atomic.clone()), "flat_atomic_add_u32 v[2:3], v4");
    assert_eq!(
        outcome(atomic.operand(Dst, Vgpr(0)).field(Field::Return, 1)),
        "flat_atomic_add_u32 v0, v[2:3], v4 th:TH_ATOMIC_RETURN"
    );
}

#[test]
fn an_edit_keeps_its_encoding_while_it_can() {
    let long = add().field(Field::Clamp, 1).build().unwrap();
    assert_eq!(outcome(long.edit().without_field(Field::Clamp)), "v_add_f32_e64 v0, v1, v2");
    let short = start(Target::Gfx1201, "v_mov_b16", &[(Src0, Vgpr(1))])
        .half_operand(Dst, 2, Half::High)
        .build()
        .unwrap();
    assert_eq!(short.to_string(), "v_mov_b16_e32 v2.h, v1.l");
    let moved = short.edit().half_operand(Src0, 200, Half::High).build().unwrap();
    assert_eq!(moved.to_string(), "v_mov_b16_e64 v2.h, v200.h op_sel:[1,1]");
    assert_eq!(outcome(moved.edit().operand(Dst, Vgpr(3))), "v_mov_b16_e64 v3.l, v200.h op_sel:[1,0]");
}

#[test]
fn halves_pair_where_an_encoding_holds_both() {
    let pair = |target, first: u16, second: u16| {
        let half = |dst| {
            start(target, "v_dual_mov_b32", &[(Dst, Vgpr(dst)), (Src0, Sgpr(dst as u8))]).build().unwrap()
        };
        Instruction::pair(&half(first), &half(second)).map(|pair| (pair.to_string(), pair.size()))
    };
    assert_eq!(pair(Target::Gfx1201, 0, 3), Ok(("v_dual_mov_b32 v0, s0 :: v_dual_mov_b32 v3, s3".into(), 8)));
    assert_eq!(
        pair(Target::Gfx1250, 0, 2),
        Ok(("v_dual_mov_b32 v0, s0 :: v_dual_mov_b32 v2, s2".into(), 12))
    );
    assert_eq!(
        pair(Target::Gfx1201, 0, 2).unwrap_err().to_string(),
        "v_dual_mov_b32 and v_dual_mov_b32 cannot be issued as a pair"
    );
}

#[test]
fn every_opcode_is_found_by_its_name() {
    for target in Target::ALL {
        for opcode in rj_isa::opcodes(target) {
            assert!(rj_isa::Opcode::named(target, opcode.name()).any(|found| found == opcode), "{opcode:?}");
        }
    }
}

#[test]
fn renumbering_agrees_with_editing() {
    for opcode in Target::ALL.into_iter().flat_map(rj_isa::opcodes) {
        let sample = opcode.sample(opcode.target().default_wave_size(), 0);
        let Some(old) = sample.filter(|sample| sample.dual().is_none() && sample.name() != "exp") else {
            continue;
        };
        for (role, operand) in old.operands().filter(|(_, operand)| operand.half.is_none()) {
            let location = match operand.location {
                Location::Sgpr(_) => Location::Sgpr(80),
                Location::Vgpr(_) => Location::Vgpr(200),
                Location::Agpr(_) => Location::Agpr(200),
                _ => continue,
            };
            if let (Some(new), Ok(edited)) =
                (old.renumbered(role, location), old.edit().operand(role, location).build())
            {
                assert_eq!(new.to_string(), edited.to_string());
            }
        }
    }
}
