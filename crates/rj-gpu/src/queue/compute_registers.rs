//! The registers through which PM4 commands describe a kernel.

use rj_code::KernelDescriptor;
use rj_exec::LaunchRegisters;
use rj_isa::{Feature, Generation, Target, WaveSize};

use super::{bits, wide};
use crate::{Cause, Launch};

/// Where they start among the shader registers. The rest are relative to this.
const FIRST: u32 = 0x200;
const START: usize = 0x04;
const WORKGROUP_SIZE: usize = 0x07;
const PROGRAM: usize = 0x0c;
const RSRC1: usize = 0x12;
const RSRC2: usize = 0x13;
const SCRATCH_RING: usize = 0x18;
const RSRC3: usize = 0x28;
const RSRC3_GFX9: usize = 0x2d;
const USER_DATA: usize = 0x40;
const COUNT: usize = 0x50;

// The bits of a dispatch's initiator.
const ENABLE: u32 = 1 << 0;
const PARTIAL_WORKGROUPS: u32 = 1 << 1;
const START_AT_ZERO: u32 = 1 << 2;
const GRID_IN_WORK_ITEMS: u32 = 1 << 5;
const WAVE32: u32 = 1 << 15;

pub(super) struct ComputeRegisters([u32; COUNT]);

impl Default for ComputeRegisters {
    fn default() -> Self {
        Self([0; COUNT])
    }
}

impl ComputeRegisters {
    pub fn set(&mut self, first: u32, values: &[u32]) -> Result<(), Cause> {
        let registers = self
            .0
            .get_mut(first.wrapping_sub(FIRST) as usize..)
            .and_then(|rest| rest.get_mut(..values.len()));
        let unknown = || Cause::UnsupportedPacket(format!("PM4 SET_SH_REG of register {first:#x}"));
        registers.ok_or_else(unknown)?.copy_from_slice(values);
        Ok(())
    }

    /// `None` if there is nothing to run.
    pub fn launch(&self, target: Target, size: [u32; 3], initiator: u32) -> Result<Option<Launch>, Cause> {
        let registers = &self.0;
        let unsupported = |what| Err(Cause::UnsupportedPacket(format!("PM4 DISPATCH_DIRECT {what}")));
        if initiator & ENABLE == 0 || size.contains(&0) {
            return Ok(None);
        } else if initiator & START_AT_ZERO == 0 && registers[START..][..3] != [0; 3] {
            return unsupported("from a workgroup other than the first");
        } else if initiator & PARTIAL_WORKGROUPS != 0 {
            return unsupported("with partial workgroups");
        }
        let workgroup: [u16; 3] = std::array::from_fn(|axis| registers[WORKGROUP_SIZE + axis] as u16);
        let unit =
            workgroup.map(|side| if initiator & GRID_IN_WORK_ITEMS != 0 { 1 } else { u32::from(side) });
        let [Some(x), Some(y), Some(z)] = std::array::from_fn(|axis| size[axis].checked_mul(unit[axis]))
        else {
            return unsupported("with 2^32 or more work-items along an axis");
        };
        let wave32 = target.has(Feature::Wave32) && (initiator & WAVE32 != 0 || !target.has(Feature::Wave64));
        let wave = if wave32 { WaveSize::Wave32 } else { WaveSize::Wave64 };

        let mut descriptor = [0u32; 16];
        let rsrc3 = if target.generation() == Generation::Gfx9 { RSRC3_GFX9 } else { RSRC3 };
        descriptor[11..15].copy_from_slice(&[
            registers[rsrc3],
            registers[RSRC1],
            registers[RSRC2],
            u32::from(wave32) << 10,
        ]);
        let descriptor = KernelDescriptor::from_bytes(&zerocopy::transmute!(descriptor));
        let user_sgprs = std::array::from_fn(|index| registers[USER_DATA + index]);
        Ok(Some(Launch {
            kernel_object: wide(registers[PROGRAM], registers[PROGRAM + 1]) << 8,
            grid: [x, y, z],
            workgroup,
            lds_bytes: bits(registers[RSRC2], 15, 9) * lds_unit(target),
            scratch_bytes: self.scratch_per_wave(target) / wave.lanes() as u32,
            registers: Some(Box::new(LaunchRegisters { descriptor, user_sgprs })),
            ..Launch::default()
        }))
    }

    fn scratch_per_wave(&self, target: Target) -> u32 {
        let (width, unit) = match target.generation() {
            Generation::Gfx9 | Generation::Gfx10 => (13, 1024),
            Generation::Gfx11 => (15, 256),
            Generation::Gfx12 => (18, 256),
        };
        let enabled = bits(self.0[RSRC2], 0, 1);
        enabled * bits(self.0[SCRATCH_RING], 12, width) * unit
    }
}

/// The size of LDS counts in these.
fn lds_unit(target: Target) -> u32 {
    (target.lds_bytes() / 128).min(2048)
}
