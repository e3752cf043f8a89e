//! The ROCm installation that tests and benchmarks use.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::{root, target_dir};

/// Either AMD's layout, with `bin/hipcc`, or a folder that `scripts/setup-rocm.sh` unpacked.
#[derive(Clone, Debug)]
pub struct Rocm {
    dir: PathBuf,
    hipcc: PathBuf,
}

impl Rocm {
    /// Takes `ROCM_PATH`, else `/opt/rocm`, else what [`Rocm::find_or_unpack`] left under `target/`.
    pub fn find() -> Result<Self> {
        Self::search()?.context(
            "no ROCm was found\n  help: set ROCM_PATH to an installed one, or let `cargo xtask setup` unpack Debian's",
        )
    }

    pub fn find_or_unpack() -> Result<Self> {
        if let Some(rocm) = Self::search()? {
            return Ok(rocm);
        }
        let dir = Self::unpack_dir();
        eprintln!("No ROCm is installed; unpacking Debian's into {}", dir.display());
        let mut setup = Command::new(root().join("scripts/setup-rocm.sh"));
        let status =
            setup.arg(&dir).stdout(std::io::stderr()).status().context("cannot run setup-rocm.sh")?;
        ensure!(
            status.success(),
            "cannot unpack ROCm\n  help: install ROCm 7 yourself, and set ROCM_PATH to it"
        );
        Self::find()
    }

    fn unpack_dir() -> PathBuf {
        target_dir().join("rocm")
    }

    fn search() -> Result<Option<Self>> {
        let Some(dir) = std::env::var_os("ROCM_PATH").filter(|dir| !dir.is_empty()) else {
            return Ok(Self::at(Path::new("/opt/rocm")).or_else(|| Self::at(&Self::unpack_dir())));
        };
        match Self::at(dir.as_ref()) {
            None => bail!(
                "ROCM_PATH is {}, which has no bin/hipcc\n  \
                 help: point it at a ROCm installation, or unset it to use Debian's",
                dir.display()
            ),
            found => Ok(found),
        }
    }

    /// The ROCm in `dir`, if there is one.
    pub fn at(dir: &Path) -> Option<Self> {
        let dir = dir.canonicalize().ok()?;
        let hipcc = ["bin/hipcc", "hipcc"].iter().map(|name| dir.join(name)).find(|path| path.is_file())?;
        Some(Self { dir, hipcc })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The compiler, set up so that its programs run without `LD_LIBRARY_PATH`.
    pub fn hipcc(&self) -> Command {
        let mut command = Command::new(&self.hipcc);
        command.env("ROCM_PATH", &self.dir);
        if self.wrapper().is_none() {
            let lib = self.dir.join("lib");
            command.arg(format!("-L{}", lib.display())).arg(format!("-Wl,-rpath,{}", lib.display()));
        }
        command
    }

    /// The command line that starts one of ROCm's own programs, such as `rocminfo`.
    pub fn tool(&self, name: &str) -> Vec<PathBuf> {
        match self.wrapper() {
            Some(run) => vec![run, name.into()],
            None => vec![self.dir.join("bin").join(name)],
        }
    }

    /// An unpacked ROCm needs its own loader, which this script supplies.
    fn wrapper(&self) -> Option<PathBuf> {
        Some(self.dir.join("run")).filter(|run| run.is_file())
    }
}
