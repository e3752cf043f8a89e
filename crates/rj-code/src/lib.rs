//! AMDGPU code objects: offload bundles, ELF, kernel descriptors, metadata and debug lines.

mod descriptor;

pub use descriptor::{DescriptorField, InitialSgpr, KernelDescriptor};
