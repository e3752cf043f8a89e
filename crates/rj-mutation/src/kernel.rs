//! A captured dispatch, and its mutants.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rj_config::Config;
use rocjitsu_plugin_capture::Capture;

/// `s_nop 0` on every target. Waits and barriers are as long.
pub const NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

pub struct Kernel {
    pub capture: Capture,
    pub elf: Vec<u8>,
    /// The captured pages, before and after the dispatch.
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// A kernel with one wait or barrier less. The default is the kernel itself.
#[derive(Clone, Default)]
pub struct Mutant {
    /// In the code object. A barrier of gfx12 is a signal and a wait.
    pub removed: Vec<u64>,
    pub text: String,
    pub is_barrier: bool,
}

impl Kernel {
    pub fn read(json: &Path) -> Result<Self> {
        let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let capture: Capture = serde_json::from_slice(&read(json)?)?;
        let elf = read(&json.with_file_name(&capture.code))?;
        let [before, after] = ["before", "after"].map(|extension| read(&json.with_extension(extension)));
        Ok(Self { capture, elf, before: before?, after: after? })
    }

    /// Its device, with one worker so that a seed replays.
    pub fn config(&self) -> Result<Config> {
        Ok(Config { threads: Some(1), ..Config::for_target(self.capture.target.parse::<rj_isa::Target>()?) })
    }

    /// One for each wait and barrier that the dispatch ran.
    pub fn mutants(&self) -> Vec<Mutant> {
        let mut mutants: Vec<Mutant> = Vec::new();
        for site in &self.capture.sites {
            match mutants.iter_mut().rfind(|mutant| mutant.is_barrier) {
                Some(signal) if site.text.starts_with("s_barrier_wait") => signal.removed.push(site.address),
                _ => {
                    let (removed, text) = (vec![site.address], site.text.clone());
                    mutants.push(Mutant { removed, text, is_barrier: site.is_barrier });
                }
            }
        }
        mutants
    }
}
