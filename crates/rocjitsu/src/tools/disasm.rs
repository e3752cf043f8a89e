//! `rocjitsu disasm`.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use rj_listing::{Disassembly, Error};

use super::input::{Input, open};

const EXAMPLES: &str = "\
Example:
  rocjitsu disasm ./app --target gfx950 --kernel saxpy --lines";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    #[command(flatten)]
    input: Input,
    /// Show source lines, if the code was compiled with -g
    #[arg(long)]
    lines: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Options { input, lines, json }: Options) -> Result<()> {
    let file = open(&input.file)?;
    let mut disassembly = Disassembly::new(&file, input.selection()).with_context(|| input.name())?;
    disassembly.with_lines = lines;
    if !disassembly.skipped.is_empty() {
        eprintln!(
            "rocjitsu: warning: {}, so that code is left out",
            Error::NoDecoder(disassembly.skipped.clone())
        );
    }
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    match if json { disassembly.write_json(&mut out) } else { disassembly.write_text(&mut out) } {
        // Unwrapped, so that a closed pipe is recognised.
        Err(Error::Io(error)) => Err(error.into()),
        other => Ok(other.map(|()| out.flush())??),
    }
}
