//! Reads rewritten code back from its bytes, and checks it as if someone else had written it: its control
//! flow, its registers against its descriptor, its waits and its hazards.

use std::cell::{OnceCell, RefCell};

use rj_analysis::flow::{self, Refused, Unit, Units};
use rj_analysis::{RegisterSet, hazards, waits};
use rj_code::CodeObject;
use rj_lane::ir::{Register, Scalar};
use rustc_hash::FxHashSet;

use crate::assembler::Assembler;
use crate::editor::Edited;
use crate::frame::Frame;
use crate::job::Job;
use crate::link::Linker;
use crate::{Refusal, Status};

/// What the editor meant a kernel to be.
#[derive(Clone)]
struct Planned {
    /// The place of its outcome.
    outcome: usize,
    frame: Frame,
    only_adds: bool,
    is_translated: bool,
}

/// A file that has been linked.
pub(crate) struct Candidate {
    pub elf: Vec<u8>,
    /// For each kernel, unless it was left as it was.
    plans: Vec<Option<Planned>>,
    /// For each kernel, whether it was left as it was and is known to call nothing, or was of no interest.
    is_apart: Vec<bool>,
}

impl Candidate {
    pub fn new(elf: Vec<u8>, linker: &Linker) -> Self {
        let count = linker.object.kernels.len();
        let (mut plans, mut is_apart) = (vec![None; count], vec![false; count]);
        for outcome in linker.outcomes.iter().filter(|outcome| outcome.status == Status::Untouched) {
            is_apart[outcome.number()] = outcome.routines.len() <= 1;
        }
        for &(outcome, ref edited @ Edited { only_adds, is_translated, .. }) in linker.edits {
            for (&kernel, frame) in linker.outcomes[outcome].kernels.iter().zip(&edited.frames) {
                plans[kernel] = Some(Planned { outcome, frame: frame.clone(), only_adds, is_translated });
            }
        }
        Self { elf, plans, is_apart }
    }
}

/// Kernels that have been checked, each with what is wrong with it.
pub(crate) type Findings = Vec<(usize, Option<String>)>;

pub(crate) struct Validator<'a> {
    job: &'a Job<'a>,
    candidate: &'a Candidate,
    object: CodeObject<'a>,
    assembler: RefCell<&'a mut Assembler>,
    /// The loads that the original seems not to wait for, once something has asked.
    excused: OnceCell<FxHashSet<u64>>,
}

impl<'a> Validator<'a> {
    pub fn new(
        job: &'a Job,
        candidate: &'a Candidate,
        assembler: &'a mut Assembler,
    ) -> rj_code::Result<Self> {
        let object = CodeObject::parse(&candidate.elf)?;
        Ok(Self { job, candidate, object, assembler: assembler.into(), excused: OnceCell::new() })
    }

    fn units(&self) -> Units<'_> {
        Units::new(&self.object, self.assembler.borrow().target)
    }

    /// Checks those of `kernels` that are new and call nothing.
    pub fn check_alone(&self, kernels: &[usize]) -> Findings {
        let units = self.units();
        let new = kernels.iter().filter(|&&kernel| self.candidate.plans[kernel].is_some());
        new.filter_map(|&kernel| units.alone(kernel, &mut self.assembler.borrow_mut().cache))
            .flat_map(|unit| self.judge(unit))
            .collect()
    }

    /// Checks the kernels that `findings` lack. Gives the places of all outcomes that are wrong, with what is wrong.
    pub fn check_rest(self, mut findings: Findings) -> Vec<(usize, Refusal)> {
        let mut is_done = self.candidate.is_apart.clone();
        findings.iter().for_each(|finding| is_done[finding.0] = true);
        if is_done.contains(&false) {
            let mut units = self.units().without(is_done);
            let rest = std::iter::from_fn(|| units.next(&mut self.assembler.borrow_mut().cache));
            findings.extend(rest.flat_map(|unit| self.judge(unit)));
        }
        let failure = |(kernel, problem): (usize, Option<String>)| {
            Some((self.candidate.plans[kernel].as_ref()?.outcome, Refusal::Invalid(problem?)))
        };
        findings.into_iter().filter_map(failure).collect()
    }

    fn judge(&self, unit: Result<Unit, Refused>) -> Findings {
        let (kernels, problem) = match unit {
            Err(refused) => (refused.kernels, Some(refused.error.to_string())),
            Ok(unit) => (unit.kernels.iter().map(|kernel| kernel.index).collect(), self.check(&unit).err()),
        };
        kernels.into_iter().map(|kernel| (kernel, problem.clone())).collect()
    }

    fn check(&self, unit: &Unit) -> Result<(), String> {
        let planned =
            Vec::from_iter(unit.kernels.iter().map(|kernel| self.candidate.plans[kernel.index].as_ref()));
        let plans = || planned.iter().flatten();
        if plans().next().is_none() {
            return Ok(());
        }
        let (only_adds, is_translated) =
            (plans().all(|plan| plan.only_adds), plans().any(|plan| plan.is_translated));
        let (target, rules) =
            (self.assembler.borrow().target, self.assembler.borrow().hazard_rules(is_translated));
        let frames: Vec<_> = unit
            .kernels
            .iter()
            .map(|kernel| {
                let kernel = &self.object.kernels[kernel.index];
                Frame::new(kernel.descriptor, target, self.job.notes.largest_workgroup(kernel.name))
            })
            .collect();
        if !frames
            .iter()
            .zip(&planned)
            .all(|(frame, planned)| planned.is_none_or(|planned| frame.fits_as(&planned.frame)))
        {
            return Err("its largest workgroup no longer fits in a compute unit".into());
        }
        check_registers(unit, &self.object, &frames)?;
        let code = &unit.graph.instructions;
        let describe = |index: usize| {
            format!(
                "`{}` at {:#x}",
                code[index].op.instruction,
                self.object.original_address(code[index].address)
            )
        };
        if let Some((index, hazard)) = hazards::check(&unit.graph, rules).first() {
            return Err(format!("{}: {hazard}", describe(*index)));
        }
        if is_translated {
            // Its waits are what this very check asked for.
            return Ok(());
        }
        for (index, missing) in
            waits::check_watched(&unit.graph, |index| !only_adds || is_added(&self.object, &code[index]))
        {
            // More operations in flight only make the application's own waits stricter.
            let load = &code[missing.earlier.0 as usize];
            let is_ours = is_added(&self.object, load);
            if (is_ours || !only_adds || is_added(&self.object, &code[index]))
                && (is_ours && only_adds || !self.is_excused(load.address))
            {
                return Err(format!("{}: {missing}", describe(index)));
            }
        }
        Ok(())
    }

    /// Hand-written code has paths that lack a wait because they are never taken.
    fn is_excused(&self, load: u64) -> bool {
        let excused = self.excused.get_or_init(|| {
            let (mut loads, cache) = (FxHashSet::default(), &mut self.assembler.borrow_mut().cache);
            let mut units = Units::new(self.job.object, self.job.source);
            for unit in std::iter::from_fn(|| units.next(cache)).flatten() {
                let found = waits::check(&unit.graph).into_iter();
                loads.extend(found.map(|found| unit.graph.instructions[found.1.earlier.0 as usize].address));
            }
            loads
        });
        excused.contains(&self.object.original_address(load))
    }
}

fn is_added(object: &CodeObject, placed: &flow::Placed) -> bool {
    let origin = object.original_address(placed.address);
    let original = object.section_at(origin).and_then(|index| object.sections[index].bytes_from(origin));
    !original.is_some_and(|bytes| {
        let words = placed.op.instruction.words();
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .take(words.len())
            .eq(words.iter().copied())
    })
}

/// The application's own instructions are left out: not every kernel that could call a function does.
fn check_registers(unit: &Unit, object: &CodeObject, frames: &[Frame]) -> Result<(), String> {
    for routine in &unit.routines {
        let mut beyond = RegisterSet::default();
        routine.kernels.iter().for_each(|&kernel| _ = beyond.unite(&frames[kernel].lacked()));
        let blocks = &unit.graph.blocks[routine.blocks.clone()];
        let code =
            &unit.graph.instructions[blocks[0].instructions.start..blocks[blocks.len() - 1].instructions.end];
        let ends = code.iter().fold([1; 3], |ends: [u16; 3], placed| {
            std::array::from_fn(|file| ends[file].max(placed.op.uses().ends[file]))
        });
        let highest = [
            Scalar::sgpr(ends[0] as u8 - 1).into(),
            Register::Vector(ends[1] - 1),
            Register::Vector(ends[2] - 1),
        ];
        if !highest.into_iter().any(|register| beyond.contains(register)) {
            continue;
        }
        let strays = |placed: &&flow::Placed| beyond.meets(&placed.op.uses().named);
        if let Some(placed) = code.iter().find(|placed| strays(placed) && is_added(object, placed)) {
            return Err(format!(
                "`{}` at {:#x} uses a register that its kernel lacks",
                placed.op.instruction, placed.address
            ));
        }
    }
    Ok(())
}
