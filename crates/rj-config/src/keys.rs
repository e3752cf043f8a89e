//! Every key of a config. The reader, the JSON schema and the test of the FlatBuffers schema all follow these tables.

use rj_files::json::Shape::{self, Any, Boolean, Integer, List, Map, Name, Object, Scalar, StringOr};
use rj_files::json::{Key, Names, Table};
use rj_isa::Target;

use crate::device::DEVICE;
use crate::{Engine, MAX_GPUS, MAX_THREADS, guest, plugins, reader};

pub(crate) const RISC_V: &str = "rv64i";
/// The most that a descriptor can give to registers that are not for accumulation.
pub(crate) const MOST_VGPRS: u32 = 256;

const STRING: Shape = Shape::String;
const U64: Shape = Integer(0..=u64::MAX);
pub(crate) const GPU_COUNT: Shape = Integer(1..=MAX_GPUS as u64);
pub(crate) const PLUGINS: Shape = Map(&Map(&Scalar));

const fn key(name: &'static str, shape: Shape, description: &'static str) -> Key {
    Key::new(name, shape, description)
}

const fn unused(name: &'static str) -> Key {
    key(name, Any, "A key of AMD's rocjitsu, which is accepted and not used")
}

const fn names(noun: &'static str, list: fn() -> Vec<&'static str>) -> Names {
    Names { noun, list, take_features: false }
}

fn targets() -> Vec<&'static str> {
    Target::ALL.map(Target::name).into()
}

static TARGETS: Names = Names { noun: "a supported target", list: targets, take_features: true };
static PROCESSORS: Names = Names { list: || [targets(), vec![RISC_V]].concat(), ..TARGETS };
static ARCHITECTURES: Names = names("a supported architecture", || {
    reader::ARCHITECTURES.iter().map(|row| row.0).chain([RISC_V]).collect()
});
static ENGINES: Names = names("an engine", || Engine::NAMES.into());
static CHECKS: Names = names("a check of strict mode", rj_exec::Strict::check_names);
static SINK_NAMES: Names = names("a sink", || plugins::SINK_NAMES.into());
static BACKENDS: Names = names("a backend", || guest::BACKENDS.into());
static PART_TYPES: Names = names("a type of part", || {
    vec!["soc", "gpu_memory", "iod", "xcd", "l2_cache", "command_processor", "shader_engine", "compute_unit"]
});

#[rustfmt::skip]
pub(crate) static CONFIG: Table = Table {
    name: "config",
    description: r#"the shortest config is {"target": "gfx950"}"#,
    keys: &[
        // The short form.
        key("target", Name(&PROCESSORS), "The built-in device to start from"),
        key("device", Object(&DEVICE), "The figures to change"),
        key("num_gpus", GPU_COUNT, "Copies of the device"),
        key("threads", Integer(1..=MAX_THREADS as u64), "Worker threads; the default is one for each core"),
        key("engine", Name(&ENGINES), "What runs kernels; the default is the fastest that the host allows"),
        key("seed", U64, "Interleaves waves and delays memory accesses; each number gives another schedule"),
        key("strict", Boolean, "Stops at a missing wait or wait state, or an access beyond what a kernel allocates"),
        key("strict_except", List(&Name(&CHECKS)), "The checks that strict mode leaves out"),
        key("kernel_profile", StringOr(&List(&STRING)), "The file or files of the kernel profile"),
        key("trace", STRING, "The file of the timeline"),
        // The long form.
        key("vm", Object(&VM), "The machine, in AMD's long form"),
        key("topology", Object(&TOPOLOGY), "The device's parts, which give the number of dies"),
        key("exec_mode", STRING, "`clocked` simulates time, and any other word does not"),
        key("plugins", PLUGINS, "The plugins to load, each with its arguments"),
        key("sinks", Object(&SINKS), "Where plugins write"),
        key("profiled", Boolean, "Counts and times the plugins' hooks, on one thread"),
        key("dbt_guest", Object(&GUEST), "The GPU that programs see, whose code is translated"),
        key("max_ticks", U64, "The most steps of a VM of the C API; 0 is no limit"),
        key("num_threads", U64, "Must be 1 for `profiled`, and is otherwise not used"),
        unused("cpu_dispatch_threads"), unused("cpu_thread_budget"), unused("async_helper_threads"),
        unused("thread_allocations"), unused("wait_checking"), unused("diagnostics"),
    ],
};

#[rustfmt::skip]
static VM: Table = Table {
    name: "vm",
    description: "A GPU or a RISC-V hart",
    keys: &[
        key("arch", Name(&ARCHITECTURES), "Must agree with the target"),
        key("target", Name(&TARGETS), "Must agree with `gfx_target_version`"),
        key("gpu", Object(&GPU), "The device, and how many there are"),
        key("programs", List(&Object(&PROGRAM)), "What a VM of the C API starts with"),
    ],
};

#[rustfmt::skip]
static GPU: Table = Table {
    name: "gpu",
    description: "The GPUs of a machine",
    keys: &[
        key("device", Object(&DEVICE), "The figures of one GPU"),
        key("num_gpus", GPU_COUNT, "Copies of the device"),
        unused("pci"), unused("num_xcds"), unused("num_iods"), unused("xcd"), unused("memory"),
    ],
};

#[rustfmt::skip]
static PROGRAM: Table = Table {
    name: "program",
    description: "Code that runs with no runtime",
    keys: &[
        Key::required("binary_path", STRING, "An ELF file or bare machine code, from the config's folder"),
        key("base_addr", Integer(0..=1 << 47), "Where it goes"),
        key("dispatches", List(&Object(&DISPATCH)), "A GPU's launches, in order"),
    ],
};

#[rustfmt::skip]
static DISPATCH: Table = Table {
    name: "dispatch",
    description: "A launch with no arguments",
    keys: &[
        key("kernel_entry_pc", U64, "Where waves start; the default is `base_addr`"),
        key("workgroup_count", Integer(1..=u32::MAX as u64), "How many workgroups there are"),
        key("wfs_per_workgroup", Integer(1..=32), "How many waves each has"),
        key("vgprs_per_wf", Integer(1..=MOST_VGPRS as u64), "For code with no kernel descriptor"),
        unused("sgprs_per_wf"),
    ],
};

static TOPOLOGY: Table = Table {
    name: "parts",
    description: "A tree of parts, and the links between them",
    keys: &[key("root", Object(&PART), "The part that holds all others"), unused("links")],
};

#[rustfmt::skip]
static PART: Table = Table {
    name: "part",
    description: "One or several parts of a device",
    keys: &[
        key("name", STRING, "`cu[0:8]` stands for eight parts"),
        Key::required("type", Name(&PART_TYPES), "It is a type such as xcd, shader_engine or compute_unit"),
        key("children", List(&Object(&PART)), "What each holds"),
        unused("config"), unused("ports"),
    ],
};

#[rustfmt::skip]
static SINKS: Table = Table {
    name: "sinks",
    description: "Where plugins write",
    keys: &[
        key("types", List(&Name(&SINK_NAMES)), "The default is stderr"),
        key("dir", STRING, "The folder of the `file` sink"),
        key("findings", STRING, "How the launcher tells a daemon of ROCJITSU_FINDINGS_FILE"),
    ],
};

#[rustfmt::skip]
static GUEST: Table = Table {
    name: "guest",
    description: "A GPU that is shown to programs, while another runs their code",
    keys: &[
        key("enabled", Boolean, "With false, the rest is ignored"),
        key("guest_isa", Name(&TARGETS), "It is the target that programs see, such as gfx950"),
        key("guest_device", Object(&DEVICE), "The figures that programs see"),
        key("host_isa", Name(&TARGETS), "The target that code is translated for"),
        key("host_gpu_id", Integer(0..=u32::MAX as u64), "The driver's id of the one GPU to use; 0 is any"),
        key("execution_backend", Name(&BACKENDS), "Whether the host is a real GPU"),
        key("simulator_config", STRING, "The config of a simulated host, from this file's folder"),
        key("guest_revision", STRING, "Must be the same as `host_revision`"),
        key("host_revision", STRING, "Must be the same as `guest_revision`"),
        key("log_level", Integer(0..=3), "How much the translator says"),
        unused("signal_backtrace"),
    ],
};
