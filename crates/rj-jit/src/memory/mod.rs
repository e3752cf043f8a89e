//! Compiles the commonest memory accesses. Each jumps to `slow`, for a routine to make it, unless one
//! window holds all of it and its lanes lie as expected.

mod scattered;

use iced_x86::Register::{self, EAX, ECX, EDX, R8, R9, RAX, RCX, RDI, RDX, RSI};

pub use self::scattered::scattered;
use crate::assembler::{
    Assembler, CONTEXT, Condition, FRAME, Label, Operand, PASSED, at, emit, indexed, low,
};
use crate::input::{Check, Direction, Layout, Lines, Origin, Source, UniformLoad, Window, Word};
use crate::scalar;

/// The lanes that must be neighbours in memory, and their bytes.
const RUN: u32 = 8;
const RUN_BYTES: u32 = 4 * RUN;

/// Takes an address in R8. Leaves its offset in the window there, the window's memory in RSI, and in RDI
/// the last offset at which it holds `bytes`.
fn open(asm: &mut Assembler, layout: &Layout, window: Window, bytes: u32, writes: bool, slow: Label) {
    let (base, offset) = match window {
        Window::InContext(offset) => (CONTEXT, offset),
        Window::InTable(offset) => {
            emit!(asm, Mov_r64_rm64, RDX, at(CONTEXT, layout.windows));
            emit!(asm, Sub_r64_rm64, R8, at(RDX, offset + layout.window.start));
            if writes {
                emit!(asm, Cmp_rm8_imm8, at(RDX, offset + layout.window.writable), 0);
                asm.jump_if(Condition::Equal, slow);
            }
            (RDX, offset)
        }
    };
    emit!(asm, Mov_r64_rm64, RSI, at(base, offset + layout.window.host));
    emit!(asm, Mov_r64_rm64, RDI, at(base, offset + layout.window.len));
    emit!(asm, Sub_rm64_imm8, RDI, bytes as i32);
    asm.jump_if(Condition::Below, slow);
}

fn load_base(asm: &mut Assembler, words: [Word; 2]) {
    scalar::load_pair(asm, RAX, words);
    emit!(asm, Mov_r64_rm64, R8, RAX);
}

pub fn uniform_load(asm: &mut Assembler, layout: &Layout, load: &UniformLoad, slow: Label) {
    scalar::load_pair(asm, RAX, load.base);
    match load.offset {
        Word::Constant(0) => emit!(asm, Lea_r64_m, R8, at(RAX, load.displacement as u32)),
        offset => {
            scalar::load(asm, ECX, offset);
            emit!(asm, Lea_r64_m, R8, indexed(RAX, RCX, 1, load.displacement as u32));
        }
    }
    if load.ignores_low_bits {
        emit!(asm, And_rm64_imm8, R8, -4);
    }
    open(asm, layout, load.window, 4 * load.outputs.len() as u32, false, slow);
    emit!(asm, Cmp_r64_rm64, R8, RDI);
    asm.jump_if(Condition::Above, slow);
    for (dword, output) in (0..).zip(&load.outputs) {
        if let &Some(output) = output {
            emit!(asm, Mov_r32_rm32, EAX, indexed(RSI, R8, 1, 4 * dword));
            emit!(asm, Mov_rm32_r32, at(FRAME, output), EAX);
        }
    }
}

fn vector(number: u32) -> Register {
    Register::YMM0 + number
}

/// Checks that each run of lanes has consecutive dwords, and that all lanes agree on any high half.
fn check_runs(asm: &mut Assembler, lines: &Lines, runs: u32, slow: Label) {
    let [steps, high, differences, scratch] = [12, 13, 14, 15].map(vector);
    let bytes = asm.constant([0x0c08_0400, 0x1c18_1410, 0, 0]);
    emit!(asm, VEX_Vpmovzxbd_ymm_xmmm64, steps, bytes);
    if let Origin::HighHalves(plane) = lines.origin {
        emit!(asm, VEX_Vbroadcastss_ymm_m32, high, at(FRAME, plane));
    }
    for run in 0..runs {
        let (offsets, own) =
            (at(FRAME, lines.offsets + run * RUN_BYTES), if run == 0 { differences } else { scratch });
        emit!(asm, VEX_Vbroadcastss_ymm_m32, own, offsets);
        emit!(asm, VEX_Vpaddd_ymm_ymm_ymmm256, own, own, steps);
        emit!(asm, VEX_Vpxor_ymm_ymm_ymmm256, own, own, offsets);
        if run > 0 {
            emit!(asm, VEX_Vpor_ymm_ymm_ymmm256, differences, differences, scratch);
        }
        if let Origin::HighHalves(plane) = lines.origin {
            emit!(asm, VEX_Vpxor_ymm_ymm_ymmm256, scratch, high, at(FRAME, plane + run * RUN_BYTES));
            emit!(asm, VEX_Vpor_ymm_ymm_ymmm256, differences, differences, scratch);
        }
    }
    emit!(asm, VEX_Vptest_ymm_ymmm256, differences, differences);
    asm.jump_if(Condition::NotEqual, slow);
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

/// A store that goes the slow way half done is made again from the start, to the same effect.
pub fn lines(asm: &mut Assembler, layout: &Layout, lines: &Lines, lanes: u32, slow: Label) {
    let runs = lanes / RUN;
    match lines.check {
        Check::Make(number) => {
            emit!(asm, Btr_rm64_imm8, PASSED, i32::from(number));
            check_runs(asm, lines, runs, slow);
            emit!(asm, Bts_rm64_imm8, PASSED, i32::from(number));
        }
        Check::Reuse(number) => {
            emit!(asm, Bt_rm64_imm8, PASSED, i32::from(number));
            asm.jump_if(Condition::AboveOrEqual, slow);
        }
    }
    match lines.origin {
        Origin::Base([Word::Constant(0), Word::Constant(0)]) => {
            emit!(asm, Mov_rm64_imm32, R8, lines.displacement)
        }
        Origin::Base(words) => load_base(asm, words),
        Origin::HighHalves(plane) => {
            emit!(asm, Mov_r32_rm32, low(R8), at(FRAME, plane));
            emit!(asm, Shl_rm64_imm8, R8, 32);
        }
    }
    let is_private = matches!(lines.window, Window::InContext(_));
    if lines.displacement != 0
        && !matches!(lines.origin, Origin::Base([Word::Constant(0), Word::Constant(0)]))
    {
        emit!(asm, Add_rm64_imm32, R8, lines.displacement);
    }
    open(asm, layout, lines.window, RUN_BYTES, matches!(lines.direction, Direction::Store(_)), slow);
    if let Some(last_offset) = lines.last_offset {
        guess_ahead(asm, layout, lines, last_offset);
    }
    for run in 0..runs {
        emit!(asm, Mov_r32_rm32, EAX, at(FRAME, lines.offsets + run * RUN_BYTES));
        if !is_private {
            // Offsets that wrap around are not neighbours.
            emit!(asm, Cmp_rm32_imm8, EAX, -(RUN_BYTES as i32));
            asm.jump_if(Condition::Above, slow);
        }
        emit!(asm, Add_r64_rm64, RAX, R8);
        emit!(asm, Cmp_r64_rm64, RAX, RDI);
        asm.jump_if(Condition::Above, slow);
        let place = indexed(RSI, RAX, 1, 0);
        match lines.direction {
            Direction::Load(_) => emit!(asm, VEX_Vmovups_ymm_ymmm256, vector(run), place),
            Direction::Store(data) => {
                let data = run_of(asm, data, run);
                emit!(asm, VEX_Vmovups_ymm_ymmm256, vector(run), data);
                emit!(asm, VEX_Vmovups_ymmm256_ymm, place, vector(run));
            }
        }
        if lines.last_offset.is_some() && run % 2 == 0 {
            emit!(asm, Prefetcht1_m8, indexed(R9, RAX, 1, 0));
        }
    }
    // The output may be the plane of the offsets, which the slow way needs whole.
    if let Direction::Load(output) = lines.direction {
        (0..runs).for_each(|run| {
            emit!(asm, VEX_Vmovups_ymmm256_ymm, at(FRAME, output + run * RUN_BYTES), vector(run))
        });
    }
}

fn run_of(asm: &mut Assembler, plane: Source, run: u32) -> Operand {
    match plane {
        Source::Plane(offset) => at(FRAME, offset + run * RUN_BYTES),
        Source::Word(Word::Constant(value)) => asm.constant([value; 4]),
        Source::Table(address) => {
            asm.load_address(RCX, address);
            at(RCX, run * RUN_BYTES)
        }
        _ => unreachable!("a store's data is a plane"),
    }
}
