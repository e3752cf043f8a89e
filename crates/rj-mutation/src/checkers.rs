//! The checkers that a campaign can measure.

use std::collections::HashSet;
use std::io::Read;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rj_config::Config;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::kernel::{Kernel, Mutant};
use crate::replay::{Image, Outcome, Replay};
use crate::supercollider::SuperCollider;

pub trait Checker {
    /// A line for each report on a mutant. It is first asked about the unmodified kernel.
    fn check(&mut self, mutant: &Mutant) -> Result<Vec<String>>;
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Name {
    Race,
    Supercollider,
}

impl Name {
    pub fn start(self, kernel: &Kernel) -> Result<Box<dyn Checker + '_>> {
        Ok(match self {
            Self::Race => Box::new(Race::new(kernel)?),
            Self::Supercollider => Box::new(SuperCollider::new(kernel)),
        })
    }
}

/// The `race` plugin, in one run with no seed. A wave that faults takes the others with it, perhaps before
/// they have made the second access of a race. Only then are seeds tried.
struct Race<'a> {
    kernel: &'a Kernel,
    /// By seed, where 0 is none.
    replays: Vec<(Replay<'a>, Image)>,
    records: NamedTempFile,
    /// The instructions of the unmodified kernel's reports. A race among these says nothing of a mutant.
    known: HashSet<String>,
}

impl<'a> Race<'a> {
    const SEEDS: usize = 4;

    fn new(kernel: &'a Kernel) -> Result<Self> {
        Ok(Self { kernel, replays: Vec::new(), records: NamedTempFile::new()?, known: HashSet::new() })
    }

    /// Gives each finding's kind and instructions, and how the run ended.
    fn run(&mut self, seed: usize, mutant: &Mutant) -> Result<(Vec<Vec<String>>, Outcome)> {
        if self.replays.len() == seed {
            let mut config = Config { seed: (seed != 0).then_some(seed as u64), ..self.kernel.config()? };
            let arguments = [("jsonl".into(), self.records.path().to_string_lossy().into())];
            config.plugins.list.insert("race".into(), arguments.into_iter().collect());
            config.plugins.sinks.clear();
            let mut replay = Replay::new(self.kernel, &config)?;
            replay.limit = self.replays.first().map_or(replay.limit, |(first, _)| first.limit);
            let image = replay.load(&self.kernel.elf)?;
            self.replays.push((replay, image));
        }
        let (replay, image) = &mut self.replays[seed];
        let outcome = replay.run(image, mutant)?;
        if mutant.removed.is_empty() {
            replay.limit = 10 * replay.last_time + Duration::from_millis(100);
        }
        let mut new = String::new();
        self.records.read_to_string(&mut new)?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let site = |site: &Value| {
            let pc = u64::from_str_radix(text(&site["pc"]).trim_start_matches("0x"), 16).unwrap_or_default();
            format!("{} at {:#x}", text(&site["instruction"]), pc.wrapping_sub(replay.last_base))
        };
        let read = |line| {
            let finding: Value = serde_json::from_str(line)?;
            let sites = finding["sites"].as_array().into_iter().flatten().map(site);
            Ok([text(&finding["kind"])].into_iter().chain(sites).collect())
        };
        Ok((new.lines().map(read).collect::<Result<_>>()?, outcome))
    }
}

impl Checker for Race<'_> {
    fn check(&mut self, mutant: &Mutant) -> Result<Vec<String>> {
        for seed in 0..=Self::SEEDS {
            let (mut findings, outcome) = self.run(seed, mutant)?;
            findings.retain(|parts| !parts.iter().all(|part| self.known.contains(part)));
            if mutant.removed.is_empty() {
                outcome.as_ref().map_err(|why| anyhow!("{why}"))?;
                self.known.extend(findings.iter().flatten().cloned());
            }
            if outcome.is_ok() || !findings.is_empty() {
                let how = if seed == 0 { String::new() } else { format!("; only with seed {seed}") };
                return Ok(findings.iter().map(|parts| parts.join("; ") + &how).collect());
            }
        }
        Ok(Vec::new())
    }
}
