//! Agents, topologies and profiles: a kind of GPU, a cluster of those, and a way to simulate it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::value_parser;
use rj_config::{Config, MAX_GPUS};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::container::{Container, ContainerOptions};
use super::store::{Document, load};

pub const EMULATOR: &str = "rocjitsu";
pub const MAX_NODES: u32 = 256;
const AGENTS: [&str; 3] = ["MI300X", "MI350X", "MI450X"];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    name: String,
    /// A config of rocjitsu's.
    config: Value,
}

#[derive(clap::Args)]
pub struct AgentParts {
    /// A config file of rocjitsu's
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

impl Agent {
    fn of(name: &str, config: &Config) -> Result<Self> {
        let mut config: Value = serde_json::from_str(&config.to_json())?;
        Ok(Self { name: name.into(), config: serde_json::json!({ "device": config["device"].take() }) })
    }
}

impl Document for Agent {
    const KIND: &str = "agent";
    type Parts = AgentParts;

    fn name(&self) -> &str {
        &self.name
    }

    fn builtin_names() -> Vec<String> {
        AGENTS.map(Into::into).into()
    }

    fn builtin(name: &str) -> Option<Self> {
        Self::of(name, &Config::for_profile(name).ok()?).ok()
    }

    fn create(name: String, parts: AgentParts) -> Result<Self> {
        Self::of(&name, &Config::load(&parts.config)?)
    }

    fn check(&self) -> Result<()> {
        Ok(Config::from_json(&self.config.to_string()).map(drop)?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    agent: String,
    #[serde(default = "one")]
    pub num_nodes: u32,
    #[serde(default = "one")]
    gpus_per_node: u32,
}

fn one() -> u32 {
    1
}

#[derive(clap::Args)]
pub struct Size {
    /// How many nodes there are
    #[arg(long, aliases = ["num_nodes", "nnodes"], value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_NODES)))]
    pub num_nodes: Option<u32>,
    /// How many GPUs each node has
    #[arg(long, aliases = ["gpus_per_node", "gpus"], value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_GPUS)))]
    pub gpus_per_node: Option<u32>,
}

#[derive(clap::Args)]
pub struct TopologyParts {
    /// The kind of GPU
    #[arg(long, value_name = "NAME", default_value = "MI350X")]
    agent: String,
    #[command(flatten)]
    size: Size,
}

impl Topology {
    /// One node.
    fn config(&self) -> Result<Config> {
        ensure!((1..=MAX_NODES).contains(&self.num_nodes), "num_nodes must be from 1 to {MAX_NODES}");
        ensure!((1..=MAX_GPUS).contains(&self.gpus_per_node), "gpus_per_node must be from 1 to {MAX_GPUS}");
        let config = Config::from_json(&load::<Agent>(&self.agent)?.config.to_string())?;
        Ok(Config { num_gpus: self.gpus_per_node, ..config })
    }
}

impl Document for Topology {
    const KIND: &str = "topology";
    type Parts = TopologyParts;

    fn name(&self) -> &str {
        &self.name
    }

    fn builtin_names() -> Vec<String> {
        AGENTS.iter().flat_map(|agent| ["1x1", "1x8"].map(|size| format!("{agent}-{size}"))).collect()
    }

    /// Any `AGENT-NODESxGPUS`.
    fn builtin(name: &str) -> Option<Self> {
        let (agent, size) = name.rsplit_once('-')?;
        let (nodes, gpus) = size.split_once('x')?;
        let topology = Self {
            name: name.into(),
            agent: agent.into(),
            num_nodes: nodes.parse().ok()?,
            gpus_per_node: gpus.parse().ok()?,
        };
        topology.check().is_ok().then_some(topology)
    }

    fn create(name: String, TopologyParts { agent, size }: TopologyParts) -> Result<Self> {
        Ok(Self {
            name,
            agent,
            num_nodes: size.num_nodes.unwrap_or(1),
            gpus_per_node: size.gpus_per_node.unwrap_or(1),
        })
    }

    fn check(&self) -> Result<()> {
        self.config().map(drop)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    name: String,
    #[serde(default)]
    description: Option<String>,
    emulator: Emulator,
    #[serde(default)]
    pub containerize: Option<Container>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Emulator {
    #[serde(default = "emulator")]
    emulator: String,
    /// A name, or the topology itself.
    topology: Value,
    #[serde(default)]
    plugins: Map<String, Value>,
    /// Keys of a config.
    #[serde(default)]
    options: Map<String, Value>,
}

fn emulator() -> String {
    EMULATOR.into()
}

#[derive(clap::Args)]
pub struct ProfileParts {
    #[command(flatten)]
    topology: TopologyParts,
    /// Use this topology, in place of an agent and a size
    #[arg(long = "topology", value_name = "NAME", conflicts_with_all = ["agent", "num_nodes", "gpus_per_node"])]
    named_topology: Option<String>,
    #[arg(long, value_name = "NAME", default_value = EMULATOR)]
    emulator: String,
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Load this plugin in every run; may be repeated
    #[arg(long, value_name = "NAME")]
    plugin: Vec<String>,
    #[command(flatten)]
    container: ContainerOptions,
}

pub fn check_emulator(name: &str) -> Result<()> {
    ensure!(name == EMULATOR, "this version has no emulator `{name}`\n  help: use {EMULATOR}");
    Ok(())
}

/// `config`, with these of its top-level keys replaced.
pub fn with_keys(config: &Config, keys: impl IntoIterator<Item = (String, Value)>) -> Result<Config> {
    let mut whole: Map<String, Value> = serde_json::from_str(&config.to_json())?;
    whole.extend(keys);
    Ok(Config::from_json(&format!("{:#}", Value::Object(whole)))?)
}

impl Profile {
    /// The config of a node, and how many nodes there are.
    pub fn cluster(&self) -> Result<(Config, u32)> {
        let Emulator { emulator, topology, plugins, options } = &self.emulator;
        check_emulator(emulator)?;
        let topology: Topology = match topology {
            Value::String(name) => load(name)?,
            whole => serde_json::from_value(whole.clone())?,
        };
        let plugins = (!plugins.is_empty()).then(|| ("plugins".into(), plugins.clone().into()));
        Ok((with_keys(&topology.config()?, options.clone().into_iter().chain(plugins))?, topology.num_nodes))
    }
}

impl Document for Profile {
    const KIND: &str = "profile";
    type Parts = ProfileParts;

    fn name(&self) -> &str {
        &self.name
    }

    fn builtin_names() -> Vec<String> {
        AGENTS.map(str::to_lowercase).into()
    }

    /// Any of rocjitsu's profiles or targets.
    fn builtin(name: &str) -> Option<Self> {
        let Config { device, num_gpus, .. } = Config::for_profile(name).ok()?;
        let agent = AGENTS.into_iter().find(|agent| agent.eq_ignore_ascii_case(name)).unwrap_or(name);
        let topology = format!("{agent}-1x{num_gpus}").into();
        let emulator = Emulator { emulator: emulator(), topology, plugins: Map::new(), options: Map::new() };
        let description = Some(format!("{} ({})", device.marketing_name, device.target));
        Some(Self { name: name.into(), description, emulator, containerize: None })
    }

    fn create(name: String, parts: ProfileParts) -> Result<Self> {
        let topology = match parts.named_topology {
            Some(name) => name.into(),
            None => serde_json::to_value(Topology::create(String::new(), parts.topology)?)?,
        };
        let plugins = parts.plugin.into_iter().map(|name| (name, Map::new().into())).collect();
        let emulator = Emulator { emulator: parts.emulator, topology, plugins, options: Map::new() };
        Ok(Self { name, description: parts.description, emulator, containerize: parts.container.over(None)? })
    }

    fn check(&self) -> Result<()> {
        self.cluster().map(drop)
    }
}
