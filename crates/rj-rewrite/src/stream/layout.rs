//! Gives a stream its addresses, and turns it into bytes.

use rj_code::Origin;
use rj_isa::Generation;

use super::{Aim, Code, ENTRY_ALIGNMENT, Item, Label, Link, Stream};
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

/// A literal that waits for the addresses of the code and the data. Offsets are from the start of the unit.
struct Distance {
    /// Where its instruction starts and ends, and the program counter that it is added to.
    start: u32,
    end: u32,
    anchor: u32,
    aim: Aim,
    is_high: bool,
}

/// A unit's new code as bytes, which can go at any aligned address.
pub(crate) struct Laid {
    bytes: Vec<u8>,
    labels: Vec<u32>,
    origins: Vec<Origin>,
    distances: Vec<Distance>,
}

/// The new code of a whole file, which is written straight to the end of that.
pub(crate) struct Text {
    pub address: u64,
    /// Where in the file it starts, which is aligned as its address is.
    pub offset: usize,
    /// The rows of [`Origin::SECTION`].
    pub origins: Vec<u8>,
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

impl Laid {
    pub fn new(stream: &Stream) -> Result<Self> {
        let mut this = Self {
            bytes: Vec::with_capacity(8 * stream.items.len()),
            labels: vec![0; stream.labels as usize],
            origins: Vec::new(),
            distances: Vec::new(),
        };
        let (mut anchor, mut branches) = (0, Vec::new());
        for item in &stream.items {
            let start = this.bytes.len() as u32;
            match item {
                Item::Label(label) => this.labels[label.0 as usize] = start,
                Item::Align => align(&mut this.bytes),
                Item::Code(code) => {
                    this.note_origin(code);
                    code.op.instruction.append_to(&mut this.bytes);
                    let (end, is_high) = (this.bytes.len() as u32, matches!(code.link, Link::High(_)));
                    match code.link {
                        Link::Branch(label) | Link::Call(label) => branches.push((end, label)),
                        Link::Low(aim) | Link::High(aim) => {
                            this.distances.push(Distance { start, end, anchor, aim, is_high })
                        }
                        Link::Anchor => anchor = end,
                        Link::None | Link::Edges(_) => {}
                    }
                }
            }
        }
        for (end, label) in branches {
            let dwords = i16::try_from((i64::from(this.labels[label.0 as usize]) - i64::from(end)) / 4);
            this.bytes[end as usize - 4..][..2]
                .copy_from_slice(&dwords.or(Err(Refusal::BranchRange))?.to_le_bytes());
        }
        Ok(this)
    }

    pub fn move_data(&mut self, by: u32) {
        for distance in &mut self.distances {
            if let Aim::Data(offset) = &mut distance.aim {
                *offset = offset.wrapping_add(by);
            }
        }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn origin_count(&self) -> usize {
        self.origins.len()
    }

    pub fn offset_of(&self, label: Label) -> u64 {
        self.labels[label.0 as usize].into()
    }

    #[inline]
    fn note_origin(&mut self, code: &Code) {
        let address = self.bytes.len() as u32;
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

fn align(bytes: &mut Vec<u8>) {
    pad(bytes, NOP, (bytes.len().next_multiple_of(ENTRY_ALIGNMENT) - bytes.len()) / 4);
}

pub(crate) fn pad(bytes: &mut Vec<u8>, word: u32, count: usize) {
    bytes.extend(std::iter::repeat_n(word.to_le_bytes(), count).flatten());
}

impl Text {
    /// The address of the next byte.
    pub fn end(&self, file: &[u8]) -> u64 {
        self.address + (file.len() - self.offset) as u64
    }

    /// Adds a unit whose data is at `data`, and gives its address.
    pub fn append(&mut self, file: &mut Vec<u8>, unit: &Laid, data: u64) -> u64 {
        align(file);
        let (offset, address, mut low) = (file.len(), self.end(file), 0);
        file.extend_from_slice(&unit.bytes);
        for row in &unit.origins {
            self.origins
                .extend_from_slice(&Origin { address: row.address + address as u32, ..*row }.to_bytes());
        }
        for &Distance { start, end, anchor, aim, is_high } in &unit.distances {
            let aimed_at = match aim {
                Aim::Fixed(address) => u64::from(address),
                Aim::Label(label, more) => (address + unit.offset_of(label)).wrapping_add_signed(more.into()),
                Aim::Data(offset) => data + u64::from(offset),
            };
            let half = aimed_at.wrapping_sub(address + u64::from(anchor)) >> if is_high { 32 } else { 0 };
            file[offset + end as usize - 4..][..4].copy_from_slice(&(half as u32).to_le_bytes());
            match (aim, address as u32 + start) {
                (Aim::Data(offset), high) if is_high => self.data_links.push(DataLink { low, high, offset }),
                (_, own) => low = own,
            }
        }
        address
    }
}
