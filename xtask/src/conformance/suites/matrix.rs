//! Judges of the matrix instructions and the small floats: Triton's compiler, HIP's headers and AITER.

use anyhow::Result;
use rj_testkit::{Rocm, root};

use super::{Program, Protocol, Suite};
use crate::conformance::install;

pub const TRITON: Suite = Suite::new(
    "Triton-matrix",
    &["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"],
    triton,
);
pub const SMALL_FLOATS: Suite = Suite {
    quick_sample: usize::MAX,
    ..Suite::new("HIP-small-floats", &["gfx942", "gfx950", "gfx1201"], small_floats)
};
pub const AITER: Suite = Suite {
    known_failures: &[("f8_block_scale_mi350", "the kernel reuses its LDS tiles with no barrier")],
    ..Suite::new("AITER", &["gfx942", "gfx950"], aiter)
};

fn triton(target: &str) -> Result<Vec<Program>> {
    let program = Program::new("triton_matrix", Protocol::Lines, [install::triton()?]);
    Ok(vec![program.arg(root().join("conformance/triton_matrix.py")).env("GPU_TARGET", target)])
}

fn small_floats(target: &str) -> Result<Vec<Program>> {
    let flags: &[&str] = match target {
        "gfx942" => &["-O1", "-DFNUZ"],
        "gfx950" => &["-O1", "-DSCALED_CONVERSIONS"],
        _ => &["-O1"],
    };
    let program =
        Rocm::find_or_unpack()?.compile(&root().join("conformance/small_floats.hip"), &[target], flags)?;
    Ok(vec![Program::new("small_floats", Protocol::Lines, [program])])
}

fn aiter(target: &str) -> Result<Vec<Program>> {
    // Only the wheel's code objects are used, so PyTorch is not needed.
    let python =
        install::pypi("aiter", &["--no-deps", "amd-aiter==0.1.7.post2.dev18", "numpy", "ml_dtypes"])?;
    let command = Rocm::find_or_unpack()?.tool(&python.to_string_lossy());
    let program = Program::new("aiter", Protocol::Lines, command);
    Ok(vec![program.arg(root().join("conformance/aiter_kernels.py")).env("GPU_TARGET", target)])
}
