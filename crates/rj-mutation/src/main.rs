//! Removes each barrier and each wait of a captured dispatch in turn, and asks a checker and the seeds about it.
//!
//! `cargo xtask mutation` captures dispatches and runs this on each. It prints a line of JSON for the
//! unmodified kernel, and then one for each mutant.

mod checkers;
mod kernel;
mod oracle;
mod replay;
mod supercollider;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use serde_json::json;

use crate::kernel::{Kernel, Mutant};
use crate::oracle::Oracle;

#[derive(Parser)]
struct Options {
    /// The .json file of a dispatch that the `capture` plugin saved
    capture: PathBuf,
    #[arg(long, default_value = "race")]
    checker: checkers::Name,
    /// Run each mutant under the seeds from 1 to N, until it goes wrong
    #[arg(long, value_name = "N", default_value_t = 4)]
    seeds: u64,
    /// Leave the waits alone
    #[arg(long)]
    barriers: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let kernel = Kernel::read(&options.capture)?;
    let (mut oracle, mut checker) = (Oracle::new(&kernel, options.seeds)?, options.checker.start(&kernel)?);
    let known = checker.check(&Mutant::default())?;
    println!(
        "{}",
        json!({"kernel": kernel.capture.name, "unstable_bytes": oracle.unstable_bytes(), "reports": known})
    );
    for mutant in kernel.mutants().iter().filter(|mutant| mutant.is_barrier || !options.barriers) {
        let mut reports = checker.check(mutant)?;
        reports.retain(|report| !known.contains(report));
        let record = json!({
            "removed": format!("{} at {:#x}", mutant.text, mutant.removed[0]),
            "is_barrier": mutant.is_barrier,
            "failing_seed": oracle.failing_seed(mutant)?,
            "report": reports.first(),
        });
        println!("{record}");
    }
    Ok(())
}
