//! The programs whose kernels are mutated, and the capture of their dispatches.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::conformance::suites::{frameworks, rocblas, rocprim};
use crate::conformance::{Program, install};

pub struct Source {
    pub name: &'static str,
    pub targets: [&'static str; 2],
    programs: fn(target: &str) -> Result<Vec<Program>>,
    /// Small ones that span several workgroups.
    cases: &'static str,
}

pub const ALL: [Source; 4] = [
    Source {
        name: "Triton",
        targets: ["gfx950", "gfx1201"],
        programs: frameworks::TRITON.programs,
        cases: "matmul/float16 matmul/float32 matmul/ragged softmax/float32 softmax/ragged attention/float16",
    },
    Source {
        name: "IREE",
        targets: ["gfx950", "gfx1201"],
        programs: frameworks::IREE.programs,
        cases: "matmul/float32 matmul/float16 matmul/int8 matmul/vector convolution/float16 attention/float16",
    },
    Source {
        name: "rocPRIM",
        targets: ["gfx950", "gfx1201"],
        programs: rocprim::SUITE.programs,
        cases: "reduce_f32.50001 inclusive_scan_i32.50001 exclusive_scan_affine.50001 select_i16.50001 \
                run_length_encode.4097 histogram_100.4097 segmented_reduce.4097 radix_sort_pairs_f32.50001 \
                merge_sort_i64.4097",
    },
    // Debian's rocBLAS has no kernels for gfx950.
    Source {
        name: "rocBLAS",
        targets: ["gfx942", "gfx1201"],
        programs: blas,
        cases: "gemm/float32 gemm/transposed gemm/float16 gemm/float64 gemv/plain gemv/transposed symv trsv trsm \
                dot nrm2 iamax",
    },
];

fn blas(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocblas5"])?;
    let program = frameworks::script("rocblas_programs", &rocm, &install::triton()?);
    Ok(vec![program.env("ROCBLAS_TENSILE_LIBPATH", rocm.dir().join(rocblas::GEMM_KERNELS))])
}

impl Source {
    /// Runs the cases, which must pass, and leaves the first dispatch of each kernel in `dir`.
    pub fn capture(&self, rocjitsu: &Path, target: &str, dir: &Path) -> Result<()> {
        let partial = dir.with_extension("partial");
        if partial.exists() {
            std::fs::remove_dir_all(&partial)?;
        }
        std::fs::create_dir_all(&partial)?;
        for program in (self.programs)(target)? {
            let mut command = Command::new(rocjitsu);
            command.args([
                "--threads=1",
                "--plugin=capture:dir=.",
                "--error-exitcode=9",
                "--target",
                target,
                "--",
            ]);
            command.args(program.command).args(self.cases.split_whitespace()).envs(program.environment);
            let outcome = rj_testkit::run(command.current_dir(&partial), Duration::from_secs(3600))?;
            let passed = outcome.stdout.lines().filter(|line| line.starts_with("PASS ")).count();
            ensure!(outcome.status.success() && passed == self.cases.split_whitespace().count(), "{outcome}");
        }
        Ok(std::fs::rename(partial, dir)?)
    }
}
