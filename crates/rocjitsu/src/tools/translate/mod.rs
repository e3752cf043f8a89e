//! The command line of `rj_dbt_translate`.

mod diff;
mod summary;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use rj_code::{CodeObject, TargetId, demangle};
use rj_dbt::{Translation, Translator};
use rj_files::{Draft, is_same_file};
use rj_isa::Target;
use rj_listing::{Disassembly, Selection};

use super::input::{open, target_id};

const NAME: &str = "rj_dbt_translate";
const HELP: &str = "\
Exit status: 0 done, 1 bad usage, 2 bad input, 3 a kernel has no translation, 4 the output cannot be written.

Examples:
  rj_dbt_translate kernels.co --output-target gfx1201 --output-mode code-object -o new.co
  rj_dbt_translate ./app --input-target gfx950 --output-target gfx942 --output-mode diff";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// The new code
    Disasm,
    /// The new file
    CodeObject,
    /// Each instruction that changes, with what it becomes
    Diff,
    /// What becomes of each kernel in every code object of the inputs
    Summary,
}

/// Translates the code of one AMD GPU for another
#[derive(Parser)]
#[command(name = NAME, version, after_help = HELP)]
pub(crate) struct Options {
    /// A code object; or an offload bundle, an executable or a shared library that holds some
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The target whose code to take [default: the input's only one]
    #[arg(long, value_name = "TARGET", value_parser = target_id)]
    input_target: Option<TargetId>,
    /// The target to translate for
    #[arg(long, value_name = "TARGET", required_unless_present = "list_code_objects")]
    output_target: Option<Target>,
    #[arg(long, value_name = "MODE", default_value = "disasm")]
    output_mode: Mode,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Choose among several code objects for the input target, counting from 0
    #[arg(long, value_name = "N")]
    code_object_index: Option<usize>,
    /// List the input's code objects, and translate nothing
    #[arg(long)]
    list_code_objects: bool,
    /// Let a kernel that has no translation become a trap
    #[arg(long)]
    skip_failed_kernels: bool,
    /// Keep LDS in global memory, for kernels that are launched with more than the output target has
    #[arg(long)]
    lds_in_global: bool,
    /// Show unchanged instructions in a diff too
    #[arg(long)]
    show_all_translations: bool,
    /// Fail unless a second translation gives the same bytes, and translating those changes nothing
    #[arg(long)]
    verify_idempotence: bool,
    // The new code is always validated, and every kernel is always tried.
    #[arg(long, hide = true)]
    verify_rewrite_discharge: bool,
    #[arg(long, hide = true)]
    debug_continue_after_failure: bool,
    #[arg(long, hide = true)]
    debug_conservative_liveness: Option<String>,
    #[arg(long, hide = true, value_parser = ["a0", "b0"])]
    input_revision: Option<String>,
    #[arg(long, hide = true, value_parser = ["a0", "b0"])]
    output_revision: Option<String>,
}

/// An exit status.
#[derive(Clone, Copy)]
enum Stage {
    Usage = 1,
    Input,
    Translation,
    Output,
}

type Failure = (Stage, anyhow::Error);

fn at<E: Into<anyhow::Error>>(stage: Stage) -> impl Fn(E) -> Failure {
    move |error| (stage, error.into())
}

/// Carries out the process's command line.
pub fn run() -> ExitCode {
    let result = match Options::try_parse() {
        Ok(options) => options.carry_out(),
        Err(error) if error.use_stderr() => {
            Err((Stage::Usage, anyhow!("{}", error.to_string().trim_start_matches("error: ").trim_end())))
        }
        Err(help) => help.print().map_err(at(Stage::Output)),
    };
    let Err((stage, error)) = result else { return ExitCode::SUCCESS };
    let is_forgiven = crate::report(NAME, Err(error)) == ExitCode::SUCCESS;
    if is_forgiven { ExitCode::SUCCESS } else { ExitCode::from(stage as u8) }
}

impl Options {
    fn check(&self) -> Result<()> {
        ensure!(
            self.inputs.len() == 1 || self.output_mode == Mode::Summary && !self.list_code_objects,
            "only --output-mode summary takes several inputs"
        );
        ensure!(
            self.output_mode != Mode::Summary || self.code_object_index.is_none(),
            "--output-mode summary covers every code object, so it takes no --code-object-index"
        );
        ensure!(
            self.debug_conservative_liveness.is_none(),
            "--debug-conservative-liveness tunes AMD's translator, and has no counterpart here"
        );
        ensure!(
            self.input_revision
                .as_ref()
                .zip(self.output_revision.as_ref())
                .is_none_or(|(from, to)| from == to),
            "translation between revisions is not part of this version"
        );
        match &self.output {
            Some(output) => ensure!(
                !self.inputs.iter().any(|input| is_same_file(input, output)),
                "{} is an input; name another file with -o",
                output.display()
            ),
            None => ensure!(
                self.output_mode != Mode::CodeObject || !io::stdout().is_terminal(),
                "a code object would garble the terminal\n  help: name a file with -o"
            ),
        }
        Ok(())
    }

    fn carry_out(&self) -> Result<(), Failure> {
        self.check().map_err(at(Stage::Usage))?;
        self.output.as_deref().map_or(Ok(()), Draft::check).map_err(at(Stage::Output))?;
        let selection = Selection { target: self.input_target.clone(), function: None };
        match self.output_target.filter(|_| !self.list_code_objects) {
            None => {
                let list =
                    in_file(&self.inputs[0], |file| list(file, &selection)).map_err(at(Stage::Input))?;
                self.write(|out| out.write_all(list.as_bytes()))
            }
            Some(host) if self.output_mode == Mode::Summary => {
                let mut summary = summary::Summary::new(self.translator(host), host);
                for input in &self.inputs {
                    in_file(input, |file| summary.add(file, &selection)).map_err(at(Stage::Input))?;
                }
                self.write(|out| write!(out, "{summary}"))?;
                self.judge(summary.refused)
            }
            Some(host) => self.translate(host, &selection),
        }
    }

    fn translator(&self, host: Target) -> Translator {
        let mut translator = Translator::new(host);
        translator.lds_in_global = self.lds_in_global;
        translator
    }

    fn translate(&self, host: Target, selection: &Selection) -> Result<(), Failure> {
        let read = |file: &[u8]| {
            let elf = selection
                .one_code_object(file, self.code_object_index)
                .map_err(with_own_options)?
                .bytes
                .into_owned();
            Ok((rj_guest::translate(&mut self.translator(host), &elf)?, elf))
        };
        let (translation, elf) = in_file(&self.inputs[0], read).map_err(at(Stage::Input))?;
        let object = CodeObject::parse(&elf).map_err(at(Stage::Input))?;
        self.judge(self.print_diagnostics(&object, &translation))?;
        if self.verify_idempotence {
            for again in [&elf, &translation.elf] {
                let again = rj_guest::translate(&mut self.translator(host), again);
                if again.map_err(at(Stage::Translation))?.elf != translation.elf {
                    return Err((Stage::Translation, anyhow!("translating again gives other bytes")));
                }
            }
        }
        match self.output_mode {
            Mode::Diff => {
                let changes = rj_dbt::changes(&elf, &translation).map_err(at(Stage::Translation))?;
                let diff = diff::Diff { object: &object, translation: &translation, host, changes: &changes };
                self.write(|out| diff.write(out, self.show_all_translations))
            }
            Mode::Disasm => {
                let listing = Disassembly::new(&translation.elf, Selection::default());
                let listing = listing.map_err(at(Stage::Translation))?;
                self.write(|out| match listing.write_text(out) {
                    Err(rj_listing::Error::Io(error)) => Err(error),
                    other => other.map_err(io::Error::other),
                })
            }
            _ => self.write(|out| out.write_all(&translation.elf)),
        }
    }

    /// Gives the number of refused kernels.
    fn print_diagnostics(&self, object: &CodeObject, translation: &Translation) -> usize {
        let severity = if self.skip_failed_kernels { "warning" } else { "error" };
        for (kernel, outcome) in object.kernels.iter().zip(&translation.kernels) {
            let name = demangle(kernel.name);
            let line = match &outcome.result {
                Ok(launch) if launch.factor == 1 => continue,
                Ok(launch) => format!(
                    "warning: launch {} {name}: launch factor {1}: the workgroup's and the grid's x must be {1} times the original's",
                    place(object, kernel.entry),
                    launch.factor
                ),
                Err(refusal) => {
                    let place = place(object, refusal.address.unwrap_or(kernel.entry));
                    let mnemonic = refusal.instruction.as_deref().and_then(|text| text.split(' ').next());
                    let (kind, reason) = (refusal.kind, &refusal.reason);
                    format!(
                        "{severity}: {kind} {place} {}: {reason}, in {name}",
                        mnemonic.unwrap_or("kernel")
                    )
                }
            };
            let _ = writeln!(io::stderr(), "{line}");
        }
        translation.kernels.iter().filter(|kernel| kernel.result.is_err()).count()
    }

    fn judge(&self, refused: usize) -> Result<(), Failure> {
        if refused == 0 || self.skip_failed_kernels {
            return Ok(());
        }
        let help = "with --skip-failed-kernels they become traps, and the rest are translated";
        Err((Stage::Translation, anyhow!("{refused} of the kernels cannot be translated\n  help: {help}")))
    }

    fn write(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        match &self.output {
            Some(path) => Draft::write(path, contents).and_then(Draft::commit).map_err(at(Stage::Output)),
            None => {
                let mut out = BufWriter::new(io::stdout().lock());
                contents(&mut out).and_then(|()| out.flush()).map_err(at(Stage::Output))
            }
        }
    }
}

fn in_file<T>(path: &Path, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    work(&open(path)?).with_context(|| path.display().to_string())
}

/// The messages about a choice name the options of the other commands.
fn with_own_options(error: rj_listing::Error) -> anyhow::Error {
    anyhow!(error.to_string().replace("--mcpu", "--input-target").replace("--index", "--code-object-index"))
}

/// An address, as in `.text+0x40`.
fn place(object: &CodeObject, address: u64) -> String {
    let section = object.section_at(address).map(|index| &object.sections[index]);
    section.map_or(format!("{address:#x}"), |section| {
        format!("{}+{:#x}", section.name, address - section.address)
    })
}

/// Each target's code objects are counted apart, as `--code-object-index` counts them.
fn list(file: &[u8], selection: &Selection) -> Result<String> {
    let mut text = String::new();
    for target in selection.targets(file)? {
        let bundles = rj_code::bundles(file)?;
        for (index, bundle) in
            bundles.iter().filter(|bundle| bundle.targets().any(|id| *id == target)).enumerate()
        {
            for entry in bundle.extract(|id| *id == target)? {
                let kernels = CodeObject::parse(&entry.bytes)?.kernels.len();
                text += &format!("{target} index={index} bytes={} kernels={kernels}\n", entry.bytes.len());
            }
        }
    }
    Ok(text)
}
