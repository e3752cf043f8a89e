//! `fork`: the child gets a new driver, and an error in place of a crash or a hang if it uses its parent's runtime.
//!
//! As on hardware, a child inherits neither the runtime's threads nor its queues and signals.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::next::is_called_from;
use crate::{daemon, driver};

/// This process has a runtime that another one started.
static INHERITED: AtomicBool = AtomicBool::new(false);
static EXIT_STATUS: OnceLock<c_int> = OnceLock::new();
static PROGRAM_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

thread_local!(static HELD: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) });

pub fn watch() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.swap(true, Ordering::Relaxed) {
        // SAFETY: the library is never unloaded.
        unsafe { libc::pthread_atfork(Some(prepare), Some(release), Some(in_child)) };
    }
}

pub fn on_driver_start() {
    watch();
    INHERITED.store(false, Ordering::Relaxed);
}

extern "C" fn prepare() {
    if daemon::socket().is_some() {
        let _ = driver::enter(|| {
            let mut held: Vec<Box<dyn Any>> = Vec::with_capacity(2);
            held.extend(daemon::link().map(|link| Box::new(link.before_fork()) as _));
            held.push(Box::new(rj_daemon::client::shared_files::before_fork()));
            HELD.set(held);
            Ok(())
        });
    }
}

extern "C" fn release() {
    let _ = HELD.try_with(RefCell::take);
}

extern "C" fn in_child() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        let _ = EXIT_STATUS.set(status);
    }
    release();
    daemon::leave_in_child();
    if driver::forget() {
        INHERITED.store(true, Ordering::Relaxed);
        // SAFETY: the structures are plain data, and the handlers have the types that are asked for.
        PROGRAM_ACTION.get_or_init(|| unsafe {
            on_exit(exiting, null_mut());
            let (mut ours, mut programs): (libc::sigaction, _) = (zeroed(), zeroed());
            ours.sa_sigaction = on_crash as *const () as usize;
            libc::sigaction(libc::SIGSEGV, &ours, &mut programs);
            programs
        });
    }
}

/// Ends a child that has come to use its parent's runtime.
pub fn refuse_inherited_runtime() {
    if !INHERITED.load(Ordering::Relaxed) {
        return;
    }
    // A child that only exits has done nothing wrong: it is the runtime's destructors that cannot go on.
    let status = EXIT_STATUS.get().copied().unwrap_or_else(|| {
        let message = "this process was forked after its parent had used the GPU, so it cannot use the GPU\n  \
                       help: fork before the first HIP call, or exec after the fork; in Python, use the \
                       spawn or forkserver start method";
        rj_kfd::complain("error", &message);
        1
    });
    // SAFETY: neither call has requirements.
    unsafe {
        libc::fflush(null_mut());
        libc::_exit(status);
    }
}

extern "C" fn on_crash(signal: c_int) {
    if is_called_from(|library, _| {
        ["libamdhip64", "libhsa-runtime64"].iter().any(|name| library.contains(name))
    }) {
        refuse_inherited_runtime();
    }
    // The access is repeated, for the program's own handler.
    // SAFETY: it is an action that Linux gave us.
    PROGRAM_ACTION.get().inspect(|&action| _ = unsafe { libc::sigaction(signal, action, null_mut()) });
}
