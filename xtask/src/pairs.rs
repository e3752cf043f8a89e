//! `cargo xtask pairs`: runs the corpus in strict mode, translated from each target to each other.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rj_testkit::{Rocm, Suite, hip_sources, root, stem, target_dir};

use crate::strict::{WITHOUT_RUNTIME, compile};
use crate::tools::chosen_or_built;

/// CDNA comes first. gfx1151 and gfx1200 have the instructions of gfx1150 and gfx1201.
const TARGETS: [&str; 10] = [
    "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1150", "gfx1201", "gfx1250",
];
const PAGE: &str = "docs/translation.md";
const MARKS: [&str; 2] = ["<!-- cargo xtask pairs -->\n", "<!-- end of pairs -->\n"];

#[derive(clap::Args)]
pub struct Options {
    /// Only from these targets; leaves the docs alone
    #[arg(long = "guest", value_name = "TARGET", value_delimiter = ',', value_parser = TARGETS)]
    guests: Vec<String>,
    /// Only to these targets; leaves the docs alone
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', value_parser = TARGETS)]
    hosts: Vec<String>,
    /// Only these programs of the corpus; leaves the docs alone
    #[arg(value_name = "PROGRAM")]
    programs: Vec<String>,
    /// Use the stand-in for HIP on every pair, which saves starting the runtime for each program
    #[arg(long)]
    without_runtime: bool,
    /// Keep the results of the pairs that passed in the previous run
    #[arg(long)]
    resume: bool,
    /// Run only the pairs within a family, from CDNA to gfx1100, gfx1201 and gfx1250, and from gfx1201 to gfx942 and gfx950
    #[arg(long)]
    principal: bool,
    /// Test this command instead of building one
    #[arg(long, value_name = "PATH")]
    rocjitsu: Option<PathBuf>,
}

/// What became of a pair's programs.
#[derive(Default)]
struct Tally {
    passed: usize,
    /// What the translator said of the kernels that it refused.
    refusals: Vec<String>,
    /// The programs that ran and went wrong.
    failures: Vec<String>,
}

fn is_principal(guest: &str, host: &str) -> bool {
    match [guest, host].map(|target| TARGETS[..4].contains(&target)) {
        [true, false] => ["gfx1100", "gfx1201", "gfx1250"].contains(&host),
        [false, true] => guest == "gfx1201" && ["gfx942", "gfx950"].contains(&host),
        _ => true,
    }
}

fn work_dir() -> PathBuf {
    target_dir().join("pairs")
}

/// The start of a command that runs a program with a guest's code on a host, up to the launcher's `--`.
pub fn launcher(rocjitsu: &Path, guest: &str, host: &str, without_runtime: bool) -> Command {
    let mut command = Command::new(rocjitsu);
    command.args(["--guest", guest, "--target", host, "--threads=1"]);
    if without_runtime || [guest, host].contains(&WITHOUT_RUNTIME) {
        command.env("LD_PRELOAD", rocjitsu.with_file_name("librj_hip_stand_in.so"));
    }
    command.env("RJ_DBT_CACHE_DIR", work_dir().join("cache")).env("HSA_DISABLE_COREDUMP_ON_EXCEPTION", "1");
    command.env("CORPUS_CHECK_ONLY", "1");
    command
}

pub fn run(options: Options) -> Result<()> {
    let rocm = Rocm::find_or_unpack()?;
    let rocjitsu = chosen_or_built(options.rocjitsu.as_deref())?;
    let is_among =
        |wanted: &[String], name: &str| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name);
    let sources = [hip_sources(&root().join("corpus/bench"))?, hip_sources(&root().join("corpus/races"))?];
    let mut programs: Vec<_> = sources.concat().iter().map(|source| stem(source)).collect();
    for name in &options.programs {
        ensure!(
            programs.contains(name),
            "no program is called `{name}`; use one of: {}",
            programs.join(", ")
        );
    }
    programs.retain(|program| is_among(&options.programs, program));
    fs::create_dir_all(work_dir())?;

    let mut tallies = BTreeMap::new();
    for guest in TARGETS.into_iter().filter(|guest| is_among(&options.guests, guest)) {
        let corpus = compile(&rocm, &Suite::corpus()?, guest)?;
        for host in TARGETS.into_iter().filter(|&host| host != guest && is_among(&options.hosts, host)) {
            let mark = work_dir().join(format!("{guest}-on-{host}.passed"));
            let mut tally = Tally::default();
            if options.resume && mark.exists() {
                tally.passed = programs.len();
            } else if options.principal && !is_principal(guest, host) {
                continue;
            } else {
                let _ = fs::remove_file(&mark);
                for program in &programs {
                    let mut command = launcher(&rocjitsu, guest, host, options.without_runtime);
                    tally.add(
                        program,
                        command.args(["--strict", "--"]).arg(&corpus).args([program, "clean"]),
                    )?;
                }
            }
            if tally.passed == programs.len() && options.programs.is_empty() {
                fs::write(mark, "")?;
            }
            println!("{guest} on {host}: {} of {} pass{}", tally.passed, programs.len(), tally.remark());
            tallies.insert((guest, host), tally);
        }
    }
    if [&options.guests, &options.hosts, &options.programs].iter().all(|chosen| chosen.is_empty()) {
        update_page(&table(&tallies, programs.len(), options.without_runtime))?;
    }
    let failures: usize = tallies.values().map(|tally| tally.failures.len()).sum();
    ensure!(failures == 0, "{failures} runs went wrong");
    Ok(())
}

impl Tally {
    fn add(&mut self, program: &str, command: &mut Command) -> Result<()> {
        let outcome = rj_testkit::run(command, Duration::from_secs(900))?;
        let refusal = outcome.stderr.lines().find(|line| line.contains(" cannot run: "));
        match refusal.and_then(|line| line.rsplit(": ").next()) {
            _ if outcome.status.success() && outcome.stdout.ends_with("result=ok\n") => self.passed += 1,
            Some(reason) if self.refusals.iter().any(|known| known == reason) => {}
            Some(reason) => self.refusals.push(reason.to_owned()),
            None => {
                eprintln!("{outcome}");
                self.failures.push(format!("`{program}` fails"));
            }
        }
        Ok(())
    }

    fn remark(&self) -> String {
        let refusals = self.refusals.iter().map(|reason| format!("refused, as {reason}"));
        refusals.chain(self.failures.iter().cloned()).map(|part| format!("; {part}")).collect()
    }
}

fn table(tallies: &BTreeMap<(&str, &str), Tally>, programs: usize, without_runtime: bool) -> String {
    let way = if without_runtime {
        "the stand-in for HIP"
    } else {
        "the real runtime (the stand-in for HIP with gfx1250)"
    };
    let mut text =
        format!("How many of the corpus's {programs} programs pass in strict mode, through {way}:\n\n");
    text += &format!("| From \\ to | {} |\n|---|{}\n", TARGETS.join(" | "), "--:|".repeat(TARGETS.len()));
    let mut notes: Vec<String> = Vec::new();
    for guest in TARGETS {
        let cells = TARGETS.map(|host| {
            let Some(tally) = tallies.get(&(guest, host)) else {
                return if guest == host { "" } else { "not run" }.into();
            };
            let Some(note) = tally.remark().strip_prefix("; ").map(str::to_owned) else {
                return tally.passed.to_string();
            };
            let number = notes.iter().position(|known| *known == note).unwrap_or_else(|| {
                notes.push(note);
                notes.len() - 1
            });
            format!("{} ({})", tally.passed, number + 1)
        });
        text += &format!("| {guest} | {} |\n", cells.join(" | "));
    }
    let notes = notes.iter().zip(1..).map(|(note, number)| format!("{number}. Of the rest: {note}.\n"));
    text + "\n" + &notes.collect::<String>()
}

fn update_page(table: &str) -> Result<()> {
    let path = root().join(PAGE);
    let page = fs::read_to_string(&path).with_context(|| format!("cannot read {PAGE}"))?;
    let parts =
        page.split_once(MARKS[0]).and_then(|(before, rest)| Some((before, rest.split_once(MARKS[1])?.1)));
    let (before, after) = parts.with_context(|| format!("{PAGE} has no place for the table"))?;
    Ok(fs::write(path, [before, MARKS[0], table, MARKS[1], after].concat())?)
}
