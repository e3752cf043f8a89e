//! The values that stores write.

use rj_plugin::{MemoryEvent, Stored};

use super::footprint::Saved;
use super::{Footprint, LINE};
use crate::stamp::Stamp;

type Line = [u8; LINE as usize];

/// A store with its data, if the engine gave that.
#[derive(Default)]
pub struct Store {
    stamp: Option<Stamp>,
    footprint: Saved,
    offsets: Vec<u32>,
    /// `width` values for each dword.
    data: Vec<u32>,
    width: usize,
}

impl Store {
    #[inline]
    pub fn set(&mut self, stamp: Stamp, event: Stored<MemoryEvent>) {
        self.offsets.clear();
        self.data.clear();
        self.footprint = Saved::new(Footprint::of(event), &mut self.offsets);
        (0..).map_while(|dword| event.data(dword)).for_each(|plane| self.data.extend_from_slice(plane));
        (self.stamp, self.width) = (Some(stamp), event.width.into());
    }

    pub fn is_by_wave_of(&self, stamp: &Stamp) -> bool {
        self.stamp.is_some_and(|own| own.shares_wave(stamp))
    }

    /// Writes its part of a line, and gives a bit for each byte of that.
    pub fn apply(&self, line: u64, to: &mut Line) -> u64 {
        let (footprint, mut written) = (self.footprint.footprint(&self.offsets), 0);
        for (lane, address) in footprint.lanes() {
            let start = (line * LINE).max(address);
            for byte in start..(address + u64::from(footprint.bytes)).min((line + 1) * LINE) {
                let place = (byte - address) as usize;
                if let Some(dword) = self.data.get(place / 4 * self.width + lane as usize) {
                    to[(byte % LINE) as usize] = dword.to_le_bytes()[place % 4];
                    written |= 1 << (byte % LINE);
                }
            }
        }
        written
    }

    /// The bytes of a line to which it gives the value that they have in `old`.
    pub fn unchanged(&self, line: u64, old: &Line) -> u64 {
        let mut new = *old;
        let written = self.apply(line, &mut new);
        (0..old.len()).fold(0, |same, byte| same | u64::from(old[byte] == new[byte]) << byte) & written
    }
}
