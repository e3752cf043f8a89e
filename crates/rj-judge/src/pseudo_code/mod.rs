//! Evaluates the pseudo-code of AMD's manuals on corner values, and compares the interpreter with it.
//!
//! `PSEUDO_CODE_SEED=7` draws other values, and `OPCODES='v_min* ds_*'` judges only those mnemonics.

mod errata;
mod evaluate;
mod functions;
mod inputs;
mod manual;
mod memory;
mod syntax;
pub mod value;
mod wave;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rj_code::DescriptorField;
use rj_isa::{Format, Generation, Instruction, Opcode, Role, Target, Variant, WaveSize};

use crate::machine::Machine;
use crate::matches_any;
use crate::trial::{self, Registers, Runner, Trials};
use manual::{Entry, Manuals};
use syntax::Statement;
use value::FloatMode;
use wave::Wave;

/// The approximations have a judge of their own. The texts of the others are prose, or say too little.
const LEFT_OUT: &str = "v_rcp_* v_s_rcp_* *_format_* *_lds_* ds_append ds_consume ds_swizzle_b32 s_scratch_* \
    s_version v_cvt_off_f32_i4";

/// An instance of an opcode, and what the manual says that it does.
struct Subject {
    instruction: Instruction,
    entry: &'static Entry,
    programs: [&'static [Statement]; 3],
}

impl Subject {
    /// There is none if the manuals have no text for the opcode that we can evaluate.
    fn new(opcode: Opcode, wave: WaveSize, random: &mut Rng) -> Option<Self> {
        let (target, name) = (opcode.target(), opcode.name());
        let is_wanted = opcode.variant() == Variant::Plain
            && !matches!(opcode.format(), Format::Sopp | Format::Image | Format::TypedBuffer)
            && rj_lane::is_lifted(name)
            && !matches_any(LEFT_OUT, name);
        let name = Manuals::of(target).spelling(name).filter(|_| is_wanted)?;
        let entry = Manuals::of(target).find(name)?;
        let (statements, [first, then]) =
            (entry.statements().ok()?, errata::corrections(target.generation(), name));
        let instruction =
            inputs::instance(opcode, wave, random).filter(|&half| inputs::runnable(half).is_some())?;
        // With neither, a global access cannot reach the trial's memory.
        if opcode.format() == Format::Global
            && [Role::Address, Role::Base].map(|role| instruction.operand(role)) == [None; 2]
        {
            return None;
        }
        let subject = Self { instruction, entry, programs: [first, statements, then] };
        let mut registers = trial::zeroed(wave);
        registers[trial::EXEC..][..2].copy_from_slice(&[1, 0]);
        Wave::new(instruction, entry, FloatMode::DEFAULT, true, &registers).execute(&[statements]).ok()?;
        Some(subject)
    }

    /// Describes the first register that is wrong.
    fn compare(&self, before: &[u32], after: &[u32], mode: FloatMode, ieee: bool) -> Result<(), String> {
        let mut wave = Wave::new(self.instruction, self.entry, mode, ieee, before);
        wave.execute(&self.programs).map_err(|what| format!("cannot evaluate {what}"))?;
        if after == wave.registers {
            return Ok(());
        }
        let differences = |at: usize| (after[at] ^ wave.registers[at]) & !wave.open[at];
        let Some(at) = (0..after.len()).find(|&at| differences(at) != 0) else { return Ok(()) };
        let (register, lane) = match at.checked_sub(trial::vgpr(0, 0)) {
            Some(index) => (format!("v{}", index / 64), index % 64),
            None => (format!("scalar {at}"), differences(at).trailing_zeros() as usize + at % 2 * 32),
        };
        let operands = self.instruction.operands().filter_map(|(role, operand)| {
            let (first, stride) = trial::locate(operand, lane)?;
            let dwords =
                (0..operand.dwords.into()).rev().map(|i| format!("{:08x}", before[first + i * stride]));
            Some(format!(" {role:?}={}", dwords.collect::<String>()))
        });
        Err(format!(
            "{register} lane {lane} is {:08x}, not {:08x}, from {:08x} and{}",
            after[at],
            wave.registers[at],
            before[at],
            operands.collect::<String>()
        ))
    }
}

/// The mnemonics of a target that this judge covers.
pub fn judged(target: Target) -> BTreeSet<&'static str> {
    let mut names = BTreeSet::new();
    for opcode in rj_isa::opcodes(target) {
        let subject = || Subject::new(opcode, target.default_wave_size(), &mut Rng::with_seed(0));
        if !names.contains(opcode.name()) && subject().is_some() {
            names.insert(opcode.name());
        }
    }
    names
}

#[cfg_attr(not(test), allow(dead_code))]
struct Judge {
    target: Target,
    wave: WaveSize,
    runner: Runner,
    copies: memory::Copies,
    random: Rng,
}

/// The first failure of each mnemonic in each generation.
type Failures = BTreeMap<(&'static str, Generation), String>;

#[cfg_attr(not(test), allow(dead_code))]
impl Judge {
    fn new(target: Target, wave: WaveSize) -> Self {
        let seed = std::env::var("PSEUDO_CODE_SEED").map_or(0, |seed| seed.parse::<u64>().expect("a number"));
        let random = Rng::with_seed(seed << 16 | (target as u64) << 8 | wave.lanes() as u64);
        Self {
            target,
            wave,
            runner: Runner::new(target, wave),
            copies: memory::Copies::new(target, wave),
            random,
        }
    }

    /// Gives each opcode about `lanes` sets of operands.
    fn check(&mut self, names: &str, lanes: usize, mode: FloatMode, ieee: bool, failures: &mut Failures) {
        let chosen = std::env::var("OPCODES").unwrap_or("*".into());
        let is_chosen =
            |opcode: &Opcode| matches_any(names, opcode.name()) && matches_any(&chosen, opcode.name());
        let opcodes = rj_isa::opcodes(self.target).filter(is_chosen);
        let subjects: Vec<_> =
            opcodes.filter_map(|opcode| Subject::new(opcode, self.wave, &mut self.random)).collect();
        // gfx12 has no IEEE bit.
        let ieee = ieee && self.target.generation() < Generation::Gfx12;
        for subjects in subjects.chunks(64) {
            let mut machine = Machine::new(self.target, self.wave);
            machine.descriptor.extend([
                (DescriptorField::RoundMode32, mode.rounding[0]),
                (DescriptorField::RoundMode16And64, mode.rounding[1]),
                (DescriptorField::DenormMode32, mode.denormals[0]),
                (DescriptorField::DenormMode16And64, mode.denormals[1]),
                (DescriptorField::IeeeMode, ieee.into()),
            ]);
            let mut batch: Vec<Trials> =
                subjects.iter().map(|subject| self.trials(subject.instruction, lanes, &machine)).collect();
            let results = self
                .runner
                .run(machine, &mut batch)
                .unwrap_or_else(|fault| panic!("{}: {fault:x?}", self.target));
            for ((subject, trials), results) in subjects.iter().zip(&batch).zip(results) {
                let mut outcomes = trials.states.iter().zip(&results);
                if let Err(failure) =
                    outcomes.try_for_each(|(before, after)| subject.compare(before, after, mode, ieee))
                {
                    let Self { target, wave, .. } = self;
                    let (instruction, FloatMode { rounding, denormals }) = (subject.instruction, mode);
                    failures.entry((instruction.name(), target.generation())).or_insert(format!(
                        "{instruction} ({target} {wave:?}, mode {rounding:?} {denormals:?} {ieee}): {failure}"
                    ));
                }
            }
        }
    }

    fn trials(&mut self, instruction: Instruction, lanes: usize, machine: &Machine) -> Trials {
        let is_access = memory::is_access(&instruction);
        let is_scalar = instruction.name().starts_with("s_") && !is_access;
        let count = lanes / if is_scalar { 4 } else { self.wave.lanes() };
        let mut states: Vec<Registers> =
            (0..count).map(|_| inputs::registers(&instruction, &mut self.random)).collect();
        if is_access {
            let base = machine.buffer(&vec![0; count * memory::BYTES / 4]);
            for (base, state) in (base..).step_by(memory::BYTES).zip(&mut states) {
                memory::aim(&instruction, state, base, &mut self.random);
            }
        }
        Trials { code: self.copies.around(&inputs::runnable(instruction).unwrap()), states }
    }
}

#[cfg(test)]
fn report(failures: Failures) {
    assert!(failures.is_empty(), "{}", failures.into_values().collect::<Vec<_>>().join("\n"));
}

#[test]
fn every_target_agrees_with_the_pseudo_code() {
    let mut failures = Failures::new();
    for (target, wave) in crate::machines() {
        let mut judge = Judge::new(target, wave);
        judge.check("*", 128, FloatMode::DEFAULT, true, &mut failures);
        judge.check("v_m??_f* v_m??3_f* s_m??_f*", 128, FloatMode::DEFAULT, false, &mut failures);
    }
    report(failures);
}

#[test]
fn rounding_and_denormal_modes_agree_with_soft_floats() {
    const ARITHMETIC: &str = "?_add_f?? ?_sub_f?? ?_mul_f?? v_fma_f?? ?_fmac_f?? v_pk_add_f?? v_pk_mul_f?? \
        v_pk_fma_f?? v_ldexp_f?? ?_cvt_f??_f?? ?_cvt_f??_u?? ?_cvt_f??_i?? ?_cmp_lt_f?? ?_cmp_eq_f?? \
 v_cvt_pk*_f16_f32";
    let mut failures = Failures::new();
    for target in [Target::Gfx950, Target::Gfx1201] {
        let mut judge = Judge::new(target, target.default_wave_size());
        for setting in 0..16 {
            let (rounding, denormals) = (setting / 4, setting % 4);
            let mode =
                FloatMode { rounding: [rounding, 3 - rounding], denormals: [denormals, 3 - denormals] };
            judge.check(ARITHMETIC, 256, mode, true, &mut failures);
        }
    }
    report(failures);
}
