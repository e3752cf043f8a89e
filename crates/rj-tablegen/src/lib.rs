//! Generates rj-isa's instruction tables by showing LLVM's disassembler one changed bit after another.

pub mod disassembler;
mod fields;
pub mod llvm_mc;
mod operands;
mod output;
mod overrides;
mod probe;
mod rows;
mod spellings;
mod text;

use std::path::{Path, PathBuf};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rj_isa::Target;

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("rj-isa").join("tables/generated")
}

/// The name and text of every generated file.
fn generate() -> Result<Vec<(String, String)>> {
    let llvm = disassembler::Llvm::load()?;
    let spellings: &str = spellings::generate(&llvm)?.leak();
    let per_target = thread::scope(|scope| {
        let llvm = &llvm;
        let threads = Target::ALL.map(|target| scope.spawn(move || rows::of_target(llvm, target, spellings)));
        threads.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let rows: Vec<_> = per_target.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let mut files = output::tables(&rows);
    files.push(("spellings.txt".to_owned(), spellings.to_owned()));
    Ok(files)
}

fn stale_files() -> Result<Vec<(PathBuf, String)>> {
    let files = generate()?.into_iter().map(|(name, text)| (directory().join(name), text));
    Ok(files.filter(|(path, text)| !fs::read_to_string(path).is_ok_and(|old| old == *text)).collect())
}

/// Brings the checked-in tables up to date.
pub fn write() -> Result<()> {
    for (path, text) in stale_files()? {
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        println!("wrote {}", path.display());
    }
    Ok(())
}

/// Fails unless the checked-in tables are what the generator would write.
pub fn check() -> Result<()> {
    let stale: Vec<_> = stale_files()?.iter().map(|(path, _)| path.display().to_string()).collect();
    ensure!(stale.is_empty(), "out of date; run `cargo xtask codegen`:\n  {}", stale.join("\n  "));
    Ok(())
}
