//! rocRAND's own tests.

use anyhow::Result;

use super::{Program, Suite, packaged_tests};
use crate::conformance::install;

/// Seeding MT19937 takes minutes, in thousands of jumps through a 19,937-bit state.
pub const SUITE: Suite =
    Suite { sample: 40, deadline: 3600, ..Suite::new("rocRAND", &["gfx1201", "gfx942"], programs) };

fn programs(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocrand1-tests"])?;
    packaged_tests(&rocm, "librocrand1-tests", |name| name.starts_with("test_"))
}
