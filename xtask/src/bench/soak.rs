//! Whether a long run keeps to what it had taken early on, and whether every start ends well.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rj_testkit::root;

use super::runner::{Measurement, Readings, Runner, measure};
use super::table::Table;

const DISPATCHES: u32 = 1_000_000;
const STARTS: usize = 200;
const MODES: [(&str, &[&str]); 2] = [("Local", &[]), ("Daemon", &["--daemon"])];
/// Each reading, and how much it may grow.
const GROWTH: [(&str, f64); 5] =
    [("mib", 2.0), ("heap_kib", 256.0), ("descriptors", 0.0), ("threads", 0.0), ("mappings", 8.0)];

/// The least of three rounds, since the runtime keeps a spare block now and then.
fn settled(readings: &Readings, key: &str, first: u32) -> Result<f64> {
    (first..first + 3)
        .try_fold(f64::INFINITY, |least, round| Ok(least.min(readings.get(&format!("{key}_{round}"))?)))
}

pub fn dispatches(runner: &Runner) -> Result<()> {
    let program = runner.compile("figures/soak")?;
    let title =
        "A million dispatches from eight threads: usage after a fifth of them, and at the end (goal: flat)";
    let columns = ["seconds", "MiB", "heap KiB", "descriptors", "threads", "mappings"];
    let (table, mut grown) = (Table::start(title, "Mode", &runner.targets, &columns), Vec::new());
    for (mode, options) in MODES {
        let cells = runner.cells(|target| {
            let source = root().join("corpus/figures/soak.hip");
            let module = runner.rocm.compile(&source, &[target], &["-O3", "--offload-device-only"])?;
            let (mut command, start) = (runner.command_with(options, &program, target, None), Instant::now());
            let readings = measure(command.arg(module).arg(DISPATCHES.to_string()))?;
            let mut cells = [const { String::new() }; 6];
            cells[0] = format!("{:.0}", start.elapsed().as_secs_f64());
            for (cell, (key, most)) in cells[1..].iter_mut().zip(GROWTH) {
                let (early, late) = (settled(&readings, key, 2)?, settled(&readings, key, 8)?);
                grown.extend((late > early + most).then(|| format!("{key} ({mode}, {target})")));
                *cell = format!("{early} to {late}");
            }
            Ok(cells)
        })?;
        table.row(mode, &cells);
    }
    ensure!(grown.is_empty(), "these have grown: {}", grown.join(", "));
    Ok(())
}

pub fn starts(runner: &Runner) -> Result<()> {
    let program = runner.compile("figures/startup")?;
    let title = "A program that runs one kernel, started again and again (goal: no hang and no crash)";
    let table = Table::start(title, "Mode", &runner.targets, &["clean exits", "slowest s"]);
    for (mode, options) in MODES {
        let cells = runner.cells(|target| {
            let slowest = (0..STARTS).try_fold(Duration::ZERO, |slowest, _| {
                let (mut command, start) =
                    (runner.command_with(options, &program, target, None), Instant::now());
                Measurement::start(&mut command)?.finish().map(|_| slowest.max(start.elapsed()))
            })?;
            Ok([STARTS.to_string(), format!("{:.2}", slowest.as_secs_f64())])
        })?;
        table.row(mode, &cells);
    }
    Ok(())
}
