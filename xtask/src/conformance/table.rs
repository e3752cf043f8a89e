//! The table of results, and its place in the docs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::results::Verdict;
use super::suites::{self, Suite};

const HEADER: &str = "\
| Suite | Target | Listed | Within the rule | Seed | Drawn | Passed | Failed | Timed out | Skipped | What did not pass |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|---|
";

pub struct Row {
    pub suite: &'static Suite,
    pub target: String,
    pub listed: usize,
    pub admitted: usize,
    pub seed: u64,
    pub verdicts: Vec<(String, Verdict)>,
}

impl Row {
    fn known_cause(&self, case: &str) -> Option<&'static str> {
        let full_name = format!("{} {case}", self.target);
        self.suite.known_failures.iter().find(|(part, _)| full_name.contains(part)).map(|&(_, cause)| cause)
    }

    /// The cases that went wrong for no cause that the suite names.
    pub fn unexplained(&self) -> usize {
        self.verdicts
            .iter()
            .filter(|(case, verdict)| verdict.is_bad() && self.known_cause(case).is_none())
            .count()
    }

    fn notes(&self) -> String {
        let (mut bad, mut skips) = (BTreeMap::<&str, Vec<String>>::new(), BTreeMap::<&str, usize>::new());
        for (case, verdict) in &self.verdicts {
            let reason = match verdict {
                Verdict::Passed => continue,
                Verdict::Skipped(reason) => {
                    *skips
                        .entry(if reason.is_empty() { "by the suite itself" } else { reason })
                        .or_default() += 1;
                    continue;
                }
                Verdict::Failed(reason) if reason.is_empty() => "failed",
                Verdict::Failed(reason) => reason,
                Verdict::TimedOut => "timed out",
            };
            bad.entry(self.known_cause(case).unwrap_or(reason)).or_default().push(format!("`{case}`"));
        }
        let bad = bad.iter().map(|(reason, cases)| format!("{}: {reason}", cases.join(", ")));
        let skips = skips.iter().map(|(reason, count)| format!("{count} skipped: {reason}"));
        bad.chain(skips).collect::<Vec<_>>().join("; ").replace('|', "\\|")
    }

    fn line(&self) -> String {
        let Self { suite, target, listed, admitted, seed, verdicts } = self;
        let count = |test: fn(&Verdict) -> bool| verdicts.iter().filter(|(_, verdict)| test(verdict)).count();
        format!(
            "| {} | {target} | {listed} | {admitted} | {seed} | {} | {} | {} | {} | {} | {} |\n",
            suite.name,
            verdicts.len(),
            count(|verdict| matches!(verdict, Verdict::Passed)),
            count(|verdict| matches!(verdict, Verdict::Failed(_))),
            count(|verdict| matches!(verdict, Verdict::TimedOut)),
            count(|verdict| matches!(verdict, Verdict::Skipped(_))),
            self.notes()
        )
    }
}

pub fn render(rows: &[Row]) -> String {
    HEADER.to_owned() + &rows.iter().map(Row::line).collect::<String>()
}

pub fn update_page(path: &Path, row: &Row) -> Result<()> {
    update_table(path, HEADER, &row.line())
}

/// Puts `line` into the table of a page that starts with `header`.
pub fn update_table(path: &Path, header: &str, line: &str) -> Result<()> {
    let context = || format!("cannot update {}", path.display());
    let page = std::fs::read_to_string(path).with_context(context)?;
    std::fs::write(path, with_line(&page, header, line).with_context(context)?).with_context(context)
}

/// Replaces the row for the same suite and target, or adds one, in the order of `suites::ALL`.
fn with_line(page: &str, header: &str, line: &str) -> Result<String> {
    fn key(line: &str) -> Vec<&str> {
        line.split('|').skip(1).take(2).map(str::trim).collect()
    }
    let (before, rest) = page.split_once(header).context("the table's heading is missing")?;
    let mut lines: Vec<&str> = rest.split_inclusive('\n').take_while(|line| line.starts_with('|')).collect();
    let after = &rest[lines.concat().len()..];
    lines.retain(|other| key(other) != key(line));
    lines.push(line);
    let pairs = suites::ALL.iter().flat_map(|suite| suite.targets.iter().map(|&target| [suite.name, target]));
    lines.sort_by_key(|line| pairs.clone().position(|pair| key(line) == pair).unwrap_or(usize::MAX));
    Ok(format!("{before}{header}{}{after}", lines.concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_rewrites_only_its_own_row() -> Result<()> {
        let page = |rows: &str| format!("Before\n\n{HEADER}{rows}\nAfter\n\n| rocRAND | gfx942 | other |\n");
        let old = page("| rocRAND | gfx1201 | 1 |\n| rocRAND | gfx942 | 2 |\n");
        let new = page("| rocRAND | gfx1201 | 3 |\n| rocRAND | gfx942 | 2 |\n");
        assert_eq!(with_line(&old, HEADER, "| rocRAND | gfx1201 | 3 |\n")?, new);
        assert_eq!(
            with_line(&page("| rocRAND | gfx942 | 2 |\n"), HEADER, "| rocRAND | gfx1201 | 3 |\n")?,
            new
        );
        assert!(with_line("No table", HEADER, "| rocRAND | gfx1201 | 3 |\n").is_err());
        Ok(())
    }
}
