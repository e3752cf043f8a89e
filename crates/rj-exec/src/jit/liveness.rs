//! Finds the registers that no later block reads, by lifting the blocks ahead.
//!
//! It looks only so far, and takes every register to be read beyond that, and beyond a computed jump.

use std::collections::VecDeque;

use rj_lane::Environment;
use rj_lane::ir::{Block, Exit, Helper, Lanes, Op, Register, Scalar};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::successors::{Next, successors};
use crate::AddressSpace;
use crate::code::{KernelCode, Key, Source, fetch_block};

/// The instructions that one question may lift.
const REACH: usize = 1024;
const WORDS: usize = (Scalar::COUNT + 1024).div_ceil(64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

impl RegisterSet {
    const NONE: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    fn bit(register: Register) -> usize {
        match register {
            Register::Scalar(scalar) => scalar.index(),
            Register::Vector(index) => Scalar::COUNT + usize::from(index),
        }
    }

    fn insert(&mut self, register: Register) {
        self.0[Self::bit(register) / 64] |= 1 << (Self::bit(register) % 64);
    }

    pub fn contains(&self, register: Register) -> bool {
        self.0[Self::bit(register) / 64] >> (Self::bit(register) % 64) & 1 != 0
    }

    fn combine(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| operation(self.0[word], other.0[word])))
    }
}

/// What a block does to liveness.
struct Summary {
    key: Key,
    reads: RegisterSet,
    overwrites: RegisterSet,
    next: SmallVec<[Key; 2]>,
}

/// The blocks that may follow, if they are known. One for a partial EXEC stands for its twin too.
fn following(block: &Block, key: Key, environment: &Environment) -> Option<SmallVec<[Key; 2]>> {
    match block.exit {
        Exit::End | Exit::Stop(_) => Some(SmallVec::new()),
        Exit::Indirect(_) | Exit::Call { .. } => None,
        _ => Some(successors(block, key.1, environment)?.into_iter().map(Next::general).collect()),
    }
}

fn summarise(block: &Block, key: Key, environment: &Environment) -> Summary {
    let (mut reads, mut overwrites) = (RegisterSet::NONE, RegisterSet::NONE);
    // The choice of the next block reads these.
    [Scalar::EXEC_LO, Scalar::EXEC_HI, Scalar::MODE]
        .into_iter()
        .for_each(|scalar| reads.insert(scalar.into()));
    for (node, _) in block.nodes.iter().zip(block.live_nodes()).filter(|(_, is_live)| *is_live) {
        match node.op {
            Op::Read(register) => reads.insert(register),
            Op::Helper(Helper::ReadIndexed(_)) => reads = RegisterSet::ALL,
            _ => {}
        }
    }
    for write in block.writes.iter().filter(|write| write.lanes == Lanes::All) {
        overwrites.insert(write.register);
    }
    match following(block, key, environment) {
        Some(next) => Summary { key, reads, overwrites, next },
        None => {
            let reads = reads.combine(&overwrites, |read, overwritten| read | !overwritten);
            Summary { key, reads, overwrites, next: SmallVec::new() }
        }
    }
}

#[derive(Default)]
pub struct Liveness {
    before: FxHashMap<Key, RegisterSet>,
    /// The code that the answers depend on.
    pub sources: Vec<Source>,
}

impl Liveness {
    /// The registers that may be read after a block.
    pub fn after(
        &mut self,
        block: &Block,
        key: Key,
        code: &KernelCode,
        space: &dyn AddressSpace,
    ) -> RegisterSet {
        let Some(next) = following(block, key, &code.environment) else { return RegisterSet::ALL };
        self.explore(&next, code, space);
        self.before_any(&next)
    }

    /// The registers that may be read from a block on.
    pub fn before(&mut self, key: Key, code: &KernelCode, space: &dyn AddressSpace) -> RegisterSet {
        self.explore(&[key], code, space);
        self.before_any(&[key])
    }

    fn before_any(&self, keys: &[Key]) -> RegisterSet {
        let sets = keys.iter().map(|key| self.before.get(key).unwrap_or(&RegisterSet::ALL));
        sets.fold(RegisterSet::NONE, |all, set| all.combine(set, |a, b| a | b))
    }

    fn explore(&mut self, roots: &[Key], code: &KernelCode, space: &dyn AddressSpace) {
        let (mut queue, mut summaries, mut lifted) =
            (VecDeque::from_iter(roots.iter().copied()), Vec::new(), 0);
        while let Some(key) = queue.pop_front().filter(|_| lifted < REACH) {
            if self.before.contains_key(&key) {
                continue;
            }
            let Ok((block, source)) = fetch_block(key, code, space) else { continue };
            let summary = summarise(&block, key, &code.environment);
            lifted += block.instructions.len();
            queue.extend(&summary.next);
            self.before.insert(key, summary.reads);
            self.sources.push(source);
            summaries.push(summary);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for Summary { key, reads, overwrites, next } in summaries.iter().rev() {
                let passing =
                    self.before_any(next).combine(overwrites, |live, overwritten| live & !overwritten);
                let live = passing.combine(reads, |a, b| a | b);
                changed |= self.before.insert(*key, live) != Some(live);
            }
        }
    }
}
