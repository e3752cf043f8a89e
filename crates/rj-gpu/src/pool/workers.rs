//! The worker threads, which both watch the queues and run what they find.
//!
//! No thread exists only to poll. A worker looks at the queues between slices, and starts on a new kernel
//! itself; others are woken when there are workgroups for them. The last one awake keeps looking, ever less often.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rj_exec::Worker;

use super::{Shared, State};
use crate::gate::lock;
use crate::queue::Processor;
use crate::task::{Progress, Task};
use crate::thread_state;

/// How long the only running worker looks for more work before it sleeps.
const LONE_SPIN: Duration = Duration::from_micros(300);
/// The same beside running workers: about the gap between two kernels.
const HELPER_SPIN: Duration = Duration::from_micros(40);
/// The longest that a doorbell goes unheard, which sets the cost of an idle GPU.
const LONGEST_DOZE: Duration = Duration::from_millis(4);
pub(crate) const STACK_BYTES: usize = 16 << 20;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
    static IN_SLICE: RefCell<Option<(Arc<Shared>, Arc<Task>)>> = const { RefCell::new(None) };
}

/// Starts a thread that works for the simulator inside a program, and so counts as a worker.
pub fn spawn_helper(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let thread = std::thread::Builder::new().name("rocjitsu".into());
    let work = || {
        IS_WORKER.set(true);
        work();
    };
    thread_state::with_signals_blocked(|| thread.spawn(work)).map(drop)
}

/// Whether this thread belongs to a pool.
pub fn is_worker_thread() -> bool {
    IS_WORKER.get()
}

/// Called on a thread that crashed at `host`. If that was GPU memory, fails the task and replaces the thread.
pub(crate) fn abandon_slice(host: u64) -> bool {
    let Some((shared, task)) = is_worker_thread().then(|| IN_SLICE.take()).flatten() else { return false };
    if !task.lose_host_memory(host) {
        return false;
    }
    shared.gate.leave();
    let mut state = lock(&shared.state);
    state.spawned -= 1;
    shared.bells.running.fetch_sub(1, Ordering::SeqCst);
    shared.rouse(&mut state);
    true
}

impl State {
    /// How many workers there is a use for.
    fn demand(&self) -> usize {
        let width =
            self.tasks.iter().fold(0usize, |sum, task| sum.saturating_add(task.width().max(1) as usize));
        width.max(usize::from(!self.queues.is_empty()))
    }
}

impl Shared {
    pub(super) fn change(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        self.rouse(&mut state);
    }

    /// Publishes the lists, and gets as many workers running as they have a use for.
    fn rouse(self: &Arc<Self>, state: &mut State) {
        state.tasks.retain(|task| !task.is_over());
        self.version.fetch_add(1, Ordering::Release);
        let wanted = state.demand().min(self.threads);
        match wanted.min(state.spawned).saturating_sub(self.bells.running.load(Ordering::SeqCst)) {
            0 => {}
            _ if wanted >= state.spawned => self.bells.work.ring(usize::MAX),
            missing => self.bells.work.ring(missing),
        }
        while state.spawned < wanted {
            let shared = self.clone();
            let thread = std::thread::Builder::new().name("rocjitsu".into()).stack_size(STACK_BYTES);
            match thread_state::with_signals_blocked(|| thread.spawn(move || shared.work())) {
                Ok(_) => state.spawned += 1,
                Err(_) if state.spawned > 0 => break,
                Err(error) => {
                    eprintln!("rocjitsu: error: cannot start a worker thread: {error}");
                    std::process::abort();
                }
            }
            self.bells.running.fetch_add(1, Ordering::SeqCst);
        }
    }

    fn work(self: Arc<Self>) {
        IS_WORKER.set(true);
        thread_state::reset();
        let mut worker = Worker::default();
        let mut view = View::default();
        let mut last_work = Instant::now();
        loop {
            let start = self.startup.is_counting().then(Instant::now);
            let progress = self.round(&mut view, &mut worker);
            if progress == Progress::Worked {
                last_work = Instant::now();
                if let Some(start) = start {
                    self.startup.add_time(last_work - start);
                }
            } else if !self.rest(&view, progress, last_work.elapsed()) {
                return;
            }
        }
    }

    /// Gives each task one slice, and looks at the queues before each.
    fn round(self: &Arc<Self>, view: &mut View, worker: &mut Worker) -> Progress {
        let mut progress = Progress::Nothing;
        for turn in 0.. {
            let _pass = self.gate.enter();
            for queue in &view.queues {
                if queue.poll() {
                    progress = Progress::Worked;
                }
            }
            view.refresh(self);
            let Some(task) = view.tasks.get(turn) else { break };
            if view.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                self.cut_short.store(true, Ordering::SeqCst);
                task.cancel();
                progress = Progress::Worked;
            }
            IN_SLICE.set(Some((self.clone(), task.clone())));
            progress = progress.max(task.run_slice(worker));
            IN_SLICE.set(None);
            if task.is_over() {
                let mut state = lock(&self.state);
                state.tasks.retain(|task| !task.is_over());
                self.version.fetch_add(1, Ordering::Release);
            }
        }
        progress
    }

    /// Pauses after `quiet` without work. Returns false when the pool has closed.
    fn rest(&self, view: &View, progress: Progress, quiet: Duration) -> bool {
        let alone = self.bells.running.load(Ordering::Relaxed) == 1;
        if quiet < if alone { LONE_SPIN } else { HELPER_SPIN } {
            std::thread::yield_now();
            return true;
        }
        let mut state = lock(&self.state);
        if state.closed || view.version != self.version.load(Ordering::Acquire) {
            return !state.closed;
        }
        let rings = self.bells.work.rings();
        self.bells.running.fetch_sub(1, Ordering::SeqCst);
        let parks = progress == Progress::Nothing && state.spawned - state.parked > state.demand();
        state.parked += usize::from(parks);
        drop(state);
        // Waiting an eighth of the quiet time slows a program by an eighth at most.
        self.bells.work.sleep(rings, (!parks).then_some((quiet / 8).min(LONGEST_DOZE)));
        state = lock(&self.state);
        state.parked -= usize::from(parks);
        self.bells.running.fetch_add(1, Ordering::SeqCst);
        !state.closed
    }
}

/// A worker's copy of the lists.
#[derive(Default)]
struct View {
    version: u64,
    deadline: Option<Instant>,
    queues: Vec<Arc<Processor>>,
    tasks: Vec<Arc<Task>>,
}

impl View {
    fn refresh(&mut self, shared: &Shared) {
        if self.version != shared.version.load(Ordering::Acquire) {
            // Dropping a queue can drop the pool, which takes the lock.
            self.queues.clear();
            self.tasks.clear();
            let state = lock(&shared.state);
            self.version = shared.version.load(Ordering::Acquire);
            self.deadline = state.deadline;
            self.queues.extend_from_slice(&state.queues);
            self.tasks.extend_from_slice(&state.tasks);
        }
    }
}
