//! Finds the code objects in a file.

mod compressed;
mod table;

use std::borrow::Cow;

use object::LittleEndian as LE;
use object::read::elf::{FileHeader, SectionHeader};

use self::compressed::Compressed;
use self::table::{Slot, Table};
use crate::{Error, Result, TargetId, elf};

/// The largest that is taken out of anything compressed.
pub const MAX_CODE_OBJECT_BYTES: u64 = 2 << 30;

/// The code of one translation unit, for each target that it was compiled for.
///
/// A bare code object counts as a bundle of one.
pub struct Bundle<'a> {
    slots: Vec<Slot>,
    contents: Contents<'a>,
}

enum Contents<'a> {
    Plain(&'a [u8]),
    Compressed(Compressed<'a>),
}

/// One code object of a bundle, ready for [`CodeObject::parse`](crate::CodeObject::parse).
pub struct BundleEntry<'a> {
    pub target: TargetId,
    pub bytes: Cow<'a, [u8]>,
}

/// The bundles in a code object, a file of bundles, an executable, a shared library or an object file.
///
/// Only their tables are read. A host program with no GPU code has none.
pub fn bundles(data: &[u8]) -> Result<Vec<Bundle<'_>>> {
    if data.starts_with(table::MAGIC) || data.starts_with(compressed::MAGIC) {
        return concatenated(data);
    }
    let header = elf::header(data)?;
    if elf::is_amdgpu(header) {
        let slot = Slot { target: elf::target_id(header), range: 0..data.len() as u64 };
        return Ok(vec![Bundle { slots: vec![slot], contents: Contents::Plain(data) }]);
    }
    match header.sections(LE, data)?.section_by_name(LE, b".hip_fatbin") {
        Some((_, section)) => concatenated(section.data(LE, data)?),
        None => Ok(Vec::new()),
    }
}

/// The distinct targets that a file has code for, in order of appearance.
pub fn targets(data: &[u8]) -> Result<Vec<TargetId>> {
    let mut seen = std::collections::HashSet::new();
    let slots = bundles(data)?.into_iter().flat_map(|bundle| bundle.slots);
    Ok(slots.map(|slot| slot.target).filter(|target| seen.insert(target.clone())).collect())
}

/// Steps by each bundle's own size, because a magic number can also occur inside a payload.
fn concatenated(data: &[u8]) -> Result<Vec<Bundle<'_>>> {
    let mut bundles = Vec::new();
    let mut rest = data;
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = &rest[start..];
        let size = if rest.starts_with(compressed::MAGIC) {
            let compressed = Compressed::parse(rest)?;
            let size = compressed.size_in_file;
            bundles.push(Bundle {
                slots: compressed.table()?.slots,
                contents: Contents::Compressed(compressed),
            });
            size
        } else if rest.starts_with(table::MAGIC) {
            let table = Table::parse(rest, rest.len() as u64)?;
            bundles.push(Bundle { slots: table.slots, contents: Contents::Plain(rest) });
            table.end as usize
        } else {
            let offset = data.len() - rest.len();
            return Err(Error::Bundle(format!("the bytes at offset {offset:#x} do not start a bundle")));
        };
        rest = &rest[size..];
    }
    Ok(bundles)
}

impl<'a> Bundle<'a> {
    pub fn targets(&self) -> impl Iterator<Item = &TargetId> {
        self.slots.iter().map(|slot| &slot.target)
    }

    pub fn is_compressed(&self) -> bool {
        matches!(self.contents, Contents::Compressed(_))
    }

    /// The machine code for the targets that `wanted` accepts. Only that is kept in memory.
    pub fn extract(&self, wanted: impl Fn(&TargetId) -> bool) -> Result<Vec<BundleEntry<'a>>> {
        let slots: Vec<&Slot> =
            self.slots.iter().filter(|slot| !slot.target.is_portable() && wanted(&slot.target)).collect();
        let contents: Vec<Cow<'a, [u8]>> = match &self.contents {
            _ if slots.is_empty() => Vec::new(),
            Contents::Plain(data) => slots
                .iter()
                .map(|slot| data[slot.range.start as usize..slot.range.end as usize].into())
                .collect(),
            Contents::Compressed(compressed) => {
                compressed.extract(&slots)?.into_iter().map(Cow::Owned).collect()
            }
        };
        let entry = |(slot, bytes): (&&Slot, _)| BundleEntry { target: slot.target.clone(), bytes };
        Ok(slots.iter().zip(contents).map(entry).collect())
    }

    /// The code object that a runtime would pick for `wanted`: an exact one rather than a generic one.
    pub fn best_for(&self, wanted: &TargetId) -> Result<Option<BundleEntry<'a>>> {
        let rank = |id: &&TargetId| (id.processor != wanted.processor, *id != wanted, id.xnack == Some(true));
        let best = self.targets().filter(|id| id.answers(wanted)).min_by_key(rank);
        Ok(self.extract(|id| Some(id) == best)?.into_iter().next())
    }
}

/// Takes a little-endian number of `N` bytes from the front of `data`.
fn take_number<const N: usize>(data: &mut &[u8]) -> Result<u64> {
    let bytes = data.split_off(..N).ok_or_else(|| Error::Bundle("it ends inside its header".into()))?;
    Ok(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
}
