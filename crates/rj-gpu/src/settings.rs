//! Turns a config into the workers and the engine that it asks for.

use rj_config::Config;
use rj_exec::Options;

use crate::Pool;

impl Pool {
    pub fn for_config(config: &Config) -> Self {
        Self::with_options(config.threads, Options::default())
    }
}
