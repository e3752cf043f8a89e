//! Gives a trial some memory, whose contents come from VGPRs and go back there for comparison.

use fastrand::Rng;
use rj_isa::{Field, Format, Instruction, Role, Target, WaveSize};

use crate::trial::{self, EXEC, assemble_each};

pub const FIRST_VGPR: usize = 24;
pub const LANE_BYTES: usize = 32;
pub const BYTES: usize = 64 * LANE_BYTES;
/// The SGPR pair with the address of the trial's global memory.
const BASE: usize = 60;

/// The code that fills the memory of each kind, and the code that reads it back.
pub struct Copies([Vec<u8>; 6]);

impl Copies {
    pub fn new(target: Target, wave: WaveSize) -> Self {
        let accesses = [
            "ds_write_b128 v254, DATA",
            "ds_read_b128 DATA, v254",
            "scratch_store_dwordx4 v253, DATA, off",
            "scratch_load_dwordx4 DATA, v253, off",
            "global_store_dwordx4 v254, DATA, s[60:61]",
            "global_load_dwordx4 DATA, v254, s[60:61]",
        ];
        let all_lanes = if wave == WaveSize::Wave32 { "s_mov_b32 exec_lo, -1" } else { "s_mov_b64 exec, -1" };
        let copy = |access: &str| {
            let [low, high] = ["v[24:27]", "v[28:31]"].map(|data| access.replace("DATA", data));
            format!(
                "s_mov_b64 s[94:95], exec\n {all_lanes}\n v_mov_b32 v253, 0\n v_mbcnt_lo_u32_b32 v254, -1, 0
                 v_mbcnt_hi_u32_b32 v254, -1, v254\n v_lshlrev_b32 v254, 5, v254
                 {low}\n {high} offset:16\n s_mov_b64 exec, s[94:95]"
            )
        };
        Self(assemble_each(target, wave, accesses.map(copy)))
    }

    pub fn around(&self, instruction: &Instruction) -> Vec<u8> {
        let first = match instruction.format() {
            Format::Ds => 0,
            Format::Scratch => 2,
            _ if is_access(instruction) => 4,
            _ => return instruction.to_bytes(),
        };
        [&self.0[first][..], &instruction.to_bytes(), &self.0[first + 1]].concat()
    }
}

pub fn is_access(instruction: &Instruction) -> bool {
    use Format::*;
    matches!(instruction.format(), Ds | Scratch | Flat | Global | Buffer | Smem)
}

fn scalar_offset(instruction: &Instruction) -> usize {
    if instruction.operand(Role::ScalarOffset).is_some() { 16 } else { 0 }
}

/// Points the instruction's operands into the memory at `base`.
pub fn aim(instruction: &Instruction, registers: &mut [u32], base: u64, random: &mut Rng) {
    let (name, format) = (instruction.name(), instruction.format());
    trial::set_pair(registers, BASE, base);
    // The order of the writes of several lanes is fixed only for single atomics.
    let is_double = instruction.field(Field::Offset1).is_some();
    let shares = (name.contains("atomic") || name.contains("_rtn")) && !is_double && random.bool();
    if is_double {
        registers[EXEC..EXEC + 2].copy_from_slice(&[random.u32(..1 << 16), 0]);
    }
    let scramble = random.usize(..16);
    for (role, operand) in instruction.operands() {
        for lane in 0..64 {
            let offset = match format {
                Format::Scratch => 8 * random.usize(..2),
                _ if name.contains("permute") => random.u32(..) as usize,
                _ => 16 * if shares { random.usize(..8) } else { lane ^ scramble },
            } as u64;
            let address = match (role, operand.dwords) {
                (Role::Address, 1) => vec![offset],
                (Role::Address, _) => vec![base + offset],
                (Role::ScalarOffset, _) => vec![scalar_offset(instruction) as u64],
                (Role::Base, 1) => vec![0],
                (Role::Base, 2) => vec![base],
                (Role::Base | Role::Resource, _) => {
                    crate::raw_buffer(instruction.target(), base, 4096).into()
                }
                _ => break,
            };
            let Some((first, stride)) = trial::locate(operand, lane) else { break };
            for dword in 0..usize::from(operand.dwords) {
                registers[first + dword * stride] = (address[dword / 2] >> (32 * (dword % 2))) as u32;
            }
        }
    }
}

/// Where [`aim`] has pointed a lane, before the instruction's offset.
pub fn lane_address(instruction: &Instruction, registers: &[u32], lane: usize) -> usize {
    let own = instruction.operand(Role::Address).and_then(|operand| {
        let low = registers[trial::locate(operand, lane)?.0];
        Some(if operand.dwords == 2 { low - registers[BASE] } else { low })
    });
    let private = if instruction.format() == Format::Scratch { lane * LANE_BYTES } else { 0 };
    own.unwrap_or(0) as usize + private + scalar_offset(instruction)
}
