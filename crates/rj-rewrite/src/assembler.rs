//! Encodes the instructions that passes ask for, once each.

use std::hash::BuildHasher;
use std::rc::Rc;

use rj_analysis::hazards::{Cure, RuleSet};
use rj_analysis::waits::Wait;
use rj_analysis::{Addressing, Op, OpCache};
use rj_isa::{Builder, EncodeError, Feature, Field, Instruction, Location, Opcode, Role, Target, WaveSize};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// Probes repeat few instructions apart from their offsets, so more than this would be little use.
const CAPACITY: usize = 1 << 16;

type Sequence = Rc<[Rc<Op>]>;

/// What was asked for, and the answer.
struct Built {
    names: &'static str,
    machine: (Target, WaveSize),
    operands: SmallVec<[(Role, Location); 4]>,
    fields: SmallVec<[(Field, i32); 2]>,
    op: Rc<Op>,
}

pub(crate) struct Assembler {
    pub cache: OpCache,
    pub target: Target,
    pub wave: WaveSize,
    /// The code may run with page faults replayed.
    pub may_replay: bool,
    /// A pass replaces every instruction, so the unit's banks, indexing and waits are not the new code's.
    pub translates: bool,
    /// By the hash of the request, so that a look-up copies nothing.
    built: FxHashMap<u64, Box<Built>>,
    /// By the address of a list of mnemonics, the opcodes of the one that the target has.
    opcodes: FxHashMap<(usize, usize, Target, WaveSize), Builder>,
    cures: FxHashMap<(Cure, Addressing), Sequence>,
    waits: FxHashMap<(Wait, Target, WaveSize), Sequence>,
}

impl Default for Assembler {
    fn default() -> Self {
        let target = Target::ALL[0];
        Self {
            cache: OpCache::default(),
            target,
            wave: target.default_wave_size(),
            may_replay: true,
            translates: false,
            built: FxHashMap::default(),
            opcodes: FxHashMap::default(),
            cures: FxHashMap::default(),
            waits: FxHashMap::default(),
        }
    }
}

impl Assembler {
    /// See [`Editor::emit`](crate::Editor::emit). The result's addressing has the banks that it needs.
    pub fn op(
        &mut self,
        names: &'static str,
        operands: &[(Role, Location)],
        fields: &[(Field, i32)],
    ) -> Result<Rc<Op>, EncodeError> {
        let machine = (self.target, self.wave);
        let key = FxBuildHasher.hash_one((names.as_ptr(), machine, operands, fields));
        if let Some(built) = self.built.get(&key)
            && std::ptr::eq(built.names, names)
            && (built.machine, &*built.operands, &*built.fields) == (machine, operands, fields)
        {
            return Ok(built.op.clone());
        }
        let op = self.build(names, operands, fields)?;
        if self.built.len() == CAPACITY {
            self.built.clear();
        }
        let (operands, fields) = (SmallVec::from_slice(operands), SmallVec::from_slice(fields));
        self.built.insert(key, Box::new(Built { names, machine, operands, fields, op: op.clone() }));
        Ok(op)
    }

    /// An instruction that has nothing but its 16-bit immediate.
    pub fn control(&mut self, names: &'static str, immediate: u16) -> Result<Rc<Op>, EncodeError> {
        self.op(names, &[], &[(Field::Simm16, immediate.into())])
    }

    /// An `s_branch` for layout to aim. With no distance it would seem to lead on to the next instruction.
    pub fn jump(&mut self) -> Result<Rc<Op>, EncodeError> {
        self.control("s_branch", 1)
    }

    pub fn hazard_rules(&self) -> RuleSet {
        let rules = RuleSet::of(self.target);
        if self.may_replay { rules } else { rules.without_xnack() }
    }

    pub fn wait(&mut self, wait: Wait) -> Sequence {
        let Self { cache, target, wave, waits, .. } = self;
        let encode = || {
            wait.instructions(*target, *wave)
                .iter()
                .map(|wait| cache.get(wait, Addressing::default()))
                .collect()
        };
        waits.entry((wait, *target, *wave)).or_insert_with(encode).clone()
    }

    pub fn cure(&mut self, cure: Cure, addressing: Addressing) -> Sequence {
        let encode = || cure.instructions().iter().map(|remedy| self.cache.get(remedy, addressing)).collect();
        self.cures.entry((cure, addressing)).or_insert_with(encode).clone()
    }

    /// The same mnemonic, operands and fields, for the target that is being written.
    pub fn carry_over(&mut self, op: &Op) -> Result<Rc<Op>, EncodeError> {
        let encode = |old: &Instruction| {
            let builder = old.fields().filter(|field| field.1 != 0 || field.0 == Field::Simm16);
            let builder = builder
                .fold(Builder::new(self.target, self.wave, old.name()), |builder, (field, value)| {
                    builder.field(field, value)
                });
            let builder = old.operands().fold(builder, |builder, (role, operand)| {
                match (operand.location, operand.half) {
                    (Location::Vgpr(index), Some(half)) => builder.half_operand(role, index, half),
                    (location, _) => builder.operand(role, location),
                }
            });
            // A field that is zero here may have another default there.
            let new = builder.build()?;
            let differing =
                old.fields().filter(|&(field, value)| new.field(field).is_some_and(|has| has != value));
            differing.fold(builder, |builder, (field, value)| builder.field(field, value)).build()
        };
        let instruction = match op.instruction.dual() {
            Some([first, second]) => Instruction::pair(&encode(&first)?, &encode(&second)?)?,
            None => encode(&op.instruction)?,
        };
        Ok(self.cache.get(&instruction, op.addressing))
    }

    #[inline(never)]
    fn build(
        &mut self,
        names: &'static str,
        operands: &[(Role, Location)],
        fields: &[(Field, i32)],
    ) -> Result<Rc<Op>, EncodeError> {
        let (target, wave) = (self.target, self.wave);
        let blank =
            self.opcodes.entry((names.as_ptr().addr(), names.len(), target, wave)).or_insert_with(|| {
                let spelt = names.replace('*', if wave == WaveSize::Wave32 { "32" } else { "64" });
                let name = spelt.split('|').find(|name| Opcode::named(target, name).next().is_some());
                Builder::new(target, wave, name.unwrap_or(&spelt))
            });
        let has_banks = self.target.has(Feature::VgprBanks);
        let builder = operands.iter().fold(blank.clone(), |builder, &(role, location)| match location {
            Location::Vgpr(index) if has_banks => builder.operand(role, Location::Vgpr(index % 256)),
            _ => builder.operand(role, location),
        });
        let instruction =
            fields.iter().fold(builder, |builder, &(field, value)| builder.field(field, value)).build()?;
        let banks = operands.iter().fold(0, |banks, &(role, location)| match location {
            Location::Vgpr(index @ 256..) => {
                banks | ((index / 256) as u8) << Addressing::bank_shift(&instruction, role)
            }
            _ => banks,
        });
        Ok(self.cache.get(&instruction, Addressing { banks, ..Addressing::default() }))
    }
}
