//! The packet with which a runtime launches a kernel, and from which the kernel reads its sizes.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// HSA's `hsa_kernel_dispatch_packet_t`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(64))]
pub struct DispatchPacket {
    /// [`Self::KIND`], unless these bytes are another kind of packet.
    pub kind: u8,
    pub flags: u8,
    /// The number of dimensions, in the low two bits.
    pub setup: u16,
    pub workgroup: [u16; 3],
    pub reserved: u16,
    /// In work-items.
    pub grid: [u32; 3],
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    /// HSA reserves it. For a translated kernel it may point to the packet as the program wrote it.
    pub guest_packet: u64,
    pub completion_signal: u64,
}

impl DispatchPacket {
    pub const KIND: u8 = 2;
    pub const SIZE: usize = size_of::<Self>();
}
