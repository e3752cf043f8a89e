//! Lets a program with AddressSanitizer's shared runtime start behind this library.

use std::ffi::c_char;

/// That runtime insists on coming first, lest another library take over `malloc`. This one does not, and passes on
/// the calls that it hooks. `ASAN_OPTIONS` is read after these.
#[unsafe(no_mangle)]
pub extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
