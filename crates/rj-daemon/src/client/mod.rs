//! A program's side of the daemon.
#![allow(unsafe_code)]

mod freeze;
mod link;
pub mod shared_files;
mod sharing;

use std::io::{self, ErrorKind};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

pub use link::Link;

use crate::protocol::{Greeting, Opening, VERSION, Welcome};
use crate::{Channel, Error};

/// How long a daemon may take over each answer before the client has joined.
const PATIENCE: Duration = Duration::from_secs(30);

/// Asks the daemon what it simulates.
pub fn describe(socket: &Path) -> Result<Welcome, Error> {
    open(socket, &Opening::Describe, &[]).map(|(_, welcome, _)| welcome)
}

fn open(
    socket: &Path,
    opening: &Opening,
    files: &[BorrowedFd],
) -> Result<(Channel, Welcome, Vec<OwnedFd>), Error> {
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => Error::NoSocket(socket.into()),
        ErrorKind::ConnectionRefused => Error::Stale(socket.into()),
        ErrorKind::PermissionDenied => Error::Foreign(socket.into()),
        ErrorKind::WouldBlock => Error::System(
            format!("the daemon at {} does not answer", socket.display()),
            ErrorKind::TimedOut.into(),
        ),
        _ => Error::System(format!("cannot reach the daemon at {}", socket.display()), error),
    };
    let channel = Channel::connect(socket).map_err(failed)?;
    if !channel.is_same_user() {
        return Err(Error::Foreign(socket.into()));
    }
    channel.set_patience(Some(PATIENCE)).map_err(failed)?;
    channel.send(&Greeting { rocjitsu: VERSION.into() }, &[]).map_err(failed)?;
    let (Greeting { rocjitsu: daemon }, _) = channel.receive().map_err(failed)?;
    if daemon != VERSION {
        return Err(Error::Versions { daemon, client: VERSION.into() });
    }
    channel.send(opening, files).map_err(failed)?;
    let (answer, files) = channel.receive::<Result<Welcome, String>>().map_err(failed)?;
    channel.set_patience(None).map_err(failed)?;
    Ok((channel, answer.map_err(Error::Refused)?, files))
}
