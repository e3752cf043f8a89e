//! Calls on to the function that one of ours hides.

use std::ffi::c_int;

/// The next definition of `$name`, with the given type. Returns `$missing` from the caller if there is none.
macro_rules! next {
    ($name:ident: $type:ty, $missing:expr) => {{
        use std::sync::atomic::{AtomicPtr, Ordering};
        static NEXT: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
        let mut next = NEXT.load(Ordering::Relaxed);
        if next.is_null() {
            next = libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast());
            NEXT.store(next, Ordering::Relaxed);
        }
        if next.is_null() {
            $crate::next::set_errno(libc::ENOSYS);
            return $missing;
        }
        std::mem::transmute::<*mut std::ffi::c_void, $type>(next)
    }};
}
pub(crate) use next;

pub fn set_errno(errno: c_int) {
    // SAFETY: each thread has its own.
    unsafe { *libc::__errno_location() = errno };
}

/// Runs our own work on behalf of a C caller, who must see neither a panic nor a change of `errno`.
pub fn shielded<R>(work: impl FnOnce() -> R) -> Option<R> {
    let errno = std::io::Error::last_os_error().raw_os_error();
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok();
    set_errno(errno.unwrap_or(0));
    result
}
