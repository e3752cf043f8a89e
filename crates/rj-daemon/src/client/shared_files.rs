//! Finds the file behind a shared mapping, which a program has often closed and removed before the GPU needs it.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard};

use rj_gpu::{FilePlace, Maps, pages};
use rustix::fs::{Mode, OFlags};

use crate::lock;

/// Each takes one of the program's descriptors.
const MOST_FILES: usize = 256;

/// By device and inode. They are open as paths only, so that closing one drops none of the program's locks.
static FILES: Mutex<Vec<((u64, u64), OwnedFd)>> = Mutex::new(Vec::new());

fn reopen(file: BorrowedFd, access: OFlags) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(
        format!("/proc/self/fd/{}", file.as_raw_fd()),
        access | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

/// The program has mapped `file` as shared. Only a file in memory is likely to lose its name.
pub fn note(file: BorrowedFd) -> io::Result<()> {
    if rustix::fs::fstatfs(file)?.f_type != libc::TMPFS_MAGIC {
        return Ok(());
    }
    let id = rustix::fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino))?;
    let mut files = lock(&FILES);
    if files.iter().all(|(known, _)| *known != id) && files.len() < MOST_FILES {
        files.push((id, pages::park(reopen(file, OFlags::PATH)?)?));
    }
    Ok(())
}

/// Whether unmapping `address` may leave a noted file unused.
pub fn may_hold(address: u64) -> bool {
    let is_empty = lock(&FILES).is_empty();
    !is_empty && rj_gpu::host_area(address).is_some_and(|area| area.place(address).is_some())
}

/// Lets go of the files that the program no longer maps.
pub fn drop_unmapped() -> io::Result<()> {
    let mut files = lock(&FILES);
    let mapped: Vec<_> = Maps::own()?.list().iter().filter_map(|(area, _)| area.place(0)).collect();
    files.retain(|(id, _)| mapped.iter().any(|place| (place.device, place.inode) == *id));
    Ok(())
}

/// Keeps a child from inheriting the list in the middle of a change.
pub fn before_fork() -> MutexGuard<'static, impl Sized> {
    lock(&FILES)
}

/// `name` is what the list of areas calls the file.
pub(super) fn open(place: FilePlace, name: &str, writable: bool) -> io::Result<OwnedFd> {
    let files = lock(&FILES);
    let noted = files.iter().find(|(id, _)| *id == (place.device, place.inode));
    let open = |access| match noted {
        Some((_, file)) => reopen(std::os::fd::AsFd::as_fd(file), access),
        None if name.ends_with(" (deleted)") => {
            Err(io::Error::other(format!("it is a shared mapping of {name}, which cannot be opened again")))
        }
        None => Ok(rustix::fs::open(name, access | OFlags::CLOEXEC, Mode::empty())?),
    };
    open(OFlags::RDWR).or_else(|error| if writable { Err(error) } else { open(OFlags::RDONLY) })
}
