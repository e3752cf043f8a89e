//! Finds an instruction that was seen before without decoding it.

use std::rc::Rc;

use rj_isa::{DecodeError, Format, Instruction, Target, WaveSize};
use rustc_hash::FxHashMap;

use crate::{Addressing, Op};

/// How many leading bits of an instruction go a long way to telling its length.
const PREFIX_BITS: u32 = 9;
/// A root starts again when it has this many instructions, which take some 150 MB.
const CAPACITY: usize = 1 << 19;
/// The most dwords of an instruction in the fast table. Longer ones are rare.
const SHORT: usize = 3;
/// How many instructions are looked up at once.
const AHEAD: usize = 16;

/// A short instruction's dwords with zeros after them, and then its length.
type Key = [u64; 2];

/// A place in a table that is probed linearly.
#[derive(Clone, Default)]
struct Slot {
    key: Key,
    op: Option<Rc<Op>>,
}

/// The instructions of one target, wave size and addressing.
struct Root {
    key: (Target, WaveSize, Addressing),
    /// By [`prefix`], the least length in dwords that a short instruction with it has had, or zero.
    lengths: [u8; 4 << PREFIX_BITS],
    slots: Vec<Slot>,
    count: usize,
    long: FxHashMap<[u32; 5], Rc<Op>>,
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

#[inline(always)]
fn key([low, high]: Key, length: u8) -> Key {
    const MASKS: [Key; SHORT + 1] =
        [[0, 0], [u32::MAX as u64, 0], [u64::MAX, 0], [u64::MAX, u32::MAX as u64]];
    let masks = MASKS[usize::from(length) % MASKS.len()];
    [low & masks[0], high & masks[1] | u64::from(length) << 32]
}

#[inline(always)]
fn start_of(bytes: &[u8]) -> Option<Key> {
    let bits = u128::from_le_bytes(*bytes.first_chunk()?);
    Some([bits as u64, (bits >> 64) as u64])
}

fn key_of(instruction: &Instruction) -> Option<Key> {
    let [a, b, c, ..] = instruction.padded_words().map(u64::from);
    (instruction.words().len() <= SHORT).then(|| key([b << 32 | a, c], instruction.words().len() as u8))
}

impl Root {
    #[inline(always)]
    fn home(&self, [low, high]: Key) -> usize {
        let mixed = (low ^ low >> 29 ^ high.rotate_left(21)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> 32) as usize & (self.slots.len() - 1)
    }

    #[inline(always)]
    fn find(&self, key: Key, mut place: usize) -> Option<&Rc<Op>> {
        loop {
            let slot = &self.slots[place];
            if (slot.key[0] ^ key[0]) | (slot.key[1] ^ key[1]) == 0 || slot.op.is_none() {
                return slot.op.as_ref();
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    fn insert(&mut self, op: Rc<Op>) {
        if self.count + self.long.len() == CAPACITY {
            self.slots.fill(Slot::default());
            self.long.clear();
            self.count = 0;
        } else if 2 * self.count >= self.slots.len() {
            let larger = vec![Slot::default(); 2 * self.slots.len()];
            let old = std::mem::replace(&mut self.slots, larger);
            old.into_iter().filter(|slot| slot.op.is_some()).for_each(|slot| self.put(slot));
        }
        let Some(key) = key_of(&op.instruction) else {
            self.long.insert(*op.instruction.padded_words(), op);
            return;
        };
        let (least, length) = (&mut self.lengths[prefix(key[0] as u32)], op.instruction.words().len() as u8);
        *least = if *least == 0 { length } else { length.min(*least) };
        self.count += 1;
        self.put(Slot { key, op: Some(op) });
    }

    fn put(&mut self, slot: Slot) {
        let mut place = self.home(slot.key);
        while self.slots[place].op.is_some() {
            place = (place + 1) & (self.slots.len() - 1);
        }
        self.slots[place] = slot;
    }
}

impl OpCache {
    /// The instruction at the start of `bytes`.
    pub fn decode(
        &mut self,
        target: Target,
        wave: WaveSize,
        addressing: Addressing,
        bytes: &[u8],
    ) -> Result<Rc<Op>, DecodeError> {
        let root = self.root(target, wave, addressing);
        self.decode_in(root, bytes)
    }

    #[inline(never)]
    pub(crate) fn decode_in(&mut self, root: RootId, bytes: &[u8]) -> Result<Rc<Op>, DecodeError> {
        let table = &self.roots[root.0];
        // No instruction is the beginning of another, so whichever length is found is right.
        let mut keys =
            start_of(bytes).into_iter().flat_map(|start| [1, 2, 3].map(|length| key(start, length)));
        if let Some(op) = keys.find_map(|key| table.find(key, table.home(key))) {
            return Ok(op.clone());
        }
        let (target, wave, addressing) = table.key;
        rj_isa::decode(target, wave, bytes).map(|new| self.get(&new, addressing))
    }

    /// Gives `take` the instructions at the start of `bytes` with their sizes, until it says no more or some have been
    /// given. There is at least one. Their look-ups wait for memory together, and not one after the other.
    #[inline(always)]
    pub(crate) fn decode_some(
        &mut self,
        root: RootId,
        bytes: &[u8],
        mut take: impl FnMut(&Rc<Op>, usize) -> bool,
    ) -> Result<(), DecodeError> {
        let (table, mut offset, mut sum) = (&self.roots[root.0], 0, 0);
        let mut wanted = [([u64::MAX; 2], 0); AHEAD];
        for wanted in &mut wanted {
            let Some(start) = bytes.get(offset..).and_then(start_of) else { break };
            let length = table.lengths[prefix(start[0] as u32)];
            let key = key(start, length);
            (*wanted, offset) = ((key, table.home(key)), offset + 4 * usize::from(length));
            sum += table.slots[wanted.1].key[0] as u8 as u32;
        }
        std::hint::black_box(sum);
        offset = 0;
        for &(key, home) in &wanted {
            let Some(op) = table.find(key, home) else {
                let op = self.decode_in(root, &bytes[offset..])?;
                take(&op, op.instruction.size());
                break;
            };
            let size = 4 * (key[1] >> 32) as usize;
            offset += size;
            if !take(op, size) {
                break;
            }
        }
        Ok(())
    }

    pub fn get(&mut self, instruction: &Instruction, addressing: Addressing) -> Rc<Op> {
        let root = self.root(instruction.target(), instruction.wave_size(), addressing);
        let table = &self.roots[root.0];
        let known = match key_of(instruction) {
            Some(key) => table.find(key, table.home(key)),
            None => table.long.get(instruction.padded_words()),
        };
        known.cloned().unwrap_or_else(|| self.insert(root, *instruction))
    }

    #[inline]
    pub(crate) fn root(&mut self, target: Target, wave: WaveSize, addressing: Addressing) -> RootId {
        let key = (target, wave, addressing);
        RootId(self.roots.iter().rposition(|root| root.key == key).unwrap_or_else(|| self.add_root(key)))
    }

    #[cold]
    fn add_root(&mut self, key: (Target, WaveSize, Addressing)) -> usize {
        let (slots, long) = (vec![Slot::default(); 256], FxHashMap::default());
        self.roots.push(Root { key, lengths: [0; _], slots, count: 0, long });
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
