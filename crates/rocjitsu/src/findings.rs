//! `--error-exitcode`: waits for the run, and changes its status if a checker has found something.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::mem::zeroed;
use std::os::unix::fs::FileExt;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use rj_config::handoff;
use rustix::fs::FallocateFlags;
use rustix::io::Errno;

#[rustfmt::skip]
const FORWARDED: [c_int; 7] = [
    libc::SIGALRM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2,
];

/// Forks, and returns in the child, which does all the rest. The process must have only one thread.
pub fn supervise(exit_code: u8) -> Result<()> {
    let file = tempfile::Builder::new().prefix("rocjitsu-findings-").tempfile();
    let file = file.context("--error-exitcode needs a temporary file")?;
    let path = std::path::absolute(file.path())?;
    reserve_room(file.as_file())
        .with_context(|| format!("--error-exitcode cannot write {}", path.display()))?;
    // SAFETY: there is no other thread to read the environment or to hold a lock, and the sets are plain data.
    unsafe {
        let (mut awaited, mut before) = (zeroed(), zeroed());
        libc::sigemptyset(&mut awaited);
        FORWARDED
            .into_iter()
            .chain([libc::SIGCHLD])
            .for_each(|signal| _ = libc::sigaddset(&mut awaited, signal));
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut before);
        // If it were ignored, the child's status would be lost.
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let child = libc::fork();
        if child < 0 {
            return Err(io::Error::last_os_error()).context("--error-exitcode needs a second process");
        } else if child == 0 {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(libc::SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
            std::env::set_var(handoff::FINDINGS_FILE, path);
            let _ = file.keep();
            return Ok(());
        }
        let status = wait(child, &awaited);
        let has_findings = file.as_file().metadata().is_ok_and(|metadata| metadata.len() > 0);
        drop(file);
        if has_findings {
            handoff::note_finding("rocjitsu");
            std::process::exit(exit_code.into());
        }
        if libc::WIFSIGNALED(status) {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &awaited, null_mut());
            libc::raise(libc::WTERMSIG(status));
            std::process::exit(128 + libc::WTERMSIG(status));
        }
        std::process::exit(libc::WEXITSTATUS(status))
    }
}

/// A finding that could not be noted would let the run pass.
fn reserve_room(file: &File) -> io::Result<()> {
    file.write_all_at(b"\n", 0)?;
    file.set_len(0)?;
    match rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, 0, 1) {
        Err(Errno::OPNOTSUPP) => Ok(()),
        result => Ok(result?),
    }
}

/// Passes on the signals that are sent to this process alone. Those of the terminal reach the child anyway.
fn wait(child: libc::pid_t, awaited: &libc::sigset_t) -> c_int {
    let mut status = 0;
    // SAFETY: the pointers are to plain data.
    unsafe {
        while libc::waitpid(child, &mut status, libc::WNOHANG) == 0 {
            let mut info: libc::siginfo_t = zeroed();
            let signal = libc::sigwaitinfo(awaited, &mut info);
            if FORWARDED.contains(&signal) && info.si_code != libc::SI_KERNEL && info.si_pid() != child {
                libc::kill(child, signal);
            }
        }
    }
    status
}
