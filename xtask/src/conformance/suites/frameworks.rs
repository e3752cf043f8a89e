//! Compilers and frameworks, driven from Python and judged by NumPy.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rj_testkit::{Rocm, root};

use super::{Program, Protocol, Suite};
use crate::conformance::{install, work_dir};
use crate::tools::execute;

const TARGETS: &[&str] = &["gfx950", "gfx1201"];
/// One target for each of the last four generations of matrix instructions.
const GENERATIONS: &[&str] = &["gfx942", "gfx950", "gfx1100", "gfx1201"];

pub const TRITON: Suite = Suite::new("Triton", GENERATIONS, triton);
pub const IREE: Suite = Suite::new("IREE", GENERATIONS, iree);
pub const TINYGRAD_HIP: Suite =
    Suite::new("tinygrad-HIP", TARGETS, |target| tinygrad("tinygrad_programs", &through_hip(target), &[]));
pub const TINYGRAD_KFD: Suite = Suite {
    quick_sample: 4,
    ..Suite::new("tinygrad-KFD", GENERATIONS, |_| tinygrad("tinygrad_programs", "KFD+AMD", &[]))
};
pub const DISTILGPT2: Suite = Suite { deadline: 600, ..Suite::new("distilgpt2", TARGETS, distilgpt2) };
pub const CUPY: Suite = Suite {
    known_failures: &[("gfx950 cupy_programs:matmul", "Debian's rocBLAS has no code for gfx950")],
    ..Suite::new("CuPy", &["gfx942", "gfx950", "gfx1201"], cupy)
};
pub const JAX: Suite = Suite::new("JAX", &["gfx942", "gfx1201"], jax);
pub const PYTORCH: Suite = Suite { deadline: 600, ..Suite::new("PyTorch", TARGETS, pytorch) };

/// Runs `conformance/NAME.py` on the libraries of `rocm`.
pub fn script(name: &str, rocm: &Rocm, python: &Path) -> Program {
    let program = Program::new(name, Protocol::Lines, rocm.tool(&python.to_string_lossy()));
    (program.arg(root().join(format!("conformance/{name}.py"))))
        .env("ROCM_PATH", rocm.dir())
        .env("XDG_CACHE_HOME", work_dir().join("cache"))
        .env("PYTHONPYCACHEPREFIX", work_dir().join("cache/python"))
        .env("OPENBLAS_NUM_THREADS", "1")
}

fn triton(_target: &str) -> Result<Vec<Program>> {
    // Triton builds its launcher, an extension of Python, at first use.
    execute(Command::new(root().join("scripts/install-packages.sh")).arg("python3-dev"))?;
    let program = script("triton_programs", &Rocm::find_or_unpack()?, &install::triton()?);
    Ok(vec![program.env("TRITON_CACHE_DIR", work_dir().join("cache/triton"))])
}

fn iree(target: &str) -> Result<Vec<Program>> {
    let python = install::pypi("iree", &["iree-base-compiler==3.14.0", "iree-base-runtime==3.14.0"])?;
    Ok(vec![script("iree_programs", &Rocm::find_or_unpack()?, &python).env("GPU_TARGET", target)])
}

fn distilgpt2(target: &str) -> Result<Vec<Program>> {
    tinygrad("distilgpt2", &through_hip(target), &["huggingface_hub", "safetensors"])
}

/// Left to itself, tinygrad takes HIP's `gfx950:sramecc+:xnack-` for RDNA 3 when it picks matrix instructions.
fn through_hip(target: &str) -> String {
    format!("HIP::{target}")
}

fn tinygrad(name: &str, device: &str, packages: &[&str]) -> Result<Vec<Program>> {
    let rocm = Rocm::find_or_unpack()?;
    let python = install::pypi(name, &[&["tinygrad==0.14.0", "numpy"], packages].concat())?;
    // An unpacked ROCm has its own loader and libc. Child processes would lack the one, so nothing is
    // compiled in parallel, and tinygrad must not open the system's copy of the other.
    let libc = rocm.dir().join("usr/lib/x86_64-linux-gnu/libc.so.6");
    let program = script(name, &rocm, &python).env("DEV", device).env("PARALLEL", "0");
    Ok(vec![if libc.exists() { program.env("LIBC_PATH", libc) } else { program }])
}

fn cupy(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librocfft0", "libhipblas3", "libhipcub-dev", "librocthrust-dev"])?;
    let python = install::pypi("cupy", &["cupy-rocm-7-0==14.2.0"])?;
    let tracer = stand_in("libroctracer64.so.4")?;
    // CuPy asks `hipcc` where the headers are.
    let path = format!("{}:{}", rocm.dir().display(), std::env::var("PATH")?);
    let program = script("cupy_programs", &rocm, &python).env("LD_PRELOAD", tracer).env("PATH", path);
    Ok(vec![program.env("ROCM_HOME", rocm.dir()).env("CUPY_CACHE_DIR", work_dir().join("cache/cupy"))])
}

fn jax(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["librccl1", "libhipblas3", "libhipblaslt1", "libhipfft0", "libmiopen1"])?;
    let python = install::pypi("jax", &["jax==0.10.2", "jax-rocm7-plugin==0.10.2"])?;
    let stand_ins = [stand_in("librocprofiler-sdk.so.1")?, stand_in("librocm_smi64.so.1")?];
    let program = script("jax_programs", &rocm, &python).env("LD_PRELOAD", std::env::join_paths(stand_ins)?);
    // Left to itself, JAX falls back on the CPU.
    Ok(vec![program.env("JAX_PLATFORMS", "rocm,cpu")])
}

/// Builds a library to preload in place of one that Debian lacks.
fn stand_in(name: &str) -> Result<PathBuf> {
    let (library, versions) = (work_dir().join(name), work_dir().join("roctracer.map"));
    std::fs::write(&versions, "ROCTRACER_4.0 { roctracer_*; };")?;
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", &format!("-Wl,-soname,{name}"), "-Xlinker", "--version-script"]);
    execute(
        compile.arg(versions).arg(root().join("conformance/absent_libraries.c")).arg("-o").arg(&library),
    )?;
    Ok(library)
}

/// A ROCm build of PyTorch brings its own runtime, and is never installed from here.
fn pytorch(_target: &str) -> Result<Vec<Program>> {
    let program = Program::new("pytorch", Protocol::Lines, ["python3"]);
    Ok(vec![program.arg(root().join("conformance/pytorch.py"))])
}
