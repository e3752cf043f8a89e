//! The GPU's view of memory: regions of addresses, each backed by host memory.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

/// What the GPU may do in a region, besides reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permissions {
    pub write: bool,
    pub execute: bool,
}

/// A range of GPU addresses that is contiguous in host memory.
#[derive(Clone)]
pub struct Region {
    start: u64,
    len: u64,
    host: usize,
    permissions: Permissions,
    _owner: Arc<dyn Any + Send + Sync>,
}

impl Region {
    /// # Safety
    /// While `owner` lives, `host` must stay valid for reads of `len` bytes, and for writes if
    /// `permissions` allows them. No Rust reference may point into that memory.
    pub unsafe fn new(
        start: u64,
        len: u64,
        host: *mut u8,
        permissions: Permissions,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        Self { start, len, host: host.expose_provenance(), permissions, _owner: owner }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.start + self.len
    }

    pub fn permissions(&self) -> Permissions {
        self.permissions
    }

    /// The host address of `len` bytes at `address`, if the region holds them all.
    #[inline]
    pub fn host(&self, address: u64, len: u64) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.len && len <= self.len - offset)
            .then(|| std::ptr::with_exposed_provenance_mut(self.host + offset as usize))
    }
}

/// The mappings of one GPU address space.
pub trait AddressSpace: Send + Sync {
    /// The region that holds `address`. A worker keeps the answer until the end of its slice.
    fn region(&self, address: u64) -> Option<Region>;

    /// A wave has interrupted the host, with `id` in M0.
    fn interrupt(&self, _id: u32) {}

    /// Whether accesses may be replayed, which gives code more hazards to avoid.
    fn has_xnack(&self) -> bool {
        false
    }

    /// Whether a driver is present, and knows of no code object that holds this address.
    fn is_outside_code_objects(&self, _address: u64) -> bool {
        false
    }

    /// The global wave sync unit that the driver has given to this address space.
    fn gws(&self) -> Option<&crate::Gws> {
        None
    }
}
