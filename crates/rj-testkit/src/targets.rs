//! The targets that programs are compiled for together, so that the tests and xtask share their executables.

use rj_isa::Target::{self, *};

/// These get every test.
pub const PRINCIPAL_TARGETS: &[Target] = &[Gfx950, Gfx1201];
/// The rest of those that the runtime knows, which is all but gfx1250.
pub const OTHER_TARGETS: &[Target] =
    &[Gfx908, Gfx90a, Gfx942, Gfx1010, Gfx1030, Gfx1100, Gfx1150, Gfx1151, Gfx1200];

const _: () =
    assert!(PRINCIPAL_TARGETS.len() + OTHER_TARGETS.len() + 1 == Target::ALL.len(), "a target is in no list");
