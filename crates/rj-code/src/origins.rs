//! The table with which a rewriter says where moved code came from, so that debug information still applies.

use crate::CodeObject;

/// From `address` to the next row, the code is a copy of what lay at `original`. Code beyond `copied` bytes
/// was inserted, and belongs to the instruction at that distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub address: u32,
    pub original: u32,
    pub copied: u32,
}

impl Origin {
    /// Each rewriting adds a section of this name, with its rows in order.
    pub const SECTION: &str = ".rocjitsu.origins";

    #[inline]
    pub fn to_bytes(self) -> [u8; 12] {
        let words = [self.address, self.original, self.copied].map(u32::to_le_bytes);
        std::array::from_fn(|byte| words[byte / 4][byte % 4])
    }

    fn from_bytes(row: &[u8; 12]) -> Self {
        let [address, original, copied] = [0, 1, 2].map(|index| u32::from_le_bytes(row.as_chunks().0[index]));
        Self { address, original, copied }
    }
}

pub(crate) struct Origins<'a>(Vec<&'a [[u8; 12]]>);

impl<'a> Origins<'a> {
    pub fn new(object: &CodeObject<'a>) -> Self {
        let tables = object.sections.iter().rev().filter(|section| section.name == Origin::SECTION);
        Self(tables.map(|table| table.bytes.as_chunks().0).collect())
    }

    pub fn of(&self, address: u64) -> u64 {
        self.0.iter().fold(address, |address, rows| {
            let after = rows.partition_point(|row| u64::from(Origin::from_bytes(row).address) <= address);
            rows[..after].last().map(Origin::from_bytes).map_or(address, |row| {
                u64::from(row.original) + address.saturating_sub(row.address.into()).min(row.copied.into())
            })
        })
    }
}
