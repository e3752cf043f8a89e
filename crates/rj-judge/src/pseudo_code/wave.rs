//! Binds the names in the pseudo-code to the registers and memory of one wave.

use rj_isa::{Field, Instruction, Location, Operand, Role, WaveSize};

use super::evaluate::{Base, Evaluator};
use super::manual::{Entry, Manuals};
use super::memory;
use super::syntax::Statement;
use super::value::{FloatMode, Type, Value};
use crate::trial::{self, EXEC, M0, Registers, SCC, VCC};

/// Some dwords of [`Registers`].
#[derive(Clone, Copy)]
pub struct Cells {
    pub first: usize,
    pub stride: usize,
    pub dwords: u32,
}

impl Cells {
    pub fn vgpr(number: usize, lane: usize) -> Result<Self, String> {
        let cells = Self { first: trial::vgpr(number, lane), stride: 64, dwords: 1 };
        (number < trial::VGPRS && lane < 64).then_some(cells).ok_or_else(|| "too many registers".into())
    }
}

pub struct Wave<'a> {
    pub manuals: Manuals,
    pub mode: FloatMode,
    ieee: bool,
    instruction: Instruction,
    entry: &'static Entry,
    before: &'a [u32],
    pub registers: Registers,
    /// For each dword, the bits that may have any value.
    pub open: Vec<u32>,
    lane: usize,
}

impl<'a> Wave<'a> {
    pub fn new(
        instruction: Instruction,
        entry: &'static Entry,
        mode: FloatMode,
        ieee: bool,
        before: &'a [u32],
    ) -> Self {
        let (manuals, registers, open) =
            (Manuals::of(instruction.target()), before.to_vec(), vec![0; before.len()]);
        Self { manuals, mode, ieee, instruction, entry, before, registers, open, lane: 0 }
    }

    /// Runs `programs` once for each active lane, or once if they speak of the whole wave.
    pub fn execute(&mut self, programs: &[&'static [Statement]]) -> Result<(), String> {
        let name = self.instruction.name();
        if name.starts_with("s_") || self.entry.numbers_registers && !self.entry.text.contains("laneId") {
            return Evaluator::run(self, programs);
        }
        // The lane masks that an instruction writes are clear for inactive lanes.
        let masks =
            [Role::Dst, Role::CarryOut].map(|role| self.cells(role).filter(|cells| cells.stride == 1));
        let exec = name.starts_with("v_cmpx").then(|| self.mask(EXEC));
        for cells in masks.into_iter().chain([exec]).flatten() {
            self.write(cells, None, Value::truth(false));
        }
        let active = trial::pair(self.before, EXEC);
        (0..self.instruction.wave_size().lanes()).filter(|lane| active >> lane & 1 != 0).try_for_each(
            |lane| {
                self.lane = lane;
                Evaluator::run(self, programs)
            },
        )
    }

    fn mask(&self, first: usize) -> Cells {
        Cells { first, stride: 1, dwords: self.instruction.wave_size().lanes() as u32 / 32 }
    }

    fn cells(&self, role: Role) -> Option<Cells> {
        let operand = self.instruction.operand(role)?;
        let (first, stride) = trial::locate(operand, self.lane)?;
        Some(Cells { first, stride, dwords: operand.dwords.into() })
    }

    fn operand(&self, role: Role) -> Base {
        self.cells(role).map_or(Base::Discarded, Base::Cells)
    }

    fn field(&self, field: Field) -> i128 {
        self.instruction.field(field).unwrap_or(0).into()
    }

    fn literal(&self, role: Role) -> Option<u32> {
        match self.instruction.operand(role)?.location {
            Location::Literal(bits) => Some(bits),
            _ => None,
        }
    }

    /// The literal, or else the 16-bit immediate.
    fn immediate(&self) -> Base {
        let literal = [Role::Src1, Role::Src2].into_iter().find_map(|role| self.literal(role));
        Base::Constant(Value::new(literal.map_or(self.field(Field::Simm16), i128::from), Type::bits(32)))
    }

    /// The pseudo-code does not count a literal among the sources.
    pub fn source(&self, index: usize) -> Base {
        let mut roles =
            [Role::Src0, Role::Src1, Role::Src2].into_iter().filter(|&role| self.literal(role).is_none());
        roles.nth(index).and_then(|role| self.cells(role)).map_or_else(|| self.immediate(), Base::Cells)
    }

    pub fn resolve(&self, name: &str) -> Option<Base> {
        let constant = |bits: i128, width| Base::Constant(Value::new(bits, Type::bits(width)));
        let float = |number: f64, width| Base::Constant(Value::from_f64(number, Type::float(width)));
        let scalar = |first, dwords| Base::Cells(Cells { first, stride: 1, dwords });
        let number = |role| match self.instruction.operand(role) {
            Some(Operand { location: Location::Vgpr(number), .. }) => Some(constant(number.into(), 32)),
            Some(Operand { location: Location::Sgpr(number), .. }) => Some(constant(number.into(), 32)),
            _ => None,
        };
        let offset_byte = |field, shift: u32| {
            constant(self.instruction.field(field).map_or(self.field(Field::Offset) >> shift, i128::from), 8)
        };
        let is_wave32 = || self.instruction.wave_size() == WaveSize::Wave32;
        Some(match name {
            "S0" => self.source(0),
            "S1" => self.source(1),
            "S2" => self.source(2),
            "S" => Base::Sources,
            "D0" | "D" | "RETURN_DATA" => self.operand(Role::Dst),
            "D1" => Base::Carry(self.mask(VCC)),
            "VCC" if self.instruction.name().starts_with("v_div_") => Base::Carry(self.mask(VCC)),
            "VCC" => Base::Carry(self.cells(Role::Src2).unwrap_or(self.mask(VCC))),
            "SCC" => scalar(SCC, 1),
            "M0" => scalar(M0, 1),
            "EXEC" => scalar(EXEC, 2),
            "EXEC_LO" => scalar(EXEC, 1),
            "SIMM16" | "SIMM32" => self.immediate(),
            "laneId" | "laneID" => constant(self.lane as i128, 32),
            "WAVE32" | "wave32" => constant(is_wave32().into(), 1),
            "WAVE64" => constant((!is_wave32()).into(), 1),
            "WAVE_MODE.IEEE" => constant(self.ieee.into(), 1),
            "TRAPSTS.INVALID" => Base::Discarded,

            "SGPR" => Base::Sgprs,
            "VGPR" => Base::Vgprs(None),
            "SRC0" => number(Role::Src0)?,
            "SRC1" => number(Role::Src1)?,
            "DST" | "VDST" => number(Role::Dst)?,
            "ADDR" if self.entry.numbers_registers => number(Role::Address)?,
            "DATA0" if self.entry.numbers_registers => number(Role::Data0)?,

            "MEM" => Base::Memory,
            "ADDR" | "ADDR_BASE" => Base::Constant(self.address()),
            "SGPR_ADDR" => constant(0, 64),
            "OFFSET" | "INST_OFFSET" => constant(self.field(Field::Offset), 16),
            "OFFSET0" => offset_byte(Field::Offset0, 0),
            "OFFSET1" => offset_byte(Field::Offset1, 8),
            "VDATA" | "SDATA" if self.cells(Role::Data0).is_none() => self.operand(Role::Dst),
            "VDATA" | "SDATA" | "DATA" | "DATA0" => self.operand(Role::Data0),
            "DATA2" => self.operand(Role::Data1),

            "OPSEL" => constant(self.field(Field::OpSel), 4),
            "OPSEL_HI" => constant(self.field(Field::OpSelHi), 3),
            "NEG" => constant(self.field(Field::Neg), 3),
            "INST.NEG" => constant(self.field(Field::BitOp), 3),
            "INST.ABS" => constant(self.field(Field::BitOp) >> 3, 3),
            "INST.OMOD" => constant(self.field(Field::BitOp) >> 6, 2),

            "INF" | "OVERFLOW_F32" | "OVERFLOW_F64" => float(f64::INFINITY, 64),
            "UNDERFLOW_F32" | "UNDERFLOW_F64" => float(0.0, 64),
            "NAN" => float(f64::NAN, 64),
            "MAX_FLOAT_F32" => float(f32::MAX.into(), 32),
            "ROUND_NEAREST_EVEN" => constant(0, 32),
            "ROUND_TOWARD_ZERO" => constant(3, 32),
            _ => return None,
        })
    }

    /// The lane's address within the trial's memory, with the offset unless the text adds that itself.
    pub fn address(&self) -> Value {
        let offset = if self.entry.adds_offset { 0 } else { self.field(Field::Offset) };
        Value::new(
            memory::lane_address(&self.instruction, self.before, self.lane) as i128 + offset,
            Type::bits(32),
        )
    }

    /// The cells that hold a byte of memory, and its first bit among them.
    pub fn memory(&self, address: usize) -> Result<(Cells, u32), String> {
        let first = Cells::vgpr(memory::FIRST_VGPR, address / memory::LANE_BYTES)?;
        Ok((
            Cells { dwords: memory::LANE_BYTES as u32 / 4, ..first },
            8 * (address % memory::LANE_BYTES) as u32,
        ))
    }

    pub fn read_earlier(&self, cells: Cells) -> Value {
        Value::new(trial::pair(self.before, cells.first).into(), Type::bits(32 * cells.dwords))
    }

    /// The places of the up to four dwords from bit `low` on, each with its first bit from there.
    fn window(cells: Cells, low: u32) -> impl Iterator<Item = (usize, u32)> {
        (low / 32..cells.dwords)
            .zip([0, 32, 64, 96])
            .map(move |(dword, at)| (cells.first + dword as usize * cells.stride, at))
    }

    pub fn read(&self, cells: Cells, part: Option<(u32, Type)>) -> Value {
        let (low, ty) = part.unwrap_or((0, Type::bits(32 * cells.dwords.min(4))));
        let mut value = Value::new(0, Type::bits(128));
        for (cell, at) in Self::window(cells, low) {
            value.bits |= i128::from(self.registers[cell]) << at;
            value.open |= u128::from(self.open[cell]) << at;
        }
        value.field(low % 32, ty)
    }

    /// Writes `value` from bit `low` on, or else as all of the cells.
    pub fn write(&mut self, cells: Cells, low: Option<u32>, value: Value) {
        let dwords = match low {
            Some(low) => self.read(cells, Some((low & !31, Type::bits(128)))).with_field(low % 32, value),
            None => value,
        };
        for (cell, at) in Self::window(cells, low.unwrap_or(0)) {
            (self.registers[cell], self.open[cell]) =
                ((dwords.bits >> at) as u32, (dwords.open >> at) as u32);
        }
    }

    pub fn write_carry(&mut self, carry: bool) {
        if let Some(cells) = self.cells(Role::CarryOut) {
            self.write(cells, Some(self.lane as u32), Value::truth(carry));
        }
    }
}
