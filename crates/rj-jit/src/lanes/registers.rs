//! Keeps track of which value is in which vector register, and which to give up next.

use smallvec::SmallVec;

use super::graph::Id;

pub struct Registers {
    holders: Vec<Option<Id>>,
    places: Vec<Option<usize>>,
    /// For each value, the instructions that have yet to use it, last first.
    uses: Vec<SmallVec<[u32; 4]>>,
}

impl Registers {
    pub fn new(count: usize, uses: Vec<SmallVec<[u32; 4]>>) -> Self {
        Self { holders: vec![None; count], places: vec![None; uses.len()], uses }
    }

    pub fn place(&self, value: Id) -> Option<usize> {
        self.places[value]
    }

    pub fn uses_left(&self, value: Id) -> usize {
        self.uses[value].len()
    }

    pub fn has_free(&self) -> bool {
        self.holders.contains(&None)
    }

    /// Empties a register that holds none of `kept`, and returns it with the value that it held.
    pub fn take(&mut self, kept: &[Id]) -> (usize, Option<Id>) {
        let wait = |holder: Option<Id>| match holder {
            None => u32::MAX,
            Some(value) if kept.contains(&value) => 0,
            Some(value) => self.uses[value].last().map_or(u32::MAX, |next| next + 1),
        };
        let candidates = (0..self.holders.len()).rev();
        let register =
            candidates.max_by_key(|&register| wait(self.holders[register])).expect("there are some");
        let evicted = self.holders[register].take();
        evicted.inspect(|&value| self.places[value] = None);
        (register, evicted)
    }

    pub fn put(&mut self, value: Id, register: usize) {
        debug_assert!(self.holders[register].is_none());
        (self.holders[register], self.places[value]) = (Some(value), Some(register));
    }

    /// Counts one use, and returns whether it was the last.
    pub fn finish_use(&mut self, value: Id) -> bool {
        self.uses[value].pop();
        let is_over = self.uses[value].is_empty();
        if let Some(register) = self.places[value].take_if(|_| is_over) {
            self.holders[register] = None;
        }
        is_over
    }
}
