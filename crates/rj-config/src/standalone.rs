//! The keys for a run with no runtime, which the launcher leaves unused.

use std::path::{Path, PathBuf};

use rj_files::Text;
use rj_files::json::{self, Node, Result};

use crate::keys::{CONFIG, MOST_VGPRS, RISC_V};
use crate::{Config, ConfigError, file, reader};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standalone {
    /// `None` stands for a RISC-V hart.
    pub gpu: Option<Config>,
    pub max_ticks: Option<u64>,
    pub programs: Vec<Program>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub binary_path: PathBuf,
    pub base_addr: u64,
    pub dispatches: Vec<ProgramDispatch>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProgramDispatch {
    pub kernel_entry_pc: u64,
    pub workgroup_count: u32,
    pub wfs_per_workgroup: u32,
    pub vgprs_per_wf: u32,
}

impl Standalone {
    /// As [`Config::load`]. Programs' paths count from the file's folder.
    pub fn load(path: &Path) -> std::result::Result<Self, ConfigError> {
        match file::read(path) {
            Ok(text) => Self::parse(path.parent().unwrap_or(path), &text),
            Err(_) => Ok(Self { gpu: Some(Config::load(path)?), max_ticks: None, programs: Vec::new() }),
        }
    }

    pub fn from_json(text: &str) -> std::result::Result<Self, ConfigError> {
        Self::parse(Path::new(""), &Text::new("config", text))
    }

    fn parse(folder: &Path, text: &Text) -> std::result::Result<Self, ConfigError> {
        Ok(json::read(text, &CONFIG, |top| {
            let vm = top.object("vm")?;
            let is_hart =
                [top.read("target", Node::name)?, vm.read("arch", Node::name)?].contains(&Some(RISC_V));
            Ok(Self {
                gpu: (!is_hart).then(|| reader::read(top, Some(folder))).transpose()?,
                max_ticks: top.read("max_ticks", Node::integer)?.filter(|&limit| limit > 0),
                programs: vm.list("programs", |node| program(node, folder))?,
            })
        })?)
    }
}

fn program(node: Node, folder: &Path) -> Result<Program> {
    let fields = node.fields()?;
    let binary_path = folder.join(fields.require("binary_path")?.string()?);
    let base_addr = fields.read("base_addr", Node::integer)?.unwrap_or(0);
    let dispatch = |node: Node| {
        let fields = node.fields()?;
        Ok(ProgramDispatch {
            kernel_entry_pc: fields.read("kernel_entry_pc", Node::integer)?.unwrap_or(base_addr),
            workgroup_count: fields.read("workgroup_count", Node::integer)?.unwrap_or(1),
            wfs_per_workgroup: fields.read("wfs_per_workgroup", Node::integer)?.unwrap_or(1),
            vgprs_per_wf: fields.read("vgprs_per_wf", Node::integer)?.unwrap_or(MOST_VGPRS),
        })
    };
    Ok(Program { binary_path, base_addr, dispatches: fields.list("dispatches", dispatch)? })
}
