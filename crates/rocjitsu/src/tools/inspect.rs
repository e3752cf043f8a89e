//! `rocjitsu inspect`.

use std::io::Write;

use anyhow::{Context, Result};
use rj_listing::Summary;

use super::input::{Input, open};

const EXAMPLES: &str = "\
Examples:
  rocjitsu inspect ./app --targets        Which GPUs it has code for
  rocjitsu inspect ./app --kernel saxpy   One kernel's registers, LDS and parameters";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    #[command(flatten)]
    input: Input,
    /// Print only the targets, one on each line
    #[arg(long, conflicts_with = "kernel")]
    targets: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Options { input, targets, json }: Options) -> Result<()> {
    let file = open(&input.file)?;
    let text = if targets {
        let targets = Summary::targets(&file, &input.selection()).with_context(|| input.name())?;
        (if json { serde_json::json!({ "targets": targets }).to_string() } else { targets.join("\n") }) + "\n"
    } else {
        let summary = Summary::new(&file, &input.selection()).with_context(|| input.name())?;
        if json { serde_json::to_string_pretty(&summary)? + "\n" } else { summary.to_string() }
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
