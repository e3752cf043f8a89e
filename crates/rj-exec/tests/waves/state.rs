//! Runs a few instructions on one wave, from given registers to the registers that they leave.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{LazyLock, Mutex};

use rj_exec::Fault;
use rj_isa::{Target, WaveSize};

use crate::machine::{Machine, assemble};

pub const SGPRS: usize = 64;

/// The code under test may use any register but `s[96:101]` and `v255`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub sgprs: [u32; SGPRS],
    pub vcc: u64,
    pub exec: u64,
    pub m0: u32,
    pub scc: bool,
    /// From `v0` on. In wave32 the upper lanes stay as they are.
    pub vgprs: Vec<[u32; 64]>,
}

/// The dwords before the VGPRs: the SGPRs, VCC, EXEC, M0 and SCC.
pub const SCALARS: usize = SGPRS + 6;

impl State {
    /// Zeros, with every lane active.
    pub fn new(wave: WaveSize, vgprs: usize) -> Self {
        Self {
            sgprs: [0; SGPRS],
            vcc: 0,
            exec: wave.all_lanes(),
            m0: 0,
            scc: false,
            vgprs: vec![[0; 64]; vgprs],
        }
    }

    /// Runs `code`, which must fall off its end.
    pub fn run(&self, machine: &Machine, code: &[u8]) -> Result<Self, Box<Fault>> {
        let special = [self.vcc, self.vcc >> 32, self.exec, self.exec >> 32].map(|half| half as u32);
        let dwords =
            [&self.sgprs[..], &special, &[self.m0, self.scc.into()], self.vgprs.as_flattened()].concat();
        let buffer = machine.buffer(&dwords);
        let [before, after] = surroundings(machine.target, machine.wave, self.vgprs.len());
        machine.run(&[before, code, after].concat(), buffer)?;
        let dwords = machine.read(buffer);
        let pair = |at: usize| u64::from(dwords[at]) | u64::from(dwords[at + 1]) << 32;
        Ok(Self {
            sgprs: *dwords.first_chunk().unwrap(),
            vcc: pair(SGPRS),
            exec: pair(SGPRS + 2),
            m0: dwords[SGPRS + 4],
            scc: dwords[SGPRS + 5] != 0,
            vgprs: dwords[SCALARS..].as_chunks().0.to_vec(),
        })
    }
}

/// The code that loads a state, and the code that stores it. Each ends or starts a block, so that the
/// code under test cannot be folded with them.
pub fn surroundings(target: Target, wave: WaveSize, vgprs: usize) -> [&'static [u8]; 2] {
    type Cache = HashMap<(Target, WaveSize, usize), [&'static [u8]; 2]>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    *CACHE.lock().unwrap().entry((target, wave, vgprs)).or_insert_with(|| {
        let scalars = || (0..SGPRS).map(|i| format!("s{i}")).chain(["vcc_lo", "vcc_hi", "s96", "s97", "m0", "s98"].map(String::from));
        let all_lanes = if wave == WaveSize::Wave32 { "s_mov_b32 exec_lo, -1" } else { "s_mov_b64 exec, -1" };
        let each_vgpr = |access: &dyn Fn(usize) -> String| {
            let mut text = "v_mbcnt_lo_u32_b32 v255, -1, 0\n v_mbcnt_hi_u32_b32 v255, -1, v255\n v_lshlrev_b32 v255, 2, v255\n".to_owned();
            for vgpr in 0..vgprs {
                writeln!(text, "{} offset:{}\n s_add_u32 s100, s100, 256", access(vgpr), 4 * SCALARS).unwrap();
            }
            text + &format!("s_sub_u32 s100, s100, {}\n", 256 * vgprs)
        };
        let mut before = "s_mov_b64 s[100:101], s[0:1]\n".to_owned();
        before += &each_vgpr(&|vgpr| format!("global_load_dword v{vgpr}, v255, s[100:101]"));
        for (index, scalar) in scalars().enumerate() {
            writeln!(before, "s_load_dword s99, s[100:101], {}\n s_mov_b32 {scalar}, s99", 4 * index).unwrap();
        }
        before += "s_cmp_lg_u32 s98, 0\n s_mov_b64 exec, s[96:97]\n s_branch 0\n";
        let mut after = format!("s_branch 0\n s_cselect_b32 s98, 1, 0\n s_mov_b64 s[96:97], exec\n {all_lanes}\n");
        after += &each_vgpr(&|vgpr| format!("global_store_dword v255, v{vgpr}, s[100:101]"));
        after += "v_mov_b32 v255, 0\n";
        for (index, scalar) in scalars().enumerate() {
            writeln!(after, "v_mov_b32 v0, {scalar}\n global_store_dword v255, v0, s[100:101] offset:{}", 4 * index).unwrap();
        }
        [before, after + "s_endpgm\n"].map(|text| &*assemble(target, wave, &text).leak())
    })
}
