//! The operations of a running wave that no wait has yet proved finished.

use rj_isa::Target;

use super::{Count, Counter, Counts, Queue, Wait};

/// Bounds the operations that nothing waits for. It is more than the counters of any target can hold.
const CAPACITY: usize = 512;

struct Entry<T> {
    /// The counters that it may not have lowered yet, each with its place in its queue.
    owed: [Option<(Count, u32)>; 2],
    operation: T,
}

/// Holds a `T` for each such operation, oldest first.
pub struct InFlight<T> {
    entries: Vec<Entry<T>>,
    /// How many operations have entered each queue, and how many of those are finished.
    issued: [u32; Queue::COUNT],
    finished: [u32; Queue::COUNT],
    limits: [u8; Counter::ALL.len()],
}

impl<T> InFlight<T> {
    pub fn new(target: Target) -> Self {
        let limits = Counter::ALL.map(|counter| counter.limit(target));
        Self { entries: Vec::new(), issued: [0; Queue::COUNT], finished: [0; Queue::COUNT], limits }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds an operation. If a counter is full, that proves the oldest in its queue finished.
    pub fn issue(&mut self, counts: Counts, operation: T, mut finished: impl FnMut(T)) {
        let mut owed = [None; 2];
        for (slot, count) in owed.iter_mut().zip(counts.iter()) {
            let mut place = 0;
            if let Some(queue) = count.queue.map(|queue| queue as usize) {
                let limit = self.limits[count.counter as usize];
                if self.issued[queue].wrapping_sub(self.finished[queue]) >= limit.into() {
                    self.wait(Wait::default().and(count.counter, limit.saturating_sub(1)), &mut finished);
                }
                self.issued[queue] = self.issued[queue].wrapping_add(1);
                place = self.issued[queue];
            }
            *slot = Some((count, place));
        }
        if self.entries.len() == CAPACITY {
            finished(self.entries.remove(0).operation);
        }
        self.entries.push(Entry { owed, operation });
    }

    /// The highest value of its counter that proves an operation past it.
    fn proof(issued: &[u32], (count, place): (Count, u32)) -> u32 {
        count.queue.map_or(0, |queue| issued[queue as usize].wrapping_sub(place))
    }

    /// Hands over, oldest first, the operations that a wait proves finished.
    pub fn wait(&mut self, wait: Wait, finished: impl FnMut(T)) {
        let (issued, done) = (&self.issued, &mut self.finished);
        let is_finished = |entry: &mut Entry<T>| {
            for slot in &mut entry.owed {
                let is_proved = |owed: &mut (Count, u32)| {
                    wait.get(owed.0.counter).is_some_and(|most| u32::from(most) <= Self::proof(issued, *owed))
                };
                if let Some((Count { queue: Some(queue), .. }, place)) = slot.take_if(is_proved) {
                    done[queue as usize] = place;
                }
            }
            entry.owed == [None; 2]
        };
        self.entries.extract_if(.., is_finished).map(|entry| entry.operation).for_each(finished);
    }

    /// Hands over every operation, as the end of a wave does.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.finished = self.issued;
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
        owed.flatten().fold(Wait::default(), |wait, owed| {
            wait.and(owed.0.counter, Self::proof(&self.issued, owed) as u8)
        })
    }
}
