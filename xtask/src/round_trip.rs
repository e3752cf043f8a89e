//! Puts code objects that others wrote through `co2asm --verify`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rj_testkit::target_dir;

use crate::tools::{build_release, execute};

/// AMD's hand-written kernels for gfx942 and gfx950.
const AITER: &str = "amd-aiter==0.1.7.post2.dev18";

#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    /// What co2asm said about each.
    pub failures: Vec<String>,
    pub instructions: usize,
    /// How many of the instructions had to be written as numbers.
    pub numeric: usize,
    pub warnings: usize,
}

/// `cargo xtask round-trip`.
pub fn run(folder: Option<PathBuf>) -> Result<()> {
    let Tally { passed, failures, instructions, numeric, warnings } =
        verify_all(&folder.map_or_else(aiter, Ok)?)?;
    failures.iter().for_each(|failure| println!("{failure}"));
    println!("{passed} passed, {} failed, {warnings} warnings", failures.len());
    println!("{instructions} instructions, of which {numeric} were written as numbers");
    ensure!(failures.is_empty(), "some code objects did not come back");
    Ok(())
}

/// Installs AITER under `target/`, once, and returns the folder.
pub fn aiter() -> Result<PathBuf> {
    let folder = target_dir().join(AITER.replace("==", "-"));
    if !folder.exists() {
        let partial = folder.with_added_extension("partial");
        let install = "-m pip install --quiet --no-deps --no-compile --only-binary :all: --upgrade --target";
        execute(Command::new("python3").args(install.split(' ')).arg(&partial).arg(AITER))?;
        fs::rename(partial, &folder)?;
    }
    Ok(folder)
}

/// Verifies every `.co` and `.hsaco` file under `folder`, on all cores.
pub fn verify_all(folder: &Path) -> Result<Tally> {
    let co2asm = build_release()?.with_file_name("co2asm");
    let files = code_objects(folder)?;
    ensure!(!files.is_empty(), "{} holds no code objects", folder.display());
    eprintln!("Verifying {} code objects", files.len());

    let (files, tally) = (Mutex::new(files), Mutex::new(Tally::default()));
    let next = || files.lock().expect("no worker panics").pop();
    let work = || {
        while let Some(file) = next() {
            let output = Command::new(&co2asm).arg(file).args(["--verify", "-o", "/dev/stdout"]).output()?;
            tally.lock().expect("no worker panics").add(&output);
        }
        anyhow::Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    Ok(tally.into_inner()?)
}

impl Tally {
    fn add(&mut self, output: &std::process::Output) {
        let (source, messages) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        if !output.status.success() {
            return self.failures.push(messages.trim_end().to_owned());
        }
        let lines = || source.lines().filter_map(|line| line.strip_prefix('\t'));
        let numeric = lines().filter(|line| line.starts_with(".long") && line.contains(';')).count();
        self.passed += 1;
        self.numeric += numeric;
        self.instructions += numeric + lines().filter(|line| line.starts_with(char::is_alphabetic)).count();
        self.warnings += messages.matches("warning:").count();
    }
}

/// Every `.co` and `.hsaco` file under `folder`, in order.
pub fn code_objects(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    find_code_objects(folder, &mut files).with_context(|| format!("cannot list {}", folder.display()))?;
    files.sort();
    Ok(files)
}

fn find_code_objects(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            find_code_objects(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension == "co" || extension == "hsaco") {
            found.push(path);
        }
    }
    Ok(())
}
