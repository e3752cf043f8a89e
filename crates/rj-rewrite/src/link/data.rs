//! The passes' data, which lies in the loaded image unless a loader binds the code to other memory.

use std::ops::Range;

use rj_code::{CodeObject, Error, Result};
use rj_isa::{Builder, Location, Role};

use crate::stream::DataLink;

pub(super) const DATA: &str = ".rocjitsu.data";
pub(super) const LINKS: &str = ".rocjitsu.links";

pub(super) fn link_table(links: &[DataLink]) -> Vec<u8> {
    links.iter().flat_map(|link| [link.low, link.high, link.offset]).flat_map(u32::to_le_bytes).collect()
}

/// Where the data lies in the image of a rewritten file. [`Data::offset`](crate::Data) counts from its start.
pub fn data_addresses(object: &CodeObject) -> Option<Range<u64>> {
    Some(object.sections.iter().rfind(|section| section.name == DATA)?.addresses())
}

/// Makes a rewritten file use the zeroed memory at `address` for its data, such as memory that the host can read.
pub fn bind_data(elf: &mut [u8], address: u64) -> Result<()> {
    let corrupt = || Error::Elf(format!("the section {LINKS} does not match the code"));
    let object = CodeObject::parse(elf)?;
    let target = object.target_id.target().ok_or_else(corrupt)?;
    let wave = target.default_wave_size();
    let links = object
        .sections
        .iter()
        .rfind(|section| section.name == LINKS)
        .map_or(&[][..], |section| section.bytes);
    let mut patches = Vec::new();
    // The instruction for each register is encoded once.
    let mut moves = rustc_hash::FxHashMap::default();
    for row in links.as_chunks::<12>().0 {
        let [low, high, offset] =
            [0, 1, 2].map(|index| u64::from(u32::from_le_bytes(row.as_chunks().0[index])));
        for (at, half) in [(low, address + offset), (high, (address + offset) >> 32)] {
            let bytes = object.section_at(at).and_then(|index| object.sections[index].bytes_from(at));
            let old = bytes.and_then(<[u8]>::first_chunk::<8>).ok_or_else(corrupt)?;
            let word = *moves.entry(old.first_chunk::<4>()).or_insert_with(|| {
                let register = rj_isa::decode(target, wave, old).ok()?.operand(Role::Dst)?.location;
                let builder = Builder::new(target, wave, "s_mov_b32").operand(Role::Dst, register);
                Some(builder.operand(Role::Src0, Location::Literal(0)).build().ok()?.words()[0])
            });
            patches.push((
                old.as_ptr().addr() - elf.as_ptr().addr(),
                half << 32 | u64::from(word.ok_or_else(corrupt)?),
            ));
        }
    }
    patches
        .into_iter()
        .for_each(|(offset, words)| elf[offset..offset + 8].copy_from_slice(&words.to_le_bytes()));
    Ok(())
}
