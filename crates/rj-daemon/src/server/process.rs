//! The calls on processes and signals that rustix lacks. All of them need a process with one thread.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal};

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

/// Leaves the process group and the terminal. It stays in the session, by which Linux shares out processor time.
pub(super) fn leave_job() {
    let _ = rustix::process::setpgid(None, None);
    if let Ok(terminal) = File::open("/dev/tty") {
        // SAFETY: the request has no argument.
        unsafe { libc::ioctl(std::os::fd::AsRawFd::as_raw_fd(&terminal), libc::TIOCNOTTY) };
    }
}

pub struct Stop {
    pub signal: Signal,
    pub from_terminal: bool,
}

/// The signals that ask a process to stop, and the one that tells it of a child's end, as a file.
pub struct Signals(File);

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

    /// Sleeps until one has come.
    pub fn wait(&self, timeout: Option<Duration>) -> io::Result<()> {
        let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(self, PollFlags::IN)], timeout.as_ref()))?;
        Ok(())
    }

    /// Takes those that have come, and returns the ones that ask to stop.
    pub fn stops(&self) -> Vec<Stop> {
        let (mut info, mut stops) = ([0; size_of::<libc::signalfd_siginfo>()], Vec::new());
        // It starts with the number, an error and a code, of four bytes each.
        while (&self.0).read_exact(&mut info).is_ok() {
            let signal = Signal::from_named_raw(info[0].into()).filter(|signal| *signal != Signal::CHILD);
            stops.extend(
                signal.map(|signal| Stop { signal, from_terminal: i32::from(info[8]) == libc::SI_KERNEL }),
            );
        }
        stops
    }

    /// Lets them have their usual effect on this thread again.
    pub fn unblock(&self) {
        // SAFETY: an empty set is plain data.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut()) };
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
