//! Encodes the instructions that passes ask for, once each.

use std::rc::Rc;

use rj_analysis::hazards::{Cure, RuleSet};
use rj_analysis::waits::Wait;
use rj_analysis::{Addressing, Op, OpCache};
use rj_isa::{Builder, EncodeError, Feature, Field, Instruction, Location, Opcode, Role, Target, WaveSize};
use rustc_hash::FxHashMap;

/// How many answers are kept at first, and at most. Probes repeat few instructions apart from their offsets.
const KEPT: [usize; 2] = [1 << 10, 1 << 14];

pub type Sequence = Rc<[Rc<Op>]>;

/// A request for an instruction: the address and length of its names, its machine, and its operands and fields.
type Request = (usize, u32, [u64; 7]);

/// None for the few that do not fit.
#[inline]
fn pack(operands: &[(Role, Location)], fields: &[(Field, i32)]) -> Option<[u64; 7]> {
    let mut packed = [0; _];
    let (of_operands, of_fields) =
        packed.get_mut(..operands.len() + fields.len())?.split_at_mut(operands.len());
    for (slot, &(role, location)) in of_operands.iter_mut().zip(operands) {
        let (kind, value) = match location {
            Location::Sgpr(index) => (1, index.into()),
            Location::Vgpr(index) => (2, index.into()),
            Location::Agpr(index) => (3, index.into()),
            Location::Integer(value) => (4, value as u32),
            Location::Literal(bits) => (5, bits),
            Location::Special(special) => (6, special as u32),
            _ => return None,
        };
        let role = match role {
            Role::Dst => 0,
            Role::Src0 => 1,
            Role::Src1 => 2,
            Role::Src2 => 3,
            Role::Address => 4,
            Role::Data0 => 5,
            Role::Base => 6,
            _ => return None,
        };
        *slot = kind << 48 | role << 32 | u64::from(value);
    }
    for (slot, &(field, value)) in of_fields.iter_mut().zip(fields) {
        *slot = 7 << 48 | (field as u64) << 32 | u64::from(value as u32);
    }
    Some(packed)
}

pub(crate) struct Assembler {
    pub cache: OpCache,
    pub target: Target,
    pub wave: WaveSize,
    /// The code may run with page faults replayed.
    pub may_replay: bool,
    /// A pass replaces every instruction, so the unit's banks, indexing and waits are not the new code's.
    pub translates: bool,
    /// By a hash of the request.
    built: Vec<Option<(Request, Rc<Op>)>>,
    misses: usize,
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
            built: vec![None; KEPT[0]],
            misses: 0,
            opcodes: FxHashMap::default(),
            cures: FxHashMap::default(),
            waits: FxHashMap::default(),
        }
    }
}

impl Assembler {
    /// See [`Editor::emit`](crate::Editor::emit). The result's addressing has the banks that it needs.
    #[inline]
    pub fn op(
        &mut self,
        names: &'static str,
        operands: &[(Role, Location)],
        fields: &[(Field, i32)],
    ) -> Result<Rc<Op>, EncodeError> {
        let Some(packed) = pack(operands, fields) else { return self.build(names, operands, fields) };
        let machine = (names.len() as u32) << 16 | (self.target as u32) << 1 | self.wave as u32;
        let request = (names.as_ptr().addr(), machine, packed);
        let sum = packed.iter().fold(request.0 as u64, |sum, &word| sum.rotate_left(23) ^ word);
        let place = (sum.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.built.len().ilog2())) as usize;
        let differences = |known: &Request| {
            known
                .2
                .iter()
                .zip(packed)
                .fold((known.0 ^ request.0) as u64 | u64::from(known.1 ^ machine), |all, (a, b)| all | a ^ b)
        };
        if let Some((known, op)) = &self.built[place]
            && differences(known) == 0
        {
            return Ok(op.clone());
        }
        let op = self.build(names, operands, fields)?;
        (self.built[place], self.misses) = (Some((request, op.clone())), self.misses + 1);
        if self.misses > 4 * self.built.len() && self.built.len() < KEPT[1] {
            self.built = vec![None; KEPT[1]];
        }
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

    pub fn hazard_rules(&self, is_translated: bool) -> RuleSet {
        let rules = RuleSet::of(self.target);
        let rules = if is_translated { rules.assuming_marks() } else { rules };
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
