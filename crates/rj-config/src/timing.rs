//! Whether time is simulated, and where profiles and the trace go.

use std::path::PathBuf;

use rj_files::json::{Fields, Node, Result};
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    pub clocked: bool,
    /// The files of the kernel profile, which needs clocked mode.
    pub profiles: Vec<PathBuf>,
    pub trace: Option<PathBuf>,
}

fn path(node: Node) -> Result<PathBuf> {
    match node.string()? {
        "" => Err(node.problem("is empty", "give the name of a file")),
        path => Ok(path.into()),
    }
}

impl Timing {
    pub(crate) fn read(top: Fields) -> Result<Self> {
        let profiles = match top.get("kernel_profile") {
            Some(node) if node.is_string() => vec![path(node)?],
            _ => top.list("kernel_profile", path)?,
        };
        // As in AMD's rocjitsu, any other word means functional.
        let clocked = match top.get("exec_mode") {
            None => !profiles.is_empty(),
            Some(node) if node.string()?.trim().eq_ignore_ascii_case("clocked") => true,
            Some(_) if profiles.is_empty() => false,
            Some(node) => return Err(node.problem("rules out `kernel_profile`", r#"use "clocked""#)),
        };
        Ok(Self { clocked, profiles, trace: top.read("trace", path)? })
    }

    pub(crate) fn mode_to_json(&self) -> Value {
        json!(self.clocked.then_some("clocked"))
    }

    pub(crate) fn profiles_to_json(&self) -> Value {
        self.profiles.iter().map(|path| path.to_string_lossy()).collect()
    }

    pub(crate) fn trace_to_json(&self) -> Value {
        json!(self.trace.as_ref().map(|path| path.to_string_lossy()))
    }
}
