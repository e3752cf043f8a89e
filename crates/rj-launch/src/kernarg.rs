//! Lays out a kernel's arguments: the caller's, and the hidden ones that a runtime adds.

use rj_code::{Argument as Parameter, KernelMetadata};

use crate::error::refuse;
use crate::{LoadedKernel, Result};

/// Far more than any runtime allows.
const MAX_KERNARG_BYTES: u64 = 1 << 20;

/// Hidden pointers to what only a real runtime has, with the code that uses each.
const SERVICES: [(&str, &str); 6] = [
    ("hidden_hostcall_buffer", "printf, assert or malloc"),
    ("hidden_printf_buffer", "printf"),
    ("hidden_heap_v1", "malloc"),
    ("hidden_multigrid_sync_arg", "a grid-wide barrier"),
    ("hidden_default_queue", "device-side enqueue"),
    ("hidden_completion_action", "device-side enqueue"),
];
/// Unoptimised kernels ask for all of those and use none. So each gets 4 GiB of unmapped addresses from
/// here on, and a fault there says which was wanted.
const FIRST_SERVICE: u64 = 0x0f00_0000_0000;

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// In workgroups.
    pub grid: [u32; 3],
    /// In work-items.
    pub block: [u32; 3],
    pub dynamic_lds_bytes: u32,
    /// Per lane, for a kernel whose stack has no fixed size.
    pub stack_bytes: u32,
}

impl Geometry {
    /// HIP's default.
    pub const STACK_BYTES: u32 = 1024;

    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, dynamic_lds_bytes: 0, stack_bytes: Self::STACK_BYTES }
    }

    pub(crate) fn dimensions(&self) -> u16 {
        (1..3).rfind(|&axis| self.grid[axis] > 1 || self.block[axis] > 1).map_or(1, |axis| axis as u16 + 1)
    }
}

/// What a caller passes for one parameter.
#[derive(Clone, Debug)]
pub enum Value {
    Bytes(Vec<u8>),
    /// For OpenCL's `local` pointers: how many bytes to set aside.
    Lds(u32),
}

pub(crate) struct Kernarg {
    pub bytes: Vec<u8>,
    /// All the LDS that a workgroup needs.
    pub lds_bytes: u32,
}

impl Kernarg {
    pub fn new(kernel: &LoadedKernel, geometry: &Geometry, values: &[Value], queue: u64) -> Result<Self> {
        let static_lds = kernel.descriptor.group_segment_size();
        let lds_bytes = static_lds.saturating_add(geometry.dynamic_lds_bytes);
        let Some(metadata) = &kernel.metadata else { return Self::undescribed(kernel, values, lds_bytes) };
        let parameters: Vec<_> = kernel.parameters().collect();
        if parameters.len() != values.len() {
            let list: String = parameters
                .iter()
                .zip(1..)
                .map(|(p, number)| format!("\n  {number}: {}", describe(p)))
                .collect();
            refuse!("{kernel} takes {} arguments, and got {}{list}", parameters.len(), values.len());
        }

        let mut kernarg = Self { bytes: vec![0; size(metadata)?], lds_bytes };
        for ((parameter, value), number) in parameters.into_iter().zip(values).zip(1..) {
            let wrong = |what: &str| {
                refuse!("argument {number} of {kernel} is {}, and got {what}", describe(parameter))
            };
            match (parameter.kind.as_str(), value) {
                ("by_value" | "global_buffer", Value::Bytes(bytes))
                    if bytes.len() == parameter.size as usize =>
                {
                    kernarg.put(parameter, bytes);
                }
                ("dynamic_shared_pointer", Value::Lds(bytes)) => {
                    let alignment = parameter.pointee_alignment.unwrap_or(1);
                    let offset = kernarg.lds_bytes.checked_next_multiple_of(alignment).unwrap_or(u32::MAX);
                    kernarg.put(parameter, &offset.to_le_bytes());
                    kernarg.lds_bytes = offset.saturating_add(*bytes);
                }
                (_, Value::Bytes(bytes)) => return wrong(&format!("{} bytes", bytes.len())),
                (_, Value::Lds(_)) => return wrong("an lds: argument"),
            }
        }
        for parameter in metadata.arguments.iter().filter(|parameter| parameter.is_hidden()) {
            let Some(value) = hidden(&parameter.kind, geometry, kernarg.lds_bytes - static_lds, queue) else {
                refuse!(
                    "{kernel} has a `{}` argument, which is not supported",
                    parameter.kind.escape_debug()
                );
            };
            kernarg.put(parameter, &value.to_le_bytes());
        }
        Ok(kernarg)
    }

    /// Without metadata, the arguments are taken to form a C struct.
    fn undescribed(kernel: &LoadedKernel, values: &[Value], lds_bytes: u32) -> Result<Self> {
        let fields = values.iter().map(|value| match value {
            Value::Bytes(bytes) => Ok(bytes.clone()),
            Value::Lds(_) => refuse!("{kernel} has no metadata, so pass an LDS offset as u32, with --lds"),
        });
        Ok(Self { bytes: pack(&fields.collect::<Result<Vec<_>>>()?), lds_bytes })
    }

    fn put(&mut self, parameter: &Parameter, bytes: &[u8]) {
        let size = bytes.len().min(parameter.size as usize);
        self.bytes[parameter.offset as usize..][..size].copy_from_slice(&bytes[..size]);
    }
}

/// Hand-written metadata sometimes understates it.
fn size(metadata: &KernelMetadata) -> Result<usize> {
    let ends =
        metadata.arguments.iter().map(|parameter| u64::from(parameter.offset) + u64::from(parameter.size));
    match ends.fold(metadata.kernarg_size.into(), u64::max) {
        size @ ..=MAX_KERNARG_BYTES => Ok(size as usize),
        size => {
            Err(rj_code::Error::TooLarge { what: "the list of arguments", size, limit: MAX_KERNARG_BYTES }
                .into())
        }
    }
}

/// Lays fields out as C does, each aligned to the largest power of two that divides its size.
pub(crate) fn pack(fields: &[Vec<u8>]) -> Vec<u8> {
    let alignment = |field: &Vec<u8>| 1 << field.len().trailing_zeros().min(4);
    let mut bytes = Vec::new();
    for field in fields {
        bytes.resize(bytes.len().next_multiple_of(alignment(field)), 0);
        bytes.extend(field);
    }
    bytes.resize(bytes.len().next_multiple_of(fields.iter().map(alignment).max().unwrap_or(1)), 0);
    bytes
}

fn describe(parameter: &Parameter) -> String {
    let what = match parameter.kind.as_str() {
        "by_value" => format!("a value of {} bytes", parameter.size),
        "global_buffer" => "a pointer".into(),
        "dynamic_shared_pointer" => "a pointer to LDS".into(),
        other => format!("of the unsupported kind `{}`", other.escape_debug()),
    };
    let names: Vec<_> =
        [&parameter.type_name, &parameter.name].into_iter().flatten().map(String::as_str).collect();
    if names.is_empty() { what } else { format!("{what} ({})", names.join(" ").escape_debug()) }
}

fn hidden(kind: &str, geometry: &Geometry, dynamic_lds_bytes: u32, queue: u64) -> Option<u64> {
    let (stem, axis) = match kind.rsplit_once('_')? {
        (stem, "x") => (stem, 0),
        (stem, "y") => (stem, 1),
        (stem, "z") => (stem, 2),
        _ => (kind, 0),
    };
    Some(match stem {
        "hidden_block_count" => geometry.grid[axis].into(),
        "hidden_group_size" => geometry.block[axis].into(),
        "hidden_remainder" | "hidden_global_offset" | "hidden_none" => 0,
        "hidden_grid_dims" => geometry.dimensions().into(),
        "hidden_dynamic_lds_size" => dynamic_lds_bytes.into(),
        "hidden_private_base" => rj_exec::SCRATCH_APERTURE >> 32,
        "hidden_shared_base" => rj_exec::LDS_APERTURE >> 32,
        "hidden_queue_ptr" => queue,
        _ => FIRST_SERVICE + ((SERVICES.iter().position(|service| service.0 == kind)? as u64) << 32),
    })
}

/// What a kernel was trying to use, if it faulted at an address that stands for a runtime's service.
pub(crate) fn service_at(address: u64) -> Option<&'static str> {
    Some(SERVICES.get((address.checked_sub(FIRST_SERVICE)? >> 32) as usize)?.1)
}
