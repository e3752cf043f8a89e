//! Gives a rule the registers and constants of the instruction that it lifts.

use std::cell::{Cell, RefCell};
use std::f64::consts::TAU;

use rj_isa::{
    Feature, Field, Format, Generation, InlineFloat, Instruction, Location, Operand, Role, Special,
};

use super::Environment;
use super::trace::{Log, Touch};
use crate::ir::{Exit, Helper, Lanes, Register, Scalar};
use crate::typed::{Ir, Num, Val};
use crate::{LANE_SCRATCH_APERTURE, LDS_APERTURE, Mode, SCRATCH_APERTURE};

/// A register write, held back until the instruction has read all that it needs.
struct PendingWrite<'a> {
    register: Register,
    role: Option<Role>,
    value: Val<'a>,
    lanes: Lanes,
    /// Added to the register's number.
    index: Option<Val<'a>>,
}

pub(super) struct Lifter<'a> {
    pub ir: &'a Ir,
    pub environment: &'a Environment,
    pub instruction: Instruction,
    /// The address of the following instruction.
    pub next: u64,
    /// The lanes in which operands are right, unless a rule says otherwise.
    read_lanes: Cell<Lanes>,
    writes: RefCell<Vec<PendingWrite<'a>>>,
    outcome: RefCell<Result<Option<Exit>, String>>,
    log: Option<&'a Log>,
}

/// Whether `s_set_gpr_idx_on` applies to this instruction.
pub(super) fn uses_gpr_indexing(instruction: &Instruction, mode: Mode) -> bool {
    mode.0 & Mode::GPR_INDEXING != 0
        && instruction.target().generation() == Generation::Gfx9
        && matches!(
            instruction.format(),
            Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p
        )
}

impl<'a> Lifter<'a> {
    pub fn new(
        ir: &'a Ir,
        environment: &'a Environment,
        instruction: Instruction,
        next: u64,
        log: Option<&'a Log>,
    ) -> Self {
        Self {
            ir,
            environment,
            instruction,
            next,
            read_lanes: Cell::new(Lanes::Active),
            writes: RefCell::default(),
            outcome: RefCell::new(Ok(None)),
            log,
        }
    }

    /// Makes the instruction's writes, and says how it leaves the block, or what it needs that we lack.
    pub fn commit(self) -> Result<Option<Exit>, String> {
        let mut builder = self.ir.builder();
        for PendingWrite { register, role, value, lanes, index } in self.writes.into_inner() {
            if let Some(log) = self.log {
                let index = index.map(|index| index.id);
                log.writes.borrow_mut().push(Touch { register, role, lanes, value: value.id, index });
            }
            match index {
                Some(index) => _ = builder.helper(Helper::WriteIndexed(register), &[index.id, value.id], 0),
                None => builder.write(register, value.id, lanes),
            }
        }
        self.outcome.into_inner()
    }

    pub fn name(&self) -> &'static str {
        self.instruction.name()
    }

    pub fn generation(&self) -> Generation {
        self.environment.target.generation()
    }

    pub fn target_has(&self, feature: Feature) -> bool {
        self.environment.target.has(feature)
    }

    pub fn lane_count(&self) -> u32 {
        self.environment.wave.lanes() as u32
    }

    /// A field's bits, or zero if the instruction has no such field.
    pub fn field(&self, field: Field) -> u32 {
        self.instruction.field(field).unwrap_or(0) as u32
    }

    pub fn flag(&self, field: Field, bit: usize) -> bool {
        self.field(field) >> bit & 1 != 0
    }

    pub fn operand(&self, role: Role) -> Option<Operand> {
        self.instruction.operand(role)
    }

    pub fn leave(&self, exit: Exit) {
        if let Ok(outcome) = &mut *self.outcome.borrow_mut() {
            *outcome = Some(exit);
        }
    }

    /// Stops the wave at this instruction, which we do not implement with `detail`. Lifting goes on with
    /// the value returned, and its work is thrown away.
    pub fn refuse(&self, detail: &str) -> Val<'a> {
        *self.outcome.borrow_mut() = Err(format!("{} with {detail}", self.name()));
        self.ir.u32(0)
    }

    pub fn helper(&self, helper: Helper, args: &[Val<'a>], results: u8) -> Vec<Val<'a>> {
        let args: Vec<_> = args.iter().map(|arg| arg.id).collect();
        let results = self.ir.builder().helper(helper, &args, results);
        results.into_iter().map(|result| self.ir.wrap(result, Num::U32)).collect()
    }

    pub fn scalar(&self, register: Scalar) -> Val<'a> {
        let ty = if register == Scalar::SCC { Num::Bool } else { Num::U32 };
        let value = self.ir.build(ty, |builder| builder.read(register.into(), Lanes::All));
        if let Some(log) = self.log {
            let (register, lanes) = (register.into(), Lanes::All);
            log.reads.borrow_mut().push(Touch { register, role: None, lanes, value: value.id, index: None });
        }
        value
    }

    pub fn set_scalar(&self, register: Scalar, value: Val<'a>) {
        self.writes.borrow_mut().push(PendingWrite {
            register: register.into(),
            role: None,
            value,
            lanes: Lanes::All,
            index: None,
        });
    }

    /// The lane mask that starts at VCC_LO or EXEC_LO.
    pub fn mask(&self, low: Scalar) -> Val<'a> {
        match low.offset(1).filter(|_| self.lane_count() == 64) {
            Some(high) => self.scalar(low).join(self.scalar(high), Num::U64),
            None => self.scalar(low),
        }
    }

    pub fn exec(&self) -> Val<'a> {
        self.mask(Scalar::EXEC_LO)
    }

    /// Writes as much of EXEC as `mask` is wide.
    pub fn set_exec(&self, mask: Val<'a>) {
        for (half, dword) in [Scalar::EXEC_LO, Scalar::EXEC_HI].into_iter().zip(mask.dwords()) {
            self.set_scalar(half, dword);
        }
    }

    pub fn lane_id(&self) -> Val<'a> {
        self.ir.lanes(|lane| lane)
    }

    /// Which of the destination and the three sources an operand counts as, for banks and indexing.
    fn position(&self, role: Role) -> u32 {
        match role {
            Role::Data0 if matches!(self.instruction.format(), Format::Buffer | Format::TypedBuffer) => 0,
            Role::Src0 | Role::Address => 1,
            Role::Src1 | Role::Data0 => 2,
            Role::LdsAddress if self.name().contains("_store_") => 2,
            Role::Src2 | Role::Data1 => 3,
            _ => 0,
        }
    }

    /// The register that holds one dword of an operand. There is none for a constant, for `null`, or
    /// beyond the wave's allocation.
    pub fn register(&self, role: Role, dword: u32) -> Option<Register> {
        let vector = |index: u16| {
            let index = index + dword as u16;
            (index < self.environment.vector_registers).then_some(Register::Vector(index))
        };
        let scalar = match self.operand(role)?.location {
            // A matrix instruction's scales are always in the first bank.
            Location::Vgpr(number)
                if self.target_has(Feature::VgprBanks) && !matches!(role, Role::Scale0 | Role::Scale1) =>
            {
                return vector(number + 256 * self.ir.mode.get().vgpr_bank(self.position(role)));
            }
            Location::Vgpr(number) => return vector(number),
            Location::Agpr(number) => return vector(self.environment.accum_offset + number),
            Location::Sgpr(number) => Scalar::sgpr(number),
            Location::Ttmp(number) => Scalar::ttmp(number),
            Location::Special(Special::VccLo) => Scalar::VCC_LO,
            Location::Special(Special::VccHi) => Scalar::VCC_HI,
            Location::Special(Special::ExecLo) => Scalar::EXEC_LO,
            Location::Special(Special::ExecHi) => Scalar::EXEC_HI,
            Location::Special(Special::M0) => Scalar::M0,
            Location::Special(Special::FlatScratchLo) => Scalar::FLAT_SCRATCH_LO,
            Location::Special(Special::FlatScratchHi) => Scalar::FLAT_SCRATCH_HI,
            Location::Special(Special::XnackMaskLo) => Scalar::XNACK_MASK_LO,
            Location::Special(Special::XnackMaskHi) => Scalar::XNACK_MASK_HI,
            _ => return None,
        };
        scalar.offset(dword).map(Register::Scalar)
    }

    /// What `s_set_gpr_idx_on` adds to an operand's register number.
    fn gpr_index(&self, role: Role, register: Register) -> Option<Val<'a>> {
        (matches!(register, Register::Vector(_)) && uses_gpr_indexing(&self.instruction, self.ir.mode.get()))
            .then(|| {
                let m0 = self.scalar(Scalar::M0);
                m0.field(0, 8) * m0.field(12 + (self.position(role) + 3) % 4, 1)
            })
    }

    /// One dword of an operand, with no modifiers, right in the given lanes.
    pub fn dword_in(&self, role: Role, dword: u32, lanes: Lanes) -> Val<'a> {
        let register = match (self.register(role, dword), self.operand(role).map(|operand| operand.location))
        {
            (Some(register), _) => register,
            // As in hardware.
            (None, Some(Location::Vgpr(_) | Location::Agpr(_))) => Register::Vector(0),
            _ if dword < 2 => return self.constant(role, Num::U32).split()[dword as usize],
            _ => return self.ir.u32(0),
        };
        self.read(role, register, lanes, self.gpr_index(role, register))
    }

    /// The register `index` places after one of an operand's.
    pub fn read(&self, role: Role, register: Register, lanes: Lanes, index: Option<Val<'a>>) -> Val<'a> {
        let value = match index {
            Some(index) => self.helper(Helper::ReadIndexed(register), &[index], 1)[0],
            None => self.ir.build(Num::U32, |builder| builder.read(register, lanes)),
        };
        let Some(log) = self.log else { return value };
        let (value, index) = (self.opaque(value), index.map(|index| index.id));
        log.reads.borrow_mut().push(Touch { register, role: Some(role), lanes, value: value.id, index });
        value
    }

    fn opaque(&self, dword: Val<'a>) -> Val<'a> {
        self.ir.build(Num::U32, |builder| builder.opaque(dword.id))
    }

    pub fn dword(&self, role: Role, dword: u32) -> Val<'a> {
        self.dword_in(role, dword, self.read_lanes.get())
    }

    /// From here on, the instruction's operands are right in inactive lanes too.
    pub fn read_all_lanes(&self) {
        self.read_lanes.set(Lanes::All);
    }

    /// All the dwords of an operand; none if it is absent.
    pub fn dwords(&self, role: Role) -> Vec<Val<'a>> {
        (0..self.operand(role).map_or(0, |operand| operand.dwords))
            .map(|i| self.dword(role, i.into()))
            .collect()
    }

    /// An operand with no modifiers, for an operation on `ty`: 64 bits if that is its width, else a dword.
    pub fn bits_in(&self, role: Role, ty: Num, lanes: Lanes) -> Val<'a> {
        let location = self.operand(role).map(|operand| operand.location);
        let in_registers = self.register(role, 0).is_some()
            || matches!(location, Some(Location::Vgpr(_) | Location::Agpr(_)));
        match (in_registers, ty.bits()) {
            (true, 64) => self.dword_in(role, 0, lanes).join(self.dword_in(role, 1, lanes), Num::U64),
            (true, _) => self.dword_in(role, 0, lanes),
            (false, 64) => self.constant(role, ty),
            (false, _) => self.constant(role, ty).split()[0],
        }
    }

    pub fn bits(&self, role: Role, ty: Num) -> Val<'a> {
        self.bits_in(role, ty, self.read_lanes.get())
    }

    /// An operand that is no register, as 64 bits.
    fn constant(&self, role: Role, ty: Num) -> Val<'a> {
        let bits = match self.operand(role).map(|operand| operand.location) {
            None if self.instruction.format() == Format::Sopk && ty.is_signed() => {
                self.field(Field::Simm16) as i16 as u64
            }
            None if self.instruction.format() == Format::Sopk => self.field(Field::Simm16).into(),
            None => return self.refuse(&format!("no {role:?} operand")).to(Num::U64),
            Some(Location::Integer(value)) => value as u64,
            Some(Location::Float(value)) => inline_float(self.ir, value, ty),
            Some(Location::Literal(bits)) if ty == Num::F64 => u64::from(bits) << 32,
            Some(Location::Literal(bits)) if ty == Num::I64 => bits as i32 as u64,
            Some(Location::Literal(bits)) => bits.into(),
            Some(Location::Literal64(bits)) => bits,
            Some(Location::Special(special)) => match special {
                Special::Scc => return self.scalar(Scalar::SCC).to(Num::U64),
                Special::Vccz => return self.mask(Scalar::VCC_LO).eq(0).to(Num::U64),
                Special::Execz => return self.exec().eq(0).to(Num::U64),
                Special::SharedBase => LDS_APERTURE,
                Special::SharedLimit => LDS_APERTURE | 0xffff_ffff,
                Special::PrivateBase => SCRATCH_APERTURE,
                Special::PrivateLimit => SCRATCH_APERTURE | 0xffff_ffff,
                Special::FlatScratchBaseLo => LANE_SCRATCH_APERTURE,
                Special::FlatScratchBaseHi => LANE_SCRATCH_APERTURE >> 32,
                Special::LdsDirect | Special::PopsExitingWaveId => {
                    return self.refuse("a graphics operand").to(Num::U64);
                }
                _ => 0,
            },
            Some(_) => 0,
        };
        let value = self.ir.bits(Num::U64, bits);
        if self.log.is_none() || super::is_scalar(self.instruction.format()) {
            return value;
        }
        // A constant mask or shift does not make an instruction read less of its other operands.
        let [low, high] = value.split().map(|dword| self.opaque(dword));
        low.join(high, Num::U64)
    }

    /// An operand that is a lane mask, as a condition for the active lanes.
    pub fn condition(&self, role: Role) -> Val<'a> {
        let mask = self.bits(role, self.ir.mask_type());
        self.ir.build(Num::Bool, |builder| builder.mask_to_active_condition(mask.id))
    }

    /// A condition as a lane mask, which is clear for inactive lanes.
    pub fn active_mask(&self, condition: Val<'a>) -> Val<'a> {
        condition.ballot() & self.exec()
    }

    pub fn write_in(&self, role: Role, dwords: &[Val<'a>], lanes: Lanes) {
        for (dword, &value) in (0..).zip(dwords) {
            let Some(register) = self.register(role, dword) else { continue };
            if matches!(register, Register::Scalar(_)) && !value.is_uniform() {
                self.refuse("a vector source for a scalar result");
                return;
            }
            let index = self.gpr_index(role, register);
            self.writes.borrow_mut().push(PendingWrite { register, role: Some(role), value, lanes, index });
        }
    }

    /// Writes an operand's registers, with no modifiers. Nothing happens if it is absent or `null`.
    pub fn write(&self, role: Role, dwords: &[Val<'a>]) {
        self.write_in(role, dwords, Lanes::Active);
    }

    /// Writes the register `index` places after one dword of an operand.
    pub fn write_indexed(&self, role: Role, dword: u32, index: Val<'a>, value: Val<'a>) {
        if let Some(register) = self.register(role, dword) {
            self.writes.borrow_mut().push(PendingWrite {
                register,
                role: Some(role),
                value,
                lanes: Lanes::Active,
                index: Some(index),
            });
        }
    }
}

fn inline_float(ir: &Ir, constant: InlineFloat, ty: Num) -> u64 {
    let format = match ty {
        _ if ty.bits() == 64 => Num::F64,
        Num::F16 | Num::Bf16 => ty,
        _ => Num::F32,
    };
    let value = match constant {
        InlineFloat::Half => 0.5,
        InlineFloat::MinusHalf => -0.5,
        InlineFloat::One => 1.0,
        InlineFloat::MinusOne => -1.0,
        InlineFloat::Two => 2.0,
        InlineFloat::MinusTwo => -2.0,
        InlineFloat::Four => 4.0,
        InlineFloat::MinusFour => -4.0,
        // The hardware's f64 and bf16 constants are truncated, not rounded.
        InlineFloat::InverseTwoPi if format == Num::F64 => return 0x3fc4_5f30_6dc9_c882,
        InlineFloat::InverseTwoPi if format == Num::Bf16 => return 0x3e22,
        InlineFloat::InverseTwoPi => 1.0 / TAU,
    };
    ir.float(format, value).as_constant().unwrap_or_default()
}
