//! Gives a stream its addresses, and turns it into bytes.

use rj_code::Origin;
use rj_isa::Generation;

use super::{Aim, Code, ENTRY_ALIGNMENT, Item, Link, Stream};
use crate::assembler::Assembler;
use crate::{Refusal, Result};

const NOP: u32 = 0xbf80_0000;
/// RDNA1 goes astray at a branch of this many dwords.
const BAD_DISTANCE: usize = 0x3f;

/// The two instructions that add the distance to a piece of data, by their addresses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DataLink {
    pub low: u32,
    pub high: u32,
    pub offset: u32,
}

/// The new code of a whole file.
pub(crate) struct Text {
    pub address: u64,
    pub bytes: Vec<u8>,
    pub origins: Vec<Origin>,
    pub data_links: Vec<DataLink>,
}

impl Stream {
    /// The offset of each item from an aligned start, and then the size.
    pub fn offsets(&self) -> Vec<usize> {
        let mut offsets = Vec::with_capacity(self.items.len() + 1);
        let size = self.items.iter().fold(0, |offset: usize, item| {
            offsets.push(offset);
            match item {
                Item::Code(code) => offset + code.op.instruction.size(),
                Item::Label(_) => offset,
                Item::Align => offset.next_multiple_of(ENTRY_ALIGNMENT),
            }
        });
        offsets.push(size);
        offsets
    }

    pub fn label_offsets(&self, offsets: &[usize]) -> Vec<usize> {
        let mut labels = vec![0; self.labels as usize];
        for (item, &offset) in self.items.iter().zip(offsets) {
            if let Item::Label(label) = item {
                labels[label.0 as usize] = offset;
            }
        }
        labels
    }
}

pub(super) fn avoid_bad_distances(stream: &mut Stream, assembler: &mut Assembler) -> Result<()> {
    while assembler.target.generation() == Generation::Gfx10 {
        let offsets = stream.offsets();
        let labels = stream.label_offsets(&offsets);
        let nop = assembler.control("s_nop", 0)?;
        let bad = stream.items.iter().enumerate().filter_map(|(position, item)| match item {
            Item::Code(Code { link: Link::Branch(label), origin, .. })
                if labels[label.0 as usize] == offsets[position + 1] + 4 * BAD_DISTANCE =>
            {
                Some((position + 1, Item::added(nop.clone(), Link::None, *origin)))
            }
            _ => None,
        });
        let insertions: Vec<_> = bad.collect();
        if insertions.is_empty() {
            break;
        }
        stream.insert(insertions);
    }
    Ok(())
}

impl Text {
    fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }

    pub fn align(&mut self) {
        self.pad(NOP, (self.bytes.len().next_multiple_of(ENTRY_ALIGNMENT) - self.bytes.len()) / 4);
    }

    pub fn pad(&mut self, word: u32, count: usize) {
        self.bytes.extend(std::iter::repeat_n(word.to_le_bytes(), count).flatten());
    }

    /// Adds a stream, and gives the address of each of its labels.
    pub fn append(&mut self, stream: &Stream, data: u64) -> Result<Vec<u64>> {
        self.align();
        let start = self.end();
        let labels: Vec<u64> =
            stream.label_offsets(&stream.offsets()).into_iter().map(|offset| start + offset as u64).collect();
        let (mut anchor, mut low) = (0, 0);
        for item in &stream.items {
            let code = match item {
                Item::Code(code) => code,
                Item::Label(_) => continue,
                Item::Align => {
                    self.align();
                    continue;
                }
            };
            let address = self.end();
            self.note_origin(code);
            code.op
                .instruction
                .words()
                .iter()
                .for_each(|word| self.bytes.extend_from_slice(&word.to_le_bytes()));
            let distance = |aim| {
                match aim {
                    Aim::Fixed(address) => u64::from(address),
                    Aim::Label(label, offset) => labels[label.0 as usize].wrapping_add_signed(offset.into()),
                    Aim::Data(offset) => data + u64::from(offset),
                }
                .wrapping_sub(anchor)
            };
            let next = self.end();
            let last = self.bytes.last_chunk_mut::<4>().expect("an instruction was just added");
            match code.link {
                Link::Branch(label) => {
                    let dwords = i16::try_from(labels[label.0 as usize].wrapping_sub(next) as i64 / 4);
                    last[..2].copy_from_slice(&dwords.or(Err(Refusal::BranchRange))?.to_le_bytes());
                }
                Link::Low(aim) => (*last, low) = ((distance(aim) as u32).to_le_bytes(), address as u32),
                Link::High(aim) => {
                    *last = ((distance(aim) >> 32) as u32).to_le_bytes();
                    if let Aim::Data(offset) = aim {
                        self.data_links.push(DataLink { low, high: address as u32, offset });
                    }
                }
                Link::Anchor => anchor = next,
                Link::None | Link::Edges(_) => {}
            }
        }
        Ok(labels)
    }

    fn note_origin(&mut self, code: &Code) {
        let address = self.end() as u32;
        match self.origins.last_mut() {
            Some(row)
                if code.is_original && code.origin.wrapping_sub(row.original) == address - row.address =>
            {
                row.copied = address - row.address
            }
            Some(row) if !code.is_original && code.origin == row.original + row.copied => {}
            _ => self.origins.push(Origin { address, original: code.origin, copied: 0 }),
        }
    }
}
