//! The documents of `mirage`: a kind of GPU, a cluster of those, and a way to simulate it.

use std::path::Path;

use rj_files::Text;
use rj_files::json::Shape::{self, Integer, List, Name, Object, StringOr};
use rj_files::json::{self, Fields, Key, Names, Origin, Result, Table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::keys::{CONFIG, GPU_COUNT, PLUGINS};
use crate::reader;

pub const EMULATOR: &str = "rocjitsu";
pub const MAX_NODES: u32 = 256;

const STRING: Shape = Shape::String;
const NAME: &str = "It is what commands and other documents call this one";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub config: Value,
}

pub(crate) static AGENT: Table = Table {
    name: "agent",
    description: "an agent has a `name` and a `config`",
    keys: &[
        Key::required("name", STRING, NAME),
        Key::required("config", Object(&CONFIG), r#"It is a config, such as {"target": "gfx950"}"#),
    ],
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Topology {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub agent: String,
    pub num_nodes: u32,
    pub gpus_per_node: u32,
    #[serde(skip)]
    pub origin: Origin,
}

pub(crate) static TOPOLOGY: Table = Table {
    name: "topology",
    description: "a topology has a `name`, an `agent` and a size",
    keys: &[
        Key::new("name", STRING, NAME),
        Key::required("agent", STRING, "It names the kind of GPU, such as MI350X"),
        Key::new("num_nodes", Integer(1..=MAX_NODES as u64), "How many nodes there are"),
        Key::new("gpus_per_node", GPU_COUNT, "How many GPUs each node has"),
    ],
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub description: Option<String>,
    pub emulator: Emulator,
    pub containerize: Option<Container>,
}

pub(crate) static PROFILE: Table = Table {
    name: "profile",
    description: "a profile has a `name` and an `emulator`",
    keys: &[
        Key::required("name", STRING, NAME),
        Key::new("description", STRING, "What it is for"),
        Key::required(
            "emulator",
            Object(&EMULATION),
            r#"It says what to simulate: {"topology": "MI350X-1x1"}"#,
        ),
        Key::new("containerize", Object(&CONTAINER), "The container that jobs run in"),
    ],
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Emulator {
    pub emulator: String,
    pub topology: Cluster,
    pub plugins: Map<String, Value>,
    /// Keys of a config.
    pub options: Map<String, Value>,
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    pub plugins_origin: Origin,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cluster {
    Named(String),
    Given(Topology),
}

static EMULATORS: Names =
    Names { noun: "an emulator of this version", list: || vec![EMULATOR], take_features: false };

static EMULATION: Table = Table {
    name: "emulator",
    description: "What to simulate, and how",
    keys: &[
        Key::new("emulator", Name(&EMULATORS), "What simulates the GPUs"),
        Key::required(
            "topology",
            StringOr(&Object(&TOPOLOGY)),
            "It is a topology, or a name such as MI350X-1x1",
        ),
        Key::new("plugins", PLUGINS, "The plugins to load, each with its arguments"),
        Key::new("options", Object(&CONFIG), "Keys that replace those of the agent's config"),
    ],
};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Container {
    pub image: String,
    pub provider: Option<String>,
    pub mounts: Vec<String>,
    pub ports: Vec<String>,
}

static CONTAINER: Table = Table {
    name: "container",
    description: "A container for jobs",
    keys: &[
        Key::required("image", STRING, "It names an image that has ROCm"),
        Key::new("provider", STRING, "The engine's command; the default is podman, else docker"),
        Key::new("mounts", List(&STRING), "Each is HOST[:CONTAINER[:ro|rw]]"),
        Key::new("ports", List(&STRING), "Each is HOST[:CONTAINER]"),
    ],
};

fn from_fields<D: DeserializeOwned>(fields: Fields) -> Result<D> {
    Ok(serde_json::from_value(fields.to_value()?).expect("each table says what its struct takes"))
}

impl Agent {
    pub fn parse(text: &Text) -> Result<Self> {
        json::read(text, &AGENT, |top| {
            let agent = from_fields(top)?;
            reader::read(top.object("config")?, Some(Path::new(""))).map(|_| agent)
        })
    }
}

impl Topology {
    pub fn parse(text: &Text) -> Result<Self> {
        json::read(text, &TOPOLOGY, |top| Ok(Self { origin: top.node.origin(), ..from_fields(top)? }))
    }
}

impl Profile {
    pub fn parse(text: &Text) -> Result<Self> {
        json::read(text, &PROFILE, |top| {
            let (mut profile, fields): (Self, _) = (from_fields(top)?, top.object("emulator")?);
            let Emulator { topology, origin, plugins_origin, .. } = &mut profile.emulator;
            *origin = fields.node.origin();
            *plugins_origin = fields.get("plugins").map(|node| node.origin()).unwrap_or_default();
            if let Cluster::Given(topology) = topology {
                topology.origin = fields.require("topology")?.origin();
            }
            Ok(profile)
        })
    }
}

impl Default for Topology {
    fn default() -> Self {
        let (name, agent, origin) = Default::default();
        Self { name, agent, num_nodes: 1, gpus_per_node: 1, origin }
    }
}

impl Default for Emulator {
    fn default() -> Self {
        let (plugins, options, origin, plugins_origin) = Default::default();
        let (emulator, topology) = (EMULATOR.into(), Cluster::Named(String::new()));
        Self { emulator, topology, plugins, options, origin, plugins_origin }
    }
}
