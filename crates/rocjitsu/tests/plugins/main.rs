//! Plugins, run as a user runs them: the ABI, loading, what hooks see, `logging`, `memcheck` and reports.

mod abi;
mod compatibility;
mod contract;
mod endings;
mod examples;
mod loading;
mod memcheck;
mod reports;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use rj_testkit::{Outcome, Rocm};
use serde_json::Value;

use crate::support::{rocjitsu, run, succeed};

fn here(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plugins").join(name)
}

/// Where a user finds the headers: beside the command's own library.
fn headers() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_rocjitsu")).parent().unwrap()
}

/// The folder of what the tests compile, which is on the loader's path.
fn built() -> &'static Path {
    static DIR: LazyLock<PathBuf> = LazyLock::new(|| {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
        let _ = std::fs::remove_dir_all(&dir);
        std::fs::create_dir_all(&dir).unwrap();
        dir
    });
    &DIR
}

/// Runs a compiler, unless an earlier test has made `output`.
fn build(output: &str, compiler: &str, source: &Path, flags: &str) -> PathBuf {
    static ALONE: Mutex<()> = Mutex::new(());
    let (output, _alone) = (built().join(output), ALONE.lock());
    if !output.exists() {
        succeed(
            Command::new(compiler)
                .args(flags.split(' '))
                .arg("-I")
                .arg(headers())
                .arg(source)
                .arg("-o")
                .arg(&output),
        );
    }
    output
}

fn build_plugin(name: &str, source: &Path, flags: &str) {
    let (compiler, standard) =
        if source.extension().unwrap() == "c" { ("gcc", "c11") } else { ("g++", "c++17") };
    let common = format!("-std={standard} -Wall -Wextra -Werror -shared -fPIC {flags}");
    build(&format!("librocjitsu_plugin_{name}.so"), compiler, source, common.trim_end());
}

/// `kernels.hip`, which needs no ROCm.
fn kernels(target: &str, level: &str) -> PathBuf {
    let flags = format!(
        "-nogpuinc -nogpulib --offload-device-only --no-offload-new-driver --no-gpu-bundle-output -g \
         -Wno-unused-command-line-argument -Wno-uninitialized --offload-arch={target} {level}"
    );
    build(
        &format!("kernels-{target}{level}.co"),
        concat!("clang-", env!("LLVM_MAJOR")),
        &here("kernels.hip"),
        &flags,
    )
}

/// The line of a source file that ends in `// MARK`.
fn marked_line(file: &str, mark: &str) -> usize {
    let (text, comment) = (std::fs::read_to_string(here(file)).unwrap(), format!("// {mark}"));
    1 + text.lines().position(|line| line.ends_with(&comment)).unwrap_or_else(|| panic!("no {comment}"))
}

/// A temporary folder in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The words hold no spaces.
    fn command(&self, words: &str) -> Command {
        let mut command = rocjitsu();
        command.args(words.split_whitespace()).current_dir(&self.0).env("LD_LIBRARY_PATH", built());
        command
    }

    fn launch(&self, target: &str, words: &str) -> Outcome {
        run(&mut self.command(&format!("launch {} {words}", kernels(target, "-O2").display())))
    }

    /// `host.c`, which opens HIP with `dlopen`, and does what `steps` say.
    fn host(&self, options: &str, steps: &str) -> Command {
        let mut command = self.command(&format!("{options} --"));
        command.args(host_program()).args(steps.split_whitespace());
        command
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn records(&self, name: &str) -> Vec<Value> {
        self.text(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The start of a command line for `host.c`, with the kernels for gfx950.
fn host_program() -> Vec<PathBuf> {
    let rocm = Rocm::find().unwrap();
    let flags = format!("-Wall -Wextra -Werror -Wl,-rpath,{}/lib", rocm.dir().display());
    let program = build("host", "gcc", &here("host.c"), &flags);
    [rocm.tool(program.to_str().unwrap()), vec![kernels("gfx950", "-O2")]].concat()
}

#[track_caller]
fn expect_in(outcome: &Outcome, text: &str) {
    assert!(outcome.stderr.contains(text), "expected {text:?}: {outcome}");
}
