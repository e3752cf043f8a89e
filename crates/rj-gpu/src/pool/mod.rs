//! The threads that devices share, and the lists of queues and tasks that they serve.

mod workers;

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rj_exec::Options;
use rj_plugin_host::Host;
use rj_timing::Timekeeper;

pub(crate) use self::workers::{STACK_BYTES, abandon_slice};
pub use self::workers::{is_worker_thread, spawn_helper};
use crate::bells::BellPage;
use crate::gate::{Gate, lock};
use crate::queue::Processor;
use crate::startup::{Startup, StartupCost};
use crate::task::Task;

/// Threads that start when they are first needed, and end when the last clone is dropped.
#[derive(Clone)]
pub struct Pool(Arc<Handle>);

struct Handle(Arc<Shared>);

struct Shared {
    threads: usize,
    options: Options,
    plugins: Option<Arc<Host>>,
    timekeeper: Option<Arc<Timekeeper>>,
    gate: Arc<Gate>,
    state: Mutex<State>,
    bells: BellPage,
    /// Counts changes to the queues and tasks, so that workers can keep copies of the lists.
    version: AtomicU64,
    cut_short: AtomicBool,
    startup: Startup,
}

#[derive(Default)]
struct State {
    queues: Vec<Arc<Processor>>,
    tasks: Vec<Arc<Task>>,
    spawned: usize,
    /// Workers that sleep until they are woken.
    parked: usize,
    deadline: Option<Instant>,
    closed: bool,
}

impl Pool {
    /// `None` stands for one thread for each core.
    pub fn new(threads: Option<usize>) -> Self {
        Self::with_options(threads, Options::default())
    }

    /// A pool whose devices run their waves as `options` says.
    pub fn with_options(threads: Option<usize>, options: Options) -> Self {
        Self::with_plugins(threads, options, None, None)
    }

    pub(crate) fn with_plugins(
        threads: Option<usize>,
        options: Options,
        plugins: Option<Arc<Host>>,
        timekeeper: Option<Arc<Timekeeper>>,
    ) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        Self(Arc::new(Handle(Arc::new(Shared {
            threads: threads.unwrap_or_else(cores).max(1),
            options,
            plugins,
            timekeeper,
            gate: Arc::default(),
            state: Mutex::default(),
            bells: BellPage::new(),
            version: 1.into(),
            cut_short: false.into(),
            startup: Startup::default(),
        }))))
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    pub(crate) fn threads(&self) -> usize {
        self.shared().threads
    }

    pub(crate) fn options(&self) -> &Options {
        &self.shared().options
    }

    pub(crate) fn plugins(&self) -> Option<&Arc<Host>> {
        self.shared().plugins.as_ref()
    }

    pub(crate) fn timekeeper(&self) -> Option<&Arc<Timekeeper>> {
        self.shared().timekeeper.as_ref()
    }

    /// Gives a test for whether every queue has run dry. It does not keep the pool alive.
    pub(crate) fn idleness(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let shared = Arc::downgrade(self.shared());
        move || {
            let queues = shared.upgrade().map_or(Vec::new(), |shared| lock(&shared.state).queues.clone());
            queues.iter().all(|queue| queue.is_idle())
        }
    }

    /// Whether every queue has run dry, and there is no plugin.
    pub fn is_idle_and_unobserved(&self) -> bool {
        let queues = lock(&self.shared().state).queues.clone();
        self.plugins().is_none() && queues.iter().all(|queue| queue.is_idle_after_poll())
    }

    pub(crate) fn gate(&self) -> &Arc<Gate> {
        &self.shared().gate
    }

    /// Makes kicks and signals pass between all pools, in any process, that are given the same page of a file.
    /// It must come before the first queue.
    pub fn share_bells(&self, file: impl std::os::fd::AsFd) -> std::io::Result<()> {
        self.shared().bells.replace(file)
    }

    /// Runs `action` while no queue, kernel or copy touches memory.
    pub fn paused<R>(&self, action: impl FnOnce() -> R) -> R {
        self.gate().closed(action)
    }

    /// Has the queues looked at now, because the program has done something that suggests new packets.
    pub fn kick(&self) {
        if self.shared().bells.running.load(Ordering::SeqCst) == 0 {
            self.shared().bells.work.ring(1);
        }
    }

    /// Sleeps until a queue signals something, for `timeout` at most, unless `done` already holds.
    pub fn wait_for_signal(&self, timeout: Duration, done: impl Fn() -> bool) {
        let bells = &self.shared().bells;
        bells.signal_waiters.fetch_add(1, Ordering::SeqCst);
        let rings = bells.signal.rings();
        if !done() {
            bells.signal.sleep(rings, Some(timeout));
        }
        bells.signal_waiters.fetch_sub(1, Ordering::SeqCst);
    }

    /// Ends every [`Pool::wait_for_signal`].
    pub fn signal_sent(&self) {
        let bells = &self.shared().bells;
        std::sync::atomic::fence(Ordering::SeqCst);
        if bells.signal_waiters.load(Ordering::SeqCst) != 0 {
            bells.signal.ring(usize::MAX);
        }
    }

    /// Kernels and copies are cut short from `deadline` on, and their packets complete as if they had ended.
    /// Returns whether the previous deadline cut any short.
    pub fn set_deadline(&self, deadline: Option<Instant>) -> bool {
        self.shared().change(|state| state.deadline = deadline);
        self.shared().cut_short.swap(false, Ordering::SeqCst)
    }

    /// Counts what the pool and its buffers cost from now until the first dispatch, and then calls `report`.
    pub fn on_first_dispatch(&self, report: impl FnOnce(StartupCost) + Send + 'static) {
        self.startup().count(Box::new(report));
    }

    pub(crate) fn startup(&self) -> &Startup {
        &self.shared().startup
    }

    pub(crate) fn add_task(&self, task: Arc<Task>) {
        self.shared().change(|state| state.tasks.push(task));
    }

    pub(crate) fn add_queue(&self, queue: Arc<Processor>) {
        self.shared().change(|state| state.queues.push(queue));
    }

    pub(crate) fn remove_queue(&self, queue: &Arc<Processor>) {
        self.shared().change(|state| state.queues.retain(|other| !Arc::ptr_eq(other, queue)));
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.plugins.iter().for_each(|host| _ = host.finish());
        lock(&self.0.state).closed = true;
        self.0.bells.work.ring(usize::MAX);
    }
}
