//! What the detector works out once for each block.

use rj_plugin::{AccessKind, Counter, Instruction, Scope, Space, Traits};

use crate::order::Marks;
use crate::stamp::{Class, Kind};
use crate::waits::{Transitions, is_flat};

/// The classes of an instruction's accesses in each space.
#[derive(Clone, Copy)]
pub struct Classes {
    pub lds: Option<Class>,
    pub global: Option<Class>,
}

impl Classes {
    pub fn of(instruction: &Instruction) -> Self {
        let effect_in = |space| instruction.memory.iter().find(|it| [space, Space::FLAT].contains(&it.space));
        let counts_in = |counter| instruction.counters.iter().any(|used| used.counter == counter);
        let lds = effect_in(Space::LDS).map(|_| match () {
            _ if counts_in(Counter::DS) => Class::Lds,
            _ if counts_in(Counter::ASYNC) => Class::AsyncCopy,
            _ if counts_in(Counter::TENSOR) => Class::TensorCopy,
            _ => Class::DirectCopy,
        });
        // An atomic that gives a value is waited for as a load is.
        let global = effect_in(Space::GLOBAL).map(|effect| match lds.filter(|class| class.is_copy()) {
            _ if effect.kind == AccessKind::LOAD || !instruction.writes.is_empty() => Class::GlobalRead,
            copy => copy.unwrap_or(Class::GlobalWrite),
        });
        Self { lds, global }
    }

    pub fn has(self, class: Class) -> bool {
        self.lds == Some(class) || self.global == Some(class)
    }
}

pub struct Facts {
    /// How many instructions of each class come before it in the block.
    pub before: Marks,
    pub classes: Classes,
    pub is_flat: bool,
    /// For LDS and for global memory, by [`AccessKind`].
    pub kinds: [[Kind; 3]; 2],
}

/// Kinds by [`AccessKind`], given the scope that the encoding shows.
fn kinds(instruction: &Instruction, scope: Scope, is_copy: bool) -> [Kind; 3] {
    let name = instruction.mnemonic.as_str();
    let polls = instruction.traits.has(Traits::POLLS);
    let is_marked = scope != Scope::UNMARKED;
    let atomic = Kind::ATOMIC.with(Kind::DEVICE, scope >= Scope::DEVICE);
    let load = match () {
        _ if polls => Kind::ATOMIC.and(Kind::DEVICE).and(Kind::WATCHES).and(Kind::ACQUIRES),
        _ if is_marked => atomic.and(Kind::WATCHES).with(Kind::ACQUIRES, !is_copy),
        _ => Kind::READ,
    };
    let is_atomic_size = instruction.memory.iter().all(|effect| (1..=8).contains(&effect.bytes));
    let store = match () {
        _ if is_marked => Kind::WRITES.and(atomic).and(Kind::RELEASES),
        _ => Kind::WRITES.with(Kind::MAYBE_ATOMIC.and(Kind::RELEASES), is_atomic_size && !is_copy),
    };
    let exchanges = ["swap", "xchg", "cmpst"].iter().any(|part| name.contains(part));
    // Nobody signals with a sum of floats.
    let signals = exchanges || polls || !["f16", "f32", "f64", "_fm"].iter().any(|part| name.contains(part));
    let update = (Kind::WRITES.and(atomic))
        .with(Kind::WATCHES, exchanges || polls)
        .with(Kind::RELEASES, signals)
        .with(Kind::ACQUIRES, signals && !instruction.writes.is_empty());
    [load, store, update]
}

#[derive(Default)]
pub struct BlockFacts {
    pub instructions: &'static [&'static Instruction],
    pub facts: Vec<Facts>,
    /// How many instructions of each class it has.
    pub total: Marks,
    /// The places of its write-backs and invalidations for the whole device.
    pub fences: Vec<usize>,
    /// It ends by waiting at the workgroup's barrier.
    pub parks: bool,
    pub transitions: Transitions,
}

impl BlockFacts {
    pub fn new(instructions: &'static [&'static Instruction]) -> Self {
        let mut block = Self { instructions, ..Self::default() };
        for (index, instruction) in instructions.iter().enumerate() {
            let classes = Classes::of(instruction);
            let outside_lds = instruction.memory.iter().find(|effect| effect.space != Space::LDS);
            let scope = outside_lds.map_or(Scope::UNMARKED, |effect| effect.scope);
            let is_copy = classes.lds.is_some_and(Class::is_copy);
            let lds_scope = if is_copy { Scope::UNMARKED } else { scope };
            let kinds = [lds_scope, scope].map(|scope| kinds(instruction, scope, is_copy));
            block.facts.push(Facts { before: block.total, classes, is_flat: is_flat(instruction), kinds });
            for class in
                [classes.lds, classes.global.filter(|_| classes.global != classes.lds)].into_iter().flatten()
            {
                block.total[class] += 1;
            }
            let is_fence = instruction.traits.has(Traits::WRITES_BACK | Traits::INVALIDATES);
            block.fences.extend((is_fence && instruction.cache_scope >= Scope::DEVICE).then_some(index));
        }
        let waits = ["s_barrier", "s_barrier_wait -1", "s_barrier_wait 0xffff"];
        block.parks = instructions.last().is_some_and(|last| waits.contains(&last.text.as_str()));
        block
    }
}
