//! `cargo xtask shares`: counts the kernels of AMD's libraries that translate.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rj_testkit::{root, target_dir};

use crate::conformance::table::update_table;
use crate::libraries::Library;
use crate::tools::chosen_or_built;

const HEADER: &str = "\
| Code | Pair | Files | Kernels | Translated | Whose LDS fits | Of those, translated | Share |
|---|---|--:|--:|--:|--:|--:|--:|
";
/// In percent, of the kernels whose LDS fits.
const GOAL: f64 = 95.0;
/// One process translates files until it has had this many bytes. `--resume` repeats no batch that has ended.
const BATCH_BYTES: u64 = 2 << 20;

const ROWS: [(Library, &str, &str); 4] = [
    (Library::Aiter, "gfx950", "gfx942"),
    (Library::Aiter, "gfx942", "gfx1201"),
    (Library::Rocblas, "gfx942", "gfx1201"),
    (Library::RocblasGemms, "gfx942", "gfx1201"),
];

#[derive(clap::Args)]
pub struct Options {
    /// Only the rows whose names hold this, such as AITER or GEMM
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// Take one file in this many, chosen by a hash of its name
    #[arg(long, value_name = "N", default_value = "1")]
    one_in: std::num::NonZeroUsize,
    /// Keep the previous run's results for the files that it finished
    #[arg(long)]
    resume: bool,
    /// Test the translator beside this command instead of building one
    #[arg(long, value_name = "PATH")]
    rocjitsu: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<()> {
    let is_wanted = |name: &str| options.filter.as_ref().is_none_or(|text| name.contains(text));
    ensure!(
        ROWS.iter().any(|row| is_wanted(row.0.name())),
        "no row has that name; use AITER, rocBLAS or GEMM"
    );
    let translator = chosen_or_built(options.rocjitsu.as_deref())?.with_file_name("rj_dbt_translate");
    let mut is_met = true;
    print!("{HEADER}");
    for (library, guest, host) in ROWS.into_iter().filter(|row| is_wanted(row.0.name())) {
        let (name, mut files) = (library.name(), library.files(guest)?);
        let all = files.len();
        files.sort_by_cached_key(|file| file.file_name().map(|name| md5::compute(name.as_encoded_bytes()).0));
        files.truncate(all.div_ceil(options.one_in.get()));
        let mut summaries = String::new();
        for batch in batches(&files)? {
            summaries += &summary(&translator, batch, [guest, host], options.resume)?;
        }
        let [kernels, translated, fitting, both] =
            ["kernels=", "translated=", "lds_fits=", "lds_fits_translated="]
                .map(|key| total(&summaries, key));
        // Rounded down, so that 100% means all.
        let share = (10_000 * both).checked_div(fitting).context("no kernel's LDS fits")? as f64 / 100.0;
        let count = if files.len() == all { all.to_string() } else { format!("{} of {all}", files.len()) };
        let line = format!(
            "| {name} | {guest} to {host} | {count} | {kernels} | {translated} | {fitting} | {both} | {share}% |\n"
        );
        print!("{line}");
        print_reasons(&summaries);
        update_table(&root().join("docs/translation.md"), HEADER, &line)?;
        is_met &= share >= GOAL;
    }
    ensure!(is_met, "a share is below {GOAL}%");
    Ok(())
}

fn batches(mut files: &[PathBuf]) -> Result<Vec<&[PathBuf]>> {
    let mut batches = Vec::new();
    while !files.is_empty() {
        let (mut count, mut bytes) = (0, 0);
        while count < files.len() && bytes < BATCH_BYTES {
            (count, bytes) = (count + 1, bytes + fs::metadata(&files[count])?.len());
        }
        batches.extend(files.split_off(..count));
    }
    Ok(batches)
}

fn summary(translator: &Path, files: &[PathBuf], [guest, host]: [&str; 2], resumes: bool) -> Result<String> {
    let folder = target_dir().join("shares");
    fs::create_dir_all(&folder)?;
    let log = folder.join(format!("{:x}.txt", md5::compute(format!("{files:?} {host}"))));
    if !(resumes && log.exists()) {
        let mut command = Command::new(translator);
        command.args(["--input-target", guest, "--output-target", host]);
        command.args(["--output-mode=summary", "--skip-failed-kernels", "-o"]).arg(&log).args(files);
        crate::tools::execute(&mut command)?;
    }
    Ok(fs::read_to_string(log)?)
}

fn total(summaries: &str, key: &str) -> u64 {
    let totals =
        summaries.lines().filter(|line| line.starts_with("kernels=")).flat_map(str::split_whitespace);
    totals.filter_map(|word| word.strip_prefix(key)?.parse::<u64>().ok()).sum()
}

fn print_reasons(summaries: &str) {
    let mut counts = BTreeMap::<String, usize>::new();
    for reason in summaries.lines().filter_map(|line| line.strip_prefix("refused ")?.rsplit(": ").next()) {
        let words = reason.split(' ').map(|word| if word.starts_with("0x") { "..." } else { word });
        *counts.entry(Vec::from_iter(words).join(" ")).or_default() += 1;
    }
    counts.iter().for_each(|(reason, count)| eprintln!("{count:8} refused: {reason}"));
}
