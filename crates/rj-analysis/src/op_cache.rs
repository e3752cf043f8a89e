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
    lengths: [u8; 1 << PREFIX_BITS],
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

fn prefix(word: u32) -> usize {
    (word >> (32 - PREFIX_BITS)) as usize
}

/// Each step is invertible, so instructions of one or two dwords have equal hashes only if they are equal.
#[inline]
fn hash(length: usize, word: impl Fn(usize) -> u32) -> u64 {
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let pair = |index: usize| {
        u64::from(word(index)) | if index + 1 < length { u64::from(word(index + 1)) << 32 } else { 0 }
    };
    (2..length).step_by(2).fold(mix(pair(0)), |hash, index| mix(hash ^ pair(index)))
}

impl Root {
    #[inline]
    fn home(&self, hash: u64) -> usize {
        (hash >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    #[inline]
    fn find(&self, length: usize, word: impl Fn(usize) -> u32) -> Option<&Rc<Op>> {
        let hash = hash(length, &word);
        let mut place = self.home(hash);
        loop {
            let slot = &self.slots[place];
            let op = slot.op.as_ref()?;
            let words = || op.instruction.words();
            if slot.hash == hash
                && words().len() == length
                && (length <= 2 || (0..length).all(|index| words()[index] == word(index)))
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
        } else if 2 * self.count >= self.slots.len() {
            let larger = vec![Slot::default(); 2 * self.slots.len()];
            let old = std::mem::replace(&mut self.slots, larger);
            old.into_iter().filter(|slot| slot.op.is_some()).for_each(|slot| self.put(slot));
        }
        let words = op.instruction.words();
        self.lengths[prefix(words[0])] |= 1 << words.len();
        self.count += 1;
        self.put(Slot { hash: hash(words.len(), |index| words[index]), op: Some(op) });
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
        let (table, words) = (&self.roots[root.0], bytes.as_chunks().0);
        let word = |index: usize| u32::from_le_bytes(words[index]);
        // No instruction is the beginning of another, so whichever length is found is right.
        let lengths = words.first().map_or(0, |_| table.lengths[prefix(word(0))]);
        macro_rules! try_lengths {
            ($($length:expr),*) => {$(
                if lengths >> $length & 1 != 0 && words.len() >= $length && let Some(op) = table.find($length, word) {
                    return Ok((op.clone(), 4 * $length));
                }
            )*};
        }
        try_lengths!(1, 2, 3, 4, LONGEST);
        self.decode_new(root, bytes)
    }

    #[inline(never)]
    fn decode_new(&mut self, root: RootId, bytes: &[u8]) -> Result<(Rc<Op>, usize), DecodeError> {
        let (target, wave, _) = self.roots[root.0].key;
        rj_isa::decode(target, wave, bytes).map(|new| (self.insert(root, new), new.size()))
    }

    pub fn get(&mut self, instruction: &Instruction, addressing: Addressing) -> Rc<Op> {
        let (root, words) =
            (self.root(instruction.target(), instruction.wave_size(), addressing), instruction.words());
        let known = self.roots[root.0].find(words.len(), |index| words[index]).cloned();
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
