//! Takes the units of one file through the passes.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rj_analysis::flow::{Refused, Unit, Units};
use rj_code::CodeObject;
use rj_isa::{Feature, Target, WaveSize};

use crate::assembler::Assembler;
use crate::editor::{Edited, edit};
use crate::frame::Frame;
use crate::link::{LARGEST_WORKGROUP, Notes};
use crate::{Outcome, Pass, Policy, Refusal, Result, Status};

/// What the threads that work on a file share.
pub(crate) struct Job<'a> {
    pub object: &'a CodeObject<'a>,
    pub notes: Notes<'a>,
    pub source: Target,
    pub retarget: Option<Target>,
    pub policy: Policy,
    /// The kernels that some pass may have work in, and how many of them a thread has taken.
    pub wanted: Vec<usize>,
    pub taken: AtomicUsize,
}

/// A unit that has been through the passes.
pub(crate) struct Done {
    pub outcome: Outcome,
    pub edited: Option<Edited>,
    /// What it allocated.
    pub data: Range<u32>,
}

impl Done {
    /// Makes its data start at another offset.
    pub fn move_data(&mut self, start: u32) {
        let distance = start.wrapping_sub(self.data.start);
        self.edited.iter_mut().for_each(|edited| edited.code.move_data(distance));
        if let Status::Rewritten(records) = &mut self.outcome.status {
            records
                .iter_mut()
                .for_each(|record| record.data.offset = record.data.offset.wrapping_add(distance));
        }
    }
}

impl Job<'_> {
    pub fn prepare(&self, assembler: &mut Assembler) {
        assembler.target = self.retarget.unwrap_or(self.source);
        assembler.may_replay = self.retarget.is_some() || self.object.target_id.xnack != Some(false);
    }

    /// Takes kernels until none is left, and edits those that call nothing.
    pub fn edit_share(&self, passes: &mut [&mut dyn Pass], assembler: &mut Assembler) -> Vec<Done> {
        let (units, mut done, mut data_size) = (Units::new(self.object, self.source), Vec::new(), 0);
        while let Some(&kernel) = self.wanted.get(self.taken.fetch_add(1, Ordering::Relaxed)) {
            let unit = units.alone(kernel, &mut assembler.cache);
            done.extend(unit.map(|unit| self.run(unit, passes, assembler, &mut data_size)));
        }
        done
    }

    /// Adds every kernel that is not among `done`.
    pub fn edit_rest(
        &self,
        done: &mut Vec<Done>,
        passes: &mut [&mut dyn Pass],
        assembler: &mut Assembler,
        data_size: &mut u32,
    ) {
        let mut is_done = vec![false; self.object.kernels.len()];
        done.iter().for_each(|done| is_done[done.outcome.number()] = true);
        if done.len() == self.wanted.len() {
            // Nothing that was wanted shares code with the others, so they need not even be traced.
            let outcome =
                |kernel| Outcome { kernels: vec![kernel], routines: Vec::new(), status: Status::Untouched };
            let others = (0..is_done.len()).filter(|&kernel| !is_done[kernel]);
            return done.extend(others.map(|kernel| Done {
                outcome: outcome(kernel),
                edited: None,
                data: 0..0,
            }));
        }
        let mut units = Units::new(self.object, self.source)
            .without(is_done)
            .where_refused_kernels_trap(self.retarget.is_some());
        while let Some(unit) = units.next(&mut assembler.cache) {
            done.push(self.run(unit, passes, assembler, data_size));
        }
    }

    fn run(
        &self,
        unit: std::result::Result<Unit, Refused>,
        passes: &mut [&mut dyn Pass],
        assembler: &mut Assembler,
        data_size: &mut u32,
    ) -> Done {
        let start = *data_size;
        let (kernels, routines, mut result) = match unit {
            Err(refused) => (refused.kernels, Vec::new(), Err(refused.error.into())),
            Ok(unit) => {
                let result = self.edit(&unit, passes, assembler, data_size);
                (unit.kernels.iter().map(|kernel| kernel.index).collect(), unit.routines, result)
            }
        };
        let status = match &mut result {
            Ok(Some(edited)) => Status::Rewritten(std::mem::take(&mut edited.records)),
            Ok(None) => Status::Untouched,
            Err(refusal) => Status::Refused(refusal.clone()),
        };
        Done {
            outcome: Outcome { kernels, routines, status },
            edited: result.ok().flatten(),
            data: start..*data_size,
        }
    }

    fn edit(
        &self,
        unit: &Unit,
        passes: &mut [&mut dyn Pass],
        assembler: &mut Assembler,
        data_size: &mut u32,
    ) -> Result<Option<Edited>> {
        let Self { object, notes, .. } = self;
        let number = unit.kernels[0].index;
        let (mut selected, mut refusal) = (Vec::new(), None);
        for (place, pass) in passes.iter_mut().enumerate() {
            match pass.select(number, unit) {
                Ok(has_work) => selected.extend(has_work.then_some((place, pass))),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        refusal.map_or(Ok(()), Err)?;
        if selected.is_empty() && self.retarget.is_none() {
            return Ok(None);
        }
        let is_code = |address| {
            object.section_at(address).is_some_and(|section| object.sections[section].is_executable)
        };
        if object.relocations.iter().any(|relocation| is_code(relocation.address)) {
            return Err(Refusal::RelocatedCode);
        }
        assembler.translates = self.retarget.is_some() && !selected.is_empty();
        assembler.wave = if assembler.target.has(Feature::Wave32) { unit.wave } else { WaveSize::Wave64 };
        let factor = (assembler.wave.lanes() / unit.wave.lanes()) as u32;
        let largest = |kernel: usize| {
            (factor * notes.largest_workgroup(object.kernels[kernel].name)).min(LARGEST_WORKGROUP)
        };
        let largest_of_all = unit.kernels.iter().map(|kernel| largest(kernel.index)).max().unwrap_or(0);
        selected.iter_mut().try_for_each(|(_, pass)| pass.measure(unit, largest_of_all))?;
        let frames = unit.kernels.iter().enumerate().map(|(place, kernel)| {
            let mut descriptor = object.kernels[kernel.index].descriptor;
            selected.iter_mut().for_each(|(_, pass)| pass.describe(place, &mut descriptor));
            Frame::new(descriptor, assembler.target, largest(kernel.index))
        });
        edit(unit, frames.collect(), &mut selected, self.policy, assembler, data_size).map(Some)
    }
}
