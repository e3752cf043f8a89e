//! Compiles the benchmark programs, runs them and reads the numbers that they print.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rj_testkit::{Outcome, Rocm, Running, root};

/// Part of the figures' definition: other flags would change what the kernels are compared with.
const FLAGS: &[&str] = &["-O3", "-Xarch_host", "-march=native", "-fno-math-errno"];

pub struct Runner {
    pub rocm: Rocm,
    pub rocjitsu: PathBuf,
    pub targets: Vec<String>,
}

impl Runner {
    /// `name` is a path in `corpus/`, without `.hip`.
    pub fn compile(&self, name: &str) -> Result<PathBuf> {
        let targets: Vec<&str> = self.targets.iter().map(String::as_str).collect();
        self.rocm.compile(&root().join(format!("corpus/{name}.hip")), &targets, FLAGS)
    }

    /// With no `threads`, the simulator's default applies.
    pub fn command(&self, program: &Path, target: &str, threads: Option<u32>) -> Command {
        self.command_with(&[], program, target, threads)
    }

    /// As [`Self::command`], with more options of the launcher's.
    pub fn command_with(
        &self,
        options: &[&str],
        program: &Path,
        target: &str,
        threads: Option<u32>,
    ) -> Command {
        let mut command = Command::new(&self.rocjitsu);
        command
            .args(options)
            .args(["--target", target])
            .args(threads.map(|threads| format!("--threads={threads}")));
        command.arg("--").arg(program).env_remove("CORPUS_CHECK_ONLY");
        command
    }

    /// Joins the cells that `measure` gives for each target.
    pub fn cells<const N: usize>(
        &self,
        measure: impl FnMut(&String) -> Result<[String; N]>,
    ) -> Result<Vec<String>> {
        Ok(self.targets.iter().map(measure).collect::<Result<Vec<_>>>()?.concat())
    }
}

pub struct Measurement(Running);

/// The output of a program that succeeded, which for the corpus means that its results were right.
pub struct Readings(Outcome);

impl Measurement {
    pub fn start(command: &mut Command) -> Result<Self> {
        Self::start_within(command, Duration::from_secs(600))
    }

    pub fn start_within(command: &mut Command, deadline: Duration) -> Result<Self> {
        Running::start(command, deadline).map(Self)
    }

    pub fn finish(self) -> Result<Readings> {
        let outcome = self.0.finish()?;
        ensure!(outcome.status.success(), "a benchmark failed: {outcome}");
        Ok(Readings(outcome))
    }
}

pub fn measure(command: &mut Command) -> Result<Readings> {
    Measurement::start(command)?.finish()
}

impl Readings {
    /// The number in the word `key=NUMBER`.
    pub fn get(&self, key: &str) -> Result<f64> {
        let mut words = self.0.stdout.split_whitespace().chain(self.0.stderr.split_whitespace());
        let number = words.find_map(|word| word.strip_prefix(key)?.strip_prefix('=')?.parse().ok());
        number.with_context(|| format!("no `{key}=` in the output of {}", self.0))
    }
}
