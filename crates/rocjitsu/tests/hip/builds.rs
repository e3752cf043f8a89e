//! The targets and compiler settings with which the programs run.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rj_isa::Target;
use rj_testkit::{OTHER_TARGETS, PRINCIPAL_TARGETS, Rocm, Suite, hip_sources, root};

use crate::support::rocjitsu;

/// One compilation, for several targets.
struct Variant {
    label: &'static str,
    flags: &'static [&'static str],
    targets: &'static [Target],
}

const VARIANTS: &[Variant] = &[
    Variant { label: "O3", flags: &["-O3"], targets: PRINCIPAL_TARGETS },
    Variant { label: "O0", flags: &["-O0"], targets: PRINCIPAL_TARGETS },
    Variant { label: "wave64", flags: &["-O3", "-mwavefrontsize64"], targets: &[Target::Gfx1201] },
    Variant { label: "O3", flags: &["-O3"], targets: OTHER_TARGETS },
];

/// The targets that the runtime knows: all but gfx1250.
pub fn runtime_targets() -> impl Iterator<Item = Target> {
    PRINCIPAL_TARGETS.iter().chain(OTHER_TARGETS).copied()
}

pub fn programs_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs")
}

#[derive(Clone, Copy)]
pub enum Programs {
    Corpus,
    Tests,
}

#[derive(Clone, Copy)]
pub struct Build {
    target: Target,
    variant: &'static Variant,
    daemon: bool,
}

impl Build {
    pub fn all() -> impl Iterator<Item = Self> {
        VARIANTS.iter().flat_map(|variant| {
            variant.targets.iter().map(move |&target| Self { target, variant, daemon: false })
        })
    }

    /// The one that runs again in daemon mode.
    pub fn in_daemon() -> Self {
        Self { target: PRINCIPAL_TARGETS[0], variant: &VARIANTS[0], daemon: true }
    }

    pub fn is_principal(self) -> bool {
        PRINCIPAL_TARGETS.contains(&self.target)
    }

    pub fn is_default(self) -> bool {
        self.variant.label == "O3"
    }

    /// Compiles the suite if need be, and returns the command that runs one of its programs.
    pub fn command(self, programs: Programs, program: &str) -> Command {
        let (name, parent, dirs) = match programs {
            Programs::Corpus => ("corpus", root().join("corpus"), ["bench", "races"]),
            Programs::Tests => ("tests", programs_dir(), ["features", "faults"]),
        };
        let members = dirs.map(|dir| hip_sources(&parent.join(dir)).unwrap()).concat();
        let suite = Suite::new(name, &members).unwrap();
        let targets: Vec<_> = self.variant.targets.iter().map(|target| target.name()).collect();
        let flags = [self.variant.flags, &["-lhiprtc"]].concat();
        let executable = Rocm::find().unwrap().compile(&suite.source, &targets, &flags).unwrap();
        let mut command = rocjitsu();
        command.args(self.daemon.then_some("--daemon"));
        command.args(["--target", self.target.name(), "--"]).arg(executable).arg(program);
        command
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.target, if self.daemon { "daemon" } else { self.variant.label })
    }
}
