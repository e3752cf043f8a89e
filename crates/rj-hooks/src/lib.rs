//! Puts an [`Instrumenter`] between a program and the HSA runtime, as a library for `HSA_TOOLS_LIB`.
//!
//! It knows only the runtime's public tables, so it works alike on a real GPU and on a simulated one.
//! [`tools_library!`] makes a `cdylib` of it.
#![allow(unsafe_code)]

mod api;
mod executables;
mod lifecycle;
mod queues;
mod readers;

#[doc(hidden)]
pub use lifecycle::{on_load, on_unload};
pub use rj_dbi::Instrumenter;

/// Exports the entry points of a tools library, given a function that makes its [`Instrumenter`].
///
/// If that fails, the error is printed and the program ends: it would otherwise run unchecked.
#[macro_export]
macro_rules! tools_library {
    ($make:expr) => {
        /// # Safety
        /// Only the HSA runtime may call it.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn OnLoad(
            table: *mut ::std::ffi::c_void,
            _: u64,
            _: u64,
            _: *const *const ::std::ffi::c_char,
        ) -> bool {
            // SAFETY: the runtime passes its `HsaApiTable`.
            unsafe { $crate::on_load(table, || $make().map_err(|error| error.to_string())) }
        }

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub extern "C" fn OnUnload() {
            $crate::on_unload();
        }
    };
}
