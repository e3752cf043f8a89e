//! Which bytes of LDS or scratch memory are undefined, and how they differ.

use rj_plugin::{MemoryEvent, Space, Stored};

use super::origin::Origin;
use super::{Delta, WORLDS, garbage};

/// One byte. At first it was never written.
#[derive(Clone, Copy, Default)]
#[repr(align(4))]
pub struct Cell {
    delta: [u8; WORLDS],
    pub origin: Origin,
}

const DEFINED: Cell = Cell { delta: [0; WORLDS], origin: Origin::NONE };
/// The most that one lane moves through registers.
const MOST_DWORDS: usize = 4;

#[derive(Default)]
pub struct Cells(Vec<Cell>);

/// How one byte of a lane's data differs.
fn byte_of(data: &[Delta], access: Stored<MemoryEvent>, lane: u32, byte: usize) -> [u8; WORLDS] {
    let dword = data.get(usize::from(access.first_dword) + byte / 4);
    dword.map_or([0; WORLDS], |delta| {
        delta.each_ref().map(|lanes| (lanes[lane as usize] >> (8 * (byte % 4))) as u8)
    })
}

/// The lanes in which a store or an atomic is given undefined data.
pub fn differing_lanes(access: Stored<MemoryEvent>, data: &[Delta]) -> u64 {
    let bytes = if access.bytes < 4 { access.bytes as usize } else { 4 * data.len() };
    let differs = |&lane: &u32| (0..bytes).any(|byte| byte_of(data, access, lane, byte) != [0; WORLDS]);
    let lanes = (0..if data.is_empty() { 0 } else { 64 }).filter(|lane| access.lanes >> lane & 1 != 0);
    lanes.filter(differs).fold(0, |mask, lane| mask | 1 << lane)
}

impl Cells {
    /// Calls `visit` with each lane, its offset and its cells. What lies beyond `size` has none.
    #[inline(always)]
    fn each_lane(
        &mut self,
        access: Stored<MemoryEvent>,
        size: u32,
        mut visit: impl FnMut(u32, u64, &mut [Cell]),
    ) {
        let size = size as usize;
        let is_scratch = access.space == Space::SCRATCH;
        let total = size * if is_scratch { access.header.instruction.wave_size.into() } else { 1 };
        if self.0.len() < total {
            self.0.resize(total, Cell::default());
        }
        for (lane, offset) in access.lane_addresses() {
            let own = &mut self.0[if is_scratch { lane as usize * size } else { 0 }..][..size];
            let rest = own.get_mut(offset as usize..).unwrap_or_default();
            let count = rest.len().min(access.bytes as usize);
            visit(lane, offset, &mut rest[..count]);
        }
    }

    /// How each dword of the results differs, with the first undefined cell and its offset, if there is one.
    pub fn load(&mut self, access: Stored<MemoryEvent>, size: u32) -> Option<(Vec<Delta>, (Cell, u64))> {
        let mut found: Option<(Vec<Delta>, _)> = None;
        self.each_lane(access, size, |lane, offset, cells| {
            for (byte, cell) in cells.iter().enumerate().filter(|(_, cell)| cell.origin != Origin::NONE) {
                let place = offset as usize + byte;
                let (results, _) = found
                    .get_or_insert_with(|| (vec![[[0; 64]; WORLDS]; MOST_DWORDS], (*cell, place as u64)));
                let Some(dword) = results.get_mut(usize::from(access.first_dword) + byte / 4) else { break };
                for (world, lanes) in dword.iter_mut().enumerate() {
                    let delta = if cell.origin == Origin::HERE {
                        first_byte(world, place)
                    } else {
                        cell.delta[world]
                    };
                    lanes[lane as usize] |= u32::from(delta) << (8 * (byte % 4));
                }
            }
        });
        found
    }

    /// `is_combined` says that the new value depends on the old, which then stays undefined if it is.
    pub fn store(
        &mut self,
        access: Stored<MemoryEvent>,
        size: u32,
        data: &[Delta],
        origin: Origin,
        is_combined: bool,
    ) {
        self.each_lane(access, size, |lane, _, cells| {
            if data.is_empty() && !is_combined {
                return cells.fill(DEFINED);
            }
            for (byte, cell) in
                cells.iter_mut().enumerate().filter(|(_, cell)| !is_combined || cell.origin == Origin::NONE)
            {
                let delta = byte_of(data, access, lane, byte);
                *cell = if delta == DEFINED.delta { DEFINED } else { Cell { delta, origin } };
            }
        });
    }

    /// An atomic has built on cells that were never written, and is from now on their origin.
    pub fn blame(&mut self, access: Stored<MemoryEvent>, size: u32, origin: Origin) {
        self.each_lane(access, size, |_, offset, cells| {
            for (place, cell) in
                (offset as usize..).zip(cells).filter(|(_, cell)| cell.origin == Origin::HERE)
            {
                *cell = Cell { delta: std::array::from_fn(|world| first_byte(world, place)), origin };
            }
        });
    }
}

fn first_byte(world: usize, place: usize) -> u8 {
    garbage(world, place / 4).to_le_bytes()[place % 4]
}
