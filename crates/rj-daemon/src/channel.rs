//! Messages, and the files that go with them, over a Unix socket.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::retry_on_intr;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, sockopt};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LONGEST_MESSAGE: usize = 4 << 20;
const FILES_SPACE: usize = rustix::cmsg_space!(ScmRights(8));

/// A message is its length in four little-endian bytes, and that much JSON.
pub struct Channel(OwnedFd);

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Calls `action` with a name for `socket` that fits in a socket address, however long the path is.
pub(crate) fn with_short_name<R>(
    socket: &Path,
    action: impl FnOnce(PathBuf) -> io::Result<R>,
) -> io::Result<R> {
    let folder = socket.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    action(
        Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd()))
            .join(socket.file_name().unwrap_or_default()),
    )
}

impl Channel {
    pub fn connect(socket: &Path) -> io::Result<Self> {
        rj_gpu::pages::park(with_short_name(socket, UnixStream::connect)?).map(Self)
    }

    pub(crate) fn is_same_user(&self) -> bool {
        sockopt::socket_peercred(&self.0).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
    }

    /// Limits each later wait for a message.
    pub fn set_patience(&self, patience: Option<Duration>) -> io::Result<()> {
        Ok(sockopt::set_socket_timeout(&self.0, sockopt::Timeout::Recv, patience)?)
    }

    pub(crate) fn hang_up(&self) {
        let _ = net::shutdown(&self.0, Shutdown::Both);
    }

    pub fn send(&self, message: &impl Serialize, files: &[BorrowedFd]) -> io::Result<()> {
        let mut bytes = vec![0; 4];
        serde_json::to_writer(&mut bytes, message)?;
        let len = bytes.len() as u32 - 4;
        bytes[..4].copy_from_slice(&len.to_le_bytes());
        let mut space = [MaybeUninit::uninit(); FILES_SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() && !control.push(SendAncillaryMessage::ScmRights(files)) {
            return Err(ErrorKind::InvalidInput.into());
        }
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let sent = retry_on_intr(|| {
                net::sendmsg(&self.0, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL)
            })?;
            rest = &rest[sent..];
            control.clear();
        }
        Ok(())
    }

    /// A malformed message is `InvalidData`. Files that this process has no room for are left out.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (mut len, mut files) = ([0; 4], Vec::new());
        self.fill(&mut len, &mut files)?;
        let len = u32::from_le_bytes(len) as usize;
        if len > LONGEST_MESSAGE {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("a message of {len} bytes")));
        }
        let mut bytes = vec![0; len];
        self.fill(&mut bytes, &mut files)?;
        let message =
            serde_json::from_slice(&bytes).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        Ok((message, files))
    }

    fn fill(&self, mut bytes: &mut [u8], files: &mut Vec<OwnedFd>) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut space = [MaybeUninit::uninit(); FILES_SPACE];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let received = retry_on_intr(|| {
                net::recvmsg(&self.0, &mut [IoSliceMut::new(bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)
            })?;
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(more) = message {
                    files.extend(more);
                }
            }
            if received.flags.contains(ReturnFlags::CTRUNC) {
                files.clear();
            }
            if received.bytes == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            bytes = &mut bytes[received.bytes..];
        }
        Ok(())
    }
}
