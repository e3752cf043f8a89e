//! `cargo xtask fuzz`: gives each parser its past findings, and then mutants of its seeds.

mod mutate;
mod parsers;
mod seeds;
mod worker;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use fastrand::Rng;

use crate::parsers::{PARSERS, Parser};
use crate::worker::{Verdict, Worker};

/// How many accepted mutants are kept to be mutated further.
const POOL: usize = 32;

/// Fails if a parser panics, crashes, hangs, or needs more than 1 GiB
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask fuzz")]
struct Options {
    /// [default: all]
    #[arg(value_name = "PARSER", value_parser = PossibleValuesParser::new(PARSERS.iter().map(|parser| parser.name)))]
    parsers: Vec<String>,
    /// Run this many times the cases that the tests do; each 1 takes about 10 s of processor time
    #[arg(long, value_name = "N", default_value_t = 1)]
    scale: u32,
    /// The same number gives the same cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Only give this file to the parser, and print all that it says
    #[arg(long, value_name = "FILE", requires = "parsers")]
    replay: Option<PathBuf>,
    #[arg(long, hide = true)]
    worker: bool,
    #[arg(long, hide = true)]
    daemon: bool,
}

fn main() -> Result<()> {
    let options = <Options as clap::Parser>::parse();
    if options.daemon {
        return parsers::serve_as_daemon();
    }
    let mut findings = 0;
    let is_chosen = |parser: &&Parser| {
        options.parsers.is_empty() || options.parsers.iter().any(|name| name == parser.name)
    };
    for parser in PARSERS.iter().filter(is_chosen) {
        if options.worker {
            return worker::serve(parser);
        } else if let Some(file) = &options.replay {
            let mut worker = Worker::new(parser)?;
            let verdict =
                worker.judge(&fs::read(file).with_context(|| format!("cannot read {}", file.display()))?)?;
            println!("{}{verdict:?}", worker.log()?);
            findings += usize::from(matches!(verdict, Verdict::Finding(_)));
        } else {
            findings += fuzz(parser, &options).with_context(|| parser.name)?;
        }
    }
    ensure!(
        findings == 0,
        "{findings} findings; fix each, and move its file to crates/rj-fuzz/findings/PARSER/"
    );
    Ok(())
}

fn past_findings(parser: &Parser) -> Result<Vec<Vec<u8>>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("findings").join(parser.name);
    folder.read_dir().into_iter().flatten().map(|entry| Ok(fs::read(entry?.path())?)).collect()
}

/// Gives the number of distinct findings.
fn fuzz(parser: &'static Parser, options: &Options) -> Result<usize> {
    let (start, seeds, mut worker) = (Instant::now(), (parser.seeds)(), Worker::new(parser)?);
    for seed in &seeds {
        let verdict = worker.judge(seed)?;
        ensure!(verdict == Verdict::Accepted, "a seed is not accepted: {verdict:?}\n{}", worker.log()?);
    }
    let (mut found, mut past) = (BTreeSet::new(), past_findings(parser)?);
    let (cases, kept) = (parser.cases * options.scale, past.len());
    let (mut random, mut pool, mut accepted) = (Rng::with_seed(options.seed), Vec::<Vec<u8>>::new(), 0);
    for _ in 0..cases as usize + kept {
        let input = past.pop().unwrap_or_else(|| {
            let parents = if pool.is_empty() || random.bool() { &seeds } else { &pool };
            let mut input = parents[random.usize(..parents.len())].clone();
            (0..1 << random.u8(..3)).for_each(|_| (parser.mutate)(&mut random, &mut input, &seeds));
            input
        });
        match worker.judge(&input)? {
            Verdict::Refused => {}
            Verdict::Accepted => {
                accepted += 1;
                pool.push(input);
                if pool.len() > POOL {
                    pool.swap_remove(random.usize(..POOL));
                }
            }
            Verdict::Finding(what) if found.insert(what.lines().next().map(str::to_owned)) => {
                let folder = rj_testkit::target_dir().join("fuzz").join(parser.name);
                let file = folder.join(&format!("{:x}", md5::compute(&input))[..8]);
                fs::create_dir_all(&folder).and_then(|()| fs::write(&file, input))?;
                println!("{}: {what}", file.display());
            }
            Verdict::Finding(_) => {}
        }
    }
    let (name, seconds) = (parser.name, start.elapsed().as_secs_f64());
    println!(
        "{name}: {cases} cases and {kept} past findings in {seconds:.1} s; {accepted} accepted, {} findings",
        found.len()
    );
    Ok(found.len())
}
