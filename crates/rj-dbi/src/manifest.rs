//! The section in which a patched file describes its own data, so that any loader can read it back.

use rj_code::CodeObject;
use rj_isa::WaveSize;
use rj_rewrite::{Outcome, Record, Status};
use serde::{Deserialize, Serialize};

use crate::Site;

pub(crate) const SECTION: &str = ".rocjitsu.tools";

#[derive(Serialize, Deserialize)]
struct Function {
    name: String,
    address: u64,
    kernels: Vec<usize>,
    /// For each record: its tool, address, offset, size and tag.
    records: Vec<[u32; 5]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub tools: Vec<String>,
    functions: Vec<Function>,
}

impl Manifest {
    pub fn new(tools: Vec<String>, outcomes: &[Outcome]) -> Self {
        let mut functions = Vec::new();
        for outcome in outcomes {
            let Status::Rewritten(records) = &outcome.status else { continue };
            for records in records.chunk_by(|a, b| a.routine == b.routine) {
                let routine = &outcome.routines[records[0].routine];
                let row = |record: &Record| {
                    [
                        record.pass as u32,
                        record.address as u32,
                        record.data.offset,
                        record.data.size,
                        record.tag,
                    ]
                };
                functions.push(Function {
                    name: routine.name.clone(),
                    address: routine.address,
                    kernels: routine.kernels.iter().map(|&place| outcome.kernels[place]).collect(),
                    records: records.iter().map(row).collect(),
                });
            }
        }
        Self { tools, functions }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it has only text and numbers")
    }

    pub fn read(object: &CodeObject) -> Option<serde_json::Result<Self>> {
        Some(serde_json::from_slice(object.section(SECTION)?.bytes))
    }

    /// Gives `read` the sites of each tool in turn. Records that do not fit the object or its data are left out.
    pub fn for_each_tool(&self, object: &CodeObject, data: &[u8], mut read: impl FnMut(&str, &[Site])) {
        let lines = object.source_lines();
        for (place, tool) in (0..).zip(&self.tools) {
            let mut sites = Vec::new();
            for function in self
                .functions
                .iter()
                .filter(|function| function.kernels.iter().all(|&kernel| kernel < object.kernels.len()))
            {
                let descriptor = function.kernels.first().map(|&kernel| object.kernels[kernel].descriptor);
                let wave = descriptor
                    .zip(object.target_id.target())
                    .map_or(WaveSize::Wave64, |(descriptor, target)| descriptor.wave_size(target));
                sites.extend(function.records.iter().filter(|row| row[0] == place).filter_map(
                    |&[_, address, offset, size, tag]| {
                        Some(Site {
                            object,
                            lines: lines.as_ref(),
                            function: &function.name,
                            kernels: &function.kernels,
                            address: address.into(),
                            offset: u64::from(address).wrapping_sub(function.address) as i64,
                            wave,
                            tag,
                            data: data.get(offset as usize..)?.get(..size as usize)?,
                        })
                    },
                ));
            }
            read(tool, &sites);
        }
    }
}
