//! Vector clocks over other workgroups, of which there can be millions.
//!
//! They are persistent: a copy costs nothing, and a join costs only as much as its sides differ.

use std::sync::Arc;

use super::Marks;
use crate::stamp::{Class, Kind, Stamp, Work};

const DIGIT_BITS: u32 = 3;

/// The marks of each wave, by workgroup. The lowest digit of the number branches first.
#[derive(Clone, Default)]
enum Trie {
    #[default]
    Empty,
    Leaf(u32, Arc<[Marks]>),
    Branch(Arc<[Trie; 1 << DIGIT_BITS]>),
}

fn digit(workgroup: u32, depth: u32) -> usize {
    (workgroup >> (depth * DIGIT_BITS)) as usize % (1 << DIGIT_BITS)
}

impl Trie {
    fn get(&self, workgroup: u32, depth: u32) -> Option<&[Marks]> {
        match self {
            Self::Empty => None,
            Self::Leaf(number, waves) => (*number == workgroup).then_some(waves),
            Self::Branch(children) => children[digit(workgroup, depth)].get(workgroup, depth + 1),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Empty, Self::Empty) => true,
            (Self::Leaf(_, a), Self::Leaf(_, b)) => Arc::ptr_eq(a, b),
            (Self::Branch(a), Self::Branch(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    fn child(&self, index: usize, depth: u32) -> &Self {
        match self {
            Self::Branch(children) => &children[index],
            Self::Leaf(number, _) if digit(*number, depth) == index => self,
            _ => &Self::Empty,
        }
    }

    /// Gives one of its sides back wherever it can, which keeps later joins short.
    fn join(&self, other: &Self, depth: u32) -> Self {
        match (self, other) {
            (Self::Empty, only) | (only, Self::Empty) => only.clone(),
            _ if self.is(other) => other.clone(),
            (Self::Leaf(number, a), Self::Leaf(same, b)) if number == same => {
                let joined = || a.iter().zip(b.iter()).map(|(a, b)| a.zip(*b, u32::max));
                let side = [b, a].into_iter().find(|side| joined().eq(side.iter().copied()));
                Self::Leaf(*number, side.cloned().unwrap_or_else(|| joined().collect()))
            }
            _ => {
                let children: [Self; 1 << DIGIT_BITS] = std::array::from_fn(|index| {
                    self.child(index, depth).join(other.child(index, depth), depth + 1)
                });
                let has_them =
                    |side: &&Self| (0..).zip(&children).all(|(i, new)| new.is(side.child(i, depth)));
                [other, self]
                    .into_iter()
                    .find(has_them)
                    .cloned()
                    .unwrap_or_else(|| Self::Branch(children.into()))
            }
        }
    }
}

#[derive(Clone, Default)]
struct Parts {
    /// For each queue, the position up to which all is complete.
    queues: Vec<u64>,
    dispatches: Vec<(Work, Trie)>,
}

impl Parts {
    fn covers(&self, work: Work) -> bool {
        self.queues.get(usize::from(work.queue)).is_some_and(|&reached| u64::from(work.position) <= reached)
    }

    fn trie(&self, work: Work) -> &Trie {
        self.dispatches.iter().find(|(each, _)| *each == work).map_or(&Trie::Empty, |(_, trie)| trie)
    }
}

/// What is known to be complete outside the workgroup.
#[derive(Clone, Default)]
pub struct Foreign(Option<Arc<Parts>>);

impl Foreign {
    pub fn of_workgroup(work: Work, workgroup: u32, waves: &[Marks]) -> Self {
        let dispatches = vec![(work, Trie::Leaf(workgroup, waves.into()))];
        Self(Some(Arc::new(Parts { queues: Vec::new(), dispatches })))
    }

    /// All work up to a position in each queue.
    pub fn of_queues(queues: Vec<u64>) -> Self {
        Self(Some(Arc::new(Parts { queues, dispatches: Vec::new() })))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn waves(&self, work: Work, workgroup: u32) -> Option<&[Marks]> {
        self.0.as_ref()?.trie(work).get(workgroup, 0)
    }

    #[inline(always)]
    pub fn covers(&self, stamp: &Stamp) -> bool {
        self.0.as_ref().is_some_and(|parts| parts.covers(stamp.work) || self.covers_access(stamp))
    }

    fn covers_access(&self, stamp: &Stamp) -> bool {
        let mark = match stamp.class {
            Class::GlobalWrite if stamp.kind.has(Kind::ATOMIC) && stamp.kind.has(Kind::DEVICE) => {
                Marks::WRITTEN_THROUGH
            }
            Class::GlobalWrite => Marks::WRITTEN_BACK,
            class => class as usize,
        };
        let marks =
            self.waves(stamp.work, stamp.workgroup).and_then(|waves| waves.get(usize::from(stamp.wave)));
        marks.is_some_and(|marks| stamp.number < marks.0[mark])
    }

    pub fn join(&mut self, other: &Self) {
        let (Some(own), Some(theirs)) = (&mut self.0, &other.0) else {
            self.0 = self.0.take().or_else(|| other.0.clone());
            return;
        };
        if Arc::ptr_eq(own, theirs) {
            return;
        }
        let own = Arc::make_mut(own);
        own.queues.resize(own.queues.len().max(theirs.queues.len()), 0);
        own.queues.iter_mut().zip(&theirs.queues).for_each(|(own, theirs)| *own = (*own).max(*theirs));
        for (work, trie) in &theirs.dispatches {
            match own.dispatches.iter_mut().find(|(each, _)| each == work) {
                Some((_, own)) => *own = own.join(trie, 0),
                None => own.dispatches.push((*work, trie.clone())),
            }
        }
        let mut dispatches = std::mem::take(&mut own.dispatches);
        dispatches.retain(|(work, _)| !own.covers(*work));
        own.dispatches = dispatches;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORK: Work = Work { position: 5, queue: 1 };

    fn one(workgroup: u32, mark: u32) -> Foreign {
        Foreign::of_workgroup(WORK, workgroup, &[Marks([mark; 8])])
    }

    #[test]
    fn a_join_has_the_later_marks_and_leaves_its_sides_alone() {
        let numbers = || (0..500).chain([1 << 30, u32::MAX - 1]);
        let (mut a, mut b) = (Foreign::default(), Foreign::default());
        for number in numbers() {
            a.join(&one(number, number % 7));
            b.join(&one(number, number % 5));
        }
        let mut both = a.clone();
        both.join(&b);
        for number in numbers() {
            assert_eq!(a.waves(WORK, number), Some(&[Marks([number % 7; 8])][..]));
            assert_eq!(both.waves(WORK, number), Some(&[Marks([(number % 7).max(number % 5); 8])][..]));
        }
        assert_eq!(both.waves(WORK, 500), None);
    }

    #[test]
    fn a_whole_dispatch_replaces_its_workgroups() {
        let mut known = one(3, 1);
        known.join(&Foreign::of_queues(vec![9, 4]));
        assert!(known.waves(WORK, 3).is_some());
        known.join(&Foreign::of_queues(vec![0, 5]));
        assert!(known.waves(WORK, 3).is_none());
    }
}
