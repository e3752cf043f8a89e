//! The options that say how kernels are run, for every command that runs any.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use rj_config::{Config, Engine, MAX_THREADS};

#[derive(clap::Args)]
pub struct Settings {
    /// Run kernels on N worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_THREADS)))]
    pub threads: Option<u32>,
    /// What runs kernels [default: the fastest that the host allows]
    #[arg(long, value_parser = PossibleValuesParser::new(Engine::NAMES).try_map(|name| name.parse::<Engine>()))]
    engine: Option<Engine>,
}

impl Settings {
    /// Overrides what `config` says with what the command line says.
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        config.threads = self.threads.map(|threads| threads as usize).or(config.threads);
        config.engine = self.engine.or(config.engine);
        rj_gpu::check_engine(config.engine).map_err(anyhow::Error::msg)
    }
}
