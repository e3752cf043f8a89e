//! Runs many pieces of code, each from many starting states, in one dispatch.

use rj_exec::Fault;
use rj_isa::{Builder, Feature, Field, Location, Operand, Special, Target, WaveSize};

use crate::machine::{Machine, assemble};
use crate::state::{SCALARS, SGPRS, surroundings};

pub const VGPRS: usize = 32;
pub const VCC: usize = SGPRS;
pub const EXEC: usize = SGPRS + 2;
pub const M0: usize = SGPRS + 4;
pub const SCC: usize = SGPRS + 5;
/// The SGPR that tells a wave which code to run.
const ENTRY: usize = 63;

/// A wave's registers, as dwords in the order of a `State`.
pub type Registers = Vec<u32>;

pub fn zeroed(wave: WaveSize) -> Registers {
    let mut registers = vec![0; vgpr(VGPRS, 0)];
    set_pair(&mut registers, EXEC, wave.all_lanes());
    registers
}

pub const fn vgpr(number: usize, lane: usize) -> usize {
    SCALARS + 64 * number + lane
}

pub fn pair(registers: &[u32], at: usize) -> u64 {
    u64::from(registers[at]) | u64::from(registers[at + 1]) << 32
}

pub fn set_pair(registers: &mut [u32], at: usize, value: u64) {
    registers[at..at + 2].copy_from_slice(&[value as u32, (value >> 32) as u32]);
}

/// Where one lane finds the first dword of an operand, and how far apart its dwords are.
pub fn locate(operand: Operand, lane: usize) -> Option<(usize, usize)> {
    match operand.location {
        Location::Vgpr(number) => Some((vgpr(number.into(), lane), 64)),
        Location::Sgpr(number) => Some((number.into(), 1)),
        Location::Special(Special::VccLo) => Some((VCC, 1)),
        Location::Special(Special::ExecLo) => Some((EXEC, 1)),
        _ => None,
    }
}

/// Assembles several texts with one run of the assembler.
pub fn assemble_each<const N: usize>(target: Target, wave: WaveSize, texts: [String; N]) -> [Vec<u8>; N] {
    const SEPARATOR: u32 = 0xfeed_f00d;
    let bytes = assemble(target, wave, &texts.join(&format!("\n.long {SEPARATOR}\n")));
    let mut pieces = bytes.as_chunks().0.split(|&dword| u32::from_le_bytes(dword) == SEPARATOR);
    texts.map(|_| pieces.next().unwrap().as_flattened().to_vec())
}

/// Code, which must fall off its end, and the states to run it from.
pub struct Trials {
    pub code: Vec<u8>,
    pub states: Vec<Registers>,
}

pub struct Runner {
    target: Target,
    wave: WaveSize,
    prologue: Vec<u8>,
}

impl Runner {
    pub fn new(target: Target, wave: WaveSize) -> Self {
        let workgroup = if target.has(Feature::ArchitectedWorkgroupIds) { "ttmp9" } else { "s2" };
        let pick_state =
            format!("s_mul_i32 s99, {workgroup}, {}\n s_add_u32 s0, s0, s99", 4 * vgpr(VGPRS, 0));
        let pick_code = format!(
            "s_cselect_b32 s98, 1, 0\n s_getpc_b64 s[96:97]\n s_add_u32 s96, s96, s{ENTRY}\n s_add_u32 s96, s96, 16
             s_cmp_lg_u32 s98, 0\n s_setpc_b64 s[96:97]"
        );
        let [pick_state, pick_code] = assemble_each(target, wave, [pick_state, pick_code]);
        Self {
            target,
            wave,
            prologue: [&pick_state, surroundings(target, wave, VGPRS)[0], &pick_code].concat(),
        }
    }

    /// The registers that each trial leaves. Each state first gets its code's place in `s63`.
    pub fn run(&self, mut machine: Machine, batch: &mut [Trials]) -> Result<Vec<Vec<Registers>>, Box<Fault>> {
        let length: usize = batch.iter().map(|trials| trials.code.len() + 4).sum();
        let (mut body, mut dwords) = (Vec::new(), Vec::new());
        for Trials { code, states } in batch.iter_mut() {
            for state in states {
                state[ENTRY] = body.len() as u32;
                dwords.extend_from_slice(state);
            }
            body.extend_from_slice(code);
            let to_end = i16::try_from((length - body.len() - 4) / 4).expect("a shorter batch");
            let branch = Builder::new(self.target, self.wave, "s_branch").field(Field::Simm16, to_end.into());
            body.extend(branch.build().unwrap().to_bytes());
        }
        machine.launch.grid[0] = (dwords.len() / vgpr(VGPRS, 0) * self.wave.lanes()) as u32;
        machine.launch.lds_bytes = 4096;
        let buffer = machine.buffer(&dwords);
        machine
            .run(&[&self.prologue, &body, surroundings(self.target, self.wave, VGPRS)[1]].concat(), buffer)?;
        let dwords = machine.read(buffer);
        let mut results = dwords.chunks(vgpr(VGPRS, 0)).map(Vec::from);
        Ok(batch.iter().map(|trials| results.by_ref().take(trials.states.len()).collect()).collect())
    }
}
