//! Starts the `rocjitsu` that Cargo built for these tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rj_testkit::Outcome;

/// Far above what any test needs on a loaded machine: it only turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(300);

/// Cargo builds the library as a dev-dependency, so it lies beside the test's own executable.
pub fn library() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("librocjitsu.so")
}

pub fn rocjitsu() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocjitsu"));
    command.env("ROCJITSU_LIB", library());
    command.env("ROCJITSU_RUNTIME_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime"));
    // The runtime writes GPU core dumps into the current folder.
    command.current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

pub fn run(command: &mut Command) -> Outcome {
    rj_testkit::run(command, DEADLINE).unwrap()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Outcome {
    let outcome = run(command);
    assert!(outcome.status.success(), "{outcome}");
    outcome
}
