//! A file's targets, kernels and their resources, as text or JSON.

use std::collections::HashMap;
use std::fmt;

use rj_code::{CodeObject, Kernel, KernelMetadata, TargetId};
use serde::Serialize;

use crate::{Error, Result, Selection};

#[derive(Debug, Serialize)]
pub struct Summary {
    targets: Vec<String>,
    code_objects: Vec<ObjectSummary>,
    #[serde(skip)]
    shows_arguments: bool,
}

#[derive(Debug, Serialize)]
struct ObjectSummary {
    target: String,
    version: u32,
    bytes: usize,
    compressed: bool,
    kernels: Vec<KernelSummary>,
}

#[derive(Debug, Serialize)]
struct KernelSummary {
    name: String,
    demangled: String,
    address: u64,
    code_bytes: u64,
    wave_size: Option<usize>,
    /// The metadata's counts of registers in use.
    vgprs: Option<u32>,
    agprs: Option<u32>,
    sgprs: Option<u32>,
    /// What the descriptor makes the hardware set aside.
    allocated_vgprs: Option<u32>,
    vgpr_spills: Option<u32>,
    sgpr_spills: Option<u32>,
    lds_bytes: u32,
    scratch_bytes: u32,
    dynamic_stack: bool,
    kernarg_bytes: u32,
    max_workgroup_size: Option<u32>,
    arguments: Vec<ArgumentSummary>,
}

#[derive(Debug, Serialize)]
struct ArgumentSummary {
    name: Option<String>,
    #[serde(rename = "type")]
    type_name: Option<String>,
    kind: String,
    offset: u32,
    size: u32,
}

impl Summary {
    /// Holds one bundle in memory at a time.
    pub fn new(file: &[u8], selection: &Selection) -> Result<Self> {
        let targets = selection.targets(file)?.iter().map(TargetId::to_string).collect();
        let mut code_objects = Vec::new();
        for bundle in rj_code::bundles(file)? {
            for entry in bundle.extract(|id| selection.has_target(id))? {
                let object = CodeObject::parse(&entry.bytes)?;
                let described = object.metadata()?.map_or_else(Vec::new, |metadata| metadata.kernels);
                let described: HashMap<&str, _> =
                    described.iter().map(|kernel| (&*kernel.symbol, kernel)).collect();
                let kernels = object.kernels.iter().filter(|kernel| selection.has_function(kernel.name));
                let kernels = kernels.map(|kernel| {
                    KernelSummary::new(&object, kernel, described.get(kernel.descriptor_symbol.name).copied())
                });
                code_objects.push(ObjectSummary {
                    target: object.target_id.to_string(),
                    version: object.version,
                    bytes: entry.bytes.len(),
                    compressed: bundle.is_compressed(),
                    kernels: kernels.collect(),
                });
            }
        }
        if let Some(function) = &selection.function {
            code_objects.retain(|object| !object.kernels.is_empty());
            if code_objects.is_empty() {
                return Err(Error::NoSuchFunction(function.clone()));
            }
        }
        Ok(Self { targets, code_objects, shows_arguments: selection.function.is_some() })
    }

    /// The targets alone, which needs no code to be decompressed.
    pub fn targets(file: &[u8], selection: &Selection) -> Result<Vec<String>> {
        Ok(selection.targets(file)?.iter().map(TargetId::to_string).collect())
    }
}

impl KernelSummary {
    fn new(object: &CodeObject, kernel: &Kernel, metadata: Option<&KernelMetadata>) -> Self {
        let (descriptor, target) = (kernel.descriptor, object.target_id.target());
        let code = object.function_extent(kernel.section, kernel.entry);
        let arguments =
            metadata.iter().flat_map(|metadata| &metadata.arguments).map(|argument| ArgumentSummary {
                name: argument.name.clone(),
                type_name: argument.type_name.clone(),
                kind: argument.kind.clone(),
                offset: argument.offset,
                size: argument.size,
            });
        Self {
            name: kernel.name.to_owned(),
            demangled: rj_code::demangle(kernel.name),
            address: kernel.entry,
            code_bytes: code.end - code.start,
            wave_size: target.map(|target| descriptor.wave_size(target).lanes()),
            vgprs: metadata.and_then(|metadata| metadata.vgpr_count),
            agprs: metadata.and_then(|metadata| metadata.agpr_count),
            sgprs: metadata.and_then(|metadata| metadata.sgpr_count),
            allocated_vgprs: target.map(|target| descriptor.vgpr_count(target)),
            vgpr_spills: metadata.and_then(|metadata| metadata.vgpr_spill_count),
            sgpr_spills: metadata.and_then(|metadata| metadata.sgpr_spill_count),
            lds_bytes: descriptor.group_segment_size(),
            scratch_bytes: descriptor.private_segment_size(),
            dynamic_stack: descriptor.uses_dynamic_stack(),
            kernarg_bytes: metadata.map_or(descriptor.kernarg_size(), |metadata| metadata.kernarg_size),
            max_workgroup_size: metadata.and_then(|metadata| metadata.max_workgroup_size),
            arguments: arguments.collect(),
        }
    }

    /// In the order of [`COLUMNS`].
    fn cells(&self) -> [String; COLUMNS.len()] {
        let cell = |number: Option<u32>| number.map_or_else(|| "-".into(), |number| number.to_string());
        [
            cell(self.wave_size.map(|lanes| lanes as u32)),
            cell(self.vgprs.or(self.allocated_vgprs)),
            cell(self.agprs),
            cell(self.sgprs),
            cell(self.vgpr_spills.map(|spills| spills.saturating_add(self.sgpr_spills.unwrap_or(0)))),
            self.lds_bytes.to_string(),
            format!("{}{}", self.scratch_bytes, if self.dynamic_stack { "+" } else { "" }),
            self.kernarg_bytes.to_string(),
            self.code_bytes.to_string(),
        ]
    }
}

const COLUMNS: [&str; 9] = ["wave", "vgprs", "agprs", "sgprs", "spills", "lds", "scratch", "kernarg", "code"];

fn write_row(f: &mut fmt::Formatter<'_>, cells: &[impl fmt::Display], name: &str) -> fmt::Result {
    cells.iter().try_for_each(|cell| write!(f, " {cell:>7}"))?;
    writeln!(f, "  {name}")
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "targets: {}", self.targets.join(", "))?;
        for ObjectSummary { target, version, bytes, compressed, kernels } in &self.code_objects {
            let stored = if *compressed { " when decompressed" } else { "" };
            writeln!(f, "\n{target}: code object version {version}, {bytes} bytes{stored}")?;
            if kernels.is_empty() {
                writeln!(f, "    no kernels")?;
                continue;
            }
            write_row(f, &COLUMNS, "kernel")?;
            for kernel in kernels {
                write_row(f, &kernel.cells(), &kernel.demangled)?;
                if self.shows_arguments {
                    writeln!(f, "  offset    size  argument")?;
                    kernel.arguments.iter().try_for_each(|argument| writeln!(f, "{argument}"))?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for ArgumentSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>8}{:>8}  {}", self.offset, self.size, self.kind.escape_debug())?;
        [&self.type_name, &self.name]
            .into_iter()
            .flatten()
            .try_for_each(|word| write!(f, " {}", word.escape_debug()))
    }
}
