//! Lets `exit` end a process whose kernels are still running.
//!
//! HIP waits for every stream before it unloads a program's code. The program has no more use for the results
//! by then, and here they could take hours. Waits that the program asks for, in a destructor too, are left alone.

use std::ffi::{CStr, c_int, c_void};
use std::time::Instant;

use crate::next::RuntimeFunction;

/// Plugins write their summaries first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn _exit(status: c_int) -> ! {
    rj_gpu::finish_all_plugins();
    loop {
        // SAFETY: it is all that libc's function does. Looking that up would not be safe after `vfork`.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn _Exit(status: c_int) -> ! {
    // SAFETY: it has no requirements.
    unsafe { _exit(status) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __hipUnregisterFatBinary(modules: *mut c_void) {
    type Unregister = unsafe extern "C" fn(*mut c_void);
    static UNREGISTER: RuntimeFunction = RuntimeFunction::new("libamdhip64", c"__hipUnregisterFatBinary");
    // SAFETY: it has this type, and gets the caller's argument.
    let unregister =
        || unsafe { std::mem::transmute::<*mut c_void, Unregister>(UNREGISTER.address())(modules) };
    // `dlclose` unloads code too, and the program goes on after that.
    let Some(kfd) = crate::driver::running().filter(|_| is_called_from_exit()) else { return unregister() };
    if kfd.pool().with_deadline(Instant::now() + rj_gpu::EXIT_GRACE, unregister) {
        rj_kfd::complain(
            "warning",
            &"the program exited without waiting for the GPU, so its kernels were stopped",
        );
    }
}

fn is_called_from_exit() -> bool {
    let mut frames = [std::ptr::null_mut(); 128];
    // SAFETY: `frames` has the room that is claimed, and `dladdr` gives a string or null.
    unsafe {
        let count = libc::backtrace(frames.as_mut_ptr(), frames.len() as _);
        frames[..count as usize].iter().any(|frame| {
            let mut info: libc::Dl_info = std::mem::zeroed();
            // The return address of a call that never returns lies just past its function.
            libc::dladdr(frame.wrapping_byte_sub(1), &mut info);
            !info.dli_sname.is_null() && CStr::from_ptr(info.dli_sname) == c"exit"
        })
    }
}
