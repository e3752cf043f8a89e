//! A kernel that is ready to launch, and the shapes that it allows.

use std::fmt;

use rj_code::{CodeObject, KernelDescriptor, KernelMetadata};
use rj_guest::{Manifest, Needs};

use crate::error::refuse;
use crate::{Geometry, Result};

const MAX_WORKGROUP_SIZE: u32 = 1024;

/// A kernel in a [`Session`](crate::Session)'s memory. It displays as its demangled name.
#[derive(Clone, Debug)]
pub struct LoadedKernel {
    pub name: String,
    pub descriptor: KernelDescriptor,
    pub metadata: Option<KernelMetadata>,
    pub(crate) descriptor_address: u64,
    /// If it is a translation.
    pub(crate) needs: Option<Needs>,
}

impl LoadedKernel {
    pub(crate) fn all_in(object: &CodeObject, base: u64) -> Result<Vec<Self>> {
        let metadata = object.metadata()?;
        let mut needs = Manifest::read(object)?.into_iter().flat_map(|found| found.kernels);
        let kernels = object.kernels.iter().map(|kernel| Self {
            name: kernel.name.to_owned(),
            descriptor: kernel.descriptor,
            metadata: metadata.as_ref().and_then(|metadata| metadata.kernel(kernel.name)).cloned(),
            descriptor_address: base.wrapping_add(kernel.descriptor_symbol.address),
            needs: needs.next(),
        });
        Ok(kernels.collect())
    }

    /// The arguments that a caller passes.
    pub fn parameters(&self) -> impl Iterator<Item = &rj_code::Argument> {
        self.metadata.iter().flat_map(|metadata| &metadata.arguments).filter(|argument| !argument.is_hidden())
    }

    pub(crate) fn kind(&self) -> Option<&str> {
        self.metadata.as_ref()?.kind.as_deref()
    }

    /// The grid in work-items, if the kernel can run in this shape.
    pub(crate) fn check(&self, geometry: &Geometry) -> Result<[u32; 3]> {
        let Geometry { grid, block, .. } = *geometry;
        let limit = self.metadata.as_ref().and_then(|metadata| metadata.max_workgroup_size);
        let limit = limit.unwrap_or(MAX_WORKGROUP_SIZE).min(MAX_WORKGROUP_SIZE);
        let required = self.metadata.as_ref().and_then(|metadata| metadata.required_workgroup_size);
        if grid.contains(&0) || block.contains(&0) {
            refuse!("each side of the grid and of the block must be at least 1");
        } else if block.into_iter().fold(1, u32::saturating_mul) > limit {
            refuse!("a block of {block:?} is too large: {self} allows {limit} work-items");
        } else if let Some(required) =
            required.filter(|required| *required != block && !required.contains(&0))
        {
            refuse!("{self} requires a block of {required:?}, not {block:?}");
        }
        match [0, 1, 2].map(|axis| grid[axis].checked_mul(block[axis])) {
            [Some(x), Some(y), Some(z)] => Ok([x, y, z]),
            _ => refuse!("a grid of {grid:?} blocks has more than {} work-items on one side", u32::MAX),
        }
    }
}

impl fmt::Display for LoadedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&rj_code::demangle(&self.name))
    }
}
