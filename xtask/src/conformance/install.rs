//! Installs what suites need under `target/`, once.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use rj_testkit::{Rocm, root};

use super::work_dir;
use crate::tools::execute;

/// Debian's ROCm with `packages` added. A suite that needs none can use `Rocm::find_or_unpack`.
pub fn debian(packages: &[&str]) -> Result<Rocm> {
    let dir = work_dir().join("rocm");
    let unpacked = dir.join(".apt/unpacked").read_dir().into_iter().flatten().flatten();
    let unpacked: Vec<String> = unpacked.map(|stamp| stamp.file_name().display().to_string()).collect();
    let has = |package: &&str| unpacked.iter().any(|file| file.split('_').next() == Some(package));
    // The script links the libraries last, so an interrupted run must be repeated too.
    let unfinished = work_dir().join("rocm.unfinished");
    if !packages.iter().all(has) || unfinished.exists() || Rocm::at(&dir).is_none() {
        eprintln!("Unpacking {} into {}", packages.join(" "), dir.display());
        fs::create_dir_all(work_dir())?;
        fs::write(&unfinished, "")?;
        let mut setup = Command::new(root().join("scripts/setup-rocm.sh"));
        execute(setup.arg(&dir).args(packages).stdout(std::io::stderr()))?;
        fs::remove_file(unfinished)?;
    }
    Rocm::at(&dir).with_context(|| format!("{} holds no ROCm", dir.display()))
}

/// The `python` of a virtual environment called `name`, after `pip install ARGUMENTS`.
pub fn pypi(name: &str, arguments: &[&str]) -> Result<PathBuf> {
    let dir = work_dir().join("venv").join(name);
    let (python, stamp, wanted) = (dir.join("bin/python"), dir.join("installed"), arguments.join("\n"));
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
        eprintln!("Installing {} into {}", arguments.join(" "), dir.display());
        execute(Command::new(root().join("scripts/install-packages.sh")).arg("python3-venv"))?;
        execute(Command::new("python3").args(["-m", "venv"]).arg(&dir))?;
        execute(
            Command::new(&python).args(["-m", "pip", "install", "--quiet", "--no-compile"]).args(arguments),
        )?;
        fs::write(stamp, wanted)?;
    }
    Ok(python)
}

/// The folder of an environment called `name` that holds conda-forge's `packages`.
pub fn conda(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let dir = work_dir().join("conda").join(name);
    let (stamp, wanted) = (dir.join("installed"), packages.join(" "));
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
        eprintln!("Installing {wanted} into {}", dir.display());
        let mut create = Command::new("micromamba");
        create.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]).arg(&dir);
        execute(create.args(packages)).with_context(|| format!("cannot install {wanted} with micromamba"))?;
        fs::write(stamp, wanted)?;
    }
    Ok(dir)
}

/// The `python` that compiles Triton kernels ahead of time.
pub fn triton() -> Result<PathBuf> {
    pypi("triton", &["triton==3.9.0", "numpy", "ml_dtypes", "threadpoolctl"])
}
