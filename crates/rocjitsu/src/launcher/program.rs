//! Finds the program to run, as a shell would.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rustix::fs::{Access, access};

/// Programs that come with ROCm, whose absence says that ROCm is missing.
const ROCM_TOOLS: [&str; 4] = ["rocminfo", "hipcc", "hipconfig", "rocm_agent_enumerator"];

pub fn find(name: &OsStr) -> Result<PathBuf> {
    let shown = name.display();
    if name.as_bytes().contains(&b'/') {
        let path = Path::new(name);
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("cannot run {shown}: there is no such file\n  help: check the path, and build it first")
            }
            Err(error) => bail!("cannot run {shown}: {error}"),
            Ok(entry) if entry.is_dir() => {
                bail!("cannot run {shown}: it is a folder\n  help: name a program")
            }
            Ok(_) if is_executable(path) => return Ok(path.to_owned()),
            Ok(_) => bail!(
                "cannot run {shown}: it is not executable\n  \
                 help: compile it if it is source code, or else run `chmod +x {shown}`"
            ),
        }
    }
    let search = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    // An empty entry means the current folder.
    let candidates = std::env::split_paths(&search).map(|dir| Path::new(".").join(dir).join(name));
    if let Some(path) = candidates.into_iter().find(|path| is_executable(path)) {
        return Ok(path);
    }
    let help = if Path::new(name).is_file() {
        format!("write ./{shown} for the file in this folder")
    } else if ROCM_TOOLS.iter().any(|tool| name == *tool) {
        "it comes with ROCm: install ROCm, and put its bin folder on PATH".into()
    } else {
        "check the name, or give the program's path".into()
    };
    bail!("cannot run {shown}: there is no such program on PATH\n  help: {help}")
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

/// Says why `exec` refused a file that [`find`] accepted.
pub fn explain_failure(path: &Path, error: &io::Error) -> anyhow::Error {
    let shown = path.display();
    match error.kind() {
        io::ErrorKind::NotFound => anyhow!(
            "cannot run {shown}: its interpreter is missing\n  \
             help: check the script's #! line, which must not end in a carriage return"
        ),
        _ => anyhow!("cannot run {shown}: {error}"),
    }
}
