//! `ioctl`, and the calls that change the address space.

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{MAP_FAILED, off_t, size_t};
use rj_kfd::{Errno, Kfd, MapRequest};

use crate::next::{next, set_errno, shielded};
use crate::stats::Timer;
use crate::{daemon, driver, limits, tree};

/// Whether `dlsym` may be used. It allocates, and an allocator that is starting up maps memory.
static LOADED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        crate::stats::read_environment();
        // SAFETY: both calls fail, as their length is 0. They look up libc's functions while that is safe.
        crate::next::shielded(|| unsafe {
            next_mmap(std::ptr::null_mut(), 0, 0, 0, -1, 0);
            next_munmap(std::ptr::null_mut(), 0);
            daemon::on_load();
        });
        LOADED.store(true, Ordering::Release);
    }
    on_load
};

/// The exported names can be overridden in their turn, so the handlers have names of their own.
macro_rules! export {
    ($($name:ident = $handler:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller's arguments.
            unsafe { $handler($($argument),*) }
        }
    )*};
}

export! {
    ioctl = on_ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int;
    mmap = on_mmap(at: *mut c_void, len: size_t, prot: c_int, flags: c_int, fd: c_int, from: off_t) -> *mut c_void;
    mmap64 = on_mmap(at: *mut c_void, len: size_t, prot: c_int, flags: c_int, fd: c_int, from: off_t) -> *mut c_void;
    munmap = on_munmap(address: *mut c_void, len: size_t) -> c_int;
}

fn or_errno<T>(result: Result<T, Errno>, failure: T) -> T {
    result.unwrap_or_else(|errno| {
        limits::explain(errno);
        set_errno(errno.raw_os_error());
        failure
    })
}

pub unsafe extern "C" fn on_ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // It may have been sign-extended.
    let code = request as u32;
    match Kfd::might_answer(code).then(|| driver::behind(fd)).flatten() {
        Some((kfd, node)) => {
            let _timer = (!Kfd::blocks(code)).then(Timer::start);
            or_errno(
                driver::enter(|| kfd.ioctl(node, code, argument.expose_provenance() as u64)).map(|()| 0),
                -1,
            )
        }
        // SAFETY: the caller's arguments.
        None => unsafe {
            next!(ioctl: unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int, -1)(fd, request, argument)
        },
    }
}

fn range_at(mapped: *mut c_void, len: size_t) -> Range<u64> {
    mapped.addr() as u64..(mapped.addr() + len) as u64
}

fn before_unmap(address: *mut c_void, len: size_t) -> Result<(), Errno> {
    driver::running().map_or(Ok(()), |kfd| {
        let _timer = Timer::start();
        driver::enter(|| kfd.before_unmap(address.addr() as u64, len as u64))
    })
}

unsafe fn next_mmap(
    address: *mut c_void,
    len: size_t,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: off_t,
) -> *mut c_void {
    type Mmap = unsafe extern "C" fn(*mut c_void, size_t, c_int, c_int, c_int, off_t) -> *mut c_void;
    // SAFETY: the caller's arguments.
    unsafe { next!(mmap: Mmap, MAP_FAILED)(address, len, protection, flags, fd, offset) }
}

unsafe fn next_munmap(address: *mut c_void, len: size_t) -> c_int {
    // SAFETY: the caller's arguments.
    unsafe { next!(munmap: unsafe extern "C" fn(*mut c_void, size_t) -> c_int, -1)(address, len) }
}

pub unsafe extern "C" fn on_mmap(
    address: *mut c_void,
    len: size_t,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: off_t,
) -> *mut c_void {
    let pointer = std::ptr::with_exposed_provenance_mut;
    if !LOADED.load(Ordering::Acquire) {
        let [protection, flags, fd] = [protection, flags, fd].map(c_long::from);
        // SAFETY: the caller's arguments.
        return pointer(
            unsafe { libc::syscall(libc::SYS_mmap, address, len, protection, flags, fd, offset) } as usize,
        );
    }
    if flags & libc::MAP_ANONYMOUS == 0
        && let Some((kfd, _)) = driver::behind(fd)
    {
        let _timer = Timer::start();
        let request = MapRequest {
            address: address.addr() as u64,
            len: len as u64,
            protection,
            flags,
            offset: offset as u64,
        };
        return or_errno(
            driver::enter(|| kfd.mmap(request)).map(|address| pointer(address as usize)),
            MAP_FAILED,
        );
    }
    let replaced = if flags & libc::MAP_FIXED != 0 { before_unmap(address, len) } else { Ok(()) };
    let file = daemon::file_for(flags, len);
    let (flags, fd, offset) =
        file.as_ref().map_or((flags, fd, offset), |file| (flags & !libc::MAP_ANONYMOUS, file.as_raw_fd(), 0));
    // SAFETY: the caller's arguments, or their equivalent.
    let mapped = or_errno(
        replaced.map(|()| unsafe { next_mmap(address, len, protection, flags, fd, offset) }),
        MAP_FAILED,
    );
    if mapped != MAP_FAILED {
        daemon::after_mmap(range_at(mapped, len), flags, fd);
    } else if let Some(errno) = Errno::from_io_error(&std::io::Error::last_os_error())
        && tree::existing().is_some()
    {
        shielded(|| limits::explain(errno));
    }
    mapped
}

pub unsafe extern "C" fn on_munmap(address: *mut c_void, len: size_t) -> c_int {
    // SAFETY: the caller's arguments.
    unsafe {
        if !LOADED.load(Ordering::Acquire) {
            return libc::syscall(libc::SYS_munmap, address, len) as c_int;
        }
        let result = or_errno(before_unmap(address, len).map(|()| next_munmap(address, len)), -1);
        if result == 0 {
            daemon::after_munmap(range_at(address, len));
        }
        result
    }
}
