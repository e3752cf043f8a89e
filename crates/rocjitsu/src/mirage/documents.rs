//! How agents, topologies and profiles are made, and which are built in.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::value_parser;
use rj_config::mirage::{Agent, Cluster, EMULATOR, Emulator, MAX_NODES, Profile, Topology};
use rj_config::{Config, MAX_GPUS};
use rj_files::{Mistake, Text};
use serde_json::{Map, Value, json};

use super::container::ContainerOptions;
use super::store::{Document, load_named_in};

const AGENTS: [&str; 3] = ["MI300X", "MI350X", "MI450X"];

#[derive(clap::Args)]
pub struct AgentParts {
    /// A config file of rocjitsu's
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

fn agent(name: &str, config: &Config) -> Agent {
    Agent { name: name.into(), config: json!({ "device": config.device.to_json() }) }
}

impl Document for Agent {
    const KIND: &str = "agent";
    type Parts = AgentParts;

    fn parse(text: &Text) -> Result<Self, Mistake> {
        Self::parse(text)
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn builtin_names() -> Vec<String> {
        AGENTS.map(Into::into).into()
    }

    fn builtin(name: &str) -> Option<Self> {
        Some(agent(name, &Config::for_profile(name).ok()?))
    }

    fn create(name: String, parts: AgentParts) -> Result<Self> {
        Ok(agent(&name, &Config::load(&parts.config)?))
    }

    fn check(&self) -> Result<()> {
        Ok(Config::from_json(&self.config.to_string()).map(drop)?)
    }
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

/// The config of one node.
fn node(topology: &Topology) -> Result<Config> {
    let agent: Agent = load_named_in(&topology.agent, &topology.origin, "agent")?;
    Ok(Config { num_gpus: topology.gpus_per_node, ..Config::from_json(&agent.config.to_string())? })
}

impl Document for Topology {
    const KIND: &str = "topology";
    type Parts = TopologyParts;

    fn parse(text: &Text) -> Result<Self, Mistake> {
        Self::parse(text)
    }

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
            num_nodes: nodes.parse().ok().filter(|nodes| (1..=MAX_NODES).contains(nodes))?,
            gpus_per_node: gpus.parse().ok().filter(|gpus| (1..=MAX_GPUS).contains(gpus))?,
            ..Self::default()
        };
        topology.check().is_ok().then_some(topology)
    }

    fn create(name: String, TopologyParts { agent, size }: TopologyParts) -> Result<Self> {
        Ok(Self {
            name,
            agent,
            num_nodes: size.num_nodes.unwrap_or(1),
            gpus_per_node: size.gpus_per_node.unwrap_or(1),
            ..Self::default()
        })
    }

    fn check(&self) -> Result<()> {
        node(self).map(drop)
    }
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
    let mut changed = Config::from_json(&format!("{:#}", Value::Object(whole)))?;
    changed.plugins.origin = config.plugins.origin.clone();
    Ok(changed)
}

/// The config of a node, and how many nodes there are.
pub fn cluster(profile: &Profile) -> Result<(Config, u32)> {
    let Emulator { emulator, topology, plugins, options, origin, plugins_origin } = &profile.emulator;
    check_emulator(emulator)?;
    let topology = match topology {
        Cluster::Named(name) => &load_named_in(name, origin, "topology")?,
        Cluster::Given(topology) => topology,
    };
    let plugins = (!plugins.is_empty()).then(|| ("plugins".into(), plugins.clone().into()));
    let mut config = with_keys(&node(topology)?, options.clone().into_iter().chain(plugins))?;
    config.plugins.origin = plugins_origin.clone();
    Ok((config, topology.num_nodes))
}

impl Document for Profile {
    const KIND: &str = "profile";
    type Parts = ProfileParts;

    fn parse(text: &Text) -> Result<Self, Mistake> {
        Self::parse(text)
    }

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
        let topology = Cluster::Named(format!("{agent}-1x{num_gpus}"));
        let emulator = Emulator { topology, ..Emulator::default() };
        let description = Some(format!("{} ({})", device.marketing_name, device.target));
        Some(Self { name: name.into(), description, emulator, containerize: None })
    }

    fn create(name: String, parts: ProfileParts) -> Result<Self> {
        let topology = match parts.named_topology {
            Some(name) => Cluster::Named(name),
            None => Cluster::Given(Topology::create(String::new(), parts.topology)?),
        };
        let plugins = parts.plugin.into_iter().map(|name| (name, Map::new().into())).collect();
        let emulator = Emulator { emulator: parts.emulator, topology, plugins, ..Emulator::default() };
        Ok(Self { name, description: parts.description, emulator, containerize: parts.container.over(None)? })
    }

    fn check(&self) -> Result<()> {
        cluster(self).map(drop)
    }
}
