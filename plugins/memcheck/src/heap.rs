//! The allocations of global memory, and what an address is among them.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use rj_plugin::{Allocation, AllocationKind};

/// How many freed blocks a fault can be traced to, once their pages are gone.
const HISTORY: usize = 1024;
/// Farther than this, a neighbour says nothing about an address.
const NEAR: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: u64,
    pub bytes: u64,
    red_zone: u64,
    pub is_freed: bool,
}

impl Block {
    pub fn range(&self) -> Range<u64> {
        self.start..self.start.saturating_add(self.bytes)
    }

    /// With the red zone.
    fn extent(&self) -> Range<u64> {
        self.start..self.range().end.saturating_add(self.red_zone)
    }

    fn distance(&self, address: u64) -> u64 {
        self.start.saturating_sub(address).max(address.saturating_sub(self.range().end))
    }

    /// Where an access lies, in words.
    pub fn place(&self, access: &Range<u64>) -> String {
        let end = self.range().end;
        match access.start {
            start if start < self.start => format!("{} bytes before {self}", self.start - start),
            start if start >= end => format!("{} bytes past the end of {self}", start - end),
            _ if access.end > end && !self.is_freed => {
                format!("reaching {} bytes past the end of {self}", access.end - end)
            }
            start => format!("{} bytes into {self}", start - self.start),
        }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.is_freed { "freed " } else { "" };
        write!(f, "a {state}{}-byte allocation at {:#x}", self.bytes, self.start)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// As is every access within this range, until the heap changes.
    Valid(Range<u64>),
    /// With the nearest block.
    Invalid(Block),
    /// No mapping and no allocation is there. It is host memory, or the access is about to fault.
    Unknown,
}

/// Blocks by their start. Their extents do not overlap.
#[derive(Default)]
struct Blocks(BTreeMap<u64, Block>);

impl Blocks {
    fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = &Block> {
        self.0
            .range(..range.end)
            .rev()
            .map(|(_, block)| block)
            .take_while(|block| block.extent().end > range.start)
    }

    fn at(&self, address: u64) -> Option<&Block> {
        self.0
            .range(..=address)
            .next_back()
            .map(|(_, block)| block)
            .filter(|block| block.extent().contains(&address))
    }

    fn neighbours(&self, address: u64) -> impl Iterator<Item = &Block> {
        self.0
            .range(..=address)
            .next_back()
            .into_iter()
            .chain(self.0.range(address..).next())
            .map(|(_, block)| block)
    }

    fn remove(&mut self, range: &Range<u64>, is_doomed: impl Fn(&Block) -> bool) {
        let doomed: Vec<_> =
            self.overlapping(range).filter(|block| is_doomed(block)).map(|block| block.start).collect();
        doomed.iter().for_each(|start| _ = self.0.remove(start));
    }
}

#[derive(Default)]
pub struct Table {
    /// What HIP makes itself, which may lie inside the runtime's blocks.
    program: Blocks,
    runtime: Blocks,
    /// By start: the end, and how many devices have it.
    mappings: BTreeMap<u64, (u64, u32)>,
    history: VecDeque<Block>,
}

impl Table {
    fn mapping(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &(end, _)) = self.mappings.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    fn map(&mut self, range: Range<u64>) {
        self.history.retain(|block| block.range().end <= range.start || range.end <= block.start);
        let (end, devices) = self.mappings.entry(range.start).or_default();
        (*end, *devices) = (range.end, *devices + 1);
    }

    /// Live blocks stay, since the runtime unmaps and maps memory to change who may access it.
    fn unmap(&mut self, range: Range<u64>) {
        self.mappings
            .extract_if(range.clone(), |_, (_, devices)| {
                *devices -= 1;
                *devices == 0
            })
            .for_each(drop);
        for blocks in [&mut self.program, &mut self.runtime] {
            blocks.remove(&range, |block| block.is_freed);
        }
    }

    fn blocks(&mut self, kind: AllocationKind) -> &mut Blocks {
        if kind == AllocationKind::RUNTIME { &mut self.runtime } else { &mut self.program }
    }

    fn allocate(&mut self, kind: AllocationKind, block: Block) {
        self.program.remove(&block.extent(), |_| true);
        self.blocks(kind).remove(&block.extent(), |_| true);
        self.blocks(kind).0.insert(block.start, block);
    }

    fn free(&mut self, kind: AllocationKind, address: u64) {
        let Some(block) = self.blocks(kind).0.remove(&address) else { return };
        let block = Block { is_freed: true, ..block };
        self.program.remove(&block.extent(), |_| true);
        // Without a mapping, the addresses may soon be the host's.
        if self.mapping(address).is_some() {
            self.blocks(kind).0.insert(address, block);
        }
        self.history.push_front(block);
        self.history.truncate(HISTORY);
    }

    pub fn judge(&self, access: &Range<u64>) -> Verdict {
        let address = access.start;
        let own = self.program.at(address).or_else(|| self.runtime.at(address));
        let Some(block) = own else {
            return match self.mapping(address) {
                None => Verdict::Unknown,
                // Code, queues and imported memory, which have no allocations of the runtime in them.
                Some(mapping) if self.runtime.overlapping(&mapping).next().is_none() => {
                    self.valid(mapping, access)
                }
                Some(_) => self.nearest(address, u64::MAX).map_or(Verdict::Unknown, Verdict::Invalid),
            };
        };
        match block.range() {
            range if !block.is_freed && access.end <= range.end => {
                if self.program.at(address).is_some() {
                    Verdict::Valid(range)
                } else {
                    self.valid(range, access)
                }
            }
            range if range.contains(&address) => Verdict::Invalid(*block),
            _ => Verdict::Invalid(self.nearest(address, u64::MAX).unwrap_or(*block)),
        }
    }

    /// All of `range` is valid, unless HIP has put allocations of its own there.
    fn valid(&self, range: Range<u64>, access: &Range<u64>) -> Verdict {
        let has_parts = self.program.overlapping(&range).next().is_some();
        Verdict::Valid(if has_parts { access.start..access.start } else { range })
    }

    /// A live block is likelier to be meant than a freed one beside it.
    fn nearest(&self, address: u64, within: u64) -> Option<Block> {
        let neighbours = self.program.neighbours(address).chain(self.runtime.neighbours(address));
        let near = neighbours.filter(|block| block.distance(address) <= within);
        let freed = self.history.iter().find(|block| block.range().contains(&address));
        freed.or(near.min_by_key(|block| (block.is_freed, block.distance(address)))).copied()
    }

    /// The block that an address which has faulted was probably meant for.
    pub fn suspect(&self, address: u64) -> Option<Block> {
        self.nearest(address, NEAR)
    }
}

#[derive(Default)]
pub struct Heap {
    table: RwLock<Table>,
    changes: AtomicU64,
}

impl Heap {
    pub fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub fn version(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    pub fn update(&self, allocation: &Allocation) {
        let Allocation { address, bytes, red_zone, kind, freed, .. } = *allocation;
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        match (kind, freed) {
            (AllocationKind::MAPPING, false) => table.map(address..address + bytes),
            (AllocationKind::MAPPING, true) => table.unmap(address..address + bytes),
            (_, false) => table.allocate(kind, Block { start: address, bytes, red_zone, is_freed: false }),
            (_, true) => table.free(kind, address),
        }
        self.changes.fetch_add(1, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUNTIME: AllocationKind = AllocationKind::RUNTIME;

    fn block(start: u64, bytes: u64) -> Block {
        Block { start, bytes, red_zone: 0x100, is_freed: false }
    }

    fn place(table: &Table, access: Range<u64>) -> String {
        match table.judge(&access) {
            Verdict::Invalid(block) => block.place(&access),
            other => format!("{other:x?}"),
        }
    }

    #[test]
    fn an_address_is_placed_by_its_nearest_block() {
        let mut table = Table::default();
        table.map(0x1000..0x9000);
        table.map(0xa000..0xb000);
        table.allocate(RUNTIME, block(0x2000, 10));
        table.allocate(RUNTIME, block(0x2200, 0x1000));
        table.allocate(AllocationKind::PROGRAM, block(0x2400, 4));
        for (access, expected) in [
            (0x2008..0x200a, "Valid(2000..200a)"),
            (0x2008..0x200c, "reaching 2 bytes past the end of a 10-byte allocation at 0x2000"),
            (0x200a..0x200b, "0 bytes past the end of a 10-byte allocation at 0x2000"),
            (0x21fc..0x2200, "4 bytes before a 4096-byte allocation at 0x2200"),
            (0x2200..0x2204, "Valid(2200..2200)"),
            (0x2404..0x2408, "0 bytes past the end of a 4-byte allocation at 0x2400"),
            (0xa000..0xa004, "Valid(a000..b000)"),
            (0xc000..0xc004, "Unknown"),
        ] {
            assert_eq!(place(&table, access), expected);
        }
        table.free(RUNTIME, 0x2000);
        assert_eq!(place(&table, 0x2004..0x2008), "4 bytes into a freed 10-byte allocation at 0x2000");
        table.allocate(RUNTIME, block(0x2000, 8));
        assert_eq!(place(&table, 0x2004..0x2008), "Valid(2000..2008)");
    }

    #[test]
    fn memory_that_has_come_and_gone_leaves_only_a_short_history() {
        let mut table = Table::default();
        for start in (1..5000).map(|index| index << 20) {
            table.map(start..start + 0x1000);
            table.allocate(RUNTIME, block(start, 16));
            table.free(RUNTIME, start);
            table.unmap(start..start + 0x1000);
        }
        assert_eq!((table.runtime.0.len(), table.mappings.len(), table.history.len()), (0, 0, HISTORY));
        assert!(table.suspect((4999 << 20) + 4).is_some_and(|block| block.is_freed));
    }
}
