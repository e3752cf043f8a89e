//! The scattered reads of a page by workgroups that have ended, at a byte for each byte.
//!
//! As records they would make long lists, which every further read would walk.

use super::LINE;
use super::page::LINES;
use crate::run::Run;
use crate::stamp::Stamp;

pub struct Readers {
    /// 0, or one more than an index into `stamps`.
    cells: [[u8; LINE as usize]; LINES],
    stamps: Vec<Stamp>,
}

impl Readers {
    pub fn new() -> Box<Self> {
        Box::new(Self { cells: [[0; _]; _], stamps: Vec::new() })
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.stamps[..])
    }

    /// A dispatch replaces the readers of those that it follows. Gives false if there is no room.
    pub fn add(&mut self, line: u64, mut bytes: u64, stamp: Stamp, run: &Run) -> bool {
        let known = self.stamps.iter().position(|it| it.site == stamp.site && it.work == stamp.work);
        if known.is_none() && !self.stamps.is_empty() && self.stamps.iter().all(|it| run.follows(it.work)) {
            self.cells.as_flattened_mut().fill(0);
            self.stamps.clear();
        }
        let Ok(cell) = u8::try_from(known.unwrap_or(self.stamps.len()) + 1) else { return false };
        self.stamps.extend(known.is_none().then_some(stamp));
        while bytes != 0 {
            self.cells[line as usize % LINES][bytes.trailing_zeros() as usize] = cell;
            bytes &= bytes - 1;
        }
        true
    }

    /// The bytes of a line that have a reader.
    pub fn bytes(&self, line: u64) -> u64 {
        bytes_where(&self.cells[line as usize % LINES], |cell| cell != 0)
    }

    /// Removes one reader from a line, and gives it with its bytes.
    pub fn take(&mut self, line: u64) -> Option<(Stamp, u64)> {
        let cells = &mut self.cells[line as usize % LINES];
        if *cells == [0; _] {
            return None;
        }
        let taken = *cells.iter().max()?;
        let bytes = bytes_where(cells, |cell| cell == taken);
        *cells = cells.map(|cell| if cell == taken { 0 } else { cell });
        Some((self.stamps[usize::from(taken) - 1], bytes))
    }
}

fn bytes_where(cells: &[u8], holds: impl Fn(u8) -> bool) -> u64 {
    cells.iter().rfold(0, |bytes, &cell| bytes << 1 | u64::from(holds(cell)))
}
