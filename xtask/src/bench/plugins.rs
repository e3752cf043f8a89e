//! What plugins cost.

use std::process::Command;

use anyhow::Result;

use super::runner::{Runner, measure};
use super::table::Table;

/// A column's heading, its `--plugin`, and how many runs it takes the best of. A cost of 2% is below the noise
/// of one run.
const COLUMNS: [(&str, &str, usize); 5] = [
    ("logging", "logging", 7),
    ("bounds", "memcheck:undefined=false", 1),
    ("memcheck", "memcheck", 1),
    ("race LDS", "race:global=false", 2),
    ("race", "race", 2),
];

pub fn figure(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let title = "Time with a plugin on one thread, as a multiple of the plain interpreter's";
    let table = Table::start(title, "Kernel", &runner.targets, &COLUMNS.map(|(heading, ..)| heading));
    let mut products = vec![1.0; COLUMNS.len() * runner.targets.len()];
    for kernel in kernels {
        let program = runner.compile(&format!("bench/{kernel}"))?;
        let mut ratios = Vec::new();
        for target in &runner.targets {
            let seconds = |plugin: Option<&str>| {
                let mut command = Command::new(&runner.rocjitsu);
                command.args(["--target", target, "--threads=1", "--engine=interpreter"]);
                command.args(plugin.map(|plugin| format!("--plugin={plugin}"))).arg("--").arg(&program);
                measure(command.env_remove("CORPUS_CHECK_ONLY"))?.get("device_s")
            };
            let (mut plain, mut best) = (f64::MAX, [f64::MAX; COLUMNS.len()]);
            for round in 0..COLUMNS.iter().fold(0, |most, column| most.max(column.2)) {
                plain = plain.min(seconds(None)?);
                for (best, (_, plugin, _)) in
                    best.iter_mut().zip(COLUMNS).filter(|(_, column)| round < column.2)
                {
                    *best = best.min(seconds(Some(plugin))?);
                }
            }
            ratios.extend(best.map(|seconds| seconds / plain));
        }
        products.iter_mut().zip(&ratios).for_each(|(product, ratio)| *product *= ratio);
        table.row(kernel, &Vec::from_iter(ratios.iter().map(|ratio| format!("{ratio:.2}"))));
    }
    let mean = |product: &f64| format!("{:.2}", product.powf(1.0 / kernels.len() as f64));
    table.row("Geometric mean", &Vec::from_iter(products.iter().map(mean)));
    shadow_memory(runner, kernels)
}

fn shadow_memory(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let title = "The race detector's shadow of global memory, as a multiple of the bytes touched";
    let table = Table::start(title, "Kernel", &runner.targets, &["shadow"]);
    for kernel in kernels {
        let program = runner.compile(&format!("bench/{kernel}"))?;
        let cells = runner.cells(|target| {
            let mut command = Command::new(&runner.rocjitsu);
            command.args(["--target", target, "--threads=1", "--plugin=race:statistics=true", "--"]);
            let readings = measure(command.arg(&program).env("CORPUS_CHECK_ONLY", "1"))?;
            Ok([format!("{:.2}", readings.get("global_bytes")? / readings.get("touched_bytes")?)])
        })?;
        table.row(kernel, &cells);
    }
    Ok(())
}
