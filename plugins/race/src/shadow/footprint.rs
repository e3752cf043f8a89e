//! The bytes that a wave's access touches, as a mask for each line.

use rj_plugin::{Addresses, MemoryEvent, Stored};

/// The bytes in a line, which are the bits of a `u64`.
pub const LINE: u64 = 64;

#[derive(Clone, Copy)]
pub struct Footprint<'a> {
    /// Not 0.
    pub lanes: u64,
    /// For each lane.
    pub bytes: u32,
    pub addresses: Addresses<'a>,
}

/// The lowest `count` bits, from 1 to 64.
#[inline(always)]
fn ones(count: u64) -> u64 {
    u64::MAX >> (64 - count)
}

impl<'a> Footprint<'a> {
    #[inline(always)]
    pub fn of(event: Stored<'a, MemoryEvent>) -> Self {
        Self { lanes: event.lanes, bytes: event.bytes, addresses: event.addresses() }
    }

    /// Each lane with its address.
    #[inline(always)]
    pub fn lanes(self) -> impl Iterator<Item = (u32, u64)> {
        let mut left = self.lanes;
        std::iter::from_fn(move || {
            let lane = (left != 0).then(|| left.trailing_zeros())?;
            left &= left - 1;
            Some((lane, self.addresses.of(lane)))
        })
    }

    /// The address that all lanes share.
    pub fn only_address(self) -> Option<u64> {
        let first = self.addresses.of(self.lanes.trailing_zeros());
        self.lanes().all(|(_, address)| address == first).then_some(first)
    }

    pub fn lane_at(self, address: u64) -> u32 {
        self.lanes().find(|(_, start)| address.wrapping_sub(*start) < self.bytes.into()).map_or(0, |it| it.0)
    }

    /// The lowest and the highest byte.
    #[inline(always)]
    pub fn bounds(self) -> (u64, u64) {
        let widen = |(low, high): (u64, u64), address: u64| (low.min(address), high.max(address));
        let (low, high) = match self.addresses {
            Addresses::Strided { .. } => {
                let ends = [self.lanes.trailing_zeros(), self.lanes.ilog2()];
                ends.into_iter().map(|lane| self.addresses.of(lane)).fold((u64::MAX, 0), widen)
            }
            Addresses::Listed { base, offsets } if self.lanes == ones(offsets.len() as u64) => {
                let (low, high) = offsets.iter().fold((u32::MAX, 0), |(a, b), &it| (a.min(it), b.max(it)));
                (base + u64::from(low), base + u64::from(high))
            }
            Addresses::Listed { .. } => self.lanes().map(|it| it.1).fold((u64::MAX, 0), widen),
        };
        (low, high.saturating_add(u64::from(self.bytes) - 1))
    }

    /// Calls `each` with the number of a line and its bytes. A line comes again if lanes return to it.
    #[inline(always)]
    pub fn lines(self, mut each: impl FnMut(u64, u64)) {
        let (bytes, first) = (u64::from(self.bytes), self.lanes.trailing_zeros());
        let run = (self.lanes >> first).trailing_ones();
        // How many bytes the lowest lane stands for, and the lanes that are left.
        let (mut length, mut left) = match self.addresses {
            Addresses::Strided { stride: 0, .. } => (bytes, 0),
            Addresses::Strided { stride, .. } if stride as u32 == self.bytes => {
                (bytes * u64::from(run), self.lanes & !(ones(run.into()) << first))
            }
            _ => (bytes, self.lanes & (self.lanes - 1)),
        };
        let (mut address, whole) = (self.addresses.of(first), ones(bytes.min(LINE)));
        while length != 0 {
            let (line, offset) = (address / LINE, address % LINE);
            let count = length.min(LINE - offset);
            let mut mask = ones(count) << offset;
            (address, length) = (address.wrapping_add(count), length - count);
            while length == 0 && left != 0 {
                address = self.addresses.of(left.trailing_zeros());
                left &= left - 1;
                match address.wrapping_sub(line * LINE) {
                    offset if offset < LINE && offset + bytes <= LINE => mask |= whole << offset,
                    _ => length = bytes,
                }
            }
            each(line, mask);
        }
    }
}

/// A [`Footprint`] whose offsets lie in a shared list.
#[derive(Clone, Copy, Default)]
pub struct Saved {
    lanes: u64,
    base: u64,
    bytes: u32,
    stride: i32,
    offsets_at: u32,
    width: u32,
}

impl Saved {
    #[inline(always)]
    pub fn new(footprint: Footprint, list: &mut Vec<u32>) -> Self {
        let Footprint { lanes, bytes, addresses } = footprint;
        match addresses {
            Addresses::Strided { base, stride } => {
                Self { lanes, base, bytes, stride, offsets_at: 0, width: 0 }
            }
            Addresses::Listed { base, offsets } => {
                let offsets_at = list.len() as u32;
                list.extend_from_slice(offsets);
                Self { lanes, base, bytes, stride: 0, offsets_at, width: offsets.len() as u32 }
            }
        }
    }

    #[inline(always)]
    pub fn footprint(self, list: &[u32]) -> Footprint<'_> {
        let Self { lanes, base, bytes, stride, offsets_at, width } = self;
        let addresses = match width as usize {
            0 => Addresses::Strided { base, stride },
            width => Addresses::Listed { base, offsets: &list[offsets_at as usize..][..width] },
        };
        Footprint { lanes, bytes, addresses }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn lines_and_bounds_agree_with_the_lanes_bytes() {
        let offsets: Vec<u32> = (0..64).map(|lane| lane * lane * 7 % 300).collect();
        let strided = [0, 1, 2, 4, 12, 16, 132, -4].map(|stride| Addresses::Strided { base: 4093, stride });
        for addresses in strided.into_iter().chain([Addresses::Listed { base: 64, offsets: &offsets }]) {
            for lanes in [1, u64::MAX, 0xffff_ffff, 0xf0f0_0ff0, 1 << 63] {
                for bytes in [1, 2, 4, 12, 16, 64, 200] {
                    let footprint = Footprint { lanes, bytes, addresses };
                    let expected: BTreeSet<u64> =
                        footprint.lanes().flat_map(|(_, start)| start..start + u64::from(bytes)).collect();
                    let mut found = BTreeSet::new();
                    footprint.lines(|line, mask| {
                        found.extend(
                            (0..LINE).filter(|bit| mask >> bit & 1 != 0).map(|bit| line * LINE + bit),
                        );
                    });
                    assert_eq!(found, expected, "{addresses:?} {lanes:#x} {bytes}");
                    assert_eq!(footprint.bounds(), (*found.first().unwrap(), *found.last().unwrap()));
                }
            }
        }
    }
}
