//! Remembers effects by encoding, since libraries repeat a small set of instructions.

use std::sync::Arc;

use rj_isa::{Instruction, Target, WaveSize};
use rj_lane::{Environment, Mode};
use rustc_hash::FxHashMap;

use super::Effects;

/// The cache starts again when it has this many, which take some 100 MB.
const CAPACITY: usize = 1 << 18;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    words: [u32; 5],
    mode: u32,
    accum_offset: u16,
    target: Target,
    wave: WaveSize,
}

/// One cache can serve any number of kernels and targets.
#[derive(Default)]
pub struct EffectsCache(FxHashMap<Key, Arc<Effects>>);

impl EffectsCache {
    /// As [`Effects::of`].
    pub fn get(&mut self, environment: &Environment, mode: Mode, instruction: &Instruction) -> &Arc<Effects> {
        if self.0.len() == CAPACITY {
            self.0.clear();
        }
        let key = Key {
            words: std::array::from_fn(|index| instruction.words().get(index).copied().unwrap_or(0)),
            mode: mode.0 & Mode::ADDRESSING,
            accum_offset: environment.accum_offset,
            target: instruction.target(),
            wave: instruction.wave_size(),
        };
        self.0.entry(key).or_insert_with(|| Arc::new(Effects::of(environment, mode, instruction)))
    }
}
