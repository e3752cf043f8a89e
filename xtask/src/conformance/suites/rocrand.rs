//! rocRAND's own tests.

use anyhow::Result;

use super::{Program, Suite, packaged_tests};
use crate::conformance::install;

pub const SUITE: Suite = Suite { sample: 150, ..Suite::new("rocRAND", &["gfx1201", "gfx942"], programs) };

fn programs(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocrand1-tests"])?;
    packaged_tests(&rocm, "librocrand1-tests", |name| name.starts_with("test_"))
}
