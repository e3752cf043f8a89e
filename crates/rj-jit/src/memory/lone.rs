//! Compiles an access for the case that only one lane is active.

use iced_x86::Code;
use iced_x86::Register::{CL, CX, EAX, ECX, R8, R9, RAX, RDI, RSI};

use super::{extend_offset, open};
use crate::assembler::{ACTIVE, Assembler, Condition, FRAME, Label, emit, indexed};
use crate::input::{Layout, Lone, Origin};
use crate::scalar;

pub fn lone(asm: &mut Assembler, layout: &Layout, access: &Lone, slow: Label) {
    let own = |plane: u32| indexed(FRAME, R9, 4, plane);
    emit!(asm, Popcnt_r64_rm64, RAX, ACTIVE);
    emit!(asm, Cmp_rm32_imm8, EAX, 1);
    asm.jump_if(Condition::NotEqual, slow);
    emit!(asm, Tzcnt_r64_rm64, R9, ACTIVE);
    match access.origin {
        Origin::Base(words) => scalar::load_pair(asm, RAX, words),
        Origin::HighHalves(plane) => {
            emit!(asm, Mov_r32_rm32, EAX, own(plane));
            emit!(asm, Shl_rm64_imm8, RAX, 32);
        }
    }
    extend_offset(asm, access.window, R8, own(access.offsets));
    emit!(asm, Lea_r64_m, R8, indexed(RAX, R8, 1, access.displacement as u32));
    open(asm, layout, access.window, access.bytes, access.stores, slow);
    emit!(asm, Cmp_r64_rm64, R8, RDI);
    asm.jump_if(Condition::Above, slow);
    let (load, store, part) = match access.bytes {
        1 => (Code::Movzx_r32_rm8, Code::Mov_rm8_r8, CL),
        2 => (Code::Movzx_r32_rm16, Code::Mov_rm16_r16, CX),
        _ => (Code::Mov_r32_rm32, Code::Mov_rm32_r32, ECX),
    };
    for (dword, &plane) in (0..).zip(&access.planes) {
        let place = indexed(RSI, R8, 1, 4 * dword);
        if access.stores {
            emit!(asm, Mov_r32_rm32, ECX, own(plane));
            asm.instruction(store, &[place, part.into()]);
        } else {
            asm.instruction(load, &[ECX.into(), place]);
            emit!(asm, Mov_rm32_r32, own(plane), ECX);
        }
    }
}
