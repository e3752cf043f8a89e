//! Config files, mirage's documents and the built-in devices.

mod builtin;
mod device;
mod engine;
mod error;
mod file;
mod flatbuffer;
mod guest;
pub mod handoff;
mod keys;
pub mod mirage;
mod plugins;
mod reader;
mod standalone;
mod timing;
mod topology;

use std::path::Path;

use rj_isa::Target;

pub use builtin::{profile_names, shipped_names};
pub use device::Device;
pub use engine::Engine;
pub use error::ConfigError;
pub use guest::Guest;
pub use plugins::{Arguments, Plugins, Sink};
pub use standalone::{Program, ProgramDispatch, Standalone};
pub use timing::Timing;

/// The most GPUs that a config may ask for.
pub const MAX_GPUS: u32 = 64;
/// The most worker threads that a config may ask for.
pub const MAX_THREADS: u32 = 4096;

/// The JSON schema of each format, with the name that it has in `schemas/`.
pub fn json_schemas() -> [(&'static str, serde_json::Value); 4] {
    let files = [
        ("config.schema.json", &keys::CONFIG),
        ("mirage-agent.schema.json", &mirage::AGENT),
        ("mirage-topology.schema.json", &mirage::TOPOLOGY),
        ("mirage-profile.schema.json", &mirage::PROFILE),
    ];
    files.map(|(name, format)| (name, rj_files::json::schema(format, &files)))
}

/// The simulated machine, with every default and derived figure filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub device: Device,
    /// How many copies of `device` there are.
    pub num_gpus: u32,
    /// How many worker threads to use; `None` means one for each core.
    pub threads: Option<usize>,
    /// `None` means the fastest that the host allows.
    pub engine: Option<Engine>,
    /// With one, waves interleave and accesses take time.
    pub seed: Option<u64>,
    pub strict: bool,
    /// The checks that strict mode leaves out.
    pub strict_except: Vec<String>,
    pub plugins: Plugins,
    pub timing: Timing,
    /// The GPU that the program sees, if that is not `device`.
    pub guest: Option<Guest>,
}

impl Config {
    /// One built-in device.
    pub fn for_target(target: Target) -> Self {
        builtin::for_target(target)
    }

    /// A built-in config, by the name of a profile, a shipped file or a target.
    pub fn for_profile(name: &str) -> Result<Self, ConfigError> {
        builtin::named(name).unwrap_or_else(|| Err(builtin::unknown_profile(name)))
    }

    /// Reads a file. When there is no `configs/NAME.json` or `NAME.json`, the shipped file stands in.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        file::load(path)
    }

    pub fn from_json(text: &str) -> Result<Self, ConfigError> {
        reader::parse("config", text)
    }

    /// The config that the launcher handed to this process; see [`handoff`].
    pub fn from_environment() -> Result<Self, ConfigError> {
        handoff::receive(&|name| std::env::var_os(name))
    }

    /// One line of the short form, which [`Config::from_json`] reads back as an equal value.
    pub fn to_json(&self) -> String {
        serde_json::json!({
            "device": self.device.to_json(),
            "num_gpus": self.num_gpus,
            "threads": self.threads,
            "seed": self.seed,
            "strict": self.strict,
            "strict_except": self.strict_except,
            "engine": self.engine.map(Engine::name),
            "plugins": self.plugins.list_to_json(),
            "sinks": self.plugins.sinks_to_json(),
            "dbt_guest": self.guest.as_ref().map(Guest::to_json),
            "profiled": self.plugins.profiled,
            "exec_mode": self.timing.mode_to_json(),
            "kernel_profile": self.timing.profiles_to_json(),
            "trace": self.timing.trace_to_json(),
        })
        .to_string()
    }
}
