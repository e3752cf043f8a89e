//! The process's one driver. It is never torn down, because the runtime uses it until the very end of `exit`.

use std::cell::Cell;
use std::ffi::c_int;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering};

use rj_kfd::{Errno, Kfd, Node};

use crate::next::shielded;
use crate::once::Leaked;
use crate::{stats, tree};

static DRIVER: Leaked<Kfd> = Leaked::new();

thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });

/// The driver, if it has started and this call does not come from its own code or from its allocator.
pub fn running() -> Option<&'static Kfd> {
    DRIVER.get().filter(|_| !INSIDE.get() && !rj_gpu::is_worker_thread())
}

/// The driver and the node that `fd` is open on, if it is one of ours.
pub fn behind(fd: c_int) -> Option<(&'static Kfd, Node)> {
    let tree = tree::existing().filter(|_| fd >= 0 && !INSIDE.get())?;
    // SAFETY: the call only fails if the descriptor is not open.
    let stat = rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(fd) }).ok()?;
    let node = tree.device(stat.st_dev, stat.st_ino)?.node;
    Some((DRIVER.get_or_init(|| start(tree)), node))
}

fn start(tree: &tree::Tree) -> Kfd {
    static FORK_HANDLED: AtomicBool = AtomicBool::new(false);
    /// A child has none of our threads, and may have inherited their locks. Like Linux, we give it a new driver.
    extern "C" fn in_child() {
        DRIVER.forget();
    }
    let _timer = stats::Timer::start();
    // SAFETY: the handler only stores a pointer. The driver gets the program's own arguments, and `calls` tells
    // it of every unmapping.
    let kfd = unsafe {
        if !FORK_HANDLED.swap(true, Ordering::Relaxed) {
            libc::pthread_atfork(None, None, Some(in_child));
        }
        Kfd::new(&tree.config)
    };
    stats::report_at_first_dispatch(kfd.pool());
    kfd
}

/// Runs a call into the driver.
pub fn enter<R>(call: impl FnOnce() -> Result<R, Errno>) -> Result<R, Errno> {
    INSIDE.set(true);
    let result = shielded(call).unwrap_or(Err(Errno::IO));
    INSIDE.set(false);
    result
}
