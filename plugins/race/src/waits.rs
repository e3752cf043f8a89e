//! Follows a wave's wait counters, and finds registers that are used before their load is waited for.
//!
//! What is in flight depends only on the path that a wave took. So each such state is made once, each block
//! is worked through once for each state that enters it, and running a block costs one lookup.

use std::hash::{Hash, Hasher};
use std::sync::{Mutex, OnceLock};

use rj_plugin::{Counter, Instruction, RegisterAccess, RegisterFlags, Space, Wait};
use rustc_hash::FxHashMap;

use crate::block::Classes;
use crate::lock;
use crate::stamp::Class;

#[derive(Clone, Copy)]
struct Load(&'static Instruction);

impl PartialEq for Load {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Load {}

impl Hash for Load {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

/// An instruction that may not have lowered one of its counters yet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pending {
    counter: Counter,
    /// 0 if it finishes out of order.
    queue: u8,
    /// The class of the access that the counter covers, and how many of that class began with it or later.
    access: Option<(Class, u8)>,
    load: Option<Load>,
}

/// By queue, and oldest first.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct InFlight(Vec<Pending>);

impl InFlight {
    /// The highest value of its counter that proves the entry at `index` complete.
    fn proof(&self, index: usize) -> usize {
        let queue = self.0[index].queue;
        self.0[index + 1..].iter().take_while(|later| queue != 0 && later.queue == queue).count()
    }

    fn retire(&mut self, which: impl Fn(&Pending) -> bool, most: u8) {
        let stays = |&index: &usize| !which(&self.0[index]) || self.proof(index) < most.into();
        self.0 = (0..self.0.len()).filter(stays).map(|index| self.0[index]).collect();
    }

    fn issue(&mut self, instruction: &'static Instruction) {
        let classes = Classes::of(instruction);
        for (class, age) in self.0.iter_mut().filter_map(|pending| pending.access.as_mut()) {
            *age = age.saturating_add(classes.has(*class).into());
        }

        let loads = instruction.writes.iter().any(|write| write.flags.has(RegisterFlags::LOADED));
        for used in instruction.counters.iter() {
            let class = if is_flat(instruction) && used.counter != Counter::DS {
                classes.global
            } else {
                classes.lds.or(classes.global)
            };
            let new = Pending {
                counter: used.counter,
                queue: used.queue,
                access: class.filter(|&class| class != Class::GlobalRead).map(|class| (class, 1)),
                load: loads.then_some(Load(instruction)),
            };
            let class_of = |pending: &Pending| pending.access.map(|access| access.0);
            let is_twin = |old: &Pending| {
                (old.counter, old.queue, old.load, class_of(old))
                    == (new.counter, 0, new.load, class_of(&new))
            };
            if used.queue == 0 && self.0.iter().any(is_twin) {
                continue;
            }
            let place = self.0.partition_point(|old| old.queue <= used.queue);
            self.0.insert(place, new);
            // A full counter stalls the wave.
            if used.queue != 0
                && self.0.iter().filter(|old| old.queue == used.queue).count() > used.limit.into()
            {
                self.retire(|old| old.queue == used.queue, used.limit);
            }
        }
    }

    fn unfinished(&self) -> [u8; 8] {
        let mut counts = [0; 8];
        for (class, age) in self.0.iter().filter_map(|pending| pending.access) {
            counts[class as usize] = counts[class as usize].max(age);
        }
        counts
    }

    fn find_suspects(&self, index: usize, user: &'static Instruction, suspects: &mut Vec<Suspect>) {
        let known = suspects.len();
        for (place, pending) in self.0.iter().enumerate() {
            let Some(Load(load)) = pending.load else { continue };
            let may_overwrite = user.result_order != 0 && user.result_order == load.result_order;
            let reads = user.reads.iter().map(|read| (read, false));
            let uses = reads.chain(user.writes.iter().filter(|_| !may_overwrite).map(|write| (write, true)));
            let clashes: Vec<_> = uses
                .filter_map(|(used, writes)| {
                    let overlaps =
                        |it: &&RegisterAccess| it.register == used.register && it.bytes & used.bytes != 0;
                    Some(Clash { loaded: *load.writes.iter().find(overlaps)?, used: *used, writes })
                })
                .collect();
            if clashes.is_empty() {
                continue;
            }
            let wait = Wait { counter: pending.counter, most: self.proof(place) as u8 };
            let Some(suspect) = suspects[known..].iter_mut().find(|it| it.load.id == load.id) else {
                suspects.push(Suspect { load, index, clashes, times: 1, missing: vec![wait] });
                continue;
            };
            // The same load again, or its second counter.
            suspect.times += usize::from(suspect.missing[0].counter == wait.counter);
            match suspect.missing.iter_mut().find(|missing| missing.counter == wait.counter) {
                Some(missing) => *missing = wait,
                None => suspect.missing.push(wait),
            }
        }
    }
}

pub struct Clash {
    pub loaded: RegisterAccess,
    pub used: RegisterAccess,
    pub writes: bool,
}

/// An instruction that uses registers of a load in flight. They race if they share a lane.
pub struct Suspect {
    pub load: &'static Instruction,
    /// How many runs of the load are in flight.
    pub times: usize,
    /// The user's place in its block.
    pub index: usize,
    pub clashes: Vec<Clash>,
    /// The weakest waits that would do.
    pub missing: Vec<Wait>,
}

impl Suspect {
    /// A flat load that lacks only the wait for LDS is complete, unless one of its addresses was there.
    pub fn depends_on_address(&self) -> bool {
        is_flat(self.load) && self.missing.iter().all(|wait| wait.counter == Counter::DS)
    }
}

pub fn is_flat(instruction: &Instruction) -> bool {
    instruction.memory.first().is_some_and(|effect| effect.space == Space::FLAT)
}

pub struct State {
    id: usize,
    in_flight: InFlight,
}

/// Nothing is in flight.
pub static IDLE: State = State { id: 0, in_flight: InFlight(Vec::new()) };

/// What a block does to one state.
pub struct Transition {
    from: usize,
    pub to: &'static State,
    /// For each instruction and class, how many of the latest accesses may be unfinished as it starts.
    pub unfinished: Vec<[u8; 8]>,
    pub suspects: Vec<Suspect>,
    next: Link,
}

type Link = OnceLock<Box<Transition>>;

/// A hash table that only grows, and is read with no lock.
#[derive(Default)]
pub struct Transitions([Link; 8]);

impl Transitions {
    #[inline(always)]
    pub fn from(&self, state: &State, block: &[&'static Instruction], states: &States) -> &Transition {
        let mut link = &self.0[state.id % self.0.len()];
        loop {
            let transition = link.get_or_init(|| states.work_through(state, block));
            if transition.from == state.id {
                return transition;
            }
            link = &transition.next;
        }
    }
}

/// Like blocks, states last as long as the process.
#[derive(Default)]
pub struct States(Mutex<FxHashMap<&'static InFlight, &'static State>>);

impl States {
    #[cold]
    fn work_through(&self, from: &State, block: &[&'static Instruction]) -> Box<Transition> {
        let (mut in_flight, mut unfinished, mut suspects) = (from.in_flight.clone(), Vec::new(), Vec::new());
        for (index, instruction) in block.iter().enumerate() {
            for wait in instruction.waits.iter() {
                in_flight.retire(|pending| pending.counter == wait.counter, wait.most);
            }
            unfinished.push(in_flight.unfinished());
            in_flight.find_suspects(index, instruction, &mut suspects);
            if !instruction.counters.is_empty() {
                in_flight.issue(instruction);
            }
        }
        Box::new(Transition {
            from: from.id,
            to: self.intern(in_flight),
            unfinished,
            suspects,
            next: Link::new(),
        })
    }

    fn intern(&self, in_flight: InFlight) -> &'static State {
        if in_flight.0.is_empty() {
            return &IDLE;
        }
        let mut states = lock(&self.0);
        states.get(&in_flight).copied().unwrap_or_else(|| {
            let state: &State = Box::leak(Box::new(State { id: states.len() + 1, in_flight }));
            states.insert(&state.in_flight, state);
            state
        })
    }
}
