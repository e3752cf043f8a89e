//! Counts the LDS sites of AMD's libraries that are patched and pass the validator.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rj_code::TargetId;
use rj_testkit::{root, target_dir};

use crate::conformance::suites::{rocblas, rocfft};
use crate::conformance::table::update_table;
use crate::libraries::Library;
use crate::round_trip::{aiter, code_objects};

const HEADER: &str = "\
| Library | Code | Files | Kernels | Kernels refused | LDS sites | Patched | Share |
|---|---|--:|--:|--:|--:|--:|--:|
";
const GOAL: f64 = 0.99;
/// How many files one process patches. `--resume` repeats no batch that has ended.
const BATCH: usize = 64;

type Files = fn() -> Result<Vec<PathBuf>>;
const LIBRARIES: [(&str, Files); 3] =
    [("AITER", || code_objects(&aiter()?)), ("rocFFT", rocfft_files), ("rocBLAS", rocblas_files)];

#[derive(clap::Args)]
pub struct Options {
    /// AITER, rocFFT or rocBLAS [default: all]
    #[arg(value_name = "LIBRARY")]
    libraries: Vec<String>,
    /// Keep the previous run's results for the files that it finished
    #[arg(long)]
    resume: bool,
    /// The threads to patch with [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
}

fn work_dir() -> PathBuf {
    target_dir().join("supercollider")
}

fn rocblas_files() -> Result<Vec<PathBuf>> {
    let every_target = "";
    Ok([Library::RocblasGemms.files(every_target)?, Library::Rocblas.files(every_target)?].concat())
}

/// It ships no kernels, but keeps those that it has compiled in an SQLite file.
fn rocfft_files() -> Result<Vec<PathBuf>> {
    const EXTRACT: &str = "import sqlite3, sys
rows = sqlite3.connect(sys.argv[1]).execute('select arch, code from cache_v1 order by arch, kernel_name')
for number, (target, code) in enumerate(rows): open(f'{target}-{number:05}.co', 'wb').write(code)";
    let (cache, dir) = (rocfft::kernel_cache(), work_dir().join("rocFFT"));
    ensure!(cache.exists(), "rocFFT has compiled no kernels yet; run `cargo xtask conformance rocFFT` first");
    fs::create_dir_all(&dir)?;
    code_objects(&dir)?.into_iter().try_for_each(fs::remove_file)?;
    crate::tools::execute(Command::new("python3").args(["-c", EXTRACT]).arg(cache).current_dir(&dir))?;
    code_objects(&dir)
}

/// The row of a file: the target that its name or folder gives, if that is ours, or else the library's own name.
fn row_of(file: &Path) -> Option<String> {
    let mut names = file.iter().rev().map(|name| name.to_string_lossy());
    if file.ends_with(rocblas::LIBRARY) {
        return Some(format!("the rest, in `{}`", names.next()?));
    }
    let name = names.find(|name| name.contains("gfx"))?;
    let target = name[name.find("gfx")?..].split(|letter: char| !letter.is_ascii_alphanumeric()).next()?;
    TargetId::parse(target).exact_target().map(|_| target.to_owned())
}

#[derive(Default)]
struct Tally {
    files: usize,
    kernels: u64,
    refused: u64,
    patched: u64,
    missed: u64,
}

impl Tally {
    /// Adds what `rocjitsu instrument` printed, and repeats its refusals.
    fn add(&mut self, output: &str) -> Result<()> {
        let number = |key: &str| -> Result<u64> {
            let mut words = output.split_whitespace().rev();
            words
                .find_map(|word| word.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
                .with_context(|| format!("no {key}= in:\n{output}"))
        };
        let is_refusal =
            |line: &&str| line.contains(" unsupported kernel=") && !line.contains("code for gfx");
        let refused = output.lines().filter(is_refusal).inspect(|line| eprintln!("{line}")).count() as u64;
        self.kernels += number("kernels")? + refused;
        self.refused += refused;
        self.patched += number("sites")?;
        self.missed += number("unpatched_sites")? + number("unusual")? + number("polls")?;
        Ok(())
    }
}

pub fn run(rocjitsu: &Path, options: &Options) -> Result<()> {
    let is_named = |library: &str, name: &String| name.eq_ignore_ascii_case(library);
    for name in &options.libraries {
        ensure!(
            LIBRARIES.iter().any(|library| is_named(library.0, name)),
            "no library is called `{name}`; use AITER, rocFFT or rocBLAS"
        );
    }
    fs::create_dir_all(work_dir())?;
    print!("{HEADER}");
    for (library, files) in LIBRARIES {
        if !options.libraries.is_empty() && !options.libraries.iter().any(|name| is_named(library, name)) {
            continue;
        }
        let mut rows = BTreeMap::<String, Vec<PathBuf>>::new();
        for file in files()? {
            row_of(&file).into_iter().for_each(|row| rows.entry(row).or_default().push(file.clone()));
        }
        let (mut all_patched, mut all_sites) = (0, 0);
        for (row, files) in rows {
            let mut tally = Tally { files: files.len(), ..Tally::default() };
            for batch in files.chunks(BATCH) {
                tally.add(&patch(rocjitsu, batch, options)?)?;
            }
            let Tally { files, kernels, refused, patched, missed } = tally;
            let sites = patched + missed;
            // Rounded down, so that 100% means all.
            let share = (10_000 * patched).checked_div(sites).unwrap_or(10_000) as f64 / 100.0;
            let line = format!(
                "| {library} | {row} | {files} | {kernels} | {refused} | {sites} | {patched} | {share}% |\n"
            );
            print!("{line}");
            update_table(&root().join("docs/instrumentation.md"), HEADER, &line)?;
            (all_patched, all_sites) = (all_patched + patched, all_sites + sites);
        }
        ensure!(
            all_patched as f64 >= GOAL * all_sites.max(1) as f64,
            "only {all_patched} of {library}'s {all_sites} sites were patched"
        );
    }
    Ok(())
}

fn patch(rocjitsu: &Path, files: &[PathBuf], options: &Options) -> Result<String> {
    let log = work_dir().join(format!("{:x}.txt", md5::compute(format!("{files:?}"))));
    if !(options.resume && log.exists()) {
        let mut command = Command::new(rocjitsu);
        command.arg("instrument").args(options.threads.map(|count| format!("--threads={count}"))).args(files);
        let output = command.env("RJ_DBI_LOG", "0").output()?;
        ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
        fs::write(&log, output.stderr)?;
    }
    Ok(fs::read_to_string(log)?)
}
