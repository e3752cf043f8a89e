//! What a seed and strict mode cost.

use anyhow::Result;

use super::runner::{Runner, measure};
use super::table::Table;

const OPTIONS: [&str; 2] = ["--seed=1", "--strict"];

pub fn figure(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let title = "Time on one thread, as a multiple of the plain interpreter's";
    let table = Table::start(title, "Kernel", &runner.targets, &["--seed", "--strict"]);
    let mut products = vec![1.0; OPTIONS.len() * runner.targets.len()];
    for kernel in kernels {
        let program = runner.compile(&format!("bench/{kernel}"))?;
        let mut ratios = Vec::new();
        for target in &runner.targets {
            let seconds = |option: &str| {
                let mut command = std::process::Command::new(&runner.rocjitsu);
                command.args(["--target", target, "--threads=1", option, "--"]).arg(&program);
                measure(command.env_remove("CORPUS_CHECK_ONLY"))?.get("device_s")
            };
            let plain = seconds("--engine=interpreter")?;
            for option in OPTIONS {
                ratios.push(seconds(option)? / plain);
            }
        }
        products.iter_mut().zip(&ratios).for_each(|(product, ratio)| *product *= ratio);
        table.row(kernel, &Vec::from_iter(ratios.iter().map(|ratio| format!("{ratio:.1}"))));
    }
    let mean = |product: &f64| format!("{:.1}", product.powf(1.0 / kernels.len() as f64));
    table.row("Geometric mean", &Vec::from_iter(products.iter().map(mean)));
    Ok(())
}
