//! `cargo xtask codegen [--check]`: rewrites the instruction tables, or checks that they are current.

use anyhow::{Result, bail};

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => rj_tablegen::write(),
        [flag] if flag == "--check" => rj_tablegen::check(),
        _ => bail!("usage: cargo xtask codegen [--check]"),
    }
}
