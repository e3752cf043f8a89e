//! Keeps the program's signals and float modes away from worker threads.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::{Once, OnceLock};

const MEMORY_SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
static PROGRAM_ACTIONS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

/// Threads that `spawn` starts leave Ctrl-C and every other asynchronous signal to the program's threads.
pub(crate) fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    // SAFETY: the sets are plain data, and only this thread's mask changes.
    unsafe {
        let (mut blocked, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut blocked);
        for synchronous in
            [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS]
        {
            libc::sigdelset(&mut blocked, synchronous);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        let result = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        result
    }
}

/// Ends the process without its exit handlers.
pub(crate) fn exit_at_once(status: c_int) -> ! {
    // SAFETY: it has no requirements.
    unsafe { libc::_exit(status) }
}

/// From now on, a worker that loses the program's memory in mid-access fails its task and not the process.
pub(crate) fn catch_host_faults() {
    static INSTALL: Once = Once::new();
    // SAFETY: the structures are plain data, and the handler has the type that `SA_SIGINFO` asks for.
    INSTALL.call_once(|| unsafe {
        PROGRAM_ACTIONS.get_or_init(|| {
            MEMORY_SIGNALS.map(|signal| {
                let mut action = zeroed();
                libc::sigaction(signal, null_mut(), &mut action);
                action
            })
        });
        let mut ours: libc::sigaction = zeroed();
        ours.sa_sigaction = on_memory_signal as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in MEMORY_SIGNALS {
            libc::sigaction(signal, &ours, null_mut());
        }
    });
}

/// Drops what a new worker has inherited: float modes, such as those of `-ffast-math`, and in a Rust program a
/// signal stack that is too small for our handler.
pub(crate) fn reset() {
    unsafe extern "C" {
        fn fesetenv(environment: *const c_void) -> c_int;
    }
    const FE_DFL_ENV: *const c_void = std::ptr::without_provenance(usize::MAX);
    let disabled = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: libc::SIGSTKSZ };
    // SAFETY: no handler is running, and Rust assumes the default modes.
    unsafe {
        libc::sigaltstack(&disabled, null_mut());
        fesetenv(FE_DFL_ENV);
    }
}

unsafe extern "C" fn on_memory_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, and the program's handler has the type that its flags say.
    unsafe {
        let from_hardware = (*info).si_code > 0;
        // A worker holds no lock while it touches GPU memory, so it can do ordinary work from here. It cannot
        // go back, as that would repeat the access.
        if from_hardware && crate::pool::abandon_slice((*info).si_addr().addr() as u64) {
            loop {
                libc::pause();
            }
        }
        let Some(actions) = PROGRAM_ACTIONS.get() else { return };
        let action = &actions[usize::from(signal == libc::SIGBUS)];
        let handler = action.sa_sigaction;
        if handler == libc::SIG_DFL || handler == libc::SIG_IGN || action.sa_flags & libc::SA_RESETHAND != 0 {
            libc::sigaction(signal, action, null_mut());
            if !from_hardware {
                libc::raise(signal);
            }
        } else if action.sa_flags & libc::SA_SIGINFO != 0 {
            type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
            std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
        } else {
            std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal);
        }
    }
}
