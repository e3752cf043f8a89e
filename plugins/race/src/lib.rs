//! `race`: finds data races by happens-before, and registers that are used before their load is waited for.
//!
//! [`waits`] follows the wait counters, [`order`] says what is ordered before an access, and [`shadow`]
//! holds the accesses that may not be. [`workgroup`] feeds them with events.

mod block;
mod history;
mod order;
mod report;
mod run;
mod shadow;
mod stamp;
mod waits;
mod wave;
mod workgroup;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rj_plugin::{
    AccessKind, Allocation, AllocationKind, Batch, Blocks, Dispatch, Error, Host, Instruction, Plugin, Space,
    Text, Wants, define_plugin,
};
use rj_report::{Checker, Reporter};

use crate::block::BlockFacts;
use crate::run::{Run, Runs};
use crate::shadow::GlobalShadow;
use crate::waits::States;
use crate::workgroup::{Turn, Workgroup};

/// A panic in a hook ends the process, so nobody sees a poisoned lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(serde::Deserialize)]
struct Arguments {
    #[serde(flatten)]
    reports: rj_report::Options,
    global: bool,
    statistics: bool,
}

/// The most that there has been of each.
#[derive(Default)]
struct Statistics {
    /// The bytes that global shadow memory took, and the bytes that it then had records of.
    global: Mutex<(usize, usize)>,
    lds: AtomicUsize,
}

struct Race {
    host: Host,
    reporter: Reporter,
    checks_global: bool,
    has_faulted: AtomicBool,
    states: States,
    shadow: GlobalShadow,
    runs: Runs,
    statistics: Option<Statistics>,
}

impl Plugin for Race {
    type Arguments = Arguments;
    type Block = BlockFacts;
    type Dispatch = Arc<Run>;
    type Workgroup = Option<Box<Workgroup>>;

    fn new(host: Host, arguments: Arguments) -> Result<Self, Error> {
        let checker = Checker {
            name: "race",
            tag: "RACE",
            title: "RACE DETECTION",
            noun: "race",
            harmless: "pair(s) of instructions raced with one value",
        };
        Ok(Self {
            host,
            reporter: Reporter::new(host, checker, &arguments.reports)?,
            checks_global: arguments.global,
            has_faulted: false.into(),
            states: States::default(),
            shadow: GlobalShadow::default(),
            runs: Runs::default(),
            statistics: arguments.statistics.then(Statistics::default),
        })
    }

    fn wants(&self) -> Wants {
        let global = (Wants::GLOBAL | Wants::ORDER).when(self.checks_global);
        Wants::WORKGROUPS | Wants::RUNS | Wants::BARRIERS | Wants::LDS | global
    }

    /// Only a plain store can write the value that is there already, harmlessly.
    fn instruction(&self, instruction: &'static Instruction) -> Wants {
        let stores_to = |spaces: &[Space]| {
            instruction.memory.iter().any(|it| it.kind == AccessKind::STORE && spaces.contains(&it.space))
        };
        (Wants::DATA | Wants::LDS_ORDER).when(stores_to(&[Space::LDS, Space::FLAT]))
            | Wants::DATA.when(self.checks_global && stores_to(&[Space::GLOBAL]))
    }

    fn block(&self, instructions: &'static [&'static Instruction]) -> BlockFacts {
        BlockFacts::new(instructions)
    }

    fn dispatch_begin(&self, dispatch: &Dispatch) -> Arc<Run> {
        let or_unknown = |name: Text<'static>| Some(name.as_str()).filter(|it| !it.is_empty()).unwrap_or("?");
        let [name, symbol] = [dispatch.name, dispatch.symbol].map(or_unknown);
        self.host.write(&format!("[rocjitsu] Kernel dispatch: \"{name}\" symbol=\"{symbol}\"\n"));
        let run = Arc::new(Run::new(dispatch));
        self.runs.begin(run.clone());
        run
    }

    fn dispatch_end(&self, run: Arc<Run>) {
        self.runs.end(&run);
        if let Some(statistics) = &self.statistics {
            let mut most = lock(&statistics.global);
            *most = self.shadow.usage().max(*most);
        }
    }

    fn workgroup_begin(&self, _: &Arc<Run>, workgroup: &rj_plugin::Workgroup) -> Self::Workgroup {
        Some(Workgroup::begin(workgroup))
    }

    fn workgroup_end(&self, run: &Arc<Run>, workgroup: Self::Workgroup) {
        let Some(workgroup) = workgroup else { return };
        if let Some(statistics) = &self.statistics {
            statistics.lds.fetch_max(workgroup.lds_shadow_bytes(), Relaxed);
        }
        workgroup.end(run, &self.shadow);
    }

    fn batch(&self, run: &Arc<Run>, group: &mut Self::Workgroup, batch: &Batch, blocks: Blocks<BlockFacts>) {
        let Some(group) = group else { return };
        let (wave, lds) = (batch.wave as usize, batch.lds.as_slice());
        Turn { race: self, run, group, wave, lds, unfenced: 0..0 }.check(batch, blocks);
    }

    fn allocation(&self, allocation: &Allocation) {
        if allocation.freed && allocation.kind == AllocationKind::MAPPING {
            self.shadow.forget(allocation.address..allocation.address + allocation.bytes);
        }
    }

    fn shutdown(&self) {
        self.reporter.finish();
        if !self.checks_global {
            self.host.write("  not checked: global memory\n");
        }
        if self.has_faulted.load(Relaxed) {
            self.host.write("  not checked: what the other waves had yet to do when one faulted; --seed runs them side by side\n");
        }
        if let Some(Statistics { global, lds }) = &self.statistics {
            let ((taken, covered), lds) = (*lock(global), lds.load(Relaxed));
            self.host
                .write(&format!("  shadow: global_bytes={taken} touched_bytes={covered} lds_bytes={lds}\n"));
        }
    }
}

define_plugin!(
    Race,
    "race",
    "rocjitsu",
    env!("CARGO_PKG_VERSION"),
    rj_report::schema!(
        r#""global": {"type": "boolean", "default": true, "description": "Check global memory too"}"#,
        r#""statistics": {"type": "boolean", "default": false, "description": "Print the size of shadow memory"}"#,
    ),
);
