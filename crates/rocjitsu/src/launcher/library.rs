//! Finds `librocjitsu.so` and puts it first in `LD_PRELOAD`.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::{embedded, invocation};

const NAME: &str = "librocjitsu.so";
const OVERRIDE: &str = "ROCJITSU_LIB";

pub fn find() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os(OVERRIDE).filter(|path| !path.is_empty()) {
        return match Path::new(&path).canonicalize() {
            Ok(library) if library.is_file() => Ok(library),
            _ => {
                bail!("{OVERRIDE} names {}, which is not a file\n  help: correct or unset it", path.display())
            }
        };
    }
    let command = std::env::current_exe().context("cannot tell where this command is installed")?;
    let bin = command.parent().unwrap_or(&command);
    let found =
        [".", "../lib", "../lib64"].iter().find_map(|dir| bin.join(dir).join(NAME).canonicalize().ok());
    if found.is_none() && embedded::is_present() {
        let folder = embedded::unpack()?;
        rj_plugin_host::add_folder(folder.clone());
        return Ok(folder.join(NAME));
    }
    found.ok_or_else(|| {
        anyhow!(
            "{NAME} is not in {}, nor in ../lib or ../lib64 from there\n  \
             help: install a release build, which carries it, or build the whole workspace, or set {OVERRIDE} to the library",
            bin.display()
        )
    })
}

pub fn folder() -> Result<PathBuf> {
    find().map(|library| library.parent().unwrap_or(&library).to_owned())
}

/// Call it before this process loads a plugin, or forks one that may.
pub fn provide_plugins() -> Result<()> {
    if embedded::is_present() { find().map(drop) } else { Ok(()) }
}

/// The loader splits the list at these, and knows no quoting.
fn is_separator(byte: &u8) -> bool {
    matches!(byte, b' ' | b':')
}

fn is_listable(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(is_separator)
}

/// The library, then the user's own entries. The library of an enclosing launch is dropped.
pub fn preload_list(library: &Path, inherited: &OsStr) -> Result<OsString> {
    let mut list = OsString::from(if is_listable(library) { library.to_owned() } else { link_to(library)? });
    for entry in inherited.as_bytes().split(is_separator).map(OsStr::from_bytes) {
        if !entry.is_empty() && Path::new(entry).file_name() != Some(NAME.as_ref()) {
            list.push(":");
            list.push(entry);
        }
    }
    Ok(list)
}

/// Makes a link with a plainer path. It outlives the launch, as the program's children may.
fn link_to(library: &Path) -> Result<PathBuf> {
    let make = || {
        let mut hasher = DefaultHasher::new();
        library.hash(&mut hasher);
        let dir = invocation::runtime_dir()?.join(format!("lib-{:016x}", hasher.finish()));
        std::fs::create_dir_all(&dir)?;
        let link = dir.join(NAME);
        match std::os::unix::fs::symlink(library, &link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(link),
        }
    };
    make().ok().filter(|link| is_listable(link)).ok_or_else(|| {
        anyhow!(
            "LD_PRELOAD cannot hold {}, which has a space or a colon\n  \
             help: move it, or set ROCJITSU_RUNTIME_DIR to a writable folder with neither, to hold a link",
            library.display()
        )
    })
}
