//! Prints the share of lanes that each dispatch keeps active, and counts a low one as a finding.
//!
//! `rocjitsu --plugin occupancy:least=50 --error-exitcode 1 -- ./app`

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rj_plugin::{Batch, Blocks, Dispatch, Error, Event, Host, Plugin, Text, Traits, Wants, define_plugin};

#[derive(serde::Deserialize)]
struct Arguments {
    least: f64,
}

struct Occupancy {
    host: Host,
    least: f64,
}

struct Totals {
    name: Text<'static>,
    active: AtomicU64,
    possible: AtomicU64,
}

/// A workgroup runs on one thread at a time, so it needs no atomics.
#[derive(Default)]
struct Lanes {
    active: u64,
    possible: u64,
}

impl Plugin for Occupancy {
    type Arguments = Arguments;
    type Block = ();
    type Dispatch = Totals;
    type Workgroup = Lanes;

    fn new(host: Host, Arguments { least }: Arguments) -> Result<Self, Error> {
        if !(0.0..=100.0).contains(&least) {
            return Err("`least` is a percentage".into());
        }
        Ok(Self { host, least })
    }

    fn wants(&self) -> Wants {
        Wants::RUNS
    }

    fn dispatch_begin(&self, dispatch: &Dispatch) -> Totals {
        Totals { name: dispatch.name, active: 0.into(), possible: 0.into() }
    }

    fn batch(&self, _: &Totals, lanes: &mut Lanes, batch: &Batch, _: Blocks<()>) {
        for event in batch.events {
            let Event::Run(run) = event else { continue };
            for instruction in run.instructions().iter().filter(|each| !each.traits.has(Traits::SCALAR)) {
                lanes.active += u64::from(run.exec.count_ones());
                lanes.possible += u64::from(instruction.wave_size);
            }
        }
    }

    fn workgroup_end(&self, totals: &Totals, lanes: Lanes) {
        totals.active.fetch_add(lanes.active, Relaxed);
        totals.possible.fetch_add(lanes.possible, Relaxed);
    }

    fn dispatch_end(&self, totals: Totals) {
        let percent = 100.0 * totals.active.into_inner() as f64 / totals.possible.into_inner().max(1) as f64;
        self.host.write(&format!("{}: {percent:.1}% of lanes active\n", totals.name));
        if percent < self.least {
            self.host.found();
        }
    }
}

define_plugin!(
    Occupancy,
    "occupancy",
    "you@example.com",
    "1.0",
    r#"{"least": {"type": "number", "default": 0, "description": "The lowest percentage that passes"}}"#,
);
