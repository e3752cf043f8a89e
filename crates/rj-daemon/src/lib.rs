//! Runs programs' simulated GPUs in other processes, behind a socket.
//!
//! The driver stays in the program, and reaches its GPUs through a [`client::Link`]. A [`server::Daemon`] forks one
//! device process for each client, and keeps what they have in common. docs/daemon.md has the protocol.

mod channel;
pub mod client;
pub mod lease;
pub mod protocol;
pub mod server;

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use channel::Channel;

/// The socket's name in a daemon's folder.
pub const SOCKET: &str = "daemon.sock";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no daemon socket at {}\n  help: start one with `rocjitsu --daemon`", .0.display())]
    NoSocket(PathBuf),
    #[error("no daemon listens at {} any more\n  help: start one with `rocjitsu --daemon`", .0.display())]
    Stale(PathBuf),
    #[error("a daemon already listens at {}\n  help: join it with --attach, or stop it", .0.display())]
    Taken(PathBuf),
    #[error("the daemon at {} belongs to another user\n  help: start one of your own", .0.display())]
    Foreign(PathBuf),
    #[error(
        "the daemon is rocjitsu {daemon}, and the client is rocjitsu {client}\n  \
         help: restart the daemon, or use the command and library that came with it"
    )]
    Versions { daemon: String, client: String },
    #[error("the daemon refuses: {0}")]
    Refused(String),
    #[error("{0}: {1}")]
    System(String, io::Error),
}

fn system<E: Into<io::Error>>(what: impl Into<String>) -> impl FnOnce(E) -> Error {
    |error| Error::System(what.into(), error.into())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
