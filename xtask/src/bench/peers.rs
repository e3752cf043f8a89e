//! Sets the simulator's times on the corpus beside those of PoCL and of tinygrad's emulator.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rj_code::{MappedFile, TargetId};
use rj_testkit::{root, run, target_dir};
use serde_json::{Value, json};

use super::runner::{Runner, measure};
use super::table::Table;
use crate::conformance::install;
use crate::tools::execute;

const POCL: &str = "7.1";
const EMULATOR: &str = "test/mockgpu/amd/emu.py";
const COLUMNS: [&str; 6] = ["ms", "PoCL ms", "tinygrad ms", "workgroups", "ours / PoCL", "tinygrad / ours"];

/// `tinygrad` is a checkout, because tinygrad's packages leave the emulator out.
pub fn figure(runner: &Runner, kernels: &[&str], tinygrad: Option<&Path>) -> Result<()> {
    match tinygrad {
        Some(dir) => ensure!(dir.join(EMULATOR).is_file(), "--tinygrad: {} has no {EMULATOR}", dir.display()),
        None => {
            println!("\ntinygrad's emulator is in no package; to measure it, give --tinygrad a checkout.")
        }
    }
    let programs =
        kernels.iter().map(|name| runner.compile(&format!("bench/{name}"))).collect::<Result<Vec<_>>>()?;
    for target in &runner.targets {
        let mut command = script(runner, kernels, &programs, target)?;
        // PoCL has two ways to compile barriers, and either can be several times as fast as the other.
        let with_cbs = results(command.env("POCL_WORK_GROUP_METHOD", "cbs").env_remove("TINYGRAD_CHECKOUT"))?;
        command.env_remove("POCL_WORK_GROUP_METHOD").envs(tinygrad.map(|dir| ("TINYGRAD_CHECKOUT", dir)));
        let mut results = results(&mut command)?;
        for (result, other) in results.iter_mut().zip(with_cbs) {
            let seconds = |result: &Value| result["pocl"]["seconds"].as_f64().unwrap_or(f64::INFINITY);
            if seconds(&other) < seconds(result) {
                result["pocl"] = other["pocl"].clone();
            }
        }
        let title =
            format!("One thread beside PoCL {POCL}, and tinygrad's emulator scaled from a part of the grid");
        let table = Table::start(&title, "Kernel", std::slice::from_ref(target), &COLUMNS);
        let (mut ratios, mut reasons) = (Vec::new(), Vec::new());
        for ((kernel, program), result) in kernels.iter().zip(&programs).zip(results) {
            let ours = 1e3 * measure(&mut runner.command(program, target, Some(1)))?.get("device_s")?;
            let [pocl, emulator] = [("pocl", "PoCL"), ("tinygrad", "tinygrad")].map(|(key, peer)| {
                let reason = result[key]["reason"].as_str();
                reasons.extend(reason.map(|reason| format!("- {kernel} on {peer}: {reason}")));
                result[key]["seconds"].as_f64().map(|seconds| 1e3 * seconds)
            });
            let (slower, faster) = (pocl.map(|pocl| ours / pocl), emulator.map(|emulator| emulator / ours));
            let part = result["tinygrad"]["part"].as_str().unwrap_or("-").to_owned();
            table.row(
                kernel,
                &[
                    cell(Some(ours), 1),
                    cell(pocl, 1),
                    cell(emulator, 0),
                    part,
                    cell(slower, 2),
                    cell(faster, 0),
                ],
            );
            ratios.push((slower, faster));
        }
        let mut means = vec![String::new(); COLUMNS.len() - 2];
        means.push(cell(geometric_mean(ratios.iter().filter_map(|ratio| ratio.0)), 2));
        means.push(cell(geometric_mean(ratios.iter().filter_map(|ratio| ratio.1)), 0));
        table.row("Geometric mean", &means);
        if !reasons.is_empty() {
            println!("\nLeft out of the means:\n{}", reasons.join("\n"));
        }
    }
    Ok(())
}

fn cell(number: Option<f64>, decimals: usize) -> String {
    number.map_or("-".into(), |number| format!("{number:.decimals$}"))
}

fn geometric_mean(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, product) = ratios.fold((0, 1.0), |(count, product), ratio| (count + 1, product * ratio));
    (count > 0).then(|| product.powf(1.0 / f64::from(count)))
}

/// conformance/peers.py, with a job for each kernel.
fn script(runner: &Runner, kernels: &[&str], programs: &[PathBuf], target: &str) -> Result<Command> {
    let environment = install::conda("pocl", &[&format!("pocl-cpu={POCL}"), "pyopencl", "python=3.12"])?;
    let folder = target_dir().join("peers");
    fs::create_dir_all(&folder)?;
    let hip = folder.join("peer_hip.so");
    let source = root().join("conformance/peer_hip.c");
    execute(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&hip).arg(source))?;

    let mut jobs = Vec::new();
    for (kernel, program) in kernels.iter().zip(programs) {
        let code = folder.join(format!("{kernel}-{target}.co"));
        fs::write(&code, code_object(program, target)?)?;
        let source = root().join(format!("corpus/bench/{kernel}.hip"));
        jobs.push(json!({ "source": source, "program": program, "code": code, "target": target }));
    }
    let mut command = Command::new(environment.join("bin/python"));
    command.arg(root().join("conformance/peers.py")).arg(Value::from(jobs).to_string());
    command.env("ROCJITSU", &runner.rocjitsu).env("PEER_HIP", hip);
    // The basic device runs kernels on the calling thread.
    command.env("OCL_ICD_VENDORS", environment.join("etc/OpenCL/vendors")).env("POCL_DEVICES", "basic");
    // Both peers keep compiled code, and tinygrad compiles with $CC.
    command.env("XDG_CACHE_HOME", &folder).env("PYTHONPYCACHEPREFIX", folder.join("python"));
    command.env("CC", concat!("clang-", env!("LLVM_MAJOR")));
    Ok(command)
}

fn results(script: &mut Command) -> Result<Vec<Value>> {
    let outcome = run(script, Duration::from_secs(1800))?;
    ensure!(outcome.status.success(), "cannot measure the peers: {outcome}");
    outcome
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).with_context(|| outcome.to_string()))
        .collect()
}

fn code_object(program: &Path, target: &str) -> Result<Vec<u8>> {
    for bundle in rj_code::bundles(&MappedFile::open(program)?)? {
        if let Some(entry) = bundle.best_for(&TargetId::parse(target))? {
            return Ok(entry.bytes.to_vec());
        }
    }
    bail!("{} has no code for {target}", program.display())
}
