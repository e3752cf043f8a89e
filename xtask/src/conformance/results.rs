//! Verdicts, kept on disk as they arrive so that a run can be resumed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::sample::Case;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Failed(String),
    Skipped(String),
    TimedOut,
}

impl Verdict {
    /// Reads `WORD name reason`.
    pub fn parse(line: &str) -> Option<(&str, Self)> {
        let (word, rest) = line.split_once(' ')?;
        let (name, reason) = rest.split_once(' ').unwrap_or((rest, ""));
        let verdict = match word {
            "PASS" => Self::Passed,
            "FAIL" => Self::Failed(reason.trim().to_owned()),
            "SKIP" => Self::Skipped(reason.trim().to_owned()),
            _ => return None,
        };
        Some((name, verdict))
    }

    fn line(&self, case: &Case) -> String {
        match self {
            Self::Passed => format!("PASS {case}"),
            Self::Failed(reason) => format!("FAIL {case} {reason}"),
            Self::Skipped(reason) => format!("SKIP {case} {reason}"),
            Self::TimedOut => format!("TIMEOUT {case}"),
        }
    }

    pub fn is_bad(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::TimedOut)
    }
}

/// The folder of one suite on one target: `verdicts.txt`, with each case's processor time, and `output.txt`.
pub struct Journal {
    pub output: File,
    /// Of the cases that this run has recorded.
    pub time: Duration,
    file: File,
    verdicts: HashMap<String, Verdict>,
}

impl Journal {
    pub fn open(dir: &Path, resume: bool) -> Result<Self> {
        fs::create_dir_all(dir)?;
        let path = dir.join("verdicts.txt");
        let earlier = if resume && path.exists() { fs::read_to_string(&path)? } else { String::new() };
        let (mut file, mut verdicts) = (File::create(path)?, HashMap::new());
        for line in earlier.lines() {
            let entry = line.split_once(' ').and_then(|(_seconds, rest)| Verdict::parse(rest));
            if let Some((case, verdict)) = entry.filter(|(_, verdict)| !verdict.is_bad()) {
                verdicts.insert(case.to_owned(), verdict);
                writeln!(file, "{line}")?;
            }
        }
        Ok(Self { output: File::create(dir.join("output.txt"))?, time: Duration::ZERO, file, verdicts })
    }

    pub fn verdict(&self, case: &Case) -> Option<&Verdict> {
        self.verdicts.get(&case.to_string())
    }

    pub fn record(&mut self, case: &Case, verdict: Verdict, time: Duration) -> Result<()> {
        let line = verdict.line(case);
        if verdict.is_bad() {
            eprintln!("  {line}");
        }
        writeln!(self.file, "{:.2} {line}", time.as_secs_f64())?;
        self.time += time;
        self.verdicts.insert(case.to_string(), verdict);
        Ok(())
    }
}
