//! The calls on processes and signals that rustix lacks. All of them need a process with one thread.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};

use rustix::process::Pid;

/// Runs `child` in a new process, which ends with the status that it gives.
pub(super) fn fork(child: impl FnOnce() -> i32) -> io::Result<Pid> {
    // SAFETY: there is no other thread to hold a lock, and the child never returns into its parent's code.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).unwrap_or(101)),
            pid => Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error),
        }
    }
}

/// Closes a descriptor in a forked child, where its owner will never be dropped.
pub(super) fn close_in_child(file: impl AsFd) {
    // SAFETY: the child never returns to the owner.
    unsafe { libc::close(std::os::fd::AsRawFd::as_raw_fd(&file.as_fd())) };
}

/// The signals that stop a daemon, and the one that tells it of a child's end, as a file.
pub(super) struct Signals(File);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // SAFETY: the set is plain data, and the descriptor is new.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGCHLD] {
                libc::sigaddset(&mut set, signal);
            }
            // Under `nohup` it stays ignored.
            if libc::signal(libc::SIGHUP, libc::SIG_IGN) != libc::SIG_IGN {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                libc::sigaddset(&mut set, libc::SIGHUP);
            }
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                file => Ok(Self(File::from_raw_fd(file))),
            }
        }
    }

    /// Takes those that have come, and returns whether one of them asks to stop.
    pub fn ask_to_stop(&self) -> bool {
        let (mut info, mut stop) = ([0; size_of::<libc::signalfd_siginfo>()], false);
        while (&self.0).read_exact(&mut info).is_ok() {
            stop |= i32::from(info[0]) != libc::SIGCHLD;
        }
        stop
    }

    /// Undoes `catch` in a child.
    pub fn release(&self) {
        close_in_child(self);
        // SAFETY: an empty set is plain data.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut()) };
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
