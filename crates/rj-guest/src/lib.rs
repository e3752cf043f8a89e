//! What a loader needs to run a guest GPU's code on a host GPU.
//!
//! A [`Loader`] translates code objects through a cache on disk. Each translation carries a [`Manifest`], which
//! says what its kernels' launches [need](Needs). Nothing here knows of the simulator or of a runtime.

mod cache;
mod loader;
mod manifest;
mod needs;
mod settings;

pub use loader::{Loader, Prepared, print_error};
pub use manifest::{Manifest, translate};
pub use needs::{Needs, Sizes};
pub use settings::{Identity, Settings, cache_home, names};
