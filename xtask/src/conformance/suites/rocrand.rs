//! rocRAND's own tests.

use anyhow::Result;

use super::{Program, Suite, packaged_tests};
use crate::conformance::install;

pub const SUITE: Suite =
    Suite { admits, sample: 40, deadline: 300, ..Suite::new("rocRAND", &["gfx1201", "gfx942"], programs) };

fn programs(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocrand1-tests"])?;
    packaged_tests(&rocm, "librocrand1-tests", |name| name.starts_with("test_"))
}

/// Seeding MT19937 takes thousands of jumps through a 19,937-bit state, however few numbers are wanted.
fn admits(case: &str) -> bool {
    !["mt19937", "Mt19937", "GetParam() = 407", "rng_type: 407"].iter().any(|mark| case.contains(mark))
}
