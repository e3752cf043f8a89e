//! Lets `exit` end a process whose kernels are still running.
//!
//! HIP waits for every stream before it unloads a program's code. The program has no more use for the results
//! by then, and here they could take hours. Waits that the program asks for, in a destructor too, are left alone.

use std::ffi::{c_int, c_void};

use crate::next::{RuntimeFunction, is_called_from};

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
    let Some(kfd) = crate::driver::running().filter(|_| is_called_from(|_, function| function == "exit"))
    else {
        return unregister();
    };
    if kfd.with_grace(rj_gpu::EXIT_GRACE, unregister) {
        rj_kfd::complain(
            "warning",
            &"the program exited without waiting for the GPU, so its kernels were stopped",
        );
    }
}
