//! What a target's tables say that it can do, asked once and remembered.

mod accesses;
mod equivalent;
mod form;

use std::cell::RefCell;
use std::rc::Rc;

pub use accesses::is_ordinary_access;
pub use form::{Form, Kind};
use rj_isa::{Builder, Field, Half, Instruction, Location, Opcode, Role, Special, Target, Variant, WaveSize};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::code::Arg;

pub type Fields = SmallVec<[(Field, i32); 3]>;
type Memo<K, V> = RefCell<FxHashMap<K, V>>;

/// Text that lives for ever, by its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Interned(usize, usize);

impl Interned {
    fn of(text: &'static str) -> Self {
        Self(text.as_ptr().addr(), text.len())
    }
}

fn remember<K: Eq + std::hash::Hash, V: Clone>(memo: &Memo<K, V>, key: K, make: impl FnOnce(&K) -> V) -> V {
    if let Some(value) = memo.borrow().get(&key) {
        return value.clone();
    }
    let value = make(&key);
    memo.borrow_mut().insert(key, value.clone());
    value
}

/// The host, in one wave size.
pub struct Machine {
    pub target: Target,
    pub wave: WaveSize,
    names: Memo<Interned, Option<&'static str>>,
    encodings: Memo<Interned, Rc<[Encoding]>>,
    forms: form::Forms,
    equivalents: equivalent::Equivalents,
    accesses: accesses::Accesses,
}

/// The bit of `OpSel` that names an operand's half.
fn half_bit(role: Role) -> i32 {
    match role {
        Role::Src0 => 1,
        Role::Src1 => 2,
        Role::Src2 => 4,
        Role::Dst => 8,
        _ => 0,
    }
}

/// An instruction's fields, with the halves of its true16 operands in `OpSel`.
pub fn fields_of(instruction: &Instruction) -> Fields {
    let has_default = |field| {
        matches!(field, Field::OpSelHi | Field::Simm16 | Field::Format) || VARIANT_FIELDS.contains(&field)
    };
    let mut fields: Fields =
        instruction.fields().filter(|&(field, value)| value != 0 || has_default(field)).collect();
    let high = instruction.operands().filter(|(_, operand)| operand.half == Some(Half::High));
    let halves = high.fold(0, |bits, (role, _)| bits | half_bit(role));
    match fields.iter_mut().find(|field| field.0 == Field::OpSel) {
        Some(field) => field.1 |= halves,
        None => fields.extend((halves != 0).then_some((Field::OpSel, halves))),
    }
    fields
}

/// Those of DPP and SDWA in which zero is not the default.
const VARIANT_FIELDS: [Field; 8] = {
    use Field::*;
    [DppCtrl, Dpp8, RowMask, BankMask, DstSel, DstUnused, Src0Sel, Src1Sel]
};

/// The fields with one value in place of every offset and immediate, which decide nothing about the form.
fn typical(fields: &[(Field, i32)]) -> Fields {
    let is_number = |field| matches!(field, Field::Offset | Field::Offset0 | Field::Offset1 | Field::Simm16);
    fields
        .iter()
        .map(|&(field, value)| (field, if is_number(field) && value != 0 { 4 } else { value }))
        .collect()
}

/// The value of a 32-bit literal as a 64-bit operand of the instruction with this name.
pub fn widen_literal(name: &str, bits: u32) -> u64 {
    match name {
        _ if name.contains("f64") => u64::from(bits) << 32,
        _ if name.contains("i64") => bits as i32 as u64,
        _ => bits.into(),
    }
}

/// One opcode, with what its plainest instance shows.
struct Encoding {
    sample: Instruction,
    fields: SmallVec<[(Field, i32); 8]>,
    /// The bits of `OpSel` whose operands name their own halves.
    halves: i32,
}

impl Encoding {
    fn new(opcode: Opcode, wave: WaveSize) -> Option<Self> {
        let whole = opcode.sample(wave, 0)?;
        let sample = whole
            .dual()
            .map_or(Some(whole), |halves| halves.into_iter().find(|half| half.opcode() == opcode))?;
        let halves = sample.operands().filter(|(_, operand)| operand.half.is_some());
        Some(Self {
            sample,
            fields: sample.fields().collect(),
            halves: halves.fold(0, |bits, (role, _)| bits | half_bit(role)),
        })
    }

    fn encode(&self, operands: &[(Role, Location)], fields: &[(Field, i32)]) -> Option<Instruction> {
        let variant = fields.iter().find_map(|field| match field.0 {
            Field::DppCtrl => Some(Variant::Dpp16),
            Field::Dpp8 => Some(Variant::Dpp8),
            Field::Src0Sel => Some(Variant::Sdwa),
            _ => None,
        });
        if variant.unwrap_or(Variant::Plain) != self.sample.opcode().variant() {
            return None;
        }
        let (mut builder, mut halves) =
            (Builder::for_opcode(self.sample.opcode(), self.sample.wave_size()), 0);
        for &(field, value) in fields {
            if field == Field::OpSel {
                halves = value & self.halves;
                let is_vgpr = |bit| {
                    operands
                        .iter()
                        .any(|&(role, at)| half_bit(role) == bit && matches!(at, Location::Vgpr(_)))
                };
                if value == halves && [1, 2, 4, 8].into_iter().all(|bit| value & bit == 0 || is_vgpr(bit)) {
                    continue;
                }
            }
            // Some encodings have room for a field that the hardware ignores in this opcode.
            match self.fields.iter().find(|has| has.0 == field) {
                Some(&(_, 0)) if value == 0 => {}
                Some(_) => builder = builder.field(field, value),
                None if value == 0 || self.sample.field(field) == Some(value) => {}
                None => return None,
            }
        }
        for &(role, location) in operands {
            builder = match location {
                Location::Vgpr(index) if halves & half_bit(role) != 0 => {
                    builder.half_operand(role, index, Half::High)
                }
                _ => builder.operand(role, location),
            };
        }
        builder.build().ok()
    }
}

impl Machine {
    pub fn new(target: Target, wave: WaveSize) -> Self {
        Self {
            target,
            wave,
            names: Memo::default(),
            encodings: Memo::default(),
            forms: Memo::default(),
            equivalents: equivalent::Equivalents::default(),
            accesses: accesses::Accesses::default(),
        }
    }

    pub fn mask_dwords(&self) -> u8 {
        (self.wave.lanes() / 32) as u8
    }

    pub fn exec(&self) -> Arg {
        Arg::host(Location::Special(Special::ExecLo), self.mask_dwords())
    }

    /// The first of some mnemonics that it has; see [`crate::code::Code::emit`].
    pub fn name(&self, names: &'static str) -> Option<&'static str> {
        remember(&self.names, Interned::of(names), |_| {
            let spelt = names.replace('*', &self.wave.lanes().to_string());
            let mut opcodes = spelt.split('|').flat_map(|name| Opcode::named(self.target, name));
            opcodes.find(|opcode| opcode.exists_in(self.wave)).map(Opcode::name)
        })
    }

    pub fn has(&self, names: &'static str) -> bool {
        self.name(names).is_some()
    }

    fn encodings(&self, name: &'static str) -> Rc<[Encoding]> {
        remember(&self.encodings, Interned::of(name), |_| {
            let opcodes = Opcode::named(self.target, name).filter(|opcode| !opcode.is_alias());
            opcodes.filter_map(|opcode| Encoding::new(opcode, self.wave)).collect()
        })
    }

    /// The shortest instruction with these operands, which must be legal together.
    pub fn encode(
        &self,
        name: &'static str,
        operands: &[(Role, Location)],
        fields: &[(Field, i32)],
    ) -> Option<Instruction> {
        self.encodings(name).iter().find_map(|encoding| encoding.encode(operands, fields))
    }
}
