//! Finds an instruction that was seen before without decoding it.

use std::rc::Rc;

use rj_isa::{DecodeError, Format, Instruction, Target, WaveSize};

use crate::{Addressing, Op};

/// How many leading bits of an instruction go a long way to telling its length.
const PREFIX_BITS: u32 = 9;
/// A root starts again when it has this many instructions, which take some 150 MB.
const CAPACITY: usize = 1 << 19;
/// The most dwords that an instruction has.
const LONGEST: usize = 5;
/// How many instructions are fetched at once.
const AHEAD: usize = 16;

/// A place in a table that is probed linearly. Comparing `hash` first spares most visits to other instructions.
#[derive(Clone, Default)]
struct Slot {
    hash: u64,
    op: Option<Rc<Op>>,
}

/// The instructions of one target, wave size and addressing.
struct Root {
    key: (Target, WaveSize, Addressing),
    /// By prefix, a bit for each length in dwords that an instruction with it has had.
    lengths: [u8; 4 << PREFIX_BITS],
    slots: Vec<Slot>,
    count: usize,
}

/// One can serve many files.
#[derive(Default)]
pub struct OpCache {
    roots: Vec<Root>,
    made: u32,
}

/// Which of a cache's tables is meant.
#[derive(Clone, Copy)]
pub(crate) struct RootId(usize);

/// The leading bits, and whether either of the low bytes has a code that can announce one more dword.
#[inline]
fn prefix(word: u32) -> usize {
    let [low, next, ..] = word.to_le_bytes();
    ((word >> (32 - PREFIX_BITS)) as usize) << 2 | usize::from(low >= 0xf9) << 1 | usize::from(next == 0xff)
}

/// An instruction's dwords in pairs, with zeros after the last.
type Pairs = [u64; LONGEST.div_ceil(2)];

#[inline(always)]
fn pairs(words: &[u32; LONGEST], length: usize) -> Pairs {
    const MASKS: [Pairs; 8] = {
        let (half, all) = (u32::MAX as u64, u64::MAX);
        [[0; 3], [half, 0, 0], [all, 0, 0], [all, half, 0], [all, all, 0], [all, all, half], [0; 3], [0; 3]]
    };
    let pair = |first: usize| {
        u64::from(words[first]) | words.get(first + 1).map_or(0, |&high| u64::from(high) << 32)
    };
    std::array::from_fn(|index| pair(2 * index) & MASKS[length % 8][index])
}

#[inline(always)]
fn hash([first, second, third]: Pairs) -> u64 {
    let bits = first ^ (second ^ third << 19).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(always)]
fn words_of(bytes: &[u8]) -> Option<[u32; LONGEST]> {
    let bytes = bytes.first_chunk::<{ 4 * LONGEST }>()?;
    Some(std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index])))
}

fn pairs_of(instruction: &Instruction) -> Pairs {
    pairs(instruction.padded_words(), instruction.words().len())
}

impl Root {
    #[inline]
    fn home(&self, hash: u64) -> usize {
        (hash >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    #[inline(always)]
    fn find(&self, words: &[u32; LONGEST], length: usize) -> Option<&Rc<Op>> {
        let wanted = pairs(words, length);
        let hash = hash(wanted);
        let mut place = self.home(hash);
        loop {
            let slot = &self.slots[place];
            let op = slot.op.as_ref()?;
            if slot.hash == hash
                && op.instruction.size() == 4 * length
                && pairs(op.instruction.padded_words(), LONGEST) == wanted
            {
                return Some(op);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    fn insert(&mut self, op: Rc<Op>) {
        if self.count == CAPACITY {
            self.slots.fill(Slot::default());
            self.count = 0;
        } else if 3 * self.count >= self.slots.len() {
            let larger = vec![Slot::default(); 2 * self.slots.len()];
            let old = std::mem::replace(&mut self.slots, larger);
            old.into_iter().filter(|slot| slot.op.is_some()).for_each(|slot| self.put(slot));
        }
        let words = op.instruction.words();
        self.lengths[prefix(words[0])] |= 1 << words.len();
        self.count += 1;
        self.put(Slot { hash: hash(pairs_of(&op.instruction)), op: Some(op) });
    }

    fn put(&mut self, slot: Slot) {
        let mut place = self.home(slot.hash);
        while self.slots[place].op.is_some() {
            place = (place + 1) & (self.slots.len() - 1);
        }
        self.slots[place] = slot;
    }
}

impl OpCache {
    /// The instruction at the start of `bytes`.
    #[inline]
    pub fn decode(
        &mut self,
        target: Target,
        wave: WaveSize,
        addressing: Addressing,
        bytes: &[u8],
    ) -> Result<Rc<Op>, DecodeError> {
        let root = self.root(target, wave, addressing);
        self.decode_sized(root, bytes).map(|found| found.0)
    }

    /// With its size, which comes from the path taken: the next look-up then need not wait for this one's memory.
    #[inline(always)]
    pub(crate) fn decode_sized(
        &mut self,
        root: RootId,
        bytes: &[u8],
    ) -> Result<(Rc<Op>, usize), DecodeError> {
        if let Some(words) = words_of(bytes) {
            let table = &self.roots[root.0];
            // No instruction is the beginning of another, so whichever length is found is right.
            let mut lengths = table.lengths[prefix(words[0])];
            while lengths != 0 {
                let length = lengths.trailing_zeros() as usize;
                if let Some(op) = table.find(&words, length) {
                    return Ok((op.clone(), 4 * length));
                }
                lengths &= lengths - 1;
            }
        }
        self.decode_new(root, bytes)
    }

    /// Starts to fetch what the look-ups at the start of `bytes` will need, and tells for how many bytes. Each look-up alone
    /// would wait for memory twice.
    #[inline]
    pub(crate) fn warm(&self, root: RootId, bytes: &[u8]) -> usize {
        let (table, mut offset, mut homes) = (&self.roots[root.0], 0, [0; AHEAD]);
        for home in &mut homes {
            let Some(words) = words_of(&bytes[offset..]) else { break };
            let length = (table.lengths[prefix(words[0])] | 1 << LONGEST).trailing_zeros() as usize;
            (*home, offset) = (table.home(hash(pairs(&words, length))), offset + 4 * length);
        }
        let ops = homes.map(|home| table.slots[home].op.as_ref());
        std::hint::black_box(ops.map(|op| op.map(|op| op.touch())));
        offset
    }

    #[inline(never)]
    fn decode_new(&mut self, root: RootId, bytes: &[u8]) -> Result<(Rc<Op>, usize), DecodeError> {
        let (target, wave, addressing) = self.roots[root.0].key;
        rj_isa::decode(target, wave, bytes).map(|new| (self.get(&new, addressing), new.size()))
    }

    pub fn get(&mut self, instruction: &Instruction, addressing: Addressing) -> Rc<Op> {
        let (root, words) =
            (self.root(instruction.target(), instruction.wave_size(), addressing), instruction.words());
        let known = self.roots[root.0].find(instruction.padded_words(), words.len()).cloned();
        known.unwrap_or_else(|| self.insert(root, *instruction))
    }

    #[inline]
    pub(crate) fn root(&mut self, target: Target, wave: WaveSize, addressing: Addressing) -> RootId {
        let key = (target, wave, addressing);
        RootId(self.roots.iter().rposition(|root| root.key == key).unwrap_or_else(|| self.add_root(key)))
    }

    #[cold]
    fn add_root(&mut self, key: (Target, WaveSize, Addressing)) -> usize {
        self.roots.push(Root { key, lengths: [0; _], slots: vec![Slot::default(); 256], count: 0 });
        self.roots.len() - 1
    }

    #[inline(never)]
    fn insert(&mut self, root: RootId, instruction: Instruction) -> Rc<Op> {
        let root = &mut self.roots[root.0];
        let mut op = Op::new(instruction, root.key.2);
        (op.number, self.made) = (self.made, self.made.wrapping_add(1));
        let op = Rc::new(op);
        // This one alone is the beginning of longer instructions, and so is never kept.
        if !(instruction.format() == Format::Vop3p && instruction.name().contains("ld_scale")) {
            root.insert(op.clone());
        }
        op
    }
}
