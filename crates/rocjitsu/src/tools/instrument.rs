//! `rocjitsu instrument`.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use rj_code::{CodeObject, TargetId};
use rj_dbi::{Instrumenter, Rewriter, Variables, names};
use rj_files::{Draft, is_same_file};
use rj_listing::Selection;

use super::input::{open, target_id};

const HELP: &str = "\
The RJ_DBI_* variables apply as they do at load time. To see what the patched code records, run it with
`rocjitsu launch`, or load it in a program that has librocjitsu_dbi_hooks.so in HSA_TOOLS_LIB.

Example:
  rocjitsu instrument kernels.co -o checked.co";

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    Supercollider,
    Profile,
    Trace,
}

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Options {
    /// A code object; or an offload bundle, an executable or a shared library that holds some
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Where to write the patched code object [default: patch and check every one, and write nothing]
    #[arg(short, long, value_name = "OUT.co")]
    output: Option<PathBuf>,
    /// What to add; may be repeated [default: those that the variables turn on, else supercollider]
    #[arg(long, value_name = "NAME")]
    tool: Vec<Tool>,
    /// Only the code that runs on this target, such as gfx950 or gfx90a:xnack-
    #[arg(long, value_parser = target_id)]
    target: Option<TargetId>,
    /// Choose among several code objects for the target, counting from 0
    #[arg(long, value_name = "N", requires = "output")]
    index: Option<usize>,
    /// Only the kernels whose names hold one of these
    #[arg(long, value_name = "TEXT,...")]
    kernel: Option<String>,
    /// The most threads to patch with [default: one for each core, up to 8]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let mut instrumenter = Instrumenter::from_variables(&options.variables()?)?;
    let selection = Selection { target: options.target.clone(), function: None };
    let mut rewriter = Rewriter::default();
    rewriter.threads = options.threads;
    match (&options.output, &options.files[..]) {
        (Some(output), [input]) => {
            write_one(&mut instrumenter, &mut rewriter, input, &selection, options.index, output)?
        }
        (Some(_), _) => bail!("-o takes the code object of one file, and {} were given", options.files.len()),
        (None, inputs) => {
            let mut time = Duration::ZERO;
            for input in inputs {
                let file = open(input)?;
                time += check_all(&mut instrumenter, &mut rewriter, &file, &selection)
                    .with_context(|| input.display().to_string())?;
            }
            eprintln!("rocjitsu: patched and validated in seconds={:.4}", time.as_secs_f64());
        }
    }
    instrumenter.summarise();
    // Freeing each instruction that it has learnt would take a twentieth of the time.
    std::mem::forget(rewriter);
    Ok(())
}

/// Gives the time that patching took, without the decompressing.
fn check_all(
    instrumenter: &mut Instrumenter,
    rewriter: &mut Rewriter,
    file: &[u8],
    selection: &Selection,
) -> Result<Duration> {
    let (targets, mut time) = (selection.targets(file)?, Duration::ZERO);
    for bundle in rj_code::bundles(file)? {
        for entry in bundle.extract(|id| targets.contains(id))? {
            CodeObject::parse(&entry.bytes)?;
            let start = Instant::now();
            instrumenter.patch(rewriter, &entry.bytes)?;
            time += start.elapsed();
        }
    }
    Ok(time)
}

fn write_one(
    instrumenter: &mut Instrumenter,
    rewriter: &mut Rewriter,
    input: &Path,
    selection: &Selection,
    index: Option<usize>,
    output: &Path,
) -> Result<()> {
    let name = || input.display().to_string();
    let file = open(input)?;
    let entry = selection.one_code_object(&file, index).with_context(name)?;
    CodeObject::parse(&entry.bytes).and_then(|object| object.image_size()).with_context(name)?;
    ensure!(!is_same_file(output, input), "{} is the input; name another file with -o", output.display());
    Draft::check(output)?;
    let patched = instrumenter.patch(rewriter, &entry.bytes).with_context(name)?;
    if patched.is_none() {
        eprintln!("rocjitsu: warning: nothing was patched, so {} is a copy", output.display());
    }
    let elf = patched.as_ref().map_or(&entry.bytes[..], |patched| &patched.elf);
    Ok(Draft::write(output, |out| out.write_all(elf))?.commit()?)
}

impl Options {
    fn variables(&self) -> Result<Variables> {
        let mut variables = Variables::from_environment();
        let switch = |tool: &Tool| match tool {
            Tool::Supercollider => names::SUPERCOLLIDER,
            Tool::Profile => names::PROFILE,
            Tool::Trace => names::TRACE,
        };
        self.tool.iter().for_each(|tool| variables.set(switch(tool), 1));
        if Tool::value_variants().iter().all(|tool| variables.flag(switch(tool)) == Ok(false)) {
            variables.set(names::SUPERCOLLIDER, 1);
        }
        self.kernel.iter().for_each(|kernel| variables.set(names::KERNEL, kernel));
        if variables.text(names::LOG).is_none() {
            variables.set(names::LOG, 1);
        }
        Ok(variables)
    }
}
