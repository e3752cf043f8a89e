//! Where one wave is, and which of its accesses it has waited for.

use rj_plugin::Caches;

use crate::block::BlockFacts;
use crate::history::History;
use crate::order::{Marks, Passage};
use crate::stamp::Class;
use crate::waits::{IDLE, States, Transition};

/// A block that a wave is running.
#[derive(Clone, Copy)]
pub struct Place {
    pub block: &'static BlockFacts,
    pub transition: &'static Transition,
    /// What the wave had issued before it.
    start: Marks,
}

impl Place {
    /// Before the instruction at `index`.
    #[inline(always)]
    pub fn issued(&self, index: usize) -> Marks {
        self.start.zip(self.block.facts[index].before, u32::wrapping_add)
    }

    #[inline(always)]
    pub fn number(&self, index: usize, class: Class) -> u32 {
        self.start[class].wrapping_add(self.block.facts[index].before[class])
    }

    #[inline(always)]
    pub fn done(&self, index: usize) -> Marks {
        self.issued(index).zip(Marks(self.transition.unfinished[index].map(u32::from)), u32::wrapping_sub)
    }

    /// What the other waves of the workgroup can rely on if they synchronise with this one here.
    #[inline(always)]
    pub fn offered(&self, index: usize, caches: Caches) -> Marks {
        let mut marks = self.done(index);
        if caches.has(Caches::SHARED_BY_WORKGROUP) {
            marks[Class::GlobalWrite] = self.number(index, Class::GlobalWrite);
        }
        marks
    }
}

#[derive(Default)]
pub struct Wave {
    pub place: Option<Place>,
    pub passage: Passage,
    /// What it offered with its latest write that could be a flag.
    pub flagged: Marks,
    /// What it had issued when it last arrived at a barrier or released to the device.
    pub epoch: Marks,
    pub history: History,
    /// The ids of the flat instructions that have taken it to LDS.
    pub flat_to_lds: Vec<u32>,
    pub has_ended: bool,
}

impl Wave {
    #[inline]
    pub fn reset(&mut self) {
        (self.place, self.passage, self.has_ended) = Default::default();
        (self.flagged, self.epoch) = Default::default();
        self.history.clear();
        self.flat_to_lds.clear();
    }

    #[inline(always)]
    pub fn enter(&mut self, block: &'static BlockFacts, exec: u64, states: &States) -> &'static Transition {
        let (state, start) = match &self.place {
            Some(last) => (last.transition.to, last.start.zip(last.block.total, u32::wrapping_add)),
            None => (&IDLE, Marks::default()),
        };
        let transition = block.transitions.from(state, block.instructions, states);
        self.place = Some(Place { block, transition, start });
        self.history.push(block, exec);
        transition
    }

    #[inline(always)]
    pub fn place(&self) -> &Place {
        self.place.as_ref().expect("a run comes before the other events of its instructions")
    }
}
