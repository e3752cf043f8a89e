//! The command line of `rocjitsu`.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgAction, CommandFactory, Parser, Subcommand};

use crate::tools::{checkpoint, disasm, inspect, instrument, launch};
use crate::{demo, doctor, launcher, manuals};

const EXAMPLES: &str = "\
Examples:
  rocjitsu demo                               See a race report; it needs no ROCm
  rocjitsu -- ./my_hip_app                    Choose a GPU that the program has code for
  rocjitsu --target gfx1201 -- ./my_hip_app   Use a built-in device
  rocjitsu --plugin race -- ./my_hip_app      Name the source lines that race
  rocjitsu --config my_gpu.json -- ctest      Every descendant finds the GPU too
  rocjitsu --daemon --gpus 8 -- torchrun ...  Processes share the GPUs
  rocjitsu --guest gfx950 --target gfx1201 -- ./my_hip_app
                                              Translate the program's code for another GPU";

/// Runs unmodified HIP programs on a simulated AMD GPU
#[derive(Parser)]
#[command(
    name = "rocjitsu",
    version,
    disable_version_flag = true,
    args_conflicts_with_subcommands = true,
    override_usage = "rocjitsu [OPTIONS] -- PROGRAM [ARGS]...\n       rocjitsu COMMAND ...",
    after_help = EXAMPLES
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    launcher: launcher::Options,
    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = ArgAction::Version)]
    version: (),
}

#[derive(Subcommand)]
enum Command {
    /// Run a built-in kernel and show its race report, without ROCm
    Demo,
    /// Say what this host has, and what to do about what it lacks
    Doctor,
    /// List the targets, kernels and resources in a file
    Inspect(inspect::Options),
    /// Disassemble the GPU code in a file
    Disasm(disasm::Options),
    /// Run one kernel, without ROCm, on scalars and NumPy files
    Launch(launch::Options),
    /// Go on with a run that a checkpoint holds
    Restore(checkpoint::RestoreOptions),
    /// Patch a code object so that it checks, profiles or traces itself
    Instrument(instrument::Options),
    /// Print a shell's completions
    Completions(manuals::CompletionOptions),
    /// Write the man pages
    Man(manuals::ManOptions),
}

/// Options of AMD's rocjitsu, or of planned features, by what they need.
const UNAVAILABLE: &[(&str, &[&str])] = &[
    ("AMD's wait checking (use --strict)", &["--wait-checking"]),
    ("AMD's thread budgets (use --threads)", &["--cpu-thread-budget", "--thread-budget-table"]),
    ("mirage's sessions", &["--node", "--gpus-per-node", "--option", "--workdir", "--preload-only"]),
    ("a VFIO device", &["--vfio-socket", "--check-vfio-user"]),
];

/// Carries out the process's command line. When that starts a program, this returns only on failure.
pub fn run() -> Result<()> {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => return Err(usage_error(&error)),
        Err(help) => return Ok(help.print()?),
    };
    match cli.command {
        None => refuse_mistyped_command().and_then(|()| launcher::run(cli.launcher)),
        Some(Command::Demo) => demo::run(),
        Some(Command::Doctor) => doctor::run(),
        Some(Command::Completions(options)) => manuals::print_completions(options),
        Some(Command::Man(options)) => manuals::write_man_pages(options),
        Some(Command::Inspect(options)) => inspect::run(options),
        Some(Command::Disasm(options)) => disasm::run(options),
        Some(Command::Instrument(options)) => instrument::run(options),
        Some(Command::Restore(options)) => checkpoint::restore(options),
        Some(Command::Launch(options)) => launch::run(options),
    }
}

/// A program needs no `--` before it, so a first word that names nothing may be meant as either.
fn refuse_mistyped_command() -> Result<()> {
    let Some(word) = std::env::args_os().nth(1) else { return Ok(()) };
    let is_name = word.to_str().is_some_and(|word| !word.starts_with('-') && !word.contains('/'));
    if is_name && !Path::new(&word).exists() && launcher::program::find(&word).is_err() {
        let cli = Cli::command();
        let commands: Vec<_> = cli.get_subcommands().map(clap::Command::get_name).collect();
        bail!(
            "`{}` is neither a command nor a program on PATH\n  \
             help: {}\n  \
             note: a program goes after `--`",
            word.display(),
            rj_files::suggest(&word.to_string_lossy(), &commands)
        );
    }
    Ok(())
}

fn usage_error(error: &clap::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg)
        && let Some((feature, _)) = UNAVAILABLE.iter().find(|(_, flags)| flags.contains(&flag.as_str()))
    {
        return anyhow!("{flag} needs {feature}, which this version does not have\n  help: run without it");
    }
    anyhow!("{}", error.to_string().trim_start_matches("error: ").trim_end())
}
