//! One kernel launch, shared by the threads that run it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::backlog::{Backlog, Work};
use crate::code::{KernelCode, RecentBlocks};
use crate::entry::Entry;
use crate::frame::Selection;
use crate::memory::{Global, RegionCache};
use crate::observe::{DispatchObserver, Observed};
use crate::pipeline::Plan;
use crate::sync::Clusters;
use crate::wave::Code;
use crate::workgroup::{Progress, Workgroup};
use crate::{AddressSpace, CodeCache, Fault, LaunchError};

/// The length of a slice, in simple steps: about a millisecond.
const SLICE: i64 = 400_000;
/// So many would take days if they did nothing, so a larger grid is a mistake.
const MAX_WORKGROUPS: u64 = 1 << 40;

/// What a dispatch packet asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    pub kernarg_address: u64,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    /// The workgroups along each side of a cluster. Zero counts as one.
    pub cluster: [u32; 3],
    /// Static and dynamic LDS together.
    pub lds_bytes: u32,
    /// Per lane. The simulator owns this memory; the runtime need not provide any.
    pub scratch_bytes: u32,
    pub packet_address: u64,
    pub queue_address: u64,
    pub dispatch_id: u64,
    /// How many waves the real device holds at once.
    pub resident_waves: u32,
    /// Stands in for the descriptor in memory. `kernel_object` is then the first instruction.
    #[serde(skip)]
    pub registers: Option<Box<LaunchRegisters>>,
}

/// What a program has written to the compute registers itself, as it does on a PM4 queue.
#[derive(Clone, Debug)]
pub struct LaunchRegisters {
    pub descriptor: rj_code::KernelDescriptor,
    /// The descriptor says how many of them waves get.
    pub user_sgprs: [u32; 16],
}

/// What one thread keeps between slices.
#[derive(Default)]
pub struct Worker {
    recent: RecentBlocks,
    /// The memory of a finished workgroup, for the next to use.
    spare: Option<Box<Workgroup>>,
}

/// What a slice achieved.
#[derive(Debug)]
pub enum Slice {
    /// Work was done, and more may be left.
    Worked,
    /// Only waves that wait for someone else were found. Call again, after other work or a pause.
    Spinning,
    /// Other threads hold all the work that is left, and each of them will call again.
    Drained,
    /// The dispatch is over. Exactly one call returns this.
    Finished(Result<(), Box<Fault>>),
}

pub struct Dispatch {
    launch: Launch,
    pub(crate) entry: Entry,
    pub(crate) clusters: Option<Clusters>,
    pub(crate) code: Arc<KernelCode>,
    pub(crate) pipeline: Option<Plan>,
    pub(crate) memory: Arc<dyn AddressSpace>,
    backlog: Mutex<Backlog>,
    abandoned: AtomicBool,
    /// Dropped after the workgroups in the backlog.
    pub(crate) observed: Option<Observed>,
}

type Stopped = Result<Progress, Box<Fault>>;

/// What a thread did with the work that it took.
#[derive(Default)]
struct Report {
    finished: u64,
    not_begun: std::ops::Range<u64>,
    /// The workgroup that it stopped in.
    unfinished: Option<(Box<Workgroup>, Stopped)>,
}

impl Dispatch {
    pub fn new(launch: Launch, memory: Arc<dyn AddressSpace>, code: &CodeCache) -> Result<Self, LaunchError> {
        let entry = Entry::new(
            &launch,
            code.target(),
            code.options().strict.as_ref(),
            &mut Global::new(&*memory, &mut RegionCache::new()),
        )?;
        if count(entry.workgroups()) > MAX_WORKGROUPS {
            return Err(LaunchError::GridSize(entry.workgroups()));
        }
        let clusters = Clusters::new(launch.cluster, entry.workgroups(), code.target())?;
        code.rivals.iter().try_for_each(|rivals| rivals.compare(&launch, &memory))?;
        let code = code.kernel(launch.kernel_object, entry.environment, &*memory);
        let least = clusters.as_ref().map_or(1, Clusters::workgroups_each);
        let capacity =
            (u64::from(launch.resident_waves) / entry.waves_per_workgroup() as u64).max(least.into());
        let backlog =
            Mutex::new(Backlog::new(count(entry.workgroups()), capacity, code.options.seed.is_some()));
        Ok(Self {
            pipeline: Plan::of(&entry, &code, &*memory),
            launch,
            entry,
            clusters,
            code,
            memory,
            backlog,
            abandoned: AtomicBool::new(false),
            observed: None,
        })
    }

    /// Call it before the first slice.
    pub fn observe(&mut self, observer: Arc<dyn DispatchObserver>) {
        self.observed = Some(Observed(observer));
    }

    /// Tells the observer that no workgroup is left. [`Self::run_slice`] does so itself.
    pub fn end_observation(&self) {
        self.observed.iter().for_each(|observed| observed.0.end());
    }

    pub fn descriptor(&self) -> &rj_code::KernelDescriptor {
        &self.entry.descriptor
    }

    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Gives the kernel's compiled code a name, if a profiler wants one.
    pub fn name_for_profilers(&self, name: impl FnOnce() -> String) {
        self.code.compiler.set_name(name);
    }

    pub fn workgroups(&self) -> u64 {
        count(self.entry.workgroups())
    }

    pub fn finished_workgroups(&self) -> u64 {
        self.backlog().finished()
    }

    /// Abandons the work that is left. The dispatch finishes, with `Ok`, as soon as running slices end.
    pub fn cancel(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }

    pub(crate) fn backlog(&self) -> MutexGuard<'_, Backlog> {
        self.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs workgroups for about a millisecond at most. Regions are not kept beyond the slice.
    pub fn run_slice(&self, worker: &mut Worker) -> Slice {
        let mut regions = RegionCache::new();
        let mut global = Global::new(&*self.memory, &mut regions);
        let (mut fuel, mut idle_runs, mut worked) = (SLICE, 0, false);
        let mut backlog = self.backlog();
        loop {
            if self.abandoned.load(Ordering::Relaxed) {
                backlog.abandon();
            }
            if let Some(outcome) = backlog.take_outcome() {
                self.end_observation();
                return Slice::Finished(outcome);
            }
            if fuel <= 0 || idle_runs > backlog.parked() {
                return if worked { Slice::Worked } else { Slice::Spinning };
            }
            let Some(work) = backlog.take() else {
                return if worked { Slice::Worked } else { Slice::Drained };
            };
            drop(backlog);
            let is_fresh = matches!(work, Work::Fresh(_));
            let report = self.run(work, worker, &mut global, &mut fuel);
            let idle =
                !is_fresh && matches!(report.unfinished, Some((_, Ok(Progress::Spinning { idle: true }))));
            (idle_runs, worked) = if idle { (idle_runs + 1, worked) } else { (0, true) };
            backlog = self.backlog();
            self.record(report, &mut backlog);
        }
    }

    fn run(&self, work: Work, worker: &mut Worker, global: &mut Global, fuel: &mut i64) -> Report {
        let mut code = Code { kernel: &self.code, recent: &mut worker.recent, space: &*self.memory };
        let inputs = self.code.inputs(self.entry.first_block(), &*self.memory);
        let (mut report, mut begun) = match work {
            Work::Fresh(not_begun) => (Report { not_begun, ..Report::default() }, None),
            Work::Begun(workgroup) => (Report::default(), Some(workgroup)),
        };
        loop {
            let mut workgroup = match begun.take() {
                Some(workgroup) => workgroup,
                None if *fuel <= 0 => return report,
                None => {
                    let Some(number) = report.not_begun.next() else { return report };
                    let mut workgroup = worker.spare.take().unwrap_or_default();
                    self.start_workgroup(&mut workgroup, number, inputs);
                    workgroup
                }
            };
            match workgroup.run(&mut code, global, fuel) {
                Ok(Progress::Done) => {
                    workgroup.end_observation(None);
                    report.finished += 1;
                    worker.spare = Some(workgroup);
                }
                stopped => return Report { unfinished: Some((workgroup, stopped)), ..report },
            }
        }
    }

    #[inline(always)]
    pub(crate) fn start_workgroup(&self, workgroup: &mut Workgroup, number: u64, inputs: Option<&Selection>) {
        match &self.clusters {
            None => workgroup.start(&self.entry, position(number, self.entry.workgroups()), inputs),
            Some(clusters) => workgroup.start_in_cluster(&self.entry, clusters.seat(number)),
        }
        if let Some(Observed(observer)) = &self.observed {
            workgroup.begin_observation(&self.entry, observer);
        }
        workgroup.start_pipeline(&self.entry, self.pipeline);
    }

    fn record(&self, report: Report, backlog: &mut Backlog) {
        backlog.retire(report.finished);
        backlog.park_fresh(report.not_begun);
        match report.unfinished {
            None => {}
            Some((workgroup, Ok(Progress::Spinning { .. }))) => backlog.park_spinning(workgroup),
            Some((workgroup, Ok(_))) => backlog.park_interrupted(workgroup),
            Some((mut workgroup, Err(fault))) => {
                workgroup.end_observation(Some(&fault));
                backlog.retire(1);
                backlog.fail(fault);
                self.cancel();
            }
        }
    }
}

/// The position of the cell with this number in a box, where the first axis runs fastest.
pub(crate) fn position(number: u64, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(u64::from);
    let row = number / width;
    [number % width, row % height, row / height].map(|id| id as u32)
}

fn count(workgroups: [u32; 3]) -> u64 {
    workgroups.into_iter().fold(1, |product, side| product.saturating_mul(side.into()))
}
