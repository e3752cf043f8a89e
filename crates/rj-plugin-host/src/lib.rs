//! Loads plugins, and tells them what the devices do.
//!
//! A launcher calls [`prepare`] before the program starts. The process that holds the devices then makes one
//! [`Host`], and from it a [`Device`] for each GPU.

mod arguments;
mod catalogue;
mod describe;
mod device;
mod dispatch;
mod error;
mod exact;
mod exit;
mod host;
mod library;
mod plugin;
mod profile;
mod services;
mod sinks;
mod source;
mod timeline;
mod turnstile;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use arguments::{Override, Refusal, resolve as resolve_arguments};
pub use device::{Device, DeviceMemory};
pub use error::Error;
pub use exit::{finish_all, finish_remote_at_sudden_end};
pub use host::{Host, prepare, red_zone};
pub use library::{add_folder, own_folders, plugin_names};
pub use rj_plugin_abi::AllocationKind;
pub use timeline::Queue;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
