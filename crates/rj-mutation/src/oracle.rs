//! Tells whether a mutant gives a wrong result under some seed.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rj_config::Config;

use crate::kernel::{Kernel, Mutant};
use crate::replay::{Image, Replay};

/// Results are compared in pieces of this many bytes.
const PIECE: usize = 64;

pub struct Oracle<'a> {
    kernel: &'a Kernel,
    /// One for each seed.
    replays: Vec<(Replay<'a>, Image)>,
    /// The pieces on which all seeds agree. The rest depend on the order of atomics.
    is_stable: Vec<bool>,
}

impl<'a> Oracle<'a> {
    pub fn new(kernel: &'a Kernel, seeds: u64) -> Result<Self> {
        let (mut replays, mut is_stable) = (Vec::new(), vec![true; kernel.after.len() / PIECE]);
        for seed in 1..=seeds {
            let mut replay = Replay::new(kernel, &Config { seed: Some(seed), ..kernel.config()? })?;
            let image = replay.load(&kernel.elf)?;
            let pages =
                replay.run(&image, &Mutant::default())?.map_err(|why| anyhow!("with seed {seed}: {why}"))?;
            let pieces = pages.chunks(PIECE).zip(kernel.after.chunks(PIECE));
            is_stable.iter_mut().zip(pieces).for_each(|(is_stable, (a, b))| *is_stable &= a == b);
            replay.limit = 10 * replay.last_time + Duration::from_millis(100);
            replays.push((replay, image));
        }
        ensure!(!replays.is_empty(), "at least one seed is needed");
        Ok(Self { kernel, replays, is_stable })
    }

    /// How much of the unmodified kernel's results differs from seed to seed.
    pub fn unstable_bytes(&self) -> usize {
        PIECE * self.is_stable.iter().filter(|is_stable| !**is_stable).count()
    }

    /// Whether the unmodified kernel could have left these pages.
    pub fn accepts(&self, pages: &[u8]) -> bool {
        agrees(pages, self.kernel, &self.is_stable)
    }

    /// A seed under which the mutant faults, hangs or leaves other results.
    pub fn failing_seed(&mut self, mutant: &Mutant) -> Result<Option<u64>> {
        for (seed, (replay, image)) in (1..).zip(&mut self.replays) {
            let is_right =
                replay.run(image, mutant)?.is_ok_and(|pages| agrees(&pages, self.kernel, &self.is_stable));
            if !is_right {
                return Ok(Some(seed));
            }
        }
        Ok(None)
    }
}

fn agrees(pages: &[u8], kernel: &Kernel, is_stable: &[bool]) -> bool {
    let pieces = pages.chunks(PIECE).zip(kernel.after.chunks(PIECE));
    pieces.zip(is_stable).all(|((a, b), is_stable)| a == b || !is_stable)
}
