//! The options that say how kernels are run, for every command that runs any.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use rj_config::{Config, Engine, MAX_THREADS, Timing};
use rj_dbi::{Variables, names};
use rj_plugin_host::Override;

/// SuperCollider sees nothing unless waves interleave.
const DEFAULT_SEED: u64 = 1;

/// The options that change no result.
#[derive(clap::Args, Default, PartialEq)]
pub struct Workers {
    /// Run kernels on N worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_THREADS)))]
    pub threads: Option<u32>,
    /// What runs kernels [default: the fastest that the host allows]
    #[arg(long, value_parser = PossibleValuesParser::new(Engine::NAMES).try_map(|name| name.parse::<Engine>()))]
    engine: Option<Engine>,
}

impl Workers {
    pub fn check(&self) -> Result<()> {
        rj_gpu::check_engine(self.engine).map_err(anyhow::Error::msg)
    }

    pub fn apply(&self, config: &mut Config) {
        config.threads = self.threads.map(|threads| threads as usize).or(config.threads);
        config.engine = self.engine.or(config.engine);
    }
}

#[derive(clap::Args, Default, PartialEq)]
pub struct Settings {
    #[command(flatten)]
    pub workers: Workers,
    /// `clocked` simulates how long kernels take, and HIP events report that time [default: functional]
    #[arg(long, value_name = "MODE", value_parser = ["functional", "clocked"])]
    exec_mode: Option<String>,
    /// Say why each kernel is slow, in clocked mode: FILE.html, FILE.json, else text, `-` for stderr; may be repeated
    #[arg(long, value_name = "FILE")]
    kernel_profile: Vec<PathBuf>,
    /// Write a timeline of queues, dispatches and copies that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Interleave waves and delay memory accesses as hardware might; each N gives another schedule
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop at a missing wait or hazard wait state, or an access beyond what the kernel allocates
    #[arg(long)]
    strict: bool,
    /// Strict mode without these checks
    #[arg(long, value_name = "CHECK,...", value_delimiter = ',')]
    strict_except: Vec<String>,
    /// Load a plugin, such as race, memcheck or logging; may be repeated
    #[arg(long, value_name = "NAME[:KEY=VALUE,...]")]
    plugin: Vec<String>,
    /// Patch kernels to look for races in LDS, and interleave their waves
    #[arg(long)]
    supercollider: bool,
    /// Exit with N if any checker reported something
    #[arg(long, value_name = "N")]
    pub error_exitcode: Option<u8>,
}

impl Settings {
    /// Overrides what `config` says with what the command line says.
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        self.apply_sharing(config, &Timing::default())
    }

    /// As [`Self::apply`], but the files of `shared` are added to, as a daemon's other clients have.
    pub fn apply_sharing(&self, config: &mut Config, shared: &Timing) -> Result<()> {
        self.workers.apply(config);
        rj_gpu::check_engine(config.engine).map_err(anyhow::Error::msg)?;
        config.seed = self.seed.or(config.seed);
        if self.tool_variables(config).flag(names::SUPERCOLLIDER)? {
            config.seed.get_or_insert(DEFAULT_SEED);
        }
        config.strict |= self.strict || !self.strict_except.is_empty();
        config.strict_except.extend_from_slice(&self.strict_except);
        rj_gpu::check_strict_names(&config.strict_except).map_err(anyhow::Error::msg)?;
        self.choose_timing(&mut config.timing)?;
        self.prepare_plugins(config)?;
        Ok(rj_gpu::prepare_timing(config, shared)?)
    }

    fn choose_timing(&self, timing: &mut Timing) -> Result<()> {
        if !self.kernel_profile.is_empty() {
            (timing.profiles, timing.clocked) = (self.kernel_profile.clone(), true);
        }
        timing.trace = self.trace.clone().or(timing.trace.take());
        timing.clocked = self.exec_mode.as_ref().map_or(timing.clocked, |mode| mode == "clocked");
        ensure!(
            timing.clocked || timing.profiles.is_empty(),
            "a kernel profile needs clocked mode\n  help: leave out `--exec-mode functional`"
        );
        Ok(())
    }

    /// The `RJ_DBI_*` variables, with what the command line adds. One seed varies both schedule and delays.
    pub fn tool_variables(&self, config: &Config) -> Variables {
        let mut variables = Variables::from_environment();
        if self.supercollider {
            variables.set(names::SUPERCOLLIDER, 1);
        }
        if let (Some(seed), None) = (config.seed, variables.text(names::SEED)) {
            variables.set(names::SEED, seed);
        }
        variables
    }

    /// Call it first. With `--error-exitcode`, it returns in a child of the process.
    pub fn supervise(&self) -> Result<()> {
        self.error_exitcode.map_or(Ok(()), crate::findings::supervise)
    }

    fn prepare_plugins(&self, Config { plugins, threads, .. }: &mut Config) -> Result<()> {
        plugins.apply_variables(&|name| std::env::var_os(name), true)?;
        let mut overrides = Vec::new();
        for option in &self.plugin {
            let (plugin, arguments) = option.split_once(':').unwrap_or((option, ""));
            plugins.list.entry(plugin.to_owned()).or_default();
            for argument in arguments.split(',').filter(|argument| !argument.is_empty()) {
                let Some((key, text)) = argument.split_once('=') else {
                    bail!(
                        "--plugin {option}: `{argument}` has no value\n  help: write NAME:KEY=VALUE,KEY=VALUE"
                    );
                };
                overrides.push(Override {
                    plugin: plugin.to_owned(),
                    key: key.to_owned(),
                    text: text.to_owned(),
                });
            }
        }
        if plugins.profiled && *threads.get_or_insert(1) != 1 {
            bail!("`profiled` needs one thread\n  help: use --threads 1");
        }
        if plugins.is_active() {
            crate::launcher::library::provide_plugins()?;
            rj_plugin_host::prepare(plugins, &overrides)?;
        }
        Ok(())
    }
}
