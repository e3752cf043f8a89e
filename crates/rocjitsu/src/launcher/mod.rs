//! Starts a program with the simulated GPU preloaded.

pub(crate) mod daemon;
mod embedded;
pub(crate) mod hooks;
pub(crate) mod invocation;
pub(crate) mod library;
pub(crate) mod program;
mod riscv;
pub(crate) mod runtime;
pub(crate) mod target;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::value_parser;
use rj_config::{Config, Guest, MAX_GPUS, Timing, handoff};
use rj_isa::Target;

use self::riscv::Processor;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Options {
    /// Read the GPU from a JSON file
    #[arg(long, value_name = "FILE", group = "gpu")]
    config: Option<PathBuf>,
    /// Use a built-in config, such as mi350x, mi300x or gfx1201_r9700
    #[arg(long, value_name = "NAME", group = "gpu")]
    profile: Option<String>,
    /// Use the built-in device of a target, such as gfx950 or gfx1201, or a RISC-V hart with rv64i
    #[arg(long, group = "gpu")]
    target: Option<Processor>,
    /// Show the program a GPU of this target, and translate its code for the simulated one
    #[arg(long, value_name = "TARGET")]
    guest: Option<Target>,
    /// Simulate N copies of the device
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_GPUS)))]
    gpus: Option<u32>,
    /// Run the GPUs in a daemon that the program's processes share; with no program, serve until stopped
    #[arg(long)]
    daemon: bool,
    /// Use a running daemon: `default`, a launch's process id, a folder or a socket
    #[arg(long, value_name = "DAEMON", num_args = 0..=1, default_missing_value = "default", conflicts_with = "daemon")]
    attach: Option<OsString>,
    #[command(flatten)]
    settings: Settings,
    /// Print the folder that holds librocjitsu.so, the plugins, the C headers, the schemas and the configs
    #[arg(long, conflicts_with = "command_line")]
    print_lib_dir: bool,
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command_line: Vec<OsString>,
}

pub fn run(options: Options) -> Result<()> {
    if options.print_lib_dir {
        let folder = library::folder()?;
        return Ok(std::io::stdout().write_all(&[folder.as_os_str().as_bytes(), b"\n"].concat())?);
    }
    if options.target == Some(Processor::RiscV) {
        return riscv::run(&options);
    }
    let chosen = options.chosen_config()?;
    let Some((name, arguments)) = options.command_line.split_first() else {
        if options.daemon {
            let mut config = chosen.unwrap_or_else(|| Config::for_target(target::PREFERENCE[0]));
            config.num_gpus = options.gpus.unwrap_or(config.num_gpus);
            options.settings.apply(&mut config)?;
            config.threads = config.threads.or(handoff::threads(&|name| std::env::var_os(name))?);
            return daemon::serve(&config);
        }
        bail!(
            "no program to run\n  \
             help: write `rocjitsu -- PROGRAM [ARGS]...`, try `rocjitsu demo`, or see `rocjitsu --help`"
        );
    };
    options.settings.supervise()?;
    let path = program::find(name)?;
    runtime::require(&path)?;
    let library = library::find()?;
    let (mut socket, mut config) = match &options.attach {
        Some(daemon) => {
            let (socket, config) = daemon::find(daemon)?;
            daemon::note_ignored_choice(&config, chosen.as_ref(), options.gpus);
            (Some(socket), target::resolve(&path, Some(options.with_guest(config)))?)
        }
        None => {
            ensure!(
                options.guest.is_none() || chosen.is_some(),
                "--guest needs a GPU to translate for\n  help: add --target, as in --guest gfx950 --target gfx1201"
            );
            let config = target::resolve(&path, chosen.map(|config| options.with_guest(config)))?;
            (None, Config { num_gpus: options.gpus.unwrap_or(config.num_gpus), ..config })
        }
    };
    let shared = if socket.is_some() { config.timing.clone() } else { Timing::default() };
    options.settings.apply_sharing(&mut config, &shared)?;

    let mut command = Command::new(&path);
    command.arg0(name).args(arguments);
    hooks::set_up(&mut command, &config, &options.settings.tool_variables(&config), &library)?;
    if config.guest.as_ref().is_some_and(|guest| guest.is_on_hardware) {
        ensure!(
            !(options.daemon || socket.is_some() || config.strict || config.plugins.is_active())
                && config.timing == Timing::default(),
            "daemons, strict mode, plugins, clocked mode and traces need a simulated GPU, and the config's guest runs on a real one\n  \
             help: set `dbt_guest.execution_backend` to \"simulator\""
        );
        return Err(program::explain_failure(&path, &command.exec()));
    }
    match options.settings.workers.threads {
        Some(threads) => _ = command.env(handoff::THREADS, threads.to_string()),
        None => _ = handoff::threads(&|name| std::env::var_os(name))?,
    }
    let dir = invocation::create(&config);
    let started = match &dir {
        Ok(dir) if options.daemon => Some(daemon::start_for_launch(dir, &config)?),
        Err(error) if options.daemon => bail!("{}", daemon::no_folder(error)),
        // A program that never opens the GPU needs no folder; otherwise the library says what is wrong.
        _ => None,
    };
    if let (Some(started), Ok(dir)) = (&started, &dir) {
        socket = Some(dir.join(rj_daemon::SOCKET));
        command.env(handoff::DAEMON_PID, started.pid.to_string());
    } else {
        command.env_remove(handoff::DAEMON_PID);
    }
    hand_over(&mut command, &library, &config, dir.as_deref().ok(), socket.as_deref())?;
    Err(program::explain_failure(&path, &command.exec()))
}

/// Gives `command` the GPUs of `config`: those of the daemon at `socket`, if there is one.
pub(crate) fn hand_over(
    command: &mut Command,
    library: &Path,
    config: &Config,
    dir: Option<&Path>,
    socket: Option<&Path>,
) -> Result<()> {
    let given =
        command.get_envs().find_map(|(name, value)| value.filter(|_| name == "LD_PRELOAD").map(Into::into));
    let inherited: OsString = given.or_else(|| std::env::var_os("LD_PRELOAD")).unwrap_or_default();
    command.env("LD_PRELOAD", library::preload_list(library, &inherited)?);
    command.env(handoff::CONFIG_JSON, config.to_json());
    for (name, path) in [(handoff::INVOCATION_DIR, dir), (handoff::DAEMON_SOCKET, socket)] {
        match path {
            Some(path) => command.env(name, path),
            None => command.env_remove(name),
        };
    }
    Ok(())
}

impl Options {
    fn with_guest(&self, mut config: Config) -> Config {
        if let Some(new) = self.guest.map(Guest::for_target) {
            config.guest = Some(config.guest.map_or(new.clone(), |old| Guest { device: new.device, ..old }));
        }
        config
    }

    fn chosen_config(&self) -> Result<Option<Config>> {
        Ok(match (&self.config, &self.profile) {
            (Some(path), _) => Some(Config::load(path)?),
            (_, Some(name)) => Some(Config::for_profile(name)?),
            _ => self.target.and_then(Processor::gpu).map(Config::for_target),
        })
    }
}
