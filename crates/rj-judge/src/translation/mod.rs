//! Translated code must leave the same bits as the original, and pass strict mode.
//!
//! `PAIRS='gfx942:* gfx1201/64:gfx950'` chooses other pairs, `OPCODES='v_min* ds_*'` some opcodes, and
//! `TRANSLATION_SEED=7` other operands.

mod buffers;
mod container;
mod harness;
mod kernels;
mod opcodes;
mod small_floats;
mod twins;

use rj_isa::{Feature, Target, WaveSize};

#[derive(Clone, Copy, Debug)]
struct Pair {
    guest: Target,
    wave: WaveSize,
    host: Target,
}

impl Pair {
    fn host_wave(self) -> WaveSize {
        if self.host.has(Feature::Wave32) { self.wave } else { WaveSize::Wave64 }
    }
}

impl std::fmt::Display for Pair {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let wave = if self.wave == self.guest.default_wave_size() { "" } else { "/64" };
        write!(f, "{}{wave}:{}", self.guest, self.host)
    }
}

/// Those that `PAIRS` names, or else `usual`.
fn pairs(usual: &str) -> Vec<Pair> {
    let patterns = std::env::var("PAIRS").unwrap_or_else(|_| usual.into());
    let all = crate::machines().flat_map(|(guest, wave)| Target::ALL.map(|host| Pair { guest, wave, host }));
    let is_possible = |pair: &Pair| {
        pair.guest != pair.host && (pair.wave == WaveSize::Wave32 || pair.host.has(Feature::Wave64))
    };
    let pairs: Vec<_> =
        all.filter(|pair| is_possible(pair) && crate::matches_any(&patterns, &pair.to_string())).collect();
    assert!(!pairs.is_empty(), "no pair matches `{patterns}`");
    pairs
}
