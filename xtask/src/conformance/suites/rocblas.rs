//! rocBLAS's own tests, which compare it with a BLAS on the host.

use std::collections::{BTreeMap, BinaryHeap};
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Program, Suite, packaged_tests};
use crate::conformance::{install, work_dir};

pub const SUITE: Suite =
    Suite { admits, sample: 1000, ..Suite::new("rocBLAS", &["gfx1201", "gfx942"], programs) };

pub const LIBRARY: &str = "usr/lib/x86_64-linux-gnu/librocblas.so.5";
pub const GEMM_KERNELS: &str = "usr/lib/x86_64-linux-gnu/rocblas/5/library";

const KEPT_PER_FUNCTION: usize = 20;
const LARGEST_DIMENSION: u64 = 300;
const LARGEST_BATCH: u64 = 10;
const LARGEST_STEP: u64 = 4096;
const LARGEST_STRIDE: u64 = 1 << 22;

fn programs(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocblas5-tests"])?;
    let pool = work_dir().join("rocblas-pool.data");
    if !pool.exists() {
        let partial = pool.with_extension("partial");
        fs::write(&partial, thin(&rocm.dir().join("usr/share/librocblas5-tests/data/rocblas_gtest.data"))?)?;
        fs::rename(partial, &pool)?;
    }
    let libraries = rocm.dir().join("usr/lib/x86_64-linux-gnu");
    // An installed package would have made this link through Debian's alternatives.
    if !libraries.join("libblas.so.3").exists() {
        std::os::unix::fs::symlink("blas/libblas.so.3", libraries.join("libblas.so.3"))?;
    }
    let configure = |program: Program| {
        let program =
            program.arg("--data").arg(&pool).env("ROCBLAS_TENSILE_LIBPATH", rocm.dir().join(GEMM_KERNELS));
        program.env("GTEST_LISTENER", "PASS_LINE_IN_LOG").env("ROCBLAS_TEST_TIMEOUT", "0")
    };
    let programs = packaged_tests(&rocm, "librocblas5-tests", |name| name == "rocblas-test")?;
    Ok(programs.into_iter().map(configure).collect())
}

/// Leaves out the cases that load, or run, every one of the library's thousands of GEMM kernels, and a long
/// test of its logging, which uses no GPU.
fn admits(case: &str) -> bool {
    !["multiheaded", "get_solutions", "ostream_threadsafety"].iter().any(|name| case.contains(name))
}

/// One case: rocBLAS 5.2's `Arguments`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Record([u8; Self::SIZE]);

impl Record {
    const SIZE: usize = 576;

    fn function(&self) -> &[u8] {
        &self.0[..64]
    }

    fn is_small(&self) -> bool {
        let are_within = |bytes: std::ops::Range<usize>, limit| {
            self.0[bytes].as_chunks().0.iter().all(|&word| i64::from_le_bytes(word).unsigned_abs() <= limit)
        };
        are_within(288..336, LARGEST_STRIDE) // stride_a to stride_y
            && are_within(344..384, LARGEST_DIMENSION) // M, N, K, KL and KU
            && are_within(384..432, LARGEST_STEP) // lda to ldd, incx and incy
            && are_within(432..440, LARGEST_BATCH)
    }

    fn is_for_every_change(&self) -> bool {
        [&b"quick\0"[..], b"pre_checkin\0"].iter().any(|category| self.0[128..].starts_with(category))
    }
}

/// The program reads its 1.5 million cases once for each of its test suites before it runs any. So it gets a file
/// with only those of each function's small cases that have the lowest hashes.
fn thin(path: &Path) -> Result<Vec<u8>> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut pool = vec![0; 8 + Record::SIZE + 8];
    file.read_exact(&mut pool)?;
    ensure!(pool.ends_with(b"ROCblas\0"), "{} has the layout of another version of rocBLAS", path.display());
    let mut kept = BTreeMap::<Vec<u8>, BinaryHeap<_>>::new();
    for index in 0..(fs::metadata(path)?.len() as usize - pool.len()) / Record::SIZE {
        let mut record = Record([0; Record::SIZE]);
        file.read_exact(&mut record.0)?;
        if record.is_for_every_change() && record.is_small() {
            let lowest = kept.entry(record.function().to_vec()).or_default();
            lowest.push((md5::compute(index.to_le_bytes()).0, record));
            if lowest.len() > KEPT_PER_FUNCTION {
                lowest.pop();
            }
        }
    }
    pool.extend(kept.into_values().flat_map(BinaryHeap::into_sorted_vec).flat_map(|(_, record)| record.0));
    Ok(pool)
}
