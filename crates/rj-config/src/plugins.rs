//! Which plugins run, and where they write.

use std::io::Write;
use std::path::PathBuf;

use rj_files::json::{Fields, Node, Origin, Result};
use rj_files::suggest;
use serde_json::{Map, Value, json};

use crate::ConfigError;
use crate::handoff::{Environment, variable};

pub type Arguments = Map<String, Value>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plugins {
    /// By name. They are called in that order.
    pub list: std::collections::BTreeMap<String, Arguments>,
    /// Where `list` was written. Only a loaded plugin can say whether its arguments are right.
    pub origin: Origin,
    pub sinks: Vec<Sink>,
    /// The folder of [`Sink::File`].
    pub sink_dir: Option<PathBuf>,
    pub profiled: bool,
    /// What [`crate::handoff::FINDINGS_FILE`] names for the program. A daemon has another environment.
    pub findings_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sink {
    Stderr,
    Stdout,
    File,
}

pub(crate) const SINK_NAMES: [&str; 3] = ["stderr", "stdout", "file"];

/// With these, early versions of AMD's rocjitsu turn on a plugin, and say so.
const SWITCHES: [(&str, &str, &str); 2] =
    [("RJ_RACE", "race", "Race detection"), ("RJ_LOG", "logging", "Logging")];

impl Sink {
    fn named(name: &str) -> Option<Self> {
        let index = SINK_NAMES.iter().position(|known| known.eq_ignore_ascii_case(name))?;
        Some([Self::Stderr, Self::Stdout, Self::File][index])
    }
}

impl Default for Plugins {
    fn default() -> Self {
        Self {
            list: Default::default(),
            origin: Origin::default(),
            sinks: vec![Sink::Stderr],
            sink_dir: None,
            profiled: false,
            findings_file: None,
        }
    }
}

impl Plugins {
    /// Whether there is anything to load or to write.
    pub fn is_active(&self) -> bool {
        !self.list.is_empty() || self.profiled
    }

    pub(crate) fn read(top: Fields) -> Result<Self> {
        let mut plugins = Self::default();
        if let Some(list) = top.get("plugins").filter(|node| !node.is_empty()) {
            plugins.origin = list.origin();
            for (name, node) in list.entries()? {
                let given = node.map(Node::entries).transpose()?.into_iter().flatten();
                let arguments =
                    given.filter_map(|(key, node)| Some(node?.to_value().map(|value| (key.into(), value))));
                plugins.list.insert(name.to_owned(), arguments.collect::<Result<_>>()?);
            }
        }
        let sinks = top.object("sinks")?;
        plugins.findings_file = sinks.read("findings", Node::string)?.map(Into::into);
        plugins.sink_dir = sinks.read("dir", Node::string)?.filter(|dir| !dir.is_empty()).map(Into::into);
        if sinks.get("types").is_some_and(|types| !types.is_empty()) {
            plugins.sinks = sinks.list("types", Node::name)?.into_iter().filter_map(Sink::named).collect();
        }
        plugins.profiled = top.read("profiled", Node::boolean)?.unwrap_or(false);
        if let Some(node) = top.get("num_threads").filter(|_| plugins.profiled)
            && node.integer::<u64>()? != 1
        {
            return Err(node.problem("must be 1 for `profiled`", "set it to 1, or remove `profiled`"));
        }
        Ok(plugins)
    }

    pub(crate) fn list_to_json(&self) -> Value {
        json!(self.list)
    }

    pub(crate) fn sinks_to_json(&self) -> Value {
        let types: Vec<_> = self.sinks.iter().map(|&sink| SINK_NAMES[sink as usize]).collect();
        let [dir, findings] = [&self.sink_dir, &self.findings_file]
            .map(|path| path.as_ref().map(|path| path.to_string_lossy()));
        json!({"types": types, "dir": dir, "findings": findings})
    }

    /// Applies the variables of early versions of AMD's rocjitsu. The library looks at them again, for those
    /// that a descendant was given, and announces only what is new.
    pub fn apply_variables(
        &mut self,
        environment: Environment,
        is_launcher: bool,
    ) -> std::result::Result<(), ConfigError> {
        for (switch, name, what) in SWITCHES {
            let is_on = variable(environment, switch).is_some_and(|value| value == "1");
            if is_on && (is_launcher || !self.list.contains_key(name)) {
                self.list.entry(name.to_owned()).or_default();
                let _ = writeln!(std::io::stderr(), "[rocjitsu] {what} enabled ({switch})");
            }
        }
        self.findings_file = variable(environment, crate::handoff::FINDINGS_FILE).map(Into::into);
        self.profiled |= environment("RJ_USE_PROFILED_EXECUTION_PLUGIN_GROUP").is_some();
        self.sink_dir = self.sink_dir.take().or_else(|| variable(environment, "RJ_SINK_DIR").map(Into::into));
        if let Some(names) = variable(environment, "RJ_SINKS") {
            let sink = |name: &str| {
                Sink::named(name).ok_or_else(|| ConfigError::Unavailable {
                    message: format!("RJ_SINKS names `{name}`, which is not a sink"),
                    help: suggest(name, &SINK_NAMES),
                })
            };
            self.sinks = names
                .to_string_lossy()
                .split(',')
                .map(str::trim)
                .map(sink)
                .collect::<std::result::Result<_, _>>()?;
        }
        Ok(())
    }
}
