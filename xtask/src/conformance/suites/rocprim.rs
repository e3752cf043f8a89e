//! Programs of our own over the header libraries rocPRIM and rocThrust.

use anyhow::Result;
use rj_testkit::root;

use super::{Program, Protocol, Suite};
use crate::conformance::install;

const TARGETS: &[&str] = &["gfx950", "gfx1201"];

pub const SUITE: Suite =
    Suite { quick_sample: usize::MAX, ..Suite::new("rocPRIM", TARGETS, |target| compile("rocprim", target)) };
pub const THRUST: Suite = Suite::new("rocThrust", TARGETS, |target| compile("rocthrust", target));

fn compile(name: &str, target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocprim-dev", "librocthrust-dev"])?;
    let source = root().join(format!("conformance/{name}.hip"));
    // Optimising the host's half would take longer than it runs.
    let program = rocm.compile(&source, &[target], &["-O3", "-Xarch_host", "-O0"])?;
    Ok(vec![Program::new(name, Protocol::Lines, [program])])
}
