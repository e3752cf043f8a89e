//! AMDGPU code objects: offload bundles, ELF, kernel descriptors, metadata and debug lines.
//!
//! [`bundles`] finds the GPU code in a file, and [`CodeObject`] reads one piece of it. Nothing in a file
//! is trusted: bad input gives an [`Error`], and memory grows only with data that is really there.

mod bundle;
mod descriptor;
mod elf;
mod error;
mod mapped_file;
mod metadata;
mod names;
mod origins;
mod packet;
mod source;
mod target_id;
mod translated;

pub use bundle::{Bundle, BundleEntry, MAX_CODE_OBJECT_BYTES, bundles, targets};
pub use descriptor::{DescriptorField, InitialSgpr, KernelDescriptor};
pub use elf::{
    Binding, CodeObject, Kernel, Relocation, RelocationKind, Section, SectionKind, Segment, Symbol,
    SymbolKind, Visibility,
};
pub use error::{Error, Result};
pub use mapped_file::MappedFile;
pub use metadata::{Argument, KernelMetadata, Metadata};
pub use names::{demangle, is_called, short_name};
pub use origins::Origin;
pub use packet::DispatchPacket;
pub use rmpv::Value as MetadataValue;
pub use source::{CodeLocation, SourceFrame, SourceLines};
pub use target_id::TargetId;
pub use translated::{GUEST_SECTION, Untranslatable};
