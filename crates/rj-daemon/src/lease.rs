//! Keeps a launch's daemon alive for the descendants that have yet to use it.
//!
//! The lease is a FIFO beside the socket, which the daemon reads and they hold open. They inherit it; and as some
//! programs close what their children would inherit, each opens it again when the library is loaded.

use std::io;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::io::FdFlags;

pub const FILE: &str = "daemon.lease";

fn open(socket: &Path, access: OFlags) -> io::Result<OwnedFd> {
    let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rj_gpu::pages::park(rustix::fs::open(socket.with_file_name(FILE), flags, Mode::empty())?)
}

/// Returns the daemon's end, which hangs up with the last holder, and an end for programs to inherit.
pub(crate) fn create(socket: &Path) -> io::Result<(OwnedFd, OwnedFd)> {
    let path = socket.with_file_name(FILE);
    let _ = std::fs::remove_file(&path);
    rustix::fs::mknodat(CWD, path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
    let ends = (open(socket, OFlags::RDONLY)?, open(socket, OFlags::WRONLY)?);
    rustix::io::fcntl_setfd(&ends.1, FdFlags::empty())?;
    Ok(ends)
}

/// Holds the lease of the daemon at `socket`, if it has one, for the life of this program.
pub fn hold(socket: &Path) {
    let _ = open(socket, OFlags::WRONLY).map(IntoRawFd::into_raw_fd);
}
