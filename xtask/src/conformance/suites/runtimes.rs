//! Runtimes other than today's HIP: OpenCL, and an older HIP.

use std::process::Command;

use anyhow::{Context, Result};
use rj_testkit::{Rocm, root};

use super::frameworks::script;
use super::{Program, Protocol, Suite};
use crate::conformance::{install, work_dir};
use crate::tools::execute;

pub const OPENCL: Suite = Suite::new("OpenCL", &["gfx950", "gfx1201"], opencl);
/// This runtime is older than gfx950.
pub const HIP_6: Suite = Suite::new("HIP-6.3", &["gfx942", "gfx1201"], corpus_on_hip_6);

fn opencl(_target: &str) -> Result<Vec<Program>> {
    let rocm = install::debian(&["rocm-opencl-icd"])?;
    let program = script("opencl_programs", &rocm, &install::pypi("opencl", &["pyopencl", "mako"])?);
    Ok(vec![program.env("OCL_ICD_VENDORS", rocm.dir().join("etc/OpenCL/vendors"))])
}

/// The package is a runtime without a compiler, so the corpus is compiled as usual and only linked with it.
fn corpus_on_hip_6(target: &str) -> Result<Vec<Program>> {
    let prefix = work_dir().join("hip-6.3");
    let lib = prefix.join("lib");
    if !lib.join("libamdhip64.so.6").exists() {
        let mut create = Command::new("micromamba");
        create.args(["create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge"]);
        execute(create.arg("--prefix").arg(&prefix).arg("hip-runtime-amd=6.3.3"))
            .context("cannot install HIP 6.3 from conda-forge, which needs `micromamba` on the PATH")?;
    }
    let flags = ["-c", "-O2", "-mcode-object-version=5"];
    let object = Rocm::find_or_unpack()?.compile(&rj_testkit::Suite::corpus()?.source, &[target], &flags)?;
    let corpus = work_dir().join(format!("corpus-hip-6.3-{target}"));
    let mut link = Command::new("cc");
    link.arg(object).arg("-o").arg(&corpus).arg("-L").arg(&lib).args(["-lamdhip64", "-lstdc++", "-lm"]);
    execute(link.arg(format!("-Wl,-rpath,{}", lib.display())))?;
    Ok(vec![Program::new("corpus", Protocol::Lines, [root().join("conformance/corpus.sh"), corpus])])
}
