//! The options that say what a run or a session simulates.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rj_config::Config;
use rj_config::mirage::{Container, Profile};
use serde_json::Value;

use super::container::ContainerOptions;
use super::documents::{self, Size};
use super::ranks::assignment;
use super::store;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Machine {
    /// A profile, or a target such as gfx1201 [default: mi350x]
    #[arg(long, alias = "target", value_name = "NAME")]
    profile: Option<String>,
    /// Use a config file of rocjitsu's for each node, as it is
    #[arg(long, value_name = "FILE", conflicts_with_all = ["gpus_per_node", "exec_mode", "option", "plugin"])]
    config: Option<PathBuf>,
    /// How a container is told what was worked out outside it.
    #[arg(long, hide = true)]
    config_json: Option<String>,
    #[command(flatten)]
    size: Size,
    /// Only rocjitsu
    #[arg(long, value_name = "NAME")]
    emulator: Option<String>,
    /// Set a top-level key of the config; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = assignment)]
    option: Vec<(String, String)>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    container: ContainerOptions,
}

pub struct Plan {
    pub profile: String,
    /// Of each node.
    pub config: Config,
    pub nodes: u32,
    /// The variables that turn on instrumentation.
    pub tools: Vec<(String, String)>,
    pub container: Option<Container>,
}

impl Machine {
    pub fn plan(&self) -> Result<Plan> {
        self.emulator.as_deref().map_or(Ok(()), documents::check_emulator)?;
        let mut name = self.profile.clone().unwrap_or_else(|| "mi350x".into());
        let profile: Profile = store::load(&name)?;
        let (mut config, nodes) = documents::cluster(&profile)?;
        if let Some(file) = &self.config {
            (config, name) = (Config::load(file)?, file.display().to_string());
        } else if let Some(text) = &self.config_json {
            config = Config::from_json(text)?;
        }
        config.num_gpus = self.size.gpus_per_node.unwrap_or(config.num_gpus);
        let value = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        config =
            documents::with_keys(&config, self.option.iter().map(|(key, text)| (key.clone(), value(text))))?;
        self.settings.apply(&mut config)?;
        let container = self.container.over(profile.containerize)?;
        let variables = self.settings.tool_variables(&config);
        let tools = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Ok(Plan { profile: name, config, tools, nodes: self.size.num_nodes.unwrap_or(nodes), container })
    }

    pub fn plan_for_session(&self) -> Result<Plan> {
        let plan = self.plan()?;
        ensure!(
            plan.container.is_none(),
            "a container lasts for one run, so a session cannot have one\n  help: use `mirage run`"
        );
        ensure!(
            self.settings.error_exitcode.is_none(),
            "a session has no exit status\n  help: give --error-exitcode to `mirage run`"
        );
        Ok(plan)
    }
}
