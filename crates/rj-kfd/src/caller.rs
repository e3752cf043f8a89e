//! The memory of the program that calls the driver, where a bad pointer is an error and not a crash.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Result;

#[derive(Clone, Copy)]
pub(crate) struct Caller(());

impl Caller {
    /// # Safety
    /// Whatever addresses the holder is given, it may write to.
    pub unsafe fn this_process() -> Self {
        Self(())
    }

    pub fn read<T: FromBytes + IntoBytes>(self, address: u64) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read_into(address, value.as_mut_bytes())?;
        Ok(value)
    }

    pub fn read_list<T: FromBytes + IntoBytes + Clone>(self, address: u64, count: u32) -> Result<Vec<T>> {
        if count > 1 << 16 {
            return Err(Errno::INVAL);
        }
        let mut list = vec![T::new_zeroed(); count as usize];
        self.read_into(address, list.as_mut_bytes())?;
        Ok(list)
    }

    pub fn read_into(self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `bytes` has room.
        unsafe { copy(bytes.as_mut_ptr().cast(), pointer(address), bytes.len()) }
    }

    pub fn write<T: IntoBytes + Immutable + ?Sized>(self, address: u64, value: &T) -> Result<()> {
        let bytes = value.as_bytes();
        // SAFETY: promised to `this_process`.
        unsafe { copy(pointer(address), bytes.as_ptr().cast(), bytes.len()) }
    }

    /// A copy of one of the program's file descriptors.
    pub fn file(self, fd: i32) -> Result<OwnedFd> {
        if fd < 0 {
            return Err(Errno::BADF);
        }
        // SAFETY: the call only fails if the descriptor is not open.
        rustix::io::fcntl_dupfd_cloexec(unsafe { BorrowedFd::borrow_raw(fd) }, 3)
    }
}

pub(crate) fn pointer(address: u64) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

unsafe fn copy(to: *mut c_void, from: *const c_void, len: usize) -> Result<()> {
    if len == 0 {
        return Ok(());
    }
    let [local, remote] = [to, from.cast_mut()].map(|iov_base| libc::iovec { iov_base, iov_len: len });
    // SAFETY: Linux checks both addresses, and the caller lets us write to `to`.
    let copied = unsafe { libc::process_vm_readv(libc::gettid(), &local, 1, &remote, 1, 0) };
    if copied == len as isize {
        return Ok(());
    }
    let forbidden =
        matches!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EPERM | libc::ENOSYS));
    let mapped = |start: *const c_void| {
        let start = start.addr() as u64;
        rj_gpu::host_has(&(start & !(rj_gpu::PAGE - 1)..start.saturating_add(len as u64)))
    };
    // Some sandboxes lack the call.
    if copied < 0 && forbidden && mapped(to) && mapped(from) {
        // SAFETY: both ranges are mapped.
        unsafe { to.copy_from(from, len) };
        return Ok(());
    }
    Err(Errno::FAULT)
}
