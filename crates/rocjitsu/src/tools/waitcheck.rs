//! `rj_waitcheck`: finds missing waits in code objects, without running them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use rj_analysis::flow::{self, Unit};
use rj_analysis::hazards::{self, RuleSet};
use rj_analysis::{OpCache, waits};
use rj_code::{BundleEntry, CodeObject, TargetId};
use rj_isa::Target;

use super::input::{open, target_id};

const USAGE_ERROR: u8 = 1;
const INPUT_ERROR: u8 = 2;
const FOUND: u8 = 4;

const HELP: &str = "\
Exit status: 0 clean, 1 bad usage, 2 bad input or code that cannot be analysed, 4 something was found.

Examples:
  rj_waitcheck kernels.co
  rj_waitcheck --recursive --target gfx942 --hazards build/";

/// Finds missing or weak waits in AMDGPU code, on every path through it
#[derive(Parser)]
#[command(name = "rj_waitcheck", version, after_help = HELP)]
pub(crate) struct Options {
    /// Code objects, offload bundles, executables or shared libraries
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Only the code that runs on this target, such as gfx950 or gfx90a:xnack-
    #[arg(long, value_parser = target_id)]
    target: Option<TargetId>,
    /// Only this code object of each file, as --list-code-objects numbers them
    #[arg(long, value_name = "N", conflicts_with = "all_code_objects")]
    code_object_index: Option<usize>,
    /// Check every code object, which is the default
    #[arg(long)]
    all_code_objects: bool,
    /// List the code objects, and check nothing
    #[arg(long)]
    list_code_objects: bool,
    /// Check the files with GPU code in folders
    #[arg(long)]
    recursive: bool,
    /// Count what cannot be analysed as skipped, not as an error
    #[arg(long)]
    skip_unsupported: bool,
    /// Also find missing hazard wait states, as `rocjitsu --strict` does
    #[arg(long)]
    hazards: bool,
    /// Print at most N diagnostics; 0 gives only the counts
    #[arg(long, value_name = "N")]
    max_diagnostics: Option<usize>,
    /// Check nothing after the first diagnostic
    #[arg(long)]
    stop_after_first_diagnostic: bool,
    /// Print only the last line
    #[arg(long)]
    summary_only: bool,
    /// Exit with 0 even if something was found
    #[arg(long)]
    no_fail: bool,
}

#[derive(Default)]
struct Tally {
    code_objects: usize,
    kernels: usize,
    diagnostics: usize,
    skipped: usize,
    errors: usize,
}

struct Sweep {
    options: Options,
    cache: OpCache,
    tally: Tally,
    /// The first failure to write, after which nothing more is checked.
    output: io::Result<()>,
}

/// Carries out the process's command line.
pub fn run() -> ExitCode {
    let options = match Options::try_parse() {
        Ok(options) => options,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { USAGE_ERROR } else { 0 });
        }
    };
    let inputs = options.inputs.clone();
    let mut sweep = Sweep { options, cache: OpCache::default(), tally: Tally::default(), output: Ok(()) };
    inputs.iter().for_each(|input| sweep.visit(input, true));
    sweep.finish()
}

impl Sweep {
    fn print(&mut self, line: std::fmt::Arguments) {
        if self.output.is_ok() {
            self.output = writeln!(io::stdout(), "{line}");
        }
    }

    fn is_over(&self) -> bool {
        self.output.is_err() || self.options.stop_after_first_diagnostic && self.tally.diagnostics > 0
    }

    fn fail(&mut self, error: anyhow::Error) {
        self.tally.errors += 1;
        eprintln!("rj_waitcheck: {error:#}");
    }

    fn skip_or_fail(&mut self, error: anyhow::Error) {
        if !self.options.skip_unsupported {
            return self.fail(anyhow!("{error:#}\n  help: --skip-unsupported passes over it"));
        }
        self.tally.skipped += 1;
        if !self.options.summary_only {
            eprintln!("rj_waitcheck: skipped {error:#}");
        }
    }

    /// A file that was only found in a folder need not hold GPU code.
    fn visit(&mut self, path: &Path, was_named: bool) {
        let outcome = match path.is_dir() {
            _ if self.is_over() => Ok(()),
            true => self.folder(path),
            false => self.file(path, was_named),
        };
        outcome.unwrap_or_else(|error| self.fail(error));
    }

    fn folder(&mut self, path: &Path) -> Result<()> {
        ensure!(self.options.recursive, "{} is a folder\n  help: add --recursive", path.display());
        let entries = path.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.with_context(|| format!("cannot list {}", path.display()))?;
        // Links would repeat libraries, and can form loops.
        entries.retain(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()));
        entries.sort_by_key(|entry| entry.file_name());
        entries.iter().for_each(|entry| self.visit(&entry.path(), false));
        Ok(())
    }

    fn file(&mut self, path: &Path, was_named: bool) -> Result<()> {
        let (file, name) = (open(path)?, path.display().to_string());
        let bundles = match rj_code::bundles(&file) {
            Err(rj_code::Error::Foreign(_)) if !was_named => return Ok(()),
            other => other.with_context(|| name.clone())?,
        };
        let (target, chosen) = (self.options.target.clone(), self.options.code_object_index);
        let is_wanted = |id: &&TargetId| target.as_ref().is_none_or(|wanted| id.answers(wanted));
        let mut count = 0;
        for bundle in &bundles {
            let numbered: Vec<_> = (count..).zip(bundle.targets().filter(is_wanted)).collect();
            count += numbered.len();
            let number_of = |id: &TargetId| {
                numbered
                    .iter()
                    .find(|(index, own)| *own == id && chosen.is_none_or(|chosen| chosen == *index))
                    .map(|found| found.0)
            };
            if self.options.list_code_objects {
                numbered
                    .iter()
                    .for_each(|(index, id)| self.print(format_args!("{name}: code object {index}: {id}")));
            } else if !self.is_over() {
                for entry in bundle.extract(|id| number_of(id).is_some()).with_context(|| name.clone())? {
                    let index = number_of(&entry.target).unwrap_or(0);
                    self.code_object(&format!("{name}[{index}] {}", entry.target), &entry)?;
                }
            }
        }
        match (chosen, &target) {
            _ if count == 0 && !was_named => {}
            (_, Some(wanted)) if count == 0 => {
                self.skip_or_fail(anyhow!("{name}: it has no code for {wanted}"))
            }
            _ if count == 0 => self.skip_or_fail(anyhow!("{name}: it has no AMDGPU code")),
            (Some(index), _) if index >= count => {
                bail!("{name}: it has no code object {index}, only 0 to {}", count - 1)
            }
            _ => {}
        }
        Ok(())
    }

    fn code_object(&mut self, name: &str, entry: &BundleEntry) -> Result<()> {
        let Ok(target) = entry.target.processor.parse::<Target>() else {
            self.skip_or_fail(anyhow!("{name}: this target is not supported"));
            return Ok(());
        };
        let object = CodeObject::parse(&entry.bytes).with_context(|| name.to_owned())?;
        self.tally.code_objects += 1;
        for unit in flow::units(&object, target, &mut self.cache) {
            match unit {
                _ if self.is_over() => break,
                Ok(unit) => self.unit(name, &object, target, &unit),
                Err(refused) => {
                    let kernel = rj_code::demangle(object.kernels[refused.kernels[0]].name);
                    self.skip_or_fail(anyhow!("{name}: cannot follow {kernel}: {}", refused.error));
                }
            }
        }
        Ok(())
    }

    fn unit(&mut self, name: &str, object: &CodeObject, target: Target, unit: &Unit) {
        self.tally.kernels += unit.kernels.len();
        let missing = waits::check(&unit.graph).into_iter();
        let mut found: Vec<_> =
            missing.map(|(index, missing)| (index, missing.earlier.0, missing.to_string())).collect();
        if self.options.hazards {
            let rules = RuleSet::of(target).within_functions();
            let rules = if object.target_id.xnack == Some(false) { rules.without_xnack() } else { rules };
            let hazards = hazards::check(&unit.graph, rules).into_iter();
            found.extend(hazards.map(|(index, hazard)| (index, hazard.earlier.0, hazard.to_string())));
        }
        found.sort();
        for (index, earlier, problem) in found {
            if self.is_over() {
                return;
            }
            self.tally.diagnostics += 1;
            if !self.options.summary_only
                && self.options.max_diagnostics.is_none_or(|most| self.tally.diagnostics <= most)
            {
                let ((place, later), (_, earlier)) =
                    (describe(object, unit, index), describe(object, unit, earlier as usize));
                self.print(format_args!("{name} {place}: {problem}\n  in {later}\n  after {earlier}"));
            }
        }
    }

    fn finish(mut self) -> ExitCode {
        let Tally { code_objects, kernels, diagnostics, skipped, errors } = self.tally;
        if !self.options.list_code_objects {
            self.print(format_args!(
                "rj_waitcheck: code_objects={code_objects} kernels={kernels} diagnostics={diagnostics} skipped={skipped} errors={errors}"
            ));
            if code_objects + skipped + errors == 0 {
                self.fail(anyhow!("found no AMDGPU code to check"));
            }
        }
        if let Err(error) = std::mem::replace(&mut self.output, Ok(()))
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.fail(anyhow!("cannot write the output: {error}"));
        }
        ExitCode::from(match self.tally.errors {
            0 if diagnostics == 0 || self.options.no_fail => 0,
            0 => FOUND,
            _ => INPUT_ERROR,
        })
    }
}

/// An instruction's place in its section; and its function, place, text and source line.
fn describe(object: &CodeObject, unit: &Unit, index: usize) -> (String, String) {
    let placed = &unit.graph.instructions[index];
    let place = match object.section_at(placed.address).map(|section| &object.sections[section]) {
        Some(section) => format!("{}+{:#x}", section.name, placed.address - section.address),
        None => format!("{:#x}", placed.address),
    };
    let location = object.locate(placed.address);
    let function = location.function.map_or(String::new(), |(name, _)| format!("{name} at "));
    let line = location.frames.first().map_or(String::new(), |frame| format!(" ({frame})"));
    let text = format!("{function}{place}: {}{line}", placed.op.instruction);
    (place, text)
}
