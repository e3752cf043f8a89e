//! `profiled`: how often each of AMD's hooks would be called, and the time that plugins take.
//!
//! Plugins get batches, so the time of a batch is shared among its hooks by their counts.

use std::fmt::Write;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use rj_plugin_abi::{BarrierOp, Batch, Event, Traits, Wants, Workgroup};

use crate::lock;
use crate::sinks::Sinks;

#[derive(Clone, Copy)]
enum Hook {
    Before,
    After,
    ReadVgpr,
    ReadSgpr,
    Route,
    Barrier,
    WorkgroupDispatched,
    WorkgroupCompleted,
    WaveDispatched,
    WaveHalted,
}

const NAMES: [&str; 10] = [
    "beforeExecuteInstruction",
    "afterExecuteInstruction",
    "readVgpr",
    "readSgpr",
    "routeMemoryInstruction",
    "barrierResolved",
    "workgroupDispatched",
    "workgroupCompleted",
    "wavefrontDispatched",
    "wavefrontHalted",
];

/// The calls and the time of each [`Hook`].
#[derive(Default)]
pub struct Counts([(u64, Duration); NAMES.len()]);

impl Counts {
    fn add(&mut self, hook: Hook, calls: usize) {
        self.0[hook as usize].0 += calls as u64;
    }

    /// Adds `other`, and `time` in proportion to its calls.
    fn merge(&mut self, other: &Self, time: Duration) {
        let total = other.0.iter().map(|(calls, _)| calls).sum::<u64>().max(1);
        for (own, &(calls, spent)) in self.0.iter_mut().zip(&other.0) {
            *own = (own.0 + calls, own.1 + spent + time.mul_f64(calls as f64 / total as f64));
        }
    }
}

/// One workgroup's share.
pub struct Tally {
    start: Instant,
    waves: usize,
    counts: Counts,
    in_batches: Counts,
    batch_time: Duration,
}

impl Tally {
    pub fn new(workgroup: &Workgroup) -> Self {
        let (counts, in_batches) = Default::default();
        Self {
            start: Instant::now(),
            waves: workgroup.waves as usize,
            counts,
            in_batches,
            batch_time: Duration::ZERO,
        }
    }

    /// The plugins have begun the workgroup.
    pub fn begun(&mut self) {
        let mut calls = Counts::default();
        calls.add(Hook::WorkgroupDispatched, 1);
        calls.add(Hook::WaveDispatched, self.waves);
        self.counts.merge(&calls, self.start.elapsed());
    }

    pub fn batch(&mut self, batch: &Batch, deliver: impl FnOnce()) {
        let start = Instant::now();
        deliver();
        self.batch_time += start.elapsed();
        let counts = &mut self.in_batches;
        for event in batch.events {
            match event {
                Event::Run(run) => {
                    for instruction in run.instructions() {
                        let vgprs =
                            instruction.reads.iter().filter(|read| read.register.vector().is_some()).count();
                        counts.add(Hook::Before, 1);
                        counts.add(Hook::After, usize::from(!instruction.traits.has(Traits::ENDS)));
                        counts.add(Hook::ReadVgpr, vgprs);
                        counts.add(Hook::ReadSgpr, instruction.reads.len() - vgprs);
                        counts.add(Hook::Route, usize::from(!instruction.memory.is_empty()));
                    }
                }
                Event::Barrier(barrier) if barrier.op == BarrierOp::COMPLETE => counts.add(Hook::Barrier, 1),
                Event::End(_) => counts.add(Hook::WaveHalted, 1),
                _ => {}
            }
        }
    }

    pub fn end(mut self, end: impl FnOnce(), dispatch: &Mutex<Counts>) {
        let start = Instant::now();
        end();
        self.counts.0[Hook::WorkgroupCompleted as usize] = (1, start.elapsed());
        self.counts.merge(&self.in_batches, self.batch_time);
        lock(dispatch).merge(&self.counts, Duration::ZERO);
    }
}

pub struct Profile {
    sinks: Sinks,
    start: Instant,
    finished: Once,
}

impl Profile {
    pub const WANTS: Wants = Wants(Wants::WORKGROUPS.0 | Wants::RUNS.0 | Wants::BARRIERS.0);

    pub fn new(sinks: Sinks) -> Self {
        Self { sinks, start: Instant::now(), finished: Once::new() }
    }

    pub fn write(&self, kernel: &str, counts: &Counts) {
        let mut text = format!("HOOK_PROFILE --- {} ---\n", if kernel.is_empty() { "?" } else { kernel });
        for (name, (calls, time)) in NAMES.iter().zip(counts.0).filter(|(_, (calls, _))| *calls > 0) {
            let milliseconds = time.as_secs_f64() * 1e3;
            let _ =
                writeln!(text, "HOOK_PROFILE {name:<30}  calls={calls:<12}  est_total={milliseconds:.1} ms");
        }
        self.sinks.write((text + "HOOK_PROFILE ---\n").as_bytes());
    }

    pub fn finish(&self) {
        self.finished.call_once(|| {
            let seconds = self.start.elapsed().as_secs_f64();
            self.sinks.write(format!("[rocjitsu] total emulation time: {seconds:.3} s\n").as_bytes());
        });
    }
}
