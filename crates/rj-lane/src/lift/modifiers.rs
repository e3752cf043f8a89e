//! The operand forms that surround an operation: halves, SDWA, negation, scaling and clamping.

use rj_isa::{Field, Format, Generation, Half, Location, Role};

use super::lifter::Lifter;
use crate::typed::{Num, Val};

pub(super) const SOURCES: [Role; 3] = [Role::Src0, Role::Src1, Role::Src2];
/// The bit of `op_sel` that belongs to the destination.
const DESTINATION: usize = 3;

/// What a 16-bit result does to the other half of its register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OtherHalf {
    Kept,
    /// As the instructions that gfx9 inherited do; later targets keep it.
    ZeroedOnGfx9,
}

/// The offset and width that an SDWA selector names, unless that is the whole dword.
fn sdwa_part(selector: Option<i32>) -> Option<(u32, u32)> {
    match selector? as u32 {
        byte @ 0..4 => Some((8 * byte, 8)),
        word @ 4..6 => Some((16 * (word - 4), 16)),
        _ => None,
    }
}

impl<'a> Lifter<'a> {
    /// Which half of its register a 16-bit operand is. `op_sel_bit` is the operand's bit in `op_sel`.
    pub fn half_of(&self, role: Role, op_sel_bit: usize) -> u32 {
        match self.operand(role).and_then(|operand| operand.half) {
            Some(half) => (half == Half::High).into(),
            None => self.flag(Field::OpSel, op_sel_bit).into(),
        }
    }

    /// A source's bits after DPP and SDWA.
    pub fn source_bits(&self, index: usize, ty: Num) -> Val<'a> {
        let bits =
            if index == 0 && self.has_dpp() { self.dpp_source(ty) } else { self.bits(SOURCES[index], ty) };
        let selector =
            [Field::Src0Sel, Field::Src1Sel].get(index).and_then(|&field| self.instruction.field(field));
        match sdwa_part(selector) {
            Some((offset, width)) if ty.bits() < 64 => {
                let signed = self.flag(Field::Sext, index);
                bits.cast(if signed { Num::I32 } else { Num::U32 }).field(offset, width).raw()
            }
            _ => bits,
        }
    }

    /// A source as the operation sees it.
    pub fn source(&self, index: usize, ty: Num) -> Val<'a> {
        let bits = self.source_bits(index, ty);
        let value =
            if ty.bits() == 16 { bits.half(self.half_of(SOURCES[index], index), ty) } else { bits.cast(ty) };
        self.with_sign_modifiers(value, self.flag(Field::Abs, index), self.flag(Field::Neg, index))
    }

    pub fn sources<const N: usize>(&self, ty: Num) -> [Val<'a>; N] {
        std::array::from_fn(|index| self.source(index, ty))
    }

    pub fn with_sign_modifiers(&self, value: Val<'a>, abs: bool, neg: bool) -> Val<'a> {
        let value = if abs && value.ty.is_float() { value.abs() } else { value };
        if neg && value.ty.is_float() { -value } else { value }
    }

    /// The low (0) or high (1) element of a packed source.
    pub fn packed_source(&self, index: usize, element: u32, ty: Num) -> Val<'a> {
        let role = SOURCES[index];
        let (selectors, negations) =
            if element == 0 { (Field::OpSel, Field::Neg) } else { (Field::OpSelHi, Field::NegHi) };
        let is_vop3p = self.instruction.format() == Format::Vop3p;
        let location = self.operand(role).map(|operand| operand.location);
        // Outside VOP3P, gfx11 and later give an inline constant to both elements.
        let repeated = self.generation() >= Generation::Gfx11
            && matches!(location, Some(Location::Integer(_) | Location::Float(_)));
        let which =
            if is_vop3p { self.flag(selectors, index).into() } else { element * u32::from(!repeated) };
        let value = match ty.bits() {
            16 => self.source_bits(index, ty).half(which, ty),
            _ => self.dword(role, which).cast(ty),
        };
        let negated = self.flag(if is_vop3p { negations } else { Field::Neg }, index);
        if negated && matches!(ty, Num::U16 | Num::I16) {
            // The hardware flips the top bit, whatever the type.
            return (value ^ 0x8000).half(0, ty);
        }
        self.with_sign_modifiers(value, self.flag(Field::Abs, index), negated)
    }

    /// The destination's old value, for an instruction that accumulates into it.
    pub fn accumulator(&self, ty: Num) -> Val<'a> {
        let bits = self.bits(Role::Dst, ty);
        if ty.bits() == 16 { bits.half(self.half_of(Role::Dst, DESTINATION), ty) } else { bits.cast(ty) }
    }

    pub fn clamps(&self) -> bool {
        self.flag(Field::Clamp, 0)
    }

    /// A result after `omod` and `clamp`, which apply to floats.
    pub fn with_output_modifiers(&self, mut value: Val<'a>) -> Val<'a> {
        if !value.ty.is_float() {
            return value;
        }
        let mode = self.ir.mode.get();
        let ignores_omod = mode.ieee()
            || self.generation() < Generation::Gfx11 && !mode.flushes_outputs(value.ty.precision());
        if self.field(Field::Omod) != 0 && !ignores_omod {
            // The addition turns -0 into +0.
            value = (value * [1.0, 2.0, 4.0, 0.5][self.field(Field::Omod) as usize & 3]).flush() + 0.0;
        }
        match self.clamps() {
            true if mode.dx10_clamp() => value.clamp(0.0, 1.0),
            true => value.ordered(value).select(value.clamp(0.0, 1.0), value),
            false => value,
        }
    }

    /// Writes the operation's result. A 16-bit one keeps the other half of its register.
    pub fn set_result(&self, value: Val<'a>) {
        self.set_result_with(value, OtherHalf::Kept);
    }

    pub fn set_result_with(&self, value: Val<'a>, other_half: OtherHalf) {
        let value = self.with_output_modifiers(value);
        let in_vgpr = matches!(self.operand(Role::Dst).map(|dst| dst.location), Some(Location::Vgpr(_)));
        let half = self.half_of(Role::Dst, DESTINATION);
        let selector = self.instruction.field(Field::DstSel);
        let zeroes =
            other_half == OtherHalf::ZeroedOnGfx9 && self.generation() == Generation::Gfx9 && half == 0;
        let old = || self.dword(Role::Dst, 0);
        let bits = match (sdwa_part(selector), value.ty.bits()) {
            (Some((offset, width)), ..64) => match self.field(Field::DstUnused) {
                0 => value.raw().field(0, width) << offset,
                1 => value.cast(Num::I32).field(0, width) << offset,
                _ => old().insert(offset, width, value),
            },
            (_, 16) if zeroes || !in_vgpr || selector.is_some() => value.raw() & 0xffff,
            (_, 16) => old().insert(16 * half, 16, value),
            _ => value,
        };
        self.set_result_dwords(&bits.dwords());
    }

    /// Writes the destination, in the lanes that DPP allows.
    pub fn set_result_dwords(&self, dwords: &[Val<'a>]) {
        let Some(enabled) = self.dpp_enabled() else { return self.write(Role::Dst, dwords) };
        let merged: Vec<_> =
            (0..).zip(dwords).map(|(i, &new)| enabled.select(new, self.dword(Role::Dst, i))).collect();
        self.write(Role::Dst, &merged);
    }

    /// Writes a condition to a lane-mask operand, and returns that mask.
    pub fn set_mask(&self, role: Role, condition: Val<'a>) -> Val<'a> {
        let mask = self.active_mask(self.dpp_enabled().map_or(condition, |enabled| condition & enabled));
        self.write(role, &mask.dwords());
        mask
    }
}
