//! Runs `llvm-mc` on many instructions at once.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};
use rj_isa::{Feature, Generation, Target, WaveSize};

const PROGRAM: &str = concat!("llvm-mc-", env!("LLVM_MAJOR"));
pub(crate) const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// One instruction as `llvm-mc` reports it.
#[derive(Clone, Debug)]
pub struct Listing {
    pub text: String,
    pub words: Vec<u32>,
}

/// A listing, or the complaint that took its place.
pub type Outcome = Result<Listing, String>;

pub fn wave_sizes(target: Target) -> impl Iterator<Item = WaveSize> {
    let sizes = [(Feature::Wave32, WaveSize::Wave32), (Feature::Wave64, WaveSize::Wave64)];
    sizes.into_iter().filter(move |(feature, _)| target.has(*feature)).map(|(_, wave)| wave)
}

pub(crate) fn features(target: Target, wave: WaveSize) -> String {
    let true16 = if target.generation() >= Generation::Gfx11 { ",+real-true16" } else { "" };
    format!("+wavefrontsize{}{true16}", wave.lanes())
}

pub fn assemble(target: Target, wave: WaveSize, lines: &[String]) -> Result<Vec<Outcome>> {
    // Some refused instructions are listed too, so a directive before each tells which listing is whose.
    let input: String = lines.iter().map(|line| format!(".p2align 0\n{line}\n")).collect();
    let (stdout, stderr) = run(target, wave, "--assemble", &input)?;
    let mut complaints: HashMap<usize, &str> = stderr.lines().filter_map(complaint).collect();
    let outcome = |(index, output): (usize, &str)| match complaints.remove(&(2 * index + 2)) {
        Some(complaint) => Some(Err(complaint.to_owned())),
        None => output.lines().find_map(listing).map(Ok),
    };
    let outcomes: Option<Vec<_>> = stdout.split(".p2align").skip(1).enumerate().map(outcome).collect();
    outcomes
        .filter(|outcomes| outcomes.len() == lines.len())
        .with_context(|| format!("{PROGRAM} skipped a line on {target}"))
}

/// Each instruction must be whole. The listings' words are the result of encoding it again.
pub fn disassemble(target: Target, wave: WaveSize, instructions: &[Vec<u8>]) -> Result<Vec<Outcome>> {
    let input: String = instructions.iter().map(|bytes| format!("{bytes:?}\n")).collect();
    let (stdout, stderr) = run(target, wave, "--disassemble", &input)?;
    let mut complaints: HashMap<usize, &str> = stderr.lines().filter_map(complaint).collect();
    let mut listings = stdout.lines().filter_map(listing);
    let outcome = |line| match complaints.remove(&line) {
        Some(complaint) => Some(Err(complaint.to_owned())),
        None => listings.next().map(Ok),
    };
    let outcomes = (1..=instructions.len()).map(outcome).collect::<Option<_>>();
    outcomes
        .filter(|_| listings.next().is_none())
        .with_context(|| format!("{PROGRAM} saw other lengths on {target}"))
}

/// Gives the standard output and the standard error.
fn run(target: Target, wave: WaveSize, action: &str, input: &str) -> Result<(String, String)> {
    let mut child = Command::new(PROGRAM)
        .args([action, "--show-encoding", "--triple", TRIPLE, "--mcpu", target.name()])
        .arg(format!("--mattr={}", features(target, wave)))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run {PROGRAM}; install llvm-{}", env!("LLVM_MAJOR")))?;
    let mut stdin = child.stdin.take().context("no pipe")?;
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    })?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    ensure!(output.status.code().is_some(), "{PROGRAM} crashed on {target}:\n{stderr}");
    Ok((stdout, stderr))
}

/// Reads `<stdin>:LINE:COLUMN: error: TEXT`.
fn complaint(line: &str) -> Option<(usize, &str)> {
    let (number, rest) = line.strip_prefix("<stdin>:")?.split_once(':')?;
    let (_, text) = rest.split_once(": ")?;
    (text.starts_with("error") || text.contains("invalid instruction encoding"))
        .then_some((number.parse().ok()?, text))
}

fn listing(line: &str) -> Option<Listing> {
    let (text, bytes) = line.split_once("; encoding: [")?;
    let byte = |text: &str| u8::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let bytes: Vec<u8> = bytes.trim_end_matches(']').split(',').map_while(byte).collect();
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    Some(Listing { text: text.trim().to_owned(), words })
}
