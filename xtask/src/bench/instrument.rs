//! How fast code is patched, and how many more instructions it then runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use rj_testkit::{Suite, root, target_dir};

use super::runner::{Runner, measure};
use super::table::Table;
use crate::libraries::Library;
use crate::tools::execute;

/// Each with how many files there are for one that is taken.
const LIBRARIES: [(Library, usize, &str); 5] = [
    (Library::RocblasGemms, 20, "gfx942"),
    (Library::RocblasGemms, 1, "gfx1201"),
    (Library::Rocblas, 1, "gfx942"),
    (Library::Aiter, 1, "gfx942"),
    (Library::Aiter, 1, "gfx950"),
];

pub fn figures(runner: &Runner, kernels: &[&str]) -> Result<()> {
    patching(runner)?;
    instructions(runner, kernels)
}

/// The command times its own patching and validating. The whole also starts up, and reads and decompresses the files.
fn patching(runner: &Runner) -> Result<()> {
    let targets: Vec<&str> = runner.targets.iter().map(String::as_str).collect();
    let corpus = runner.rocm.compile(&Suite::corpus()?.source, &targets, &["-O3", "-lhiprtc"])?;
    let title = "Patching for SuperCollider (goal: 50,000 sites a second)";
    let columns = ["sites", "seconds", "sites/s", "by the whole command"];
    let table = Table::start(title, &format!("{:48}", "Code"), &["All".into()], &columns);
    let row = |(name, files): (String, Vec<PathBuf>), target: &str, runs| -> Result<()> {
        let (mut sites, mut seconds, mut whole) = (0.0, f64::INFINITY, f64::INFINITY);
        for _ in 0..runs {
            let mut command = Command::new(&runner.rocjitsu);
            command.args(["instrument", "--target", target]).args(&files).env("RJ_DBI_LOG", "0");
            let (start, readings) = (Instant::now(), measure(&mut command)?);
            whole = whole.min(start.elapsed().as_secs_f64());
            (sites, seconds) = (readings.get("sites")?, seconds.min(readings.get("seconds")?));
        }
        let [rate, whole_rate] = [seconds, whole].map(|seconds| format!("{:.0}", sites / seconds));
        table.row(
            &format!("{name}, {target}"),
            &[sites.to_string(), format!("{seconds:.3}"), rate, whole_rate],
        );
        Ok(())
    };
    for (library, one_in, target) in LIBRARIES {
        row(library.sample(target, one_in)?, target, 1)?;
    }
    for (name, file) in [("Many tiles", runner.compile("figures/tiles")?), ("The corpus", corpus)] {
        targets.iter().try_for_each(|target| row((name.into(), vec![file.clone()]), target, 3))?;
    }
    Ok(())
}

/// The simulator counts them, through a plugin that knows nothing of probes.
fn instructions(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let libraries = library_dir(runner)?;
    let (plugin, hooks) = (counting_plugin(&libraries)?, libraries.join("librocjitsu_dbi_hooks.so"));
    let title = "Instructions executed under SuperCollider with no delay, as a multiple of the original's (goal: 2.5)";
    let table = Table::start(title, "Kernel", &runner.targets, &["ratio"]);
    let mut products = vec![1.0; runner.targets.len()];
    for kernel in kernels {
        let program = runner.compile(&format!("bench/{kernel}"))?;
        let mut cells = Vec::new();
        for (target, product) in runner.targets.iter().zip(&mut products) {
            let count = |is_patched: &str| {
                let mut command = Command::new(&runner.rocjitsu);
                command.args(["--target", target, "--threads=1", "--plugin=count", "--", "env"]);
                // Set for the program alone, the switch brings no seed, which would only cost time.
                command.arg(format!("RJ_DBI_SUPERCOLLIDER={is_patched}")).arg(&program);
                command
                    .env("HSA_TOOLS_LIB", &hooks)
                    .env("HSA_TOOLS_DISABLE_REGISTER", "1")
                    .env("RJ_DBI_SC_DELAY", "0");
                measure(command.env("CORPUS_CHECK_ONLY", "1").env("LD_LIBRARY_PATH", &plugin))?
                    .get("instructions")
            };
            let ratio = count("1")? / count("0")?;
            *product *= ratio;
            cells.push(format!("{ratio:.2}"));
        }
        table.row(kernel, &cells);
    }
    let mean = |product: &f64| format!("{:.2}", product.powf(1.0 / kernels.len() as f64));
    table.row("Geometric mean", &Vec::from_iter(products.iter().map(mean)));
    Ok(())
}

pub fn library_dir(runner: &Runner) -> Result<PathBuf> {
    let folder = Command::new(&runner.rocjitsu).arg("--print-lib-dir").output()?.stdout;
    Ok(String::from_utf8(folder)?.trim_end().into())
}

/// Gives the folder that holds it.
pub fn counting_plugin(headers: &Path) -> Result<PathBuf> {
    let folder = target_dir().join("counting-plugin");
    std::fs::create_dir_all(&folder)?;
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-O2", "-shared", "-fPIC", "-I"]).arg(headers);
    compiler.arg(root().join("corpus/figures/count_plugin.cpp")).arg("-o");
    execute(compiler.arg(folder.join("librocjitsu_plugin_count.so"))).map(|()| folder)
}
