//! What the driver knows of each chip, beyond the figures of a config.

use rj_config::Device;
use rj_isa::{Generation, Target};

/// amdgpu's `AMDGPU_FAMILY_*`.
pub(crate) fn family(device: &Device) -> u32 {
    match (device.family_id, device.target.generation()) {
        (0, Generation::Gfx9) => 141,
        (0, Generation::Gfx10) => 143,
        (0, Generation::Gfx11) => 145,
        (0, Generation::Gfx12) => 152,
        (family, _) => family,
    }
}

/// The `GB_ADDR_CONFIG` register, from which the runtime works out the layout of images.
pub(crate) fn address_config(target: Target) -> u32 {
    match target.generation() {
        Generation::Gfx9 => 0x2a11_4042,
        Generation::Gfx10 => 0x0000_0044,
        Generation::Gfx11 => 0x0000_0545,
        Generation::Gfx12 => 0x0820_0545,
    }
}

/// The versions of the graphics core, the copy engine and the bus interface.
pub(crate) fn block_versions(target: Target) -> [[u32; 3]; 3] {
    match target {
        Target::Gfx908 => [[9, 4, 1], [4, 2, 2], [7, 4, 1]],
        Target::Gfx90a => [[9, 4, 2], [4, 4, 0], [7, 4, 4]],
        Target::Gfx942 => [[9, 4, 3], [4, 4, 2], [7, 9, 0]],
        Target::Gfx950 => [[9, 5, 0], [4, 4, 4], [7, 9, 0]],
        Target::Gfx1010 => [[10, 1, 10], [5, 0, 0], [2, 3, 0]],
        Target::Gfx1030 => [[10, 3, 0], [5, 2, 0], [3, 3, 0]],
        Target::Gfx1100 => [[11, 0, 0], [6, 0, 0], [4, 3, 0]],
        Target::Gfx1150 => [[11, 5, 0], [6, 1, 0], [7, 11, 0]],
        Target::Gfx1151 => [[11, 5, 1], [6, 1, 1], [7, 11, 1]],
        Target::Gfx1200 => [[12, 0, 0], [7, 0, 0], [6, 3, 1]],
        Target::Gfx1201 => [[12, 0, 1], [7, 0, 1], [6, 3, 1]],
        Target::Gfx1250 => [[12, 1, 0], [7, 1, 0], [6, 3, 1]],
    }
}
