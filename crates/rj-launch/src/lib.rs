//! Loads code objects and launches their kernels without a runtime.
//!
//! A [`Session`] does what HIP does around a launch. [`Call`] copies the arguments of a command line
//! to it.

mod argument;
mod call;
mod error;
mod kernarg;
mod kernel;
mod npy;
mod scalar;
mod session;
mod tools;

pub use argument::{Argument, parse_arguments};
pub use call::{Call, Output};
pub use error::{Error, Result};
pub use kernarg::{Geometry, Value};
pub use kernel::LoadedKernel;
pub use npy::{Array, Bytes};
pub use session::Session;
pub use tools::Tools;
