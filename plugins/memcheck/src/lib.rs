//! `memcheck`: finds accesses out of bounds, uses of freed memory, and results that depend on what was never
//! written.

mod bounds;
mod heap;
mod undefined;

use rj_plugin::{
    Allocation, Batch, Blocks, Dispatch, Error, Event, Host, Plugin, Text, Wants, Workgroup, define_plugin,
};
use rj_report::{Checker, Finding, Reporter};

use crate::bounds::Bounds;
use crate::heap::Heap;
use crate::undefined::{Definedness, Lifted};

const CHECKER: Checker =
    Checker { name: "memcheck", tag: "MEMCHECK", title: "MEMCHECK", noun: "error", harmless: "" };

#[derive(serde::Deserialize)]
struct Arguments {
    undefined: bool,
    #[serde(flatten)]
    reports: rj_report::Options,
}

struct Memcheck {
    reporter: Reporter,
    heap: Heap,
    follows_undefined: bool,
}

/// What is kept of a dispatch.
struct Kernel {
    id: u64,
    name: Text<'static>,
    symbol: Text<'static>,
    lds_bytes: u32,
    scratch_bytes: u32,
    id_vgprs: u32,
    initial_scalars: [u64; 4],
}

#[derive(Default)]
struct Group {
    position: [u32; 3],
    bounds: Bounds,
    definedness: Definedness,
}

/// The wave that is being checked.
struct Scene<'a> {
    reporter: &'a Reporter,
    kernel: &'a Kernel,
    workgroup: [u32; 3],
    wave: u32,
}

impl Scene<'_> {
    /// `lane` is `None` for what the wave does as a whole.
    fn finding(&self, kind: &'static str, lane: Option<u32>, what: String) -> Finding {
        let (Kernel { id, name, symbol, .. }, [x, y, z]) = (self.kernel, self.workgroup);
        let in_lane = lane.map_or(String::new(), |lane| format!(", lane {lane}"));
        let message = format!("{what} [workgroup ({x}, {y}, {z}), wave {}{in_lane}]", self.wave);
        let finding = Finding::new(*id, *name, *symbol, message).field("type", kind).field("wave", self.wave);
        finding.field("lane", lane.unwrap_or(0)).field("wg", format!("{x},{y},{z}"))
    }
}

impl Plugin for Memcheck {
    type Arguments = Arguments;
    type Block = Lifted;
    type Dispatch = Kernel;
    type Workgroup = Group;

    fn new(host: Host, arguments: Arguments) -> Result<Self, Error> {
        let reporter = Reporter::new(host, CHECKER, &arguments.reports)?;
        Ok(Self { reporter, heap: Heap::default(), follows_undefined: arguments.undefined })
    }

    fn wants(&self) -> Wants {
        let values = (Wants::RUNS | Wants::OPERANDS).when(self.follows_undefined);
        Wants::ALLOCATIONS | Wants::GLOBAL | Wants::LDS | Wants::SCRATCH | values
    }

    fn shutdown(&self) {
        self.reporter.finish();
    }

    fn dispatch_begin(&self, dispatch: &Dispatch) -> Kernel {
        let Dispatch { id, name, symbol, lds_bytes, scratch_bytes, id_vgprs, initial_scalars, .. } =
            *dispatch;
        Kernel { id, name, symbol, lds_bytes, scratch_bytes, id_vgprs, initial_scalars }
    }

    fn workgroup_begin(&self, _: &Kernel, workgroup: &Workgroup) -> Group {
        Group { position: workgroup.position, ..Group::default() }
    }

    fn batch(&self, kernel: &Kernel, group: &mut Group, batch: &Batch, blocks: Blocks<Lifted>) {
        let scene = Scene { reporter: &self.reporter, kernel, workgroup: group.position, wave: batch.wave };
        let mut lifted = None;
        for event in batch.events {
            match event {
                Event::Run(run) => lifted = Some(blocks.of(run)),
                Event::Operands(operands) => {
                    if let Some(lifted) = lifted.filter(|_| self.follows_undefined) {
                        group.definedness.execute(&scene, lifted, operands);
                    }
                }
                Event::Memory(access) => {
                    group.bounds.check(&scene, &self.heap, access);
                    if self.follows_undefined {
                        group.definedness.access(&scene, access);
                    }
                }
                Event::End(end) if end.faulted => {
                    group.bounds.explain_fault(&scene, &self.heap, end.header.instruction)
                }
                _ => {}
            }
        }
    }

    fn allocation(&self, allocation: &Allocation) {
        self.heap.update(allocation);
    }
}

define_plugin!(
    Memcheck,
    "memcheck",
    "rocjitsu",
    env!("CARGO_PKG_VERSION"),
    rj_report::schema!(
        r#""undefined": {"type": "boolean", "default": true,
            "description": "Follow values that were never written, which takes most of the time"}"#
    ),
);
