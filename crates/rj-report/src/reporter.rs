//! Reports each finding once, counts its repeats, and sums up at the end.

use std::fmt::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rj_plugin::{Error, Host};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::excerpt::Sources;
use crate::files::Output;
use crate::suppressions::{KINDS, Suppressions};
use crate::{Finding, Key, json, sarif, text};

/// How a checker words its reports.
pub struct Checker {
    /// The plugin's name.
    pub name: &'static str,
    /// Opens each report, such as `RACE`.
    pub tag: &'static str,
    /// The summary's heading, between `ROCJITSU` and `SUMMARY`.
    pub title: &'static str,
    /// Such as `race`.
    pub noun: &'static str,
    /// What is counted apart, such as `pair(s) of instructions wrote the same value`.
    pub harmless: &'static str,
}

/// The arguments that every checker has. Empty means none.
#[derive(serde::Deserialize)]
pub struct Options {
    jsonl: String,
    sarif: String,
    suppressions: String,
}

pub struct Reporter {
    host: Host,
    checker: Checker,
    jsonl: Option<Output>,
    sarif: Option<Output>,
    suppressions: Suppressions,
    seen: Mutex<Seen>,
}

/// How many different findings there are of each sort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub reported: usize,
    pub suppressed: usize,
    pub harmless: usize,
}

pub(crate) struct Report {
    pub kind: &'static str,
    pub finding: Finding,
    pub count: u64,
}

#[derive(Default)]
struct Seen {
    /// The index of each key's report, unless it is suppressed.
    keys: FxHashMap<Key, Option<usize>>,
    reports: Vec<Report>,
    harmless: FxHashMap<Key, u64>,
    sources: Sources,
}

impl Seen {
    fn totals(&self) -> Totals {
        let reported = self.reports.len();
        Totals { reported, suppressed: self.keys.len() - reported, harmless: self.harmless.len() }
    }
}

impl Reporter {
    pub fn new(host: Host, checker: Checker, options: &Options) -> Result<Self, Error> {
        let suppressions = Suppressions::load(&options.suppressions)?;
        let jsonl = Output::open(&options.jsonl, host.is_trial().then_some(""))?;
        let sarif = Output::open(&options.sarif, host.is_trial().then_some(&sarif::empty_log().to_string()))?;
        Ok(Self { host, checker, jsonl, sarif, suppressions, seen: Mutex::default() })
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts `count` occurrences. Only the first for a key is described, and is written out at once.
    pub fn report(&self, key: Key, count: u64, describe: impl FnOnce() -> Finding) {
        let seen = &mut *self.seen();
        let index = match seen.keys.get(&key) {
            Some(&index) => index,
            None => self.add(seen, key, describe()),
        };
        if let Some(index) = index {
            seen.reports[index].count += count;
        }
    }

    /// Counts occurrences that only the summary mentions.
    pub fn harmless(&self, key: Key, count: u64) {
        *self.seen().harmless.entry(key).or_default() += count;
    }

    pub fn totals(&self) -> Totals {
        self.seen().totals()
    }

    #[cold]
    fn add(&self, seen: &mut Seen, key: Key, finding: Finding) -> Option<usize> {
        debug_assert!(KINDS.contains(&key.kind), "suppressions do not know {}", key.kind);
        let is_wanted = !self.suppressions.cover(self.host, [self.checker.name, key.kind], &finding);
        let index = is_wanted.then_some(seen.reports.len());
        seen.keys.insert(key, index);
        if is_wanted {
            self.host.found();
            self.host.write(&text::block(self.host, self.checker.tag, &finding, &mut seen.sources));
            let mut record = json::finding(self.host, &finding);
            (record["id"], record["kind"]) = (json!(seen.reports.len() + 1), json!(key.kind));
            self.log("finding", record);
            seen.reports.push(Report { kind: key.kind, finding, count: 0 });
        }
        index
    }

    fn log(&self, what: &str, mut record: Value) {
        let Some(file) = &self.jsonl else { return };
        (record["record"], record["checker"]) = (json!(what), json!(self.checker.name));
        record["pid"] = json!(std::process::id());
        file.append(&format!("{record}\n"));
    }

    /// Writes the summary and the SARIF. Call it from the plugin's `shutdown`.
    pub fn finish(&self) {
        let seen = self.seen();
        let Totals { reported, suppressed, harmless } = seen.totals();
        self.host.write(&self.summary(&seen));
        let counts: Vec<u64> = seen.reports.iter().map(|report| report.count).collect();
        self.log(
            "summary",
            json!({"reported": reported, "suppressed": suppressed, "harmless": harmless, "counts": counts}),
        );
        if let Some(file) = &self.sarif {
            file.update(|log| sarif::add(log, self.host, self.checker.name, &seen.reports));
        }
    }

    /// AMD's block, which scripts read, and then the details.
    fn summary(&self, seen: &Seen) -> String {
        let Checker { title, noun, .. } = self.checker;
        let Totals { reported, suppressed, harmless } = seen.totals();
        let verdict = match reported {
            0 => format!("No {noun}s detected."),
            count => format!("{count} {noun}(s) detected"),
        };
        let rule = "=".repeat(40);
        let mut text = format!("\n{rule}\n ROCJITSU {title} SUMMARY\n{rule}\n  {verdict}\n{rule}\n");
        for Report { kind, finding, count } in &seen.reports {
            let mut places: Vec<_> = finding.sites.iter().map(|site| text::place(self.host, site)).collect();
            places.dedup();
            let _ = writeln!(text, "  {count} x {kind}: {}", places.join(" and "));
        }
        if suppressed > 0 {
            let _ = writeln!(text, "  suppressed: {suppressed}");
        }
        if harmless > 0 {
            let times: u64 = seen.harmless.values().sum();
            let _ = writeln!(text, "  harmless: {harmless} {}, {times} time(s)", self.checker.harmless);
        }
        text
    }
}
