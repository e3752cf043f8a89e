//! Makes a write past `ulimit -f` an error, which a command can report and tidy up after.
#![allow(unsafe_code)]

/// Otherwise SIGXFSZ ends the process. It is caught and not ignored, so that a launched program gets the default back.
pub fn survive_file_size_limit() {
    extern "C" fn carry_on(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe {
        if libc::signal(libc::SIGXFSZ, carry_on as *const () as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}
