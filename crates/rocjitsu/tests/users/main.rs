//! The product as a new user meets it: the first commands, the manual's recipes, and awkward surroundings.

mod first_run;
mod options;
mod recipes;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;

use std::path::{Path, PathBuf};
use std::process::Command;

use rj_testkit::{Outcome, Rocm, root};
use tempfile::TempDir;

const SHARED_OUT: &str = "each share is 1/256\n";

/// A user's folder, with the demo's code object as `k.co`, and a shell that has the commands on its `PATH`.
struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        Self::in_folder("user")
    }

    fn in_folder(prefix: &str) -> Self {
        let shell = Self(tempfile::Builder::new().prefix(prefix).tempdir().unwrap());
        std::fs::copy(root().join("crates/rocjitsu/demo/reverse.co"), shell.path("k.co")).unwrap();
        shell
    }

    /// Adds `examples/share.hip`, compiled, as `share`.
    fn with_program(self, flags: &[&str]) -> Self {
        let (source, flags) = (root().join("examples/share.hip"), [&["-O2"], flags].concat());
        let program = Rocm::find().unwrap().compile(&source, &["gfx950"], &flags).unwrap();
        std::os::unix::fs::symlink(program, self.path("share")).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, script: &str) -> Command {
        let (launcher, hipcc) = (support::rocjitsu(), Rocm::find().unwrap().hipcc());
        let own = [&launcher, &hipcc].map(|command| Path::new(command.get_program()).with_file_name(""));
        let path = own.into_iter().chain(["/usr/bin".into(), "/bin".into()]);
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&self.0).env("PATH", std::env::join_paths(path).unwrap());
        bash.envs(
            launcher.get_envs().chain(hipcc.get_envs()).filter_map(|(name, value)| Some((name, value?))),
        );
        for name in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"] {
            bash.env_remove(name);
        }
        bash.env("HOME", self.0.path()).env("MIRAGE_RUNTIME", self.path("sessions"));
        bash
    }

    fn run(&self, script: &str) -> Outcome {
        support::run(&mut self.command(script))
    }

    #[track_caller]
    fn succeed(&self, script: &str) -> Outcome {
        support::succeed(&mut self.command(script))
    }

    /// Checks that a script fails, with `cause` in what it says and no panic.
    #[track_caller]
    fn fail(&self, script: &str, cause: &str) -> Outcome {
        let outcome = self.run(script);
        assert!(!outcome.status.success() && outcome.stderr.contains(cause), "expected {cause:?}: {outcome}");
        assert!(!outcome.stderr.contains("panicked"), "{outcome}");
        outcome
    }
}
