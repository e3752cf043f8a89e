//! Vector clocks within a workgroup.

use std::ops::{Index, IndexMut};

use super::Foreign;
use crate::stamp::{Class, Stamp};

/// For each [`Class`], how many of one wave's accesses are complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks(pub [u32; 8]);

impl Marks {
    /// A global write is complete for its workgroup first, which its class's mark says. For the device
    /// it is so once it has been waited for, if it writes through the caches,
    pub const WRITTEN_THROUGH: usize = 6;
    /// and otherwise once they have been written back.
    pub const WRITTEN_BACK: usize = 7;

    #[inline(always)]
    pub fn covers(&self, stamp: &Stamp) -> bool {
        stamp.number < self[stamp.class]
    }

    /// Whoever sees the value of a write follows that write too. Marks can say so if they reach up to it.
    #[inline(always)]
    pub fn including(mut self, write: Option<&Stamp>) -> Self {
        if let Some(write) = write {
            self[write.class] = self[write.class].wrapping_add((self[write.class] == write.number).into());
        }
        self
    }

    #[inline(always)]
    pub fn zip(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self(std::array::from_fn(|index| combine(self.0[index], other.0[index])))
    }

    #[inline(always)]
    pub fn join(&mut self, other: &Self) {
        *self = self.zip(*other, u32::max);
    }
}

impl Index<Class> for Marks {
    type Output = u32;
    #[inline(always)]
    fn index(&self, class: Class) -> &u32 {
        &self.0[class as usize]
    }
}

impl IndexMut<Class> for Marks {
    #[inline(always)]
    fn index_mut(&mut self, class: Class) -> &mut u32 {
        &mut self.0[class as usize]
    }
}

/// All that is known to be complete.
#[derive(Clone, Default)]
pub struct Knowledge {
    /// By wave of the same workgroup.
    pub waves: Vec<Marks>,
    /// What other workgroups have released to atomics that were read.
    pub heard: Foreign,
    /// The part of that which an acquire fence has followed.
    pub acquired: Foreign,
}

impl Knowledge {
    #[inline]
    pub fn reset(&mut self, waves: usize) {
        self.waves.clear();
        self.waves.resize(waves, Marks::default());
        (self.heard, self.acquired) = Default::default();
    }

    #[inline]
    pub fn set(&mut self, other: &Self) {
        self.waves.clone_from(&other.waves);
        self.heard.clone_from(&other.heard);
        self.acquired.clone_from(&other.acquired);
    }

    pub fn join_waves(&mut self, waves: &[Marks]) {
        self.waves.iter_mut().zip(waves).for_each(|(marks, other)| marks.join(other));
    }

    pub fn join(&mut self, other: &Self) {
        self.join_waves(&other.waves);
        self.heard.join(&other.heard);
        self.acquired.join(&other.acquired);
    }
}
