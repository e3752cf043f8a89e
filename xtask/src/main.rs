//! The project's own commands, run as `cargo xtask COMMAND`.

mod bench;
mod conformance;
mod install;
mod libraries;
mod mutation;
mod pairs;
mod rccl;
mod round_trip;
mod shares;
mod strict;
mod supercollider;
mod tools;

use std::ffi::OsStr;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Parser;
use rj_testkit::{Rocm, root};

use crate::tools::{build_release, cargo, execute};

/// The Debian packages that the tests run, beside ROCm.
const TEST_PACKAGES: &[&str] = &[
    concat!("clang-", env!("LLVM_MAJOR")),
    concat!("lld-", env!("LLVM_MAJOR")),
    concat!("llvm-", env!("LLVM_MAJOR")),
    "chromium",
    "cmake",
    "flatbuffers-compiler",
    "gdb",
    concat!("libclang-rt-", env!("LLVM_MAJOR"), "-dev"),
    "pkgconf",
    "qemu-user",
    "python3-jsonschema",
    "python3-pip",
    "python3-pytest",
    "python3-venv",
];

/// Builds, tests and measures rocjitsu. ROCm comes from ROCM_PATH or /opt/rocm, or else is unpacked under target/.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build, compile an example HIP program and run it on a simulated GPU
    Demo {
        #[arg(long, default_value = "gfx950")]
        target: String,
    },
    /// Install what the tests need and run them
    Test {
        /// Passed to each test program: a filter, `--skip NAME` or `--list`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure a release build
    Bench(bench::Options),
    /// Run other people's test suites on the simulator, and update docs/conformance.md
    Conformance(conformance::Options),
    /// Give damaged input to every parser, and to a daemon
    #[command(disable_help_flag = true)]
    Fuzz {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Install with Cargo and as a wheel, and try each with the checkout gone, as a user who is not root
    Install(install::Options),
    /// Remove each barrier and wait of real kernels in turn, and count what a checker finds
    Mutation(mutation::Options),
    /// Run the corpus translated from each target to each other, and update docs/translation.md
    Pairs(pairs::Options),
    /// Run RCCL's collectives across GPUs, processes and hosts
    Rccl(rccl::Options),
    /// Check that co2asm gives back code objects byte for byte
    RoundTrip {
        /// Where the code objects are [default: AITER's, installed with pip]
        folder: Option<std::path::PathBuf>,
    },
    /// Count the kernels of AITER and rocBLAS that translate, and update docs/translation.md
    Shares(shares::Options),
    /// Check that compiled code passes strict mode on every target, or fails it without an `s_nop`
    Strict(strict::Options),
    /// Check that SuperCollider patches whole libraries, and finds the corpus's races
    Supercollider(supercollider::Options),
    /// Only install what the tests need, and print where ROCm is
    Setup,
    /// Regenerate docs/coverage.md
    Coverage {
        /// Change nothing, and fail if the page is out of date
        #[arg(long)]
        check: bool,
    },
    /// Regenerate the instruction tables from LLVM
    Codegen {
        /// Change nothing, and fail if a table is out of date
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo { target } => demo(&target),
        Task::Test { arguments } => test(&arguments),
        Task::Bench(options) => bench::run(options),
        Task::Conformance(options) => conformance::run(options),
        Task::Fuzz { arguments } => run_package("rj-fuzz", arguments),
        Task::Install(options) => install::run(options),
        Task::Mutation(options) => mutation::run(options),
        Task::Codegen { check } => run_package("rj-tablegen", check.then_some("--check")),
        Task::Coverage { check } => run_package("rj-judge", check.then_some("--check")),
        Task::Pairs(options) => pairs::run(options),
        Task::Rccl(options) => rccl::run(options),
        Task::RoundTrip { folder } => round_trip::run(folder),
        Task::Shares(options) => shares::run(options),
        Task::Strict(options) => strict::run(options),
        Task::Supercollider(options) => supercollider::run(options),
        Task::Setup => setup().map(|rocm| println!("{}", rocm.dir().display())),
    };
    result.map_or_else(
        |error| {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run_package(package: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
    execute(cargo().args(["run", "--quiet", "--package", package, "--"]).args(arguments))
}

fn demo(target: &str) -> Result<()> {
    let rocm = Rocm::find_or_unpack()?;
    let rocjitsu = build_release()?;
    eprintln!("Compiling examples/mandelbrot.hip for {target}");
    let program = rocm.compile(&root().join("examples/mandelbrot.hip"), &[target], &["-O3"])?;
    eprintln!("$ {} --target {target} -- {}", rocjitsu.display(), program.display());
    execute(Command::new(rocjitsu).args(["--target", target, "--"]).arg(program))
}

fn setup() -> Result<Rocm> {
    if execute(Command::new(root().join("scripts/install-packages.sh")).args(TEST_PACKAGES)).is_err() {
        eprintln!("Going on; the tests that need those packages will fail.");
    }
    Rocm::find_or_unpack()
}

fn test(arguments: &[String]) -> Result<()> {
    let rocm = setup()?;
    execute(
        cargo()
            .args(["test", "--workspace", "--no-fail-fast", "--"])
            .args(arguments)
            .env("ROCM_PATH", rocm.dir()),
    )
}
