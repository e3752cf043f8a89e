//! `librocjitsu.so`: puts the simulated driver behind libc, for `LD_PRELOAD`.
//!
//! Paths of the driver are redirected into a folder of plain files. A descriptor is known by the file that it
//! is open on, so `dup`, `close` and `exec` need no hooks. Nothing starts until a program uses such a path.
#![allow(unsafe_code)]
#![allow(
    clippy::missing_safety_doc,
    reason = "each export has the contract of the C function that it replaces"
)]

mod allocations;
mod calls;
mod daemon;
mod driver;
mod exit;
mod fork;
mod limits;
#[cfg(target_arch = "x86_64")]
mod lookups;
mod next;
mod once;
mod paths;
#[cfg(target_arch = "x86_64")]
mod polling;
mod sanitizer;
mod stats;
mod tree;
mod waits;
mod zeroing;
