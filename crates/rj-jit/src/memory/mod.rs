//! Compiles the commonest memory accesses. Each jumps to `slow`, for a routine to make it, unless one
//! window holds all of it and its lanes lie as expected.

mod lines;
mod lone;
mod scattered;

use iced_x86::Register::{self, EAX, ECX, R8, RAX, RCX, RDI, RDX, RSI};

pub use self::lines::lines;
pub use self::lone::lone;
pub use self::scattered::scattered;
use crate::assembler::{Assembler, CONTEXT, Condition, FRAME, Label, Operand, at, emit, indexed, low};
use crate::input::{Layout, UniformLoad, Window, Word};
use crate::scalar;

/// The lanes that move at a time, and their bytes.
const GROUP: u32 = 8;
const GROUP_BYTES: u32 = 4 * GROUP;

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
    emit!(asm, Sub_rm64_imm32, RDI, bytes as i32);
    asm.jump_if(Condition::Below, slow);
}

/// An offset into private memory may be negative, with a displacement that makes up for it.
fn extend_offset(asm: &mut Assembler, window: Window, register: Register, offset: Operand) {
    match window {
        Window::InContext(_) => emit!(asm, Movsxd_r64_rm32, register, offset),
        Window::InTable(_) => emit!(asm, Mov_r32_rm32, low(register), offset),
    }
}

pub fn uniform_load(asm: &mut Assembler, layout: &Layout, load: &UniformLoad, slow: Label) {
    scalar::load_pair(asm, RAX, load.base);
    match load.offset {
        Word::Constant(0) => emit!(asm, Lea_r64_m, R8, at(RAX, load.displacement as u32)),
        offset => {
            scalar::load(asm, ECX, offset);
            extend_offset(asm, load.window, RCX, ECX.into());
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
