//! The libc functions that take a path or describe a file.
//!
//! Fortified, large-file and old binaries each bind other names, and none of them calls another through the PLT.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use libc::{DIR, FILE, mode_t, size_t, ssize_t};

use crate::next::next;
use crate::tree;

type Path = *const c_char;

unsafe fn redirect(path: Path) -> Option<CString> {
    // SAFETY: libc would read the string too.
    (!path.is_null()).then(|| tree::redirect(unsafe { CStr::from_ptr(path) }))?
}

/// Exports each name as libc's function with `$path` redirected, followed by `$after` on success.
/// A thread that is cancelled in one of them unwinds through ours.
macro_rules! hooks {
    ($([$($name:ident),*] $signature:tt -> $result:ty = $failure:expr, $details:tt;)*) => {
        $($(hooks!(@one $name $signature -> $result = $failure, $details);)*)*
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) -> $result:ty = $failure:expr,
        {$(redirect $path:ident)? $(then $after:expr)?}) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            // SAFETY: libc's function has this type, and gets the caller's arguments or an equivalent path.
            unsafe {
                $(
                    let redirected = redirect($path);
                    let $path = redirected.as_ref().map_or($path, |path| path.as_ptr());
                )?
                let result = next!($name: unsafe extern "C-unwind" fn($($type),*) -> $result, $failure)($($argument),*);
                $(if result == 0 {
                    $after;
                })?
                result
            }
        }
    };
}

// On the hosts that we support, a variadic `mode` is passed as a fixed one is.
hooks! {
    [open, open64] (path: Path, flags: c_int, mode: mode_t) -> c_int = -1, {redirect path};
    [openat, openat64] (folder: c_int, path: Path, flags: c_int, mode: mode_t) -> c_int = -1, {redirect path};
    [__open_2, __open64_2, access, eaccess, euidaccess] (path: Path, flags: c_int) -> c_int = -1, {redirect path};
    [__openat_2, __openat64_2] (folder: c_int, path: Path, flags: c_int) -> c_int = -1, {redirect path};
    [faccessat] (folder: c_int, path: Path, mode: c_int, flags: c_int) -> c_int = -1, {redirect path};
    [fopen, fopen64] (path: Path, mode: Path) -> *mut FILE = null_mut(), {redirect path};
    [freopen, freopen64] (path: Path, mode: Path, stream: *mut FILE) -> *mut FILE = null_mut(), {redirect path};
    [opendir] (path: Path) -> *mut DIR = null_mut(), {redirect path};
    [chdir] (path: Path) -> c_int = -1, {redirect path};
    [scandir, scandir64] (path: Path, list: *mut c_void, keep: *mut c_void, order: *mut c_void) -> c_int = -1,
        {redirect path};
    [getxattr, lgetxattr] (path: Path, name: Path, value: *mut c_void, len: size_t) -> ssize_t = -1, {redirect path};
    [listxattr, llistxattr, readlink] (path: Path, text: *mut c_char, len: size_t) -> ssize_t = -1, {redirect path};
    [__readlink_chk] (path: Path, text: *mut c_char, len: size_t, room: size_t) -> ssize_t = -1, {redirect path};
    [readlinkat] (folder: c_int, path: Path, text: *mut c_char, len: size_t) -> ssize_t = -1, {redirect path};
    [realpath] (path: Path, resolved: *mut c_char) -> *mut c_char = null_mut(), {redirect path};
    [__realpath_chk] (path: Path, resolved: *mut c_char, room: size_t) -> *mut c_char = null_mut(), {redirect path};
    [stat, stat64, lstat, lstat64] (path: Path, out: *mut libc::stat) -> c_int = -1,
        {redirect path then show_device(&mut *out)};
    [fstatat, fstatat64] (folder: c_int, path: Path, out: *mut libc::stat, flags: c_int) -> c_int = -1,
        {redirect path then show_device(&mut *out)};
    [fstat, fstat64] (fd: c_int, out: *mut libc::stat) -> c_int = -1, {then show_device(&mut *out)};
    [statx] (folder: c_int, path: Path, flags: c_int, mask: c_uint, out: *mut libc::statx) -> c_int = -1,
        {redirect path then show_device_extended(&mut *out)};
}

/// Exports the names that binaries from before glibc 2.33 use, which `dlsym` can no longer find.
macro_rules! versioned {
    ($($name:ident, $large:ident = $plain:ident $signature:tt;)*) => {
        $(versioned!(@one $name $plain $signature); versioned!(@one $large $plain $signature);)*
    };
    (@one $name:ident $plain:ident ($($argument:ident: $type:ty),*)) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $name(_version: c_int, $($argument: $type),*) -> c_int {
            // SAFETY: there has only ever been one version of the structure on 64-bit hosts.
            unsafe { $plain($($argument),*) }
        }
    };
}

versioned! {
    __xstat, __xstat64 = stat(path: Path, out: *mut libc::stat);
    __lxstat, __lxstat64 = lstat(path: Path, out: *mut libc::stat);
    __fxstat, __fxstat64 = fstat(fd: c_int, out: *mut libc::stat);
    __fxstatat, __fxstatat64 = fstatat(folder: c_int, path: Path, out: *mut libc::stat, flags: c_int);
}

const DEVICE_MODE: mode_t = libc::S_IFCHR | 0o666;

fn show_device(stat: &mut libc::stat) {
    if let Some(device) = tree::existing().and_then(|tree| tree.device(stat.st_dev, stat.st_ino)) {
        (stat.st_mode, stat.st_rdev) = (DEVICE_MODE, libc::makedev(device.major, device.minor));
    }
}

fn show_device_extended(stat: &mut libc::statx) {
    let file_system = libc::makedev(stat.stx_dev_major, stat.stx_dev_minor);
    if let Some(device) = tree::existing().and_then(|tree| tree.device(file_system, stat.stx_ino)) {
        (stat.stx_mode, stat.stx_rdev_major, stat.stx_rdev_minor) =
            (DEVICE_MODE as u16, device.major, device.minor);
    }
}
