//! Compiles an access for the case that neighbouring lanes have neighbouring dwords.

use iced_x86::Register::{EAX, EDX, R8, R9, RAX, RCX, RDI, RDX, RSI};

use super::{GROUP, GROUP_BYTES, extend_offset, open, vector};
use crate::assembler::{
    Assembler, CONTEXT, Condition, FRAME, Label, Operand, PASSED, at, emit, indexed, low,
};
use crate::input::{Check, Direction, Layout, Lines, Origin, Source, Window, Word};
use crate::scalar;

/// Checks that each run of lanes has consecutive dwords, and that all lanes agree on any high half.
fn check_runs(asm: &mut Assembler, lines: &Lines, lanes: u32, slow: Label) {
    let [expected, steps, high, differences, scratch] = [11, 12, 13, 14, 15].map(vector);
    let bytes = asm.constant([0x0c08_0400, 0x1c18_1410, 0, 0]);
    emit!(asm, VEX_Vpmovzxbd_ymm_xmmm64, steps, bytes);
    if let Origin::HighHalves(plane) = lines.origin {
        emit!(asm, VEX_Vbroadcastss_ymm_m32, high, at(FRAME, plane));
    }
    for lane in (0..lanes).step_by(GROUP as usize) {
        let offsets = at(FRAME, lines.offsets + 4 * lane);
        if lane % lines.run == 0 {
            emit!(asm, VEX_Vbroadcastss_ymm_m32, expected, offsets);
            emit!(asm, VEX_Vpaddd_ymm_ymm_ymmm256, expected, expected, steps);
        } else {
            let next = asm.constant([GROUP_BYTES; 4]);
            emit!(asm, VEX_Vpaddd_ymm_ymm_ymmm256, expected, expected, next);
        }
        emit!(
            asm,
            VEX_Vpxor_ymm_ymm_ymmm256,
            if lane == 0 { differences } else { scratch },
            expected,
            offsets
        );
        if lane > 0 {
            emit!(asm, VEX_Vpor_ymm_ymm_ymmm256, differences, differences, scratch);
        }
        if let Origin::HighHalves(plane) = lines.origin {
            emit!(asm, VEX_Vpxor_ymm_ymm_ymmm256, scratch, high, at(FRAME, plane + 4 * lane));
            emit!(asm, VEX_Vpor_ymm_ymm_ymmm256, differences, differences, scratch);
        }
    }
    emit!(asm, VEX_Vptest_ymm_ymmm256, differences, differences);
    asm.jump_if(Condition::NotEqual, slow);
}

/// Leaves in R8 the address that the offsets count from.
fn find_origin(asm: &mut Assembler, lines: &Lines) {
    match lines.origin {
        Origin::Base([Word::Constant(0), Word::Constant(0)]) => {
            return emit!(asm, Mov_rm64_imm32, R8, lines.displacement);
        }
        Origin::Base(words) => scalar::load_pair(asm, RAX, words),
        Origin::HighHalves(plane) => {
            emit!(asm, Mov_r32_rm32, EAX, at(FRAME, plane));
            emit!(asm, Shl_rm64_imm8, RAX, 32);
        }
    }
    emit!(asm, Lea_r64_m, R8, at(RAX, lines.displacement as u32));
}

/// Leaves in R9 where the window's memory would be if the access had already moved on a few times.
fn guess_ahead(asm: &mut Assembler, layout: &Layout, lines: &Lines, last_offset: u32) {
    emit!(asm, Mov_r64_rm64, RCX, at(CONTEXT, layout.strides));
    emit!(asm, Mov_r32_rm32, EAX, at(FRAME, lines.offsets));
    emit!(asm, Add_r32_rm32, EAX, low(R8));
    emit!(asm, Mov_r32_rm32, EDX, EAX);
    emit!(asm, Sub_r32_rm32, EDX, at(RCX, last_offset));
    emit!(asm, Mov_rm32_r32, at(RCX, last_offset), EAX);
    emit!(asm, Movsxd_r64_rm32, RDX, EDX);
    emit!(asm, Lea_r64_m, R9, indexed(RSI, RDX, lines.strides_ahead.into(), 0));
}

/// Leaves in RAX the offset in the window of the run that starts at `lane`.
fn find_run(asm: &mut Assembler, lines: &Lines, lane: u32, slow: Label) {
    extend_offset(asm, lines.window, RAX, at(FRAME, lines.offsets + 4 * lane));
    if !matches!(lines.window, Window::InContext(_)) {
        // Offsets that wrap around are not neighbours.
        emit!(asm, Cmp_rm32_imm8, EAX, -4 * lines.run as i32);
        asm.jump_if(Condition::Above, slow);
    }
    emit!(asm, Add_r64_rm64, RAX, R8);
    emit!(asm, Cmp_r64_rm64, RAX, RDI);
    asm.jump_if(Condition::Above, slow);
}

/// A store that goes the slow way half done is made again from the start, to the same effect.
pub fn lines(asm: &mut Assembler, layout: &Layout, lines: &Lines, lanes: u32, slow: Label) {
    match lines.check {
        Check::Make(number) => {
            emit!(asm, Btr_rm64_imm8, PASSED, i32::from(number));
            check_runs(asm, lines, lanes, slow);
            emit!(asm, Bts_rm64_imm8, PASSED, i32::from(number));
        }
        Check::Reuse(number) => {
            emit!(asm, Bt_rm64_imm8, PASSED, i32::from(number));
            asm.jump_if(Condition::AboveOrEqual, slow);
        }
    }
    find_origin(asm, lines);
    open(asm, layout, lines.window, 4 * lines.run, matches!(lines.direction, Direction::Store(_)), slow);
    if let Some(last_offset) = lines.last_offset {
        guess_ahead(asm, layout, lines, last_offset);
    }
    let groups = (0..lanes).step_by(GROUP as usize).map(|lane| (lane, vector(lane / GROUP)));
    for (lane, register) in groups.clone() {
        let into_run = 4 * (lane % lines.run);
        if into_run == 0 {
            find_run(asm, lines, lane, slow);
        }
        let place = indexed(RSI, RAX, 1, into_run);
        match lines.direction {
            Direction::Load(_) => emit!(asm, VEX_Vmovups_ymm_ymmm256, register, place),
            Direction::Store(data) => {
                let data = group_of(asm, data, lane);
                emit!(asm, VEX_Vmovups_ymm_ymmm256, register, data);
                emit!(asm, VEX_Vmovups_ymmm256_ymm, place, register);
            }
        }
        if lines.last_offset.is_some() && lane % (2 * GROUP) == 0 {
            emit!(asm, Prefetcht1_m8, indexed(R9, RAX, 1, into_run));
        }
    }
    // The output may be the plane of the offsets, which the slow way needs whole.
    if let Direction::Load(output) = lines.direction {
        groups.for_each(|(lane, register)| {
            emit!(asm, VEX_Vmovups_ymmm256_ymm, at(FRAME, output + 4 * lane), register)
        });
    }
}

fn group_of(asm: &mut Assembler, plane: Source, lane: u32) -> Operand {
    match plane {
        Source::Plane(offset) => at(FRAME, offset + 4 * lane),
        Source::Word(Word::Constant(value)) => asm.constant([value; 4]),
        Source::Table(address) => {
            asm.load_address(RCX, address);
            at(RCX, 4 * lane)
        }
        _ => unreachable!("a store's data is a plane"),
    }
}
