//! rocWMMA's validation programs, which compare its GEMMs with rocBLAS's or the host's.

use std::process::Command;

use anyhow::Result;
use rj_testkit::root;

use super::rocblas::GEMM_KERNELS;
use super::{Program, Suite, packaged_tests};
use crate::conformance::{install, work_dir};
use crate::tools::execute;

pub const SUITE: Suite = Suite {
    admits,
    sample: 150,
    ..Suite::new("rocWMMA", &["gfx942", "gfx950", "gfx1100", "gfx1201"], programs)
};

/// The package's other programs differ from the last only in how waves share their loads, or have a single case.
const PROGRAMS: [&str; 5] = [
    "dlrm_dot_test-validate",
    "dlrm_dot_lds_test-validate",
    "gemm_PGR0_LB0_MP0_SB_NC-validate",
    "gemm_PGR0_LB0_MP0_MB_NC-validate",
    "gemm_PGR1_LB2_MP0_MB_CP_WG-validate",
];

fn programs(target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocwmma-tests-validate"])?;
    let kernels = rocm.dir().join(GEMM_KERNELS);
    let reference = if kernels.join(format!("TensileLibrary_lazy_{target}.dat")).exists() {
        ("ROCBLAS_TENSILE_LIBPATH", kernels)
    } else {
        let library = work_dir().join("libhost_gemm.so");
        let mut compile = Command::new(concat!("clang++-", env!("LLVM_MAJOR")));
        compile.args(["-std=c++17", "-O2", "-shared", "-fPIC", "-o"]).arg(&library);
        execute(compile.arg(root().join("conformance/host_gemm.cpp")))?;
        ("LD_PRELOAD", library)
    };
    let configure =
        |program: Program| Program { skip_mark: Some("SKIPPED"), ..program.env(reference.0, &reference.1) };
    let programs = packaged_tests(&rocm, "librocwmma-tests", |name| PROGRAMS.contains(&name))?;
    Ok(programs.into_iter().map(configure).collect())
}

/// A case shows only its number. Most GEMMs cycle through seven sizes, of which the first four reach 256x256x1024. The
/// others cycle through four sizes in two directions, of which the first two reach 32x128 in a batch of 64.
fn admits(case: &str) -> bool {
    let number = case.split(' ').next().and_then(|name| name.rsplit('/').next()?.parse::<u32>().ok());
    number.is_some_and(|number| if case.starts_with("gemm") { number % 7 < 4 } else { number / 2 % 4 < 2 })
}
