//! Starts a program with the simulated GPU preloaded.

mod invocation;
mod library;
mod program;
mod runtime;
mod target;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};
use clap::value_parser;
use rj_config::{Config, MAX_GPUS, handoff};
use rj_isa::Target;

use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Options {
    /// Read the GPU from a JSON file
    #[arg(long, value_name = "FILE", group = "gpu")]
    config: Option<PathBuf>,
    /// Use a built-in config, such as mi350x, mi300x or gfx1201_r9700
    #[arg(long, value_name = "NAME", group = "gpu")]
    profile: Option<String>,
    /// Use the built-in device of a target, such as gfx950 or gfx1201
    #[arg(long, group = "gpu")]
    target: Option<Target>,
    /// Simulate N copies of the device
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_GPUS)))]
    gpus: Option<u32>,
    #[command(flatten)]
    settings: Settings,
    /// Print the folder that holds librocjitsu.so, the plugins and the C headers
    #[arg(long, conflicts_with = "command_line")]
    print_lib_dir: bool,
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command_line: Vec<OsString>,
}

pub fn run(options: Options) -> Result<()> {
    if options.print_lib_dir {
        let library = library::find()?;
        let folder = library.parent().unwrap_or(&library);
        return Ok(std::io::stdout().write_all(&[folder.as_os_str().as_bytes(), b"\n"].concat())?);
    }
    let chosen = options.chosen_config()?;
    let Some((name, arguments)) = options.command_line.split_first() else {
        bail!("no program to run\n  help: write `rocjitsu -- PROGRAM [ARGS]...`, or see `rocjitsu --help`");
    };
    options.settings.supervise()?;
    let path = program::find(name)?;
    runtime::require(&path)?;
    let library = library::find()?;
    let mut config = target::resolve(&path, chosen)?;
    config.num_gpus = options.gpus.unwrap_or(config.num_gpus);
    options.settings.apply(&mut config)?;

    let mut command = Command::new(&path);
    command.arg0(name).args(arguments);
    command.env("LD_PRELOAD", library::preload_list(&library)?);
    command.env(handoff::CONFIG_JSON, config.to_json());
    match options.settings.threads {
        Some(threads) => _ = command.env(handoff::THREADS, threads.to_string()),
        None => _ = handoff::threads(&|name| std::env::var_os(name))?,
    }
    // A program that never opens the GPU needs no folder; otherwise the library says what is wrong.
    match invocation::create(&config) {
        Ok(dir) => command.env(handoff::INVOCATION_DIR, dir),
        Err(_) => command.env_remove(handoff::INVOCATION_DIR),
    };
    Err(program::explain_failure(&path, &command.exec()))
}

impl Options {
    fn chosen_config(&self) -> Result<Option<Config>> {
        Ok(match (&self.config, &self.profile) {
            (Some(path), _) => Some(Config::load(path)?),
            (_, Some(name)) => Some(Config::for_profile(name)?),
            _ => self.target.map(Config::for_target),
        })
    }
}
