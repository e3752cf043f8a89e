//! Counts the parts in the long form's `topology` tree.

use rj_files::json::{Fields, Node, Result};

use crate::Device;

/// The most instances that one node may stand for, its parents' repeats included.
const MAX_INSTANCES: u32 = 1 << 16;

/// How many of each part the tree builds in all.
#[derive(Default)]
pub(crate) struct Census {
    dies: u32,
    engines: u32,
    compute_units: u32,
}

impl Census {
    /// The links carry nothing in a functional run, so they are not read.
    pub fn of(topology: Fields) -> Result<Option<Self>> {
        let Some(root) = topology.get("root") else { return Ok(None) };
        let mut census = Self::default();
        census.visit(root, 1)?;
        Ok(Some(census))
    }

    fn visit(&mut self, node: Node, parents: u32) -> Result<()> {
        let fields = node.fields()?;
        let count = match fields.get("name") {
            Some(name) => instances(name, parents)?,
            None => parents,
        };
        match fields.require("type")?.name()? {
            "xcd" => self.dies = self.dies.saturating_add(count),
            "shader_engine" => self.engines = self.engines.saturating_add(count),
            "compute_unit" => self.compute_units = self.compute_units.saturating_add(count),
            _ => {}
        }
        if self.dies > 64 {
            return Err(node.problem("builds more than 64 dies", "use a smaller range in its name"));
        }
        fields.list("children", |child| self.visit(child, count)).map(drop)
    }

    /// The tree decides the number of dies. The rest only fills gaps, as old files disagree with their tree.
    pub fn shape(&self, device: &mut Device) {
        device.num_xcc = self.dies.max(1);
        if device.num_shader_engines == 0 {
            device.num_shader_engines = (self.engines / device.num_xcc).min(64);
        }
        if device.num_cu_per_sh == 0 {
            let per_engine = self.compute_units / self.engines.max(device.num_xcc);
            device.num_cu_per_sh = (per_engine / device.num_shader_arrays_per_engine).min(256);
        }
    }
}

/// `cu[2:6]` stands for four instances in each parent, and a plain name for one.
fn instances(name: Node, parents: u32) -> Result<u32> {
    let Some((_, range)) = name.string()?.split_once('[') else { return Ok(parents) };
    let count = || {
        let (start, end) = range.strip_suffix(']')?.split_once(':')?;
        let each = end.trim().parse::<u32>().ok()?.checked_sub(start.trim().parse().ok()?)?;
        each.checked_mul(parents).filter(|count| (1..=MAX_INSTANCES).contains(count))
    };
    let help =
        format!("write name[START:END], with START below END and at most {MAX_INSTANCES} parts in all");
    count().ok_or_else(|| name.problem("has a bad range", help))
}
