//! The command line of `mirage`, which runs jobs on named, simulated clusters.

mod container;
mod documents;
mod machine;
mod ranks;
mod session;
mod store;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, CommandFactory, Parser, Subcommand};
use rj_config::mirage::{Agent, EMULATOR, Profile, Topology};
use serde_json::{Value, json};

use self::machine::Machine;
use self::ranks::Job;
use self::session::Session;
use crate::launcher::library;

const HELP: &str = "\
With no command, `mirage [OPTIONS] -- PROGRAM` is `mirage run`.

Examples:
  mirage run --profile mi350x -- ./app
  mirage run --profile mi300x --gpus-per-node 4 --nproc-per-node 4 -- ./all_reduce
  mirage session start --profile mi350x --id work
  mirage exec --session work -- rocminfo";

/// Runs jobs on simulated clusters of AMD GPUs
#[derive(Parser)]
#[command(name = "mirage", version, after_help = HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Say what is started
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, once for each rank
    Run {
        #[command(flatten)]
        machine: Box<Machine>,
        #[command(flatten)]
        job: Job,
        /// Give each process GPUs of its own, with no daemon
        #[arg(long, conflicts_with = "daemon")]
        in_process: bool,
        /// Share each node's GPUs through a daemon, which is the default
        #[arg(long, alias = "attach")]
        daemon: bool,
    },
    /// Run a program in a live session
    Exec {
        /// The session [default: MIRAGE_SESSION, or the only live one]
        #[arg(short, long, value_name = "ID")]
        session: Option<String>,
        /// Only on this node [default: on all]
        #[arg(short, long, value_name = "N")]
        node: Option<u32>,
        #[command(flatten)]
        job: Job,
    },
    /// Start, list and stop sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// What to simulate, and how
    #[command(subcommand)]
    Profile(store::Command<Profile>),
    /// How many nodes and GPUs there are
    #[command(subcommand)]
    Topology(store::Command<Topology>),
    /// Kinds of GPU
    #[command(subcommand)]
    Agent(store::Command<Agent>),
    /// Remove what dead sessions have left
    Cleanup {
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
    },
    /// Show the folders that mirage uses
    Paths,
    /// List the emulators
    Emulators {
        /// With the library of each
        #[arg(short, long)]
        long: bool,
    },
}

#[derive(Subcommand)]
enum SessionCommand {
    /// Start a session in the background, and print its id
    Start {
        #[command(flatten)]
        machine: Box<Machine>,
        /// Call it this
        #[arg(long)]
        id: Option<String>,
    },
    /// List the live sessions
    List,
    /// Stop a session, and with it the programs that use its GPUs
    Stop {
        /// [default: MIRAGE_SESSION, or the only live one]
        id: Option<String>,
    },
}

#[derive(Clone, Copy)]
struct Output {
    json: bool,
    verbose: bool,
}

impl Output {
    fn print(self, value: Value, lines: impl IntoIterator<Item = String>) -> Result<ExitCode> {
        let text = if self.json {
            format!("{value:#}\n")
        } else {
            lines.into_iter().map(|line| line + "\n").collect()
        };
        std::io::stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }

    fn log(self, message: std::fmt::Arguments) {
        if self.verbose {
            let _ = writeln!(std::io::stderr(), "mirage: {message}");
        }
    }
}

/// Adds `run` to a command line that has a program and no command.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let is_global = |word: &&OsString| ["--json", "-v", "-vv", "--verbose"].iter().any(|flag| word == flag);
    let first = arguments.iter().skip(1).find(|word| !is_global(word));
    if first.is_some_and(|word| Cli::command().find_subcommand(word).is_none())
        && arguments.iter().any(|word| word == "--")
    {
        arguments.insert(1, "run".into());
    }
    arguments
}

/// Carries out the process's command line.
pub fn run() -> Result<ExitCode> {
    let Cli { command, json, verbose } = Cli::parse_from(arguments());
    let output = Output {
        json,
        verbose: verbose > 0 || std::env::var_os("MIRAGE_LOG").is_some_and(|level| !level.is_empty()),
    };
    match command {
        Command::Run { machine, job, in_process, .. } => {
            let plan = machine.plan()?;
            if let Some(container) = &plan.container {
                return container::run(
                    container,
                    &plan,
                    &job,
                    in_process,
                    machine.settings.error_exitcode,
                    output,
                );
            }
            machine.settings.supervise()?;
            job.check(&plan.config)?;
            if in_process {
                return job.run(&Session::without_daemons(plan), None, output);
            }
            let (session, _leases) = Session::start(plan, None, true)?;
            job.run(&session, None, output)
        }
        Command::Exec { session, node, job } => {
            let session = Session::find(session)?;
            job.check(&session.config()?)?;
            session.hold();
            job.run(&session, node, output)
        }
        Command::Session(SessionCommand::Start { machine, id }) => {
            let (session, _) = Session::start(machine.plan_for_session()?, id, false)?;
            output.print(session.summary(), [session.id])
        }
        Command::Session(SessionCommand::List) => {
            let sessions = Session::live()?;
            output.print(
                sessions.iter().map(Session::summary).collect(),
                sessions.iter().map(Session::to_string),
            )
        }
        Command::Session(SessionCommand::Stop { id }) => {
            let session = Session::find(id)?;
            session.stop()?;
            output.print(json!({ "stopped": session.id }), [])
        }
        Command::Profile(command) => command.run(output),
        Command::Topology(command) => command.run(output),
        Command::Agent(command) => command.run(output),
        Command::Cleanup { dry_run } => {
            let dead = Session::clean_up(dry_run)?;
            let verb = if dry_run { "would remove" } else { "removed" };
            output.print(
                json!({ "dry_run": dry_run, "sessions": dead }),
                dead.iter().map(|id| format!("{verb} {id}")),
            )
        }
        Command::Paths => {
            let paths = [
                ("config", Some(store::config_dir()?)),
                ("runtime", Some(session::runtime_dir())),
                ("library", library::find().ok()),
            ];
            let shown = paths.map(|(name, path)| (name, path.map(|path| path.display().to_string())));
            let lines = shown
                .iter()
                .map(|(name, path)| format!("{name}: {}", path.as_deref().unwrap_or("not found")));
            output.print(shown.iter().cloned().collect(), lines)
        }
        Command::Emulators { long } => {
            let library = library::find()?.display().to_string();
            let line = if long { format!("{} {library}", EMULATOR) } else { EMULATOR.into() };
            output.print(json!([{ "name": EMULATOR, "library": library }]), [line])
        }
    }
}
