//! How each figure is measured.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use super::runner::{Measurement, Runner, measure};
use super::table::Table;

/// A shared host's speed drifts between runs, so each round compares neighbours, and the median counts.
const THREAD_ROUNDS: usize = 9;

pub fn corpus(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let title =
        "One thread against the host's own loop (goal: a geometric mean of 5 or less, and none above 15)";
    let table =
        Table::start(title, "Kernel", &runner.targets, &["ratio", "device ms", "native ms", "first ms more"]);
    let mut logarithms = Vec::new();
    for kernel in kernels {
        let program = runner.compile(&format!("bench/{kernel}"))?;
        let cells = runner.cells(|target| {
            // The runtime then loads code as it starts, and not within the first launch.
            let readings =
                measure(runner.command(&program, target, Some(1)).env("HIP_ENABLE_DEFERRED_LOADING", "0"))?;
            let milliseconds = |key| readings.get(key).map(|seconds| format!("{:.1}", seconds * 1e3));
            let ratio = readings.get("ratio")?;
            logarithms.push((target.clone(), ratio.ln()));
            let ratio = format!("{ratio:.1}");
            Ok([
                ratio,
                milliseconds("device_s")?,
                milliseconds("native_s")?,
                format!("{:.1}", (readings.get("first_s")? - readings.get("device_s")?) * 1e3),
            ])
        })?;
        table.row(kernel, &cells);
    }
    let means = runner.cells(|target| {
        let sum: f64 =
            logarithms.iter().filter(|(own, _)| own == target).map(|(_, logarithm)| logarithm).sum();
        let mean = (sum / kernels.len() as f64).exp();
        Ok([format!("{mean:.1}"), String::new(), String::new(), String::new()])
    })?;
    table.row("Geometric mean", &means);
    Ok(())
}

/// Separate processes show what the host's cores can give, which is less than their sum if they share anything.
pub fn threads(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let cores = std::thread::available_parallelism()?.get() as u32;
    let title = format!(
        "Speed-up from {cores} threads, as a share of that of {cores} one-thread runs at once (goal: 90% or more)"
    );
    let table = Table::start(&title, "Kernel", &runner.targets, &["share", "threads", "runs"]);
    for kernel in kernels {
        let program = runner.compile(&format!("bench/{kernel}"))?;
        let cells = runner.cells(|target| {
            let start = |threads| Measurement::start(&mut runner.command(&program, target, Some(threads)));
            let rate = |run: Measurement| anyhow::Ok(1.0 / run.finish()?.get("device_s")?);
            let mut rounds = Vec::new();
            for _ in 0..THREAD_ROUNDS {
                let (alone, threaded) = (rate(start(1)?)?, rate(start(cores)?)?);
                let runs = (0..cores).map(|_| start(1)).collect::<Result<Vec<_>>>()?;
                rounds.push((alone, threaded, runs.into_iter().map(rate).sum::<Result<f64>>()?));
            }
            rounds.sort_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
            let (alone, threaded, together) = rounds[THREAD_ROUNDS / 2];
            let speed_up = |rate: f64| format!("{:.2}", rate / alone);
            Ok([format!("{:.0}%", 100.0 * threaded / together), speed_up(threaded), speed_up(together)])
        })?;
        table.row(kernel, &cells);
    }
    Ok(())
}

pub fn scaling(runner: &Runner) -> Result<()> {
    let program = runner.compile("figures/scaling")?;
    let title = "Ten times the problem size (goal: at most 11 times the time, and no more memory)";
    let table = Table::start(title, "", &runner.targets, &["times", "MiB more"]);
    let cells = runner.cells(|target| {
        let readings = measure(&mut runner.command(&program, target, Some(1)))?;
        Ok([readings.get("ratio")?, readings.get("growth_mib")?].map(|figure| format!("{figure:.1}")))
    })?;
    table.row("Scaling", &cells);
    Ok(())
}

pub fn latency(runner: &Runner) -> Result<()> {
    let program = runner.compile("figures/launch_latency")?;
    let title = "An empty kernel, launched and waited for 1,000 times (goal: a median of 50 µs or less)";
    let table = Table::start(title, "Workers", &runner.targets, &["median µs", "99% µs"]);
    for (name, threads) in [("One a core", None), ("One", Some(1))] {
        let cells = runner.cells(|target| {
            let readings = measure(&mut runner.command(&program, target, threads))?;
            let microseconds = |key| readings.get(key).map(|seconds| format!("{:.1}", seconds * 1e6));
            Ok([microseconds("median_s")?, microseconds("p99_s")?])
        })?;
        table.row(name, &cells);
    }
    Ok(())
}

pub fn startup(runner: &Runner) -> Result<()> {
    let program = runner.compile("figures/startup")?;
    let title = "Spent in our code before the first dispatch (goal: 50 ms and 50 MiB or less)";
    let table = Table::start(title, "", &runner.targets, &["ms", "of it, launcher", "MiB"]);
    let cells = runner.cells(|target| {
        let command = || runner.command(&program, target, None);
        let launcher =
            shortest_run(command().arg("exit"))? - shortest_run(Command::new(&program).arg("exit"))?;
        let launcher = launcher.max(0.0);
        let readings = measure(command().env("ROCJITSU_STATS", "1"))?;
        let figures = [launcher + readings.get("startup_ms")?, launcher, readings.get("startup_mib")?];
        Ok(figures.map(|figure| format!("{figure:.1}")))
    })?;
    table.row("Start-up", &cells);
    Ok(())
}

/// In milliseconds.
fn shortest_run(command: &mut Command) -> Result<f64> {
    (0..10).try_fold(f64::INFINITY, |shortest, _| {
        let start = Instant::now();
        measure(command)?;
        Ok(shortest.min(start.elapsed().as_secs_f64() * 1e3))
    })
}

pub fn idle(runner: &Runner) -> Result<()> {
    let program = runner.compile("figures/idle")?;
    let table =
        Table::start("CPU used while the GPU is idle (goal: under 2%)", "", &runner.targets, &["core"]);
    let cells = runner.cells(|target| {
        let share = measure(&mut runner.command(&program, target, None))?.get("cpu_share")?;
        Ok([format!("{:.2}%", 100.0 * share)])
    })?;
    table.row("Idle", &cells);
    Ok(())
}
