//! The process's one driver. It is never torn down, because the runtime uses it until the very end of `exit`.

use std::cell::Cell;
use std::ffi::c_int;
use std::os::fd::BorrowedFd;

use rj_kfd::{Errno, Kfd, Node};

use crate::next::shielded;
use crate::once::Leaked;
use crate::{daemon, fork, stats, tree};

/// `None` if the daemon could not be joined.
static DRIVER: Leaked<Option<Kfd>> = Leaked::new();

thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });

/// Whether this call comes from the program, and not from our own code or its allocator.
pub fn is_outside() -> bool {
    !INSIDE.get() && !rj_gpu::is_worker_thread()
}

/// The driver, if it has started and the call comes from the program.
pub fn running() -> Option<&'static Kfd> {
    DRIVER.get()?.as_ref().filter(|_| is_outside())
}

/// The driver and the node that `fd` is open on, if it is one of ours.
pub fn behind(fd: c_int) -> Option<(&'static Kfd, Node)> {
    let tree = tree::existing().filter(|_| fd >= 0 && !INSIDE.get())?;
    // SAFETY: the call only fails if the descriptor is not open.
    let stat = rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(fd) }).ok()?;
    let node = tree.device(stat.st_dev, stat.st_ino)?.node;
    Some((DRIVER.get_or_init(|| enter(|| start(tree)).ok()).as_ref()?, node))
}

fn start(tree: &tree::Tree) -> Result<Kfd, Errno> {
    let _timer = stats::Timer::start();
    fork::on_driver_start();
    // SAFETY: the driver gets the program's own arguments, and `calls` tells it of every unmapping.
    let kfd = unsafe {
        match daemon::socket() {
            Some(socket) => Kfd::on_machine(&tree.config, |ear| daemon::join(socket, &tree.config, ear))?,
            None => Kfd::new(&tree.config),
        }
    };
    stats::report_at_first_dispatch(kfd.pool());
    Ok(kfd)
}

/// A child has none of our threads, and may have inherited their locks. Like Linux, we give it a new driver.
/// Returns whether there was one.
pub fn forget() -> bool {
    let had_started = DRIVER.get().is_some();
    DRIVER.forget();
    had_started
}

/// Runs a call into the driver.
pub fn enter<R>(call: impl FnOnce() -> Result<R, Errno>) -> Result<R, Errno> {
    INSIDE.set(true);
    let result = shielded(call).unwrap_or(Err(Errno::IO));
    INSIDE.set(false);
    result
}
