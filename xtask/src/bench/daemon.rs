//! What the daemon and further GPUs cost.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rj_testkit::Running;

use super::runner::{Runner, measure};
use super::table::Table;
use crate::rccl;

/// The modes take turns, and the best time of each counts.
const ROUNDS: usize = 3;

pub fn corpus(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let title = "Time in daemon mode over time in local mode, on one thread (goal: 1.10 or less)";
    let table = Table::start(title, "Kernel", &runner.targets, &["kernel", "whole run"]);
    let mut products = vec![[1.0; 2]; runner.targets.len()];
    // A local run leaves its folder for the next launch to remove, which must be one of its own kind.
    let modes = [(&[][..], tempfile::tempdir()?), (&["--daemon"], tempfile::tempdir()?)];
    for kernel in kernels {
        let program = runner.compile(&format!("bench/{kernel}"))?;
        let mut products = products.iter_mut();
        let cells = runner.cells(|target| {
            let mut best = [[f64::INFINITY; 2]; 2];
            for _ in 0..ROUNDS {
                for (best, (options, folder)) in best.iter_mut().zip(&modes) {
                    let (mut command, start) =
                        (runner.command_with(options, &program, target, Some(1)), Instant::now());
                    let device =
                        measure(command.env("ROCJITSU_RUNTIME_DIR", folder.path()))?.get("device_s")?;
                    *best = [best[0].min(device), best[1].min(start.elapsed().as_secs_f64())];
                }
            }
            let ratios = [0, 1].map(|time| best[1][time] / best[0][time]);
            products.next().into_iter().flatten().zip(ratios).for_each(|(product, ratio)| *product *= ratio);
            Ok(ratios.map(|ratio| format!("{ratio:.2}")))
        })?;
        table.row(kernel, &cells);
    }
    let means = products
        .concat()
        .into_iter()
        .map(|product| format!("{:.2}", product.powf(1.0 / kernels.len() as f64)));
    table.row("Geometric mean", &Vec::from_iter(means));
    Ok(())
}

pub fn idle_gpus(runner: &Runner) -> Result<()> {
    let program = runner.compile("figures/idle_gpus")?;
    let title = "MiB that eight GPUs take beyond one, runtime included (goal: 100 or less when idle)";
    let table = Table::start(title, "Mode", &runner.targets, &["idle", "after a kernel on each"]);
    for (name, mode) in [("Local", &[][..]), ("Daemon", &["--daemon"])] {
        let cells = runner.cells(|target| {
            let with = |gpus| {
                measure(&mut runner.command_with(&[mode, &[gpus]].concat(), &program, target, Some(1)))
            };
            let (one, eight) = (with("--gpus=1")?, with("--gpus=8")?);
            let added = |key| anyhow::Ok(format!("{:.1}", eight.get(key)? - one.get(key)?));
            Ok([added("open_mib")?, added("used_mib")?])
        })?;
        table.row(name, &cells);
    }
    Ok(())
}

pub fn all_reduce(runner: &Runner) -> Result<()> {
    let program = rccl::program(true)?;
    let title = "Two processes all-reduce 1,024 elements: seconds from their start, less the runtime's loading of RCCL \
                 (goal: 2 or less)";
    let table =
        Table::start(title, "Settings", &[rccl::TARGET.into()], &["to the result", "to the exit", "loading"]);
    for (name, settings) in [("Default", &[][..]), ("Tuned", &rccl::TUNED)] {
        let mut mirage = Command::new(runner.rocjitsu.with_file_name("mirage"));
        mirage.args(["run", "--profile", rccl::TARGET, "--gpus-per-node=2", "--nproc-per-node=2", "--"]);
        mirage.arg(&program).arg("time").envs(settings.iter().copied());
        mirage.env("NCCL_DEBUG", "INFO").env("NCCL_DEBUG_SUBSYS", "PROFILE");
        let rounds = (0..ROUNDS).map(|_| time_all_reduce(&mut mirage)).collect::<Result<Vec<_>>>()?;
        let best = rounds.into_iter().min_by(|a, b| a[0].total_cmp(&b[0])).unwrap_or_default();
        table.row(name, &best.map(|seconds| format!("{seconds:.2}")));
    }
    Ok(())
}

/// Gives the columns of the table.
fn time_all_reduce(mirage: &mut Command) -> Result<[f64; 3]> {
    let start = Instant::now();
    let mut ranks = Running::start(mirage, Duration::from_secs(600))?;
    ranks.wait_for("[0] PASS all-reduce")?;
    ranks.wait_for("[1] PASS all-reduce")?;
    let result = start.elapsed().as_secs_f64();
    let outcome = ranks.finish()?;
    let exit = start.elapsed().as_secs_f64();
    ensure!(outcome.status.success(), "a benchmark failed: {outcome}");
    // RCCL times the runtime's loading of its kernels itself.
    let times =
        outcome.stdout.split("(kernels ").skip(1).filter_map(|rest| rest.split(',').next()?.parse().ok());
    let loading = times.reduce(f64::max).with_context(|| format!("no timings in {outcome}"))?;
    Ok([result - loading, exit - loading, loading])
}
