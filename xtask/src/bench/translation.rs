//! How many more instructions translated code runs, and how fast it is made.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;
use rj_testkit::Suite;

use super::instrument::{counting_plugin, library_dir};
use super::runner::{Runner, measure};
use super::table::Table;
use crate::libraries::Library;
use crate::pairs::launcher;
use crate::strict::compile;

/// Guests and hosts: newer on older and the reverse within each family, and then across them.
const PAIRS: [(&str, &str); 9] = [
    ("gfx950", "gfx942"),
    ("gfx950", "gfx908"),
    ("gfx90a", "gfx950"),
    ("gfx1201", "gfx1100"),
    ("gfx1250", "gfx1030"),
    ("gfx1030", "gfx1201"),
    ("gfx950", "gfx1201"),
    ("gfx942", "gfx1100"),
    ("gfx1201", "gfx942"),
];

/// Each with how many files there are for one that is taken. gfx942's GEMM kernels are 700 MB. The small sets show
/// how much of the time a translator spends on instructions that are new to it.
const LIBRARIES: [(Library, usize, &str, &str); 8] = [
    (Library::RocblasGemms, 20, "gfx942", "gfx1201"),
    (Library::Rocblas, 1, "gfx942", "gfx1201"),
    (Library::Aiter, 1, "gfx950", "gfx942"),
    (Library::Aiter, 1, "gfx942", "gfx1201"),
    (Library::RocblasGemms, 1, "gfx1201", "gfx1100"),
    (Library::RocblasGemms, 1, "gfx1201", "gfx942"),
    (Library::Aiter, 20, "gfx950", "gfx942"),
    (Library::Aiter, 20, "gfx942", "gfx1201"),
];

/// The simulator counts them, through a plugin.
pub fn instructions(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let plugin = counting_plugin(&library_dir(runner)?)?;
    let title = "Instructions executed by a translation, as a multiple of the original's (goal: 1.3 within a family, 2 across)";
    let table = Table::start(title, "Kernel", &PAIRS.map(|(guest, _)| format!("{guest} on")), &[""]);
    table.row("", &PAIRS.map(|(_, host)| host.to_owned()));
    let mut products = [1.0; PAIRS.len()];
    for kernel in kernels {
        let count = |guest, host| {
            let mut command = launcher(&runner.rocjitsu, guest, host, true);
            command
                .args(["--plugin=count", "--"])
                .arg(compile(&runner.rocm, &Suite::corpus()?, guest)?)
                .arg(kernel);
            measure(command.env("LD_LIBRARY_PATH", &plugin))?.get("instructions")
        };
        let (mut originals, mut cells) = (BTreeMap::new(), Vec::new());
        for ((guest, host), product) in PAIRS.into_iter().zip(&mut products) {
            let original = originals.get(guest).copied().map_or_else(|| count(guest, guest), Ok)?;
            originals.insert(guest, original);
            let ratio = count(guest, host)? / original;
            *product *= ratio;
            cells.push(format!("{ratio:.2}"));
        }
        table.row(kernel, &cells);
    }
    table.row(
        "Geometric mean",
        &products.map(|product| format!("{:.2}", product.powf(1.0 / kernels.len() as f64))),
    );
    Ok(())
}

/// The command times its own translating, which leaves out reading and decompressing the files.
pub fn libraries(runner: &Runner) -> Result<()> {
    let title = "Translating and validating on one thread (goal: 5 MB of code a second)";
    let table = Table::start(
        title,
        &format!("{:58}", "Code"),
        &["All".into()],
        &["kernels", "code MB", "seconds", "MB/s"],
    );
    let row = |name: &str, [kernels, megabytes, seconds]: [f64; 3]| {
        let figures = [megabytes, seconds, megabytes / seconds].map(|figure| format!("{figure:.1}"));
        table.row(name, &[&[kernels.to_string()], &figures[..]].concat());
    };
    let mut totals = [0.0; 3];
    for (library, one_in, guest, host) in LIBRARIES {
        let (name, files) = library.sample(guest, one_in)?;
        let mut command = Command::new(runner.rocjitsu.with_file_name("rj_dbt_translate"));
        command.args(["--input-target", guest, "--output-target", host]);
        let readings = measure(command.args(["--output-mode=summary", "--skip-failed-kernels"]).args(files))?;
        let figures = [readings.get("kernels")?, readings.get("code_bytes")? / 1e6, readings.get("seconds")?];
        row(&format!("{name}, {guest} to {host}"), figures);
        totals = std::array::from_fn(|column| totals[column] + figures[column]);
    }
    row("Together", totals);
    Ok(())
}
