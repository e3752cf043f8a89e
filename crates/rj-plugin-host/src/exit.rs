//! Shuts plugins down however the process ends: by `exit`, by `_exit` or by a signal.
//!
//! Little is safe in a signal handler, and `_exit` may be called from one. So a thread of our own does the
//! work, and the thread that is ending only waits for it, for a limited time.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use crate::{Host, lock};

#[rustfmt::skip]
const FATAL: [c_int; 13] = [
    libc::SIGABRT, libc::SIGALRM, libc::SIGBUS, libc::SIGFPE, libc::SIGHUP, libc::SIGILL, libc::SIGINT,
    libc::SIGPIPE, libc::SIGQUIT, libc::SIGSEGV, libc::SIGTERM, libc::SIGTRAP, libc::SIGXCPU,
];
/// The thread that crashed may hold a lock that a plugin needs.
const PATIENCE_MS: u32 = 5000;

/// Each with the id of its process, since a forked child inherits the list.
static HOSTS: Mutex<Vec<(u32, Weak<Host>)>> = Mutex::new(Vec::new());
/// Has plugins in another process shut down.
static FINISH_REMOTE: OnceLock<fn()> = OnceLock::new();
/// The process in which the closing thread runs.
static WATCHED: AtomicU32 = AtomicU32::new(0);
static STAGE: AtomicU32 = AtomicU32::new(RUNNING);
const RUNNING: u32 = 0;
const ASKED: u32 = 1;
const DONE: u32 = 2;

fn is_watched() -> bool {
    WATCHED.load(Ordering::Acquire) == std::process::id()
}

fn hosts() -> Vec<Arc<Host>> {
    if !is_watched() {
        return Vec::new();
    }
    lock(&HOSTS)
        .iter()
        .filter(|(pid, _)| *pid == std::process::id())
        .filter_map(|(_, host)| host.upgrade())
        .collect()
}

extern "C" fn on_exit() {
    hosts().iter().for_each(|host| _ = host.exit());
}

extern "C" fn on_quick_exit() {
    finish_all();
}

unsafe extern "C" {
    fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

pub(crate) fn watch(host: &Arc<Host>) {
    let mut list = lock(&HOSTS);
    list.retain(|(_, host)| host.strong_count() > 0);
    list.push((std::process::id(), Arc::downgrade(host)));
    // SAFETY: the handler has the type that libc asks for. It is registered after the plugins were loaded, so that
    // it runs before their static destructors.
    unsafe { libc::atexit(on_exit) };
    watch_sudden_ends();
}

/// For a program whose plugins are in a daemon: has `finish` called at `_exit` and at a fatal signal.
pub fn finish_remote_at_sudden_end(finish: fn()) {
    FINISH_REMOTE.get_or_init(|| finish);
    watch_sudden_ends();
}

fn watch_sudden_ends() {
    // SAFETY: the handlers have the types that libc asks for, the structures are plain data, and the signal mask
    // is restored.
    unsafe {
        at_quick_exit(on_quick_exit);
        if is_watched() {
            return;
        }
        STAGE.store(RUNNING, Ordering::Relaxed);
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let _ = std::thread::Builder::new().name("rocjitsu-exit".into()).spawn(close_when_asked);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        WATCHED.store(std::process::id(), Ordering::Release);
        for signal in FATAL {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, null_mut(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                (action.sa_sigaction, action.sa_flags) = (on_signal as *const () as usize, libc::SA_ONSTACK);
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
}

fn futex(operation: c_int, value: u32) {
    // SAFETY: the word is a static, and there is no timeout.
    unsafe {
        libc::syscall(libc::SYS_futex, STAGE.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, 0usize)
    };
}

fn close_when_asked() {
    while STAGE.load(Ordering::Acquire) == RUNNING {
        futex(libc::FUTEX_WAIT, RUNNING);
    }
    hosts().iter().for_each(|host| _ = host.finish());
    FINISH_REMOTE.get().inspect(|finish| finish());
    STAGE.store(DONE, Ordering::Release);
}

/// Shuts down every plugin of a process that is about to end. A signal handler may call it.
pub fn finish_all() {
    if !is_watched() {
        return;
    }
    STAGE.fetch_max(ASKED, Ordering::AcqRel);
    futex(libc::FUTEX_WAKE, 1);
    for _ in (0..PATIENCE_MS).take_while(|_| STAGE.load(Ordering::Acquire) != DONE) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

extern "C" fn on_signal(signal: c_int) {
    // SAFETY: these may be called from a handler. The signal is blocked until this returns, and then ends the process.
    unsafe {
        // A handler that the program has put in our place may call us, as it would any earlier one, and go on.
        let mut current: libc::sigaction = zeroed();
        libc::sigaction(signal, null_mut(), &mut current);
        let is_fault =
            [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT].contains(&signal);
        if is_fault || current.sa_sigaction == on_signal as *const () as usize {
            finish_all();
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
