//! One dispatch, and the recent ones that it may meet in memory.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rj_plugin::{Caches, Dispatch, Text};

use crate::lock;
use crate::order::Releases;
use crate::stamp::{SEVERAL, Work};

/// Workgroups beyond this many never count as finished, which only costs records.
const MOST_TRACKED: u64 = 1 << 26;
/// The dword of a kernel descriptor that holds the size of the arguments.
const KERNARG_SIZE: usize = 2;
/// How many dispatches are remembered after they have ended.
const REMEMBERED: usize = 16;

pub struct Run {
    pub id: u64,
    pub work: Work,
    pub name: Text<'static>,
    pub symbol: Text<'static>,
    /// For each queue, the position up to which its work is complete before this starts.
    pub clock: Vec<u64>,
    pub caches: Caches,
    pub device: u32,
    /// The host writes them, at a new address for each dispatch.
    pub arguments: Range<u64>,
    pub waves: usize,
    pub cluster: [u32; 3],
    pub releases: Mutex<Releases>,
    /// In workgroups.
    grid: [u32; 3],
    finished: Box<[AtomicU64]>,
    is_over: AtomicBool,
}

impl Run {
    pub fn new(dispatch: &Dispatch) -> Self {
        let argument_bytes = u64::from(u32::from_le_bytes(dispatch.descriptor.as_chunks().0[KERNARG_SIZE]));
        Self {
            arguments: dispatch.kernarg_address..dispatch.kernarg_address.saturating_add(argument_bytes),
            id: dispatch.id,
            work: Work { position: dispatch.order.position as u32, queue: dispatch.order.queue as u16 },
            name: dispatch.name,
            symbol: dispatch.symbol,
            clock: dispatch.order.clock.to_vec(),
            caches: dispatch.caches,
            device: dispatch.device,
            waves: dispatch.waves_per_workgroup as usize,
            cluster: dispatch.cluster,
            releases: Mutex::default(),
            grid: [0, 1, 2].map(|axis| dispatch.grid[axis].div_ceil(dispatch.workgroup[axis].max(1)).max(1)),
            finished: (0..dispatch.workgroup_count.min(MOST_TRACKED).div_ceil(64))
                .map(|_| 0.into())
                .collect(),
            is_over: false.into(),
        }
    }

    #[inline(always)]
    pub fn follows(&self, work: Work) -> bool {
        self.clock.get(usize::from(work.queue)).is_some_and(|&reached| u64::from(work.position) <= reached)
    }

    pub fn position_of(&self, workgroup: u32) -> [u32; 3] {
        let [x, y, _] = self.grid;
        [workgroup % x, workgroup / x % y, workgroup / x / y]
    }

    pub fn finish_workgroup(&self, workgroup: u32) {
        if let Some(word) = self.finished.get(workgroup as usize / 64) {
            word.fetch_or(1 << (workgroup % 64), Relaxed);
        }
    }

    #[inline(always)]
    pub fn has_finished(&self, workgroup: u32) -> bool {
        let word = self.finished.get(workgroup as usize / 64);
        word.map_or(workgroup == SEVERAL, |word| word.load(Relaxed) >> (workgroup % 64) & 1 != 0)
    }
}

/// The dispatches that are running, and the last few that were.
#[derive(Default)]
pub struct Runs(Mutex<Vec<Arc<Run>>>);

impl Runs {
    pub fn begin(&self, run: Arc<Run>) {
        lock(&self.0).push(run);
    }

    pub fn end(&self, run: &Run) {
        run.is_over.store(true, Relaxed);
        let mut runs = lock(&self.0);
        let over: Vec<usize> = (0..runs.len()).filter(|&index| runs[index].is_over.load(Relaxed)).collect();
        if over.len() > REMEMBERED {
            runs.remove(over[0]);
        }
    }

    pub fn find(&self, work: Work) -> Option<Arc<Run>> {
        lock(&self.0).iter().find(|run| run.work == work).cloned()
    }
}
