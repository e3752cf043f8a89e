//! The folder that each launch owns, in which descendants can find its config.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rj_config::{Config, handoff};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

const CONFIG_FILE: &str = "config.json";

/// The folder that holds all launches of this user.
pub fn runtime_path() -> io::Result<PathBuf> {
    std::path::absolute(handoff::runtime_dir(&|name| std::env::var_os(name)))
}

/// Creates that folder.
pub fn runtime_dir() -> io::Result<PathBuf> {
    let dir = runtime_path()?;
    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
    if handoff::is_private(&dir) { Ok(dir) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

pub fn create(config: &Config) -> io::Result<PathBuf> {
    let runtime = runtime_dir()?;
    remove_finished_launches(&runtime)?;
    await_tidying(&runtime)?;
    let dir = runtime.join(std::process::id().to_string());
    fs::create_dir_all(&dir)?;
    let file = dir.join(CONFIG_FILE);
    fs::write(&file, config.to_json())?;
    fs::write(dir.join(handoff::CONFIG_PATH_FILE), [file.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(dir)
}

/// Another launch may have found an earlier process with this one's id gone, and still be removing its folder. One that
/// has been stopped in the act is not waited for long.
fn await_tidying(runtime: &Path) -> io::Result<()> {
    let (lock, deadline) = (File::open(runtime)?, Instant::now() + Duration::from_secs(5));
    while matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// The launcher becomes the program, so a later launch has to tidy up. It removes only what a launch writes.
pub fn remove_finished_launches(runtime: &Path) -> io::Result<()> {
    let lock = File::open(runtime)?;
    if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        return Ok(());
    }
    for entry in runtime.read_dir()?.flatten() {
        let id = entry.file_name().to_str().and_then(|name| name.parse().ok()).filter(|id| *id > 0);
        let finished =
            id.and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH));
        if finished && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let _ = remove_launch(&entry.path());
        }
    }
    Ok(())
}

/// Fails, and so keeps the config, while a descendant that outlived the launch still uses its GPU.
pub fn remove_launch(dir: &Path) -> io::Result<()> {
    if rj_daemon::server::is_serving(dir) {
        return Err(io::ErrorKind::ResourceBusy.into());
    }
    rj_daemon::server::remove_files(dir);
    for entry in dir.read_dir()?.flatten() {
        if !entry.file_name().as_bytes().starts_with(handoff::TREE_PREFIX.as_bytes()) {
            continue;
        }
        let device = File::open(entry.path().join("dev/kfd"));
        match &device {
            Ok(device) => device.try_lock()?,
            // A draft is still being written. Any other tree with no device has been removed in part.
            Err(_) if entry.path().extension().is_some() => continue,
            Err(_) => {}
        }
        fs::remove_dir_all(entry.path())?;
    }
    if fs::remove_file(dir.join(handoff::CONFIG_PATH_FILE)).is_ok() {
        fs::remove_file(dir.join(CONFIG_FILE))?;
    }
    fs::remove_dir(dir)
}
