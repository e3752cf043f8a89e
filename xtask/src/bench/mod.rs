//! `cargo xtask bench`: chooses what to measure.

mod clocked;
mod daemon;
mod disasm;
mod figures;
mod gemm;
mod instrument;
mod peers;
mod pipeline;
mod plugins;
mod runner;
mod soak;
mod table;
mod translation;

use std::path::PathBuf;

use anyhow::{Result, bail};
use rj_testkit::{Rocm, hip_sources, root, stem};

use self::runner::Runner;
use crate::tools::chosen_or_built;

#[derive(clap::Args)]
pub struct Options {
    /// Figures (corpus, threads, scaling, latency, startup, idle, disasm, gemm, instrument, translated, translator, seed, clocked, clocked-threads, plugins, daemon, gpus, all-reduce, soak, starts, peers, engines) or kernels of corpus/bench [default: all but the last two]
    ///
    /// Kernels alone give their rows of the corpus table. With `threads`, `seed`, `clocked`, `clocked-threads`, `plugins`, `daemon` or `peers`, they are the ones it runs.
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', default_value = "gfx950,gfx1201")]
    targets: Vec<String>,
    /// Measure this command instead of building one
    #[arg(long, value_name = "PATH")]
    rocjitsu: Option<PathBuf>,
    /// A checkout of tinygrad, whose emulator `peers` then measures too
    #[arg(long, value_name = "PATH")]
    tinygrad: Option<PathBuf>,
}

const FIGURES: &[&str] = &[
    "corpus",
    "threads",
    "scaling",
    "latency",
    "startup",
    "idle",
    "disasm",
    "gemm",
    "seed",
    "clocked",
    "clocked-threads",
    "plugins",
    "instrument",
    "translated",
    "translator",
    "peers",
    "daemon",
    "gpus",
    "all-reduce",
    "soak",
    "starts",
    "engines",
];
const THREADED_KERNELS: [&str; 3] = ["nbody", "collatz", "sgemm"];

pub fn run(options: Options) -> Result<()> {
    let corpus: Vec<String> =
        hip_sources(&root().join("corpus/bench"))?.iter().map(|path| stem(path)).collect();
    let corpus: Vec<&str> = corpus.iter().map(String::as_str).collect();
    let (mut wanted, kernels): (Vec<&str>, Vec<&str>) =
        options.names.iter().map(String::as_str).partition(|name| FIGURES.contains(name));
    if let Some(unknown) = kernels.iter().find(|name| !corpus.contains(name)) {
        bail!(
            "no benchmark is called `{unknown}`; use one of: {}",
            [FIGURES, &corpus[..]].concat().join(", ")
        );
    }
    if options.names.is_empty() {
        wanted.extend(FIGURES.iter().filter(|figure| !["peers", "engines"].contains(figure)));
    } else if !kernels.is_empty()
        && ![
            "threads",
            "seed",
            "clocked",
            "clocked-threads",
            "plugins",
            "daemon",
            "instrument",
            "translated",
            "peers",
        ]
        .iter()
        .any(|name| wanted.contains(name))
    {
        wanted.push("corpus");
    }

    let rocm = Rocm::find_or_unpack()?;
    let rocjitsu = chosen_or_built(options.rocjitsu.as_deref())?;
    let runner = Runner { rocm, rocjitsu, targets: options.targets };
    println!("{}", host()?);
    let chosen = if kernels.is_empty() { &corpus } else { &kernels };
    for figure in FIGURES.iter().copied().filter(|figure| wanted.contains(figure)) {
        match figure {
            "corpus" => figures::corpus(&runner, chosen)?,
            "threads" => {
                figures::threads(&runner, if kernels.is_empty() { &THREADED_KERNELS } else { &kernels })?
            }
            "clocked" => clocked::cost(&runner, chosen)?,
            "clocked-threads" => clocked::threads(&runner, chosen)?,
            "seed" => pipeline::figure(&runner, chosen)?,
            "plugins" => plugins::figure(&runner, chosen)?,
            "scaling" => figures::scaling(&runner)?,
            "peers" => peers::figure(&runner, chosen, options.tinygrad.as_deref())?,
            "daemon" => daemon::corpus(&runner, chosen)?,
            "gpus" => daemon::idle_gpus(&runner)?,
            "all-reduce" => daemon::all_reduce(&runner)?,
            "instrument" => instrument::figures(&runner, chosen)?,
            "translated" => translation::instructions(&runner, chosen)?,
            "translator" => translation::libraries(&runner)?,
            "soak" => soak::dispatches(&runner)?,
            "starts" => soak::starts(&runner)?,
            "latency" => figures::latency(&runner)?,
            "startup" => figures::startup(&runner)?,
            "disasm" => disasm::figure(&runner, &corpus)?,
            "engines" => crate::conformance::compare_engines(runner.rocjitsu.clone())?,
            "gemm" => gemm::figure(&runner)?,
            _ => figures::idle(&runner)?,
        }
    }
    Ok(())
}

/// The load is part of the result: other work on the machine distorts every figure.
fn host() -> Result<String> {
    let processor = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = processor.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let load = std::fs::read_to_string("/proc/loadavg")?;
    Ok(format!(
        "{}, {} cores, load average {}",
        model.map_or("Unknown processor", |(_, model)| model),
        std::thread::available_parallelism()?,
        load.split(' ').next().unwrap_or_default()
    ))
}
