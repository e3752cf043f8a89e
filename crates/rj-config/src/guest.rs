//! The `dbt_guest` object: the GPU that a program is shown, while its code is translated for another.

use std::path::Path;

use rj_files::json::{Fields, Node, Result};
use rj_isa::Target;

use crate::reader::target_named;
use crate::{Config, Device, builtin, file};

pub(crate) const BACKENDS: [&str; 2] = ["hardware", "simulator"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guest {
    pub device: Device,
    /// The host is a real GPU with the target of [`Config::device`], and nothing is simulated.
    pub is_on_hardware: bool,
    /// The driver's id of the one GPU to use. `None` means all that have the host's target.
    pub host_gpu_id: Option<u32>,
    pub log_level: Option<u8>,
}

/// A `dbt_guest` that is enabled.
pub(crate) struct Section<'a> {
    fields: Fields<'a>,
}

impl Guest {
    /// The target's built-in device, on a simulated host.
    pub fn for_target(target: Target) -> Self {
        let device = builtin::for_target(target).device;
        Self { device, is_on_hardware: false, host_gpu_id: None, log_level: None }
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        serde_json::json!({
            "guest_isa": self.device.target.name(),
            "guest_device": self.device.to_json(),
            "execution_backend": BACKENDS[usize::from(!self.is_on_hardware)],
            "host_gpu_id": self.host_gpu_id,
            "log_level": self.log_level,
        })
    }
}

impl<'a> Section<'a> {
    pub fn find(top: Fields<'a>) -> Result<Option<Self>> {
        let Some(node) = top.get("dbt_guest").filter(|node| !node.is_empty()) else { return Ok(None) };
        let fields = node.fields()?;
        let is_enabled = fields.read("enabled", Node::boolean)?.unwrap_or(true);
        Ok(is_enabled.then_some(Self { fields }))
    }

    pub fn host_isa(&self) -> Option<Node<'a>> {
        self.fields.get("host_isa")
    }

    /// What `simulator_config` names. `folder` holds the file that is being read, unless that is itself a host's.
    pub fn host_config(&self, folder: Option<&Path>) -> Result<Option<Config>> {
        let Some(folder) = folder else {
            return Err(self
                .fields
                .node
                .problem("is in a `simulator_config`", "a host cannot have a guest of its own"));
        };
        let Some(node) = self.fields.get("simulator_config") else { return Ok(None) };
        let config = file::load_host(folder, node.string()?.as_ref()).map_err(|error| {
            node.problem(format_args!("cannot be used: {error}"), "its path starts from this file's folder")
        })?;
        match self.host_isa() {
            Some(isa) if target_named(isa)? != config.device.target => Err(isa.problem(
                format_args!("is not {}, which `simulator_config` simulates", config.device.target),
                "make the two agree, or remove one",
            )),
            _ => Ok(Some(config)),
        }
    }

    /// The short form, which has a `target`, is always about a simulated host.
    pub fn guest(&self, is_short_form: bool) -> Result<Guest> {
        let fields = self.fields;
        let mut guest = Guest::for_target(target_named(fields.require("guest_isa")?)?);
        let figures = fields.object("guest_device")?;
        guest.device.read(figures)?;
        guest.device.derive();
        guest.device.check(figures)?;
        let backend = fields.read("execution_backend", Node::name)?;
        guest.is_on_hardware = backend.map_or(!is_short_form, |name| name == BACKENDS[0]);
        guest.host_gpu_id = fields.read("host_gpu_id", Node::integer)?.filter(|&id| id != 0);
        guest.log_level = fields.read("log_level", Node::integer)?;
        if let [Some(from), Some(to)] = ["guest_revision", "host_revision"].map(|key| fields.get(key))
            && from.string()? != to.string()?
        {
            let complaint = "asks for translation between revisions, which this version does not have";
            return Err(to.problem(complaint, "make it the same as `guest_revision`"));
        }
        Ok(guest)
    }
}
