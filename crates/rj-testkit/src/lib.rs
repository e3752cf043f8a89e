//! Finds ROCm, compiles HIP programs and runs them with a deadline, for tests and xtask.
//!
//! ```no_run
//! # use rj_testkit::{Rocm, root, run};
//! let source = root().join("corpus/bench/saxpy.hip");
//! let program = Rocm::find()?.compile(&source, &["gfx950", "gfx1201"], &["-O3"])?;
//! let outcome = run(std::process::Command::new("file").arg(program), std::time::Duration::from_secs(60))?;
//! assert!(outcome.status.success(), "{outcome}");
//! # anyhow::Ok(())
//! ```

mod compile;
mod nops;
mod pages;
mod process;
mod rocm;
mod snapshot;
mod suite;
mod targets;

use std::path::{Path, PathBuf};

pub use nops::{Nop, nops};
pub use pages::shell_lines;
pub use process::{Line, Outcome, Running, run};
pub use rocm::Rocm;
pub use snapshot::snapshot;
pub use suite::{Suite, hip_sources, stem};
pub use targets::{OTHER_TARGETS, PRINCIPAL_TARGETS};

/// For code that will run on gfx1250. With its schedulers on, clang 22 can put `s_set_vgpr_msb` ahead of the
/// instruction before a barrier, which then uses the wrong bank; `corpus/races/lds_full_registers.hip` shows it.
pub const GFX1250_FLAGS: &[&str] =
    &["-O3", "-mllvm", "-enable-misched=0", "-mllvm", "-enable-post-misched=0"];

/// The top of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

/// Cargo's output folder.
pub fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}
