//! The checkers that a campaign can measure.

use std::io::Read;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::kernel::{Kernel, Mutant};
use crate::replay::{Image, Replay};

pub trait Checker {
    /// A line for each report on a mutant. It is first asked about the unmodified kernel.
    fn check(&mut self, mutant: &Mutant) -> Result<Vec<String>>;
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Name {
    Race,
}

impl Name {
    pub fn start(self, kernel: &Kernel) -> Result<Box<dyn Checker + '_>> {
        Ok(match self {
            Self::Race => Box::new(Race::new(kernel)?),
        })
    }
}

/// The `race` plugin, in one run with no seed.
struct Race<'a> {
    replay: Replay<'a>,
    image: Image,
    records: NamedTempFile,
}

impl<'a> Race<'a> {
    fn new(kernel: &'a Kernel) -> Result<Self> {
        let (mut config, records) = (kernel.config()?, NamedTempFile::new()?);
        let arguments = [("jsonl".into(), records.path().to_string_lossy().into())];
        config.plugins.list.insert("race".into(), arguments.into_iter().collect());
        config.plugins.sinks.clear();
        let mut replay = Replay::new(kernel, &config)?;
        Ok(Self { image: replay.load(kernel.elf.clone())?, replay, records })
    }
}

impl Checker for Race<'_> {
    fn check(&mut self, mutant: &Mutant) -> Result<Vec<String>> {
        let outcome = self.replay.run(&self.image, mutant)?;
        if mutant.removed.is_empty() {
            outcome.map_err(|why| anyhow!(why))?;
            self.replay.limit = 20 * self.replay.last_time + Duration::from_millis(200);
        }
        let mut new = String::new();
        self.records.read_to_string(&mut new)?;
        let describe = |line| {
            let finding: Value = serde_json::from_str(line)?;
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let site = |site: &Value| {
                format!("{} at +{:#x}", text(&site["instruction"]), site["offset"].as_u64().unwrap_or(0))
            };
            let sites: Vec<_> = finding["sites"].as_array().into_iter().flatten().map(site).collect();
            Ok(format!("{}: {}", text(&finding["kind"]), sites.join(", then ")))
        };
        new.lines().map(describe).collect()
    }
}
