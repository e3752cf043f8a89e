//! Clocked mode, its profile and the trace. `hip/` runs the corpus in this mode.

mod counts;
mod events;
mod occupancy;
mod outputs;
mod peaks;
mod rankings;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rj_testkit::{Outcome, Rocm, Suite, hip_sources, root};
use serde_json::Value;

use crate::support::{rocjitsu, succeed};

/// The devices whose figures AMD publishes.
const TARGETS: [&str; 3] = ["gfx942", "gfx950", "gfx1201"];

/// What a kernel needs when it is compiled without ROCm.
const PRELUDE: &str = "#define __global__ extern \"C\" __attribute__((global))
#define __shared__ __attribute__((shared))
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
";

/// A temporary folder in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    /// `words` hold no spaces.
    fn rocjitsu(&self, words: &str) -> Command {
        let mut command = rocjitsu();
        command.args(words.split_whitespace()).current_dir(&self.0);
        command
    }

    /// Runs a program of `corpus/timing` or `programs/timing` on the real runtime.
    fn run_program(&self, options: &str, program: &str) -> Outcome {
        succeed(self.rocjitsu(options).arg("--").arg(programs()).arg(program))
    }

    /// Compiles `source`, as the file `name`, to `k.co`.
    fn compile(&self, name: &str, source: &str, target: &str, flags: &[&str]) -> Outcome {
        fs::write(self.path("prelude.h"), PRELUDE).unwrap();
        fs::write(self.path(name), source).unwrap();
        let mut clang = Command::new(concat!("clang-", env!("LLVM_MAJOR")));
        clang.args([
            "-nogpuinc",
            "-nogpulib",
            "--offload-device-only",
            "--no-offload-new-driver",
            "--no-gpu-bundle-output",
        ]);
        clang.args(["-O2", "-gline-tables-only", "-include", "prelude.h", "-o", "k.co", name]);
        succeed(clang.arg(format!("--offload-arch={target}")).args(flags).current_dir(&self.0))
    }

    /// The profile of a launch of `k.co`.
    fn launch(&self, words: &str) -> Value {
        succeed(&mut self.rocjitsu(&format!("launch k.co --kernel-profile p.json {words}")));
        self.json("p.json")["processes"][0]["kernels"][0].take()
    }
}

fn programs() -> PathBuf {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/timing");
    let members = [root().join("corpus/timing"), own].map(|dir| hip_sources(&dir).unwrap()).concat();
    Rocm::find()
        .unwrap()
        .compile(&Suite::new("timing", &members).unwrap().source, &TARGETS, &["-O3"])
        .unwrap()
}

/// The number in the word `key=NUMBER`.
#[track_caller]
fn reading(text: &str, key: &str) -> f64 {
    let number =
        text.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('=')?.parse().ok());
    number.unwrap_or_else(|| panic!("no {key}= in {text}"))
}

#[track_caller]
fn assert_near(got: f64, expected: f64, tolerance: f64, what: &str) {
    assert!((got / expected - 1.0).abs() <= tolerance, "{what} is {got:e}, not {expected:e}");
}
