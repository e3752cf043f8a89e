//! `dlsym`, for programs that take a function that we replace straight from its library's handle, as Python's
//! ctypes does.
//!
//! Such a look-up passes over preloaded libraries.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::{allocations, calls};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// `RTLD_NEXT` is relative to the return address, so libc's function is reached by a jump.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!(
        "push rdi",
        "push rsi",
        "push rax",
        "call {route}",
        "pop rsi",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        route = sym route,
    )
}

fn libc_dlsym() -> Dlsym {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    let mut found = FOUND.load(Ordering::Relaxed);
    // SAFETY: every glibc for x86-64 has this version of the function, with this type.
    unsafe {
        if found.is_null() {
            found = libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr());
            FOUND.store(found, Ordering::Relaxed);
        }
        std::mem::transmute::<*mut c_void, Dlsym>(found)
    }
}

unsafe fn replacement(name: *const c_char) -> Option<*mut c_void> {
    // SAFETY: libc would read the string too.
    Some(match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ioctl" => calls::on_ioctl as _,
        b"mmap" | b"mmap64" => calls::on_mmap as _,
        b"munmap" => calls::on_munmap as _,
        _ => return None,
    })
}

unsafe extern "C" fn route(handle: *mut c_void, name: *const c_char) -> Dlsym {
    let is_library = handle != libc::RTLD_NEXT && handle != libc::RTLD_DEFAULT;
    // SAFETY: the caller's argument.
    let is_ours =
        || unsafe { replacement(name).is_some() || allocations::replacement(CStr::from_ptr(name)).is_some() };
    if is_library && is_ours() { look_up } else { libc_dlsym() }
}

unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's arguments.
    unsafe {
        if let Some((runtime, ours)) = allocations::replacement(CStr::from_ptr(name)) {
            let found = libc_dlsym()(handle, name);
            return if runtime.is(found) { ours } else { found };
        }
        let next = libc_dlsym()(libc::RTLD_NEXT, name);
        let found = libc_dlsym()(handle, name);
        // Another hook between us and libc may be asking, and must not be sent back to us.
        replacement(name).filter(|_| found == next).unwrap_or(found)
    }
}
