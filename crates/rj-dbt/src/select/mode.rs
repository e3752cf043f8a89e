//! The instructions that read and write MODE and the other hardware registers.

use rj_code::Untranslatable;
use rj_isa::{Feature, Field, Format, Generation, Instruction, Role, Special};
use rj_lane::ir::Scalar;
use rj_lane::ops::PureOp::{And, ExtractU, Or, Shl, Shr, Xor};

use crate::code::{Arg, Code, Result};
use crate::lower::Val;
use crate::modes::Write;
use crate::rules::Rules;

const MODE: u32 = 1;
const APERTURES: u32 = 15;
const FLAT_SCRATCH: [u32; 2] = [20, 21];
const CLUSTER: u32 = 28;
/// The bit of gfx9's MODE that turns vector instructions off.
const VSKIP: u32 = 28;

/// Holds that bit. Only a trap handler has this register, so it gets a home elsewhere.
pub(super) fn skips_vectors() -> Arg {
    Arg::guest(Scalar::ttmp(11))
}

/// The immediate of `s_getreg` and `s_setreg` for some bits of MODE.
pub fn mode_field(offset: u32, width: u32) -> i32 {
    (MODE | offset << 6 | (width - 1) << 11) as i32
}

/// The register that `s_getreg` or `s_setreg` names, and the offset and the width of its field.
fn named_field(immediate: u32) -> (u32, u32, u32) {
    let offset = immediate >> 6 & 31;
    (immediate & 63, offset, ((immediate >> 11 & 31) + 1).min(32 - offset))
}

fn mask_of(offset: u32, width: u32) -> u32 {
    u32::MAX >> (32 - width) << offset
}

#[inline]
pub fn mode_write(instruction: &Instruction) -> Option<Write> {
    if !matches!(instruction.format(), Format::Sopk | Format::Sopp) {
        return None;
    }
    let immediate = || instruction.field(Field::Simm16).unwrap_or(0) as u32;
    let ((id, offset, width), value) = match instruction.name() {
        "s_round_mode" => ((MODE, 0, 4), Some(immediate())),
        "s_denorm_mode" => ((MODE, 4, 4), Some(immediate())),
        "s_setreg_b32" | "s_setreg_imm32_b32" => {
            let value = Arg::host(instruction.operand(Role::Src0)?.location, 1).as_constant();
            (named_field(immediate()), value.map(|bits| bits as u32))
        }
        _ => return None,
    };
    (id == MODE).then(|| Write { mask: mask_of(offset, width), bits: value.map(|bits| bits << offset) })
}

/// The bits that a kernel is translated for, and that gfx12 lacks.
fn fixed_bits(rules: &Rules) -> u32 {
    if rules.guest.generation() < Generation::Gfx12 { Rules::IEEE | Rules::DX10_CLAMP } else { 0 }
}

/// Gives false for any other instruction, and for those whose lane IR says enough.
pub(super) fn select(code: &mut Code, instruction: &Instruction) -> Result<bool> {
    if !matches!(instruction.format(), Format::Sopk | Format::Sopp | Format::Sopc) {
        return Ok(false);
    }
    let (name, immediate) = (instruction.name(), instruction.field(Field::Simm16).unwrap_or(0) as u32);
    let (id, offset, width) = named_field(immediate);
    let (guest, host) = (code.rules.guest.generation(), code.target().generation());
    let is_flat_scratch =
        FLAT_SCRATCH.contains(&id) && matches!(guest, Generation::Gfx10 | Generation::Gfx11);
    let operand = |code: &Code, role| code.operand(instruction, role).expect("the instruction has it");
    match name {
        "s_round_mode" | "s_denorm_mode" if code.host.has(name) => code.control(name, immediate as u16),
        "s_round_mode" | "s_denorm_mode" => {
            write_mode(code, (immediate & 15).into(), if name == "s_round_mode" { 0 } else { 4 }, 4)?
        }
        // Addressing is followed by dataflow, and applied to each instruction.
        "s_set_vgpr_msb" | "s_set_gpr_idx_off" => {}
        "s_setvskip" => {
            let bit = [operand(code, Role::Src0).into(), operand(code, Role::Src1).into(), 1.into()];
            let bit = code.pure(ExtractU, &bit);
            code.copy(skips_vectors(), bit.low_half());
        }
        "s_setreg_b32" | "s_setreg_imm32_b32" if id == MODE => {
            write_mode(code, operand(code, Role::Src0).into(), offset, width)?
        }
        // The rest locate scratch memory, which the prologue does, or tune the guest's own hardware.
        "s_setreg_b32" | "s_setreg_imm32_b32" => {}
        "s_getreg_b32" if is_flat_scratch => {
            return Err("the guest's scratch address means nothing on the host".into());
        }
        "s_getreg_b32" if id == CLUSTER && code.rules.guest.has(Feature::Clusters) => {
            code.copy(operand(code, Role::Dst), 0.into())
        }
        "s_getreg_b32" if id == APERTURES && guest < Generation::Gfx12 => {
            let [shared, private] =
                [Special::SharedBase, Special::PrivateBase].map(|base| code.aperture(base));
            let [shared, private] = [shared, private].map(|top| code.field(top, 16, 16));
            let shared = code.apply(Shl, shared, 16);
            let whole = code.apply(Or, shared, private);
            let part = if width == 32 { whole } else { code.field(whole, offset, width) };
            code.copy(operand(code, Role::Dst), part.low_half());
        }
        "s_getreg_b32" if id == MODE && guest != host && mask_of(offset, width) & !Rules::ARITHMETIC != 0 => {
            let own = code.compute(name, 1, &[], &[(Field::Simm16, mode_field(0, 32))]);
            let shared = code.apply(And, own, Rules::ARITHMETIC);
            let whole = code.apply(Or, shared, code.rules.mode.0 & fixed_bits(code.rules));
            let part = code.field(whole, offset, width.min(31));
            code.copy(operand(code, Role::Dst), part.low_half());
        }
        "s_getreg_b32" if id == MODE || guest == host && !code.differs(Feature::Clusters) => {
            code.emit(name, &[(Role::Dst, operand(code, Role::Dst))], &[(Field::Simm16, immediate as i32)])
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Writes the bits that mean the same on every target.
fn write_mode(code: &mut Code, value: Val, offset: u32, width: u32) -> Result<()> {
    let written = mask_of(offset, width);
    let fixed = written & fixed_bits(code.rules);
    let asked = code.apply(And, value, fixed >> offset);
    let changed = code.apply(Xor, asked, (code.rules.mode.0 & fixed) >> offset);
    if changed.as_constant().is_some_and(|bits| bits != 0) {
        return Err("it changes the IEEE or the clamp mode, which its kernel was translated for".into());
    }
    code.trap_if(changed, Untranslatable::Mode);
    if code.rules.guest.generation() == Generation::Gfx9 && written >> VSKIP & 1 != 0 {
        let bit = code.field(value, VSKIP - offset, 1);
        code.copy(skips_vectors(), bit.low_half());
    }
    for bits in [Rules::ROUNDING_AND_DENORMALS, Rules::FP16_OVERFLOW]
        .map(|bits| bits & written)
        .into_iter()
        .filter(|&bits| bits != 0)
    {
        let part = code.apply(Shr, value, bits.trailing_zeros() - offset).low_half();
        let name = if part.as_constant().is_some() { "s_setreg_imm32_b32" } else { "s_setreg_b32" };
        code.emit(
            name,
            &[(Role::Src0, part)],
            &[(Field::Simm16, mode_field(bits.trailing_zeros(), bits.count_ones()))],
        );
    }
    Ok(())
}
