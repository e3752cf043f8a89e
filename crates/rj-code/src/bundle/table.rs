//! The table of entries that opens an uncompressed offload bundle.

use std::ops::Range;

use super::take_number;
use crate::{Error, Result, TargetId};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// Several times the number of targets that exist.
const MAX_ENTRIES: u64 = 1024;

/// Where one target's code lies, from the start of the bundle.
pub(super) struct Slot {
    pub target: TargetId,
    pub range: Range<u64>,
}

pub(super) struct Table {
    /// The entries for AMD GPUs.
    pub slots: Vec<Slot>,
    /// Where the last entry ends.
    pub end: u64,
}

impl Table {
    /// Reads the table from `start`, the first bytes of a bundle that has `size` bytes at most.
    pub fn parse(start: &[u8], size: u64) -> Result<Self> {
        let corrupt = |message| Err(Error::Bundle(message));
        let Some(mut rest) = start.strip_prefix(MAGIC) else {
            return corrupt("it has no table of entries".into());
        };
        let count = take_number::<8>(&mut rest)?;
        if count > MAX_ENTRIES {
            return corrupt(format!("it claims {count} entries"));
        }
        let (mut slots, mut end) = (Vec::new(), 0);
        for _ in 0..count {
            let offset = take_number::<8>(&mut rest)?;
            let length = take_number::<8>(&mut rest)?;
            let id_length = take_number::<8>(&mut rest)? as usize;
            let id = rest.split_off(..id_length).and_then(|id| str::from_utf8(id).ok());
            let Some(id) = id.filter(|id| id.bytes().all(|byte| byte.is_ascii_graphic())) else {
                return corrupt("the name of an entry is cut short or is not text".into());
            };
            let Some(entry_end) = offset.checked_add(length).filter(|&entry_end| entry_end <= size) else {
                return corrupt(format!("`{id}` claims {length} bytes at offset {offset}, of {size} in all"));
            };
            end = end.max(entry_end);
            if id.contains("amdgcn") && length > 0 {
                slots.push(Slot { target: TargetId::parse(id), range: offset..entry_end });
            }
        }
        Ok(Self { slots, end: end.max((start.len() - rest.len()) as u64) })
    }
}
