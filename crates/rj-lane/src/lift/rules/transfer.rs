//! What loads, stores and atomics do with their data, wherever their address points.

use rj_isa::{Field, Generation, Role};

use crate::ir::{Access, AccessKind, Atomic, Space};
use crate::lift::lifter::Lifter;
use crate::typed::Num::*;
use crate::typed::Val;

/// An address, as the arguments of its [`Space`].
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub space: Space,
    pub address: Vec<Val<'a>>,
    pub displacement: i32,
    pub is_scalar: bool,
}

impl<'a> Place<'a> {
    pub fn lds(offset: Val<'a>, displacement: u32) -> Self {
        Self { space: Space::Lds, address: vec![offset], displacement: displacement as i32, is_scalar: false }
    }

    pub fn access_in(
        &self,
        l: &Lifter<'a>,
        lanes: Val<'a>,
        kind: AccessKind,
        bytes: u8,
        data: &[Val<'a>],
    ) -> Vec<Val<'a>> {
        let bypasses_caches =
            [Field::Glc, Field::Dlc, Field::Scope].into_iter().any(|field| l.field(field) != 0);
        let coherent = match kind {
            AccessKind::Atomic(_) => l.operand(Role::Dst).is_some(),
            AccessKind::Load => bypasses_caches,
            AccessKind::Store => false,
        };
        let access = Access { kind, space: self.space, bytes, displacement: self.displacement, coherent };
        let args: Vec<_> = [lanes].iter().chain(&self.address).chain(data).map(|arg| arg.id).collect();
        let results = l.ir.builder().access(access, &args, self.is_scalar);
        results.into_iter().map(|result| l.ir.wrap(result, U32)).collect()
    }

    pub fn access(&self, l: &Lifter<'a>, kind: AccessKind, bytes: u8, data: &[Val<'a>]) -> Vec<Val<'a>> {
        let lanes = if self.is_scalar { l.ir.bits(l.ir.mask_type(), 1) } else { l.exec() };
        self.access_in(l, lanes, kind, bytes, data)
    }

    /// Returns the old value. `data` holds the dwords of each operand in turn.
    pub fn atomic(&self, l: &Lifter<'a>, atomic: Atomic, data: &[Val<'a>]) -> Vec<Val<'a>> {
        let dwords = if atomic.wide { 2 } else { 1 };
        if data.len() != dwords * atomic.operands() {
            return vec![l.refuse("data of an unexpected size")];
        }
        self.access(l, AccessKind::Atomic(atomic), 4 * dwords as u8, data)
    }
}

/// How much a load or store moves, and how that sits in registers.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub bytes: u8,
    signed: bool,
    /// The half of the register that a `d16` form uses.
    half: Option<u32>,
}

impl Shape {
    /// Reads the parts of a mnemonic that give the shape, in the spelling of any generation.
    pub fn of(name: &str) -> Self {
        let mut shape = Self { bytes: 4, signed: false, half: None };
        for part in name.split('_') {
            (shape.bytes, shape.signed) = match part {
                "byte" | "ubyte" | "u8" | "b8" => (1, false),
                "sbyte" | "i8" => (1, true),
                "short" | "ushort" | "u16" | "b16" => (2, false),
                "sshort" | "i16" => (2, true),
                "dwordx2" | "b64" => (8, false),
                "dwordx3" | "b96" => (12, false),
                "dwordx4" | "b128" => (16, false),
                "dwordx8" | "b256" => (32, false),
                "dwordx16" | "b512" => (64, false),
                "d16" | "hi" => {
                    shape.half = Some((part == "hi").into());
                    continue;
                }
                _ => continue,
            };
        }
        shape
    }

    /// The loaded dwords, with a narrow value extended.
    pub fn fetch<'a>(self, l: &Lifter<'a>, place: &Place<'a>) -> Vec<Val<'a>> {
        let dwords = place.access(l, AccessKind::Load, self.bytes, &[]);
        if self.signed { vec![dwords[0].cast(I32).field(0, 8 * u32::from(self.bytes))] } else { dwords }
    }

    pub fn load<'a>(self, l: &Lifter<'a>, place: &Place<'a>) {
        let dwords = self.fetch(l, place);
        let Some(half) = self.half else { return l.write(Role::Dst, &dwords) };
        // With ECC on its registers, as every CDNA part has, a load writes the whole of one.
        let old = if l.generation() == Generation::Gfx9 { l.ir.u32(0) } else { l.dword(Role::Dst, 0) };
        l.write(Role::Dst, &[old.insert(16 * half, 16, dwords[0])]);
    }

    pub fn store<'a>(self, l: &Lifter<'a>, place: &Place<'a>, role: Role) {
        let mut dwords: Vec<Val> = (0..self.bytes.div_ceil(4)).map(|i| l.dword(role, i.into())).collect();
        if self.half == Some(1) {
            dwords[0] = dwords[0] >> 16;
        }
        place.access(l, AccessKind::Store, self.bytes, &dwords);
    }
}
