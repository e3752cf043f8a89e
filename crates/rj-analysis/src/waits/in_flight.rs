//! The operations of a running wave that no wait has yet proved finished.

use std::collections::VecDeque;

use rj_isa::Target;

use super::{Count, Counter, Counts, Queue, Wait};

/// Bounds the operations that nothing waits for. It is more than the counters of any target can hold.
const CAPACITY: usize = 512;

/// A counter that an operation may not have lowered yet.
#[derive(Clone, Copy)]
struct Owed {
    count: Count,
    /// What [`Totals`] had for its queue once it was issued.
    entered: u32,
    crowded: u32,
}

struct Entry<T> {
    owed: [Option<Owed>; 2],
    operation: T,
}

/// For each queue, how many operations have entered it, and how many have helped to fill its counter.
#[derive(Clone, Copy, Default)]
struct Totals {
    entered: [u32; Queue::COUNT],
    crowded: [u32; Queue::COUNT],
}

impl Totals {
    /// The highest value of its counter that proves an operation past it.
    #[inline]
    fn proof(&self, owed: Owed) -> u32 {
        owed.count.queue.map_or(0, |queue| self.entered[queue as usize].wrapping_sub(owed.entered))
    }

    #[inline]
    fn crowd(&self, owed: Owed) -> u32 {
        owed.count.overflow_queue().map_or(0, |queue| self.crowded[queue as usize].wrapping_sub(owed.crowded))
    }

    #[inline]
    fn add(&mut self, count: Count) -> Owed {
        let next = |totals: &mut [u32], queue: Option<Queue>| {
            queue.map_or(0, |queue| {
                totals[queue as usize] = totals[queue as usize].wrapping_add(1);
                totals[queue as usize]
            })
        };
        let entered = next(&mut self.entered, count.queue);
        Owed { count, entered, crowded: next(&mut self.crowded, count.overflow_queue()) }
    }
}

#[inline]
fn settle<T>(entries: &mut VecDeque<Entry<T>>, is_paid: impl Fn(Owed) -> bool, mut finished: impl FnMut(T)) {
    let mut index = 0;
    while let Some(Entry { owed: [first, second], .. }) = entries.get_mut(index) {
        first.take_if(|owed| is_paid(*owed));
        second.take_if(|owed| is_paid(*owed));
        if first.is_none() && second.is_none() {
            let entry = if index == 0 { entries.pop_front() } else { entries.remove(index) };
            entry.into_iter().for_each(|entry| finished(entry.operation));
        } else {
            index += 1;
        }
    }
}

/// Holds a `T` for each such operation, oldest first.
pub struct InFlight<T> {
    entries: VecDeque<Entry<T>>,
    totals: Totals,
    limits: [u8; Counter::ALL.len()],
}

impl<T> InFlight<T> {
    pub fn new(target: Target) -> Self {
        let limits = Counter::ALL.map(|counter| counter.limit(target));
        Self { entries: VecDeque::new(), totals: Totals::default(), limits }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds an operation. If a counter is full, that proves the oldest in its queue finished.
    #[inline]
    pub fn issue(&mut self, counts: Counts, operation: T, mut finished: impl FnMut(T)) {
        let (mut owed, mut may_be_full) = ([None; 2], false);
        for (index, count) in counts.iter().enumerate() {
            owed[index] = Some(self.totals.add(count)).filter(|_| counts.idle != Some(count.counter));
            may_be_full |= self.entries.len() >= self.limits[count.counter as usize].into();
        }
        if may_be_full {
            let (totals, limits) = (&self.totals, &self.limits);
            let is_paid =
                |owed: Owed| totals.crowd(owed) >= limits[owed.count.counter as usize].max(1).into();
            settle(&mut self.entries, is_paid, &mut finished);
            if self.entries.len() == CAPACITY {
                self.entries.pop_front().into_iter().for_each(|entry| finished(entry.operation));
            }
        }
        self.entries.push_back(Entry { owed, operation });
    }

    /// Hands over, oldest first, the operations that a wait proves finished.
    #[inline]
    pub fn wait(&mut self, wait: Wait, finished: impl FnMut(T)) {
        let totals = &self.totals;
        let is_paid = |owed: Owed| {
            wait.get(owed.count.counter).is_some_and(|most| u32::from(most) <= totals.proof(owed))
        };
        settle(&mut self.entries, is_paid, finished);
    }

    /// Hands over every operation, as the end of a wave does.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.entries.drain(..).map(|entry| entry.operation)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.operation)
    }

    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        self.entries.iter_mut().map(|entry| &mut entry.operation)
    }

    /// The weakest wait that proves finished all the operations that `wanted` picks.
    pub fn wait_for(&self, mut wanted: impl FnMut(&T) -> bool) -> Wait {
        let owed = self.entries.iter().filter(|entry| wanted(&entry.operation)).flat_map(|entry| entry.owed);
        owed.flatten()
            .fold(Wait::default(), |wait, owed| wait.and(owed.count.counter, self.totals.proof(owed) as u8))
    }
}
