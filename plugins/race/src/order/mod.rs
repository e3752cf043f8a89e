//! Happens-before: what a wave knows to be complete, and how that knowledge travels.

mod barriers;
mod foreign;
mod marks;
mod releases;

pub use barriers::{Barriers, Passage};
pub use foreign::Foreign;
pub use marks::{Knowledge, Marks};
pub use releases::{Channel, Releases};

use crate::run::Run;
use crate::stamp::{Kind, Stamp};

/// The past as one access sees it.
pub struct Viewpoint<'a> {
    pub stamp: Stamp,
    pub run: &'a Run,
    pub known: &'a Knowledge,
    /// What the wave itself has waited for.
    pub done: Marks,
    /// Nobody can tell apart the wave's accesses of this class from this number on.
    pub indistinct_from: u32,
}

impl Viewpoint<'_> {
    /// An acquire fence only keeps stale values out of the caches, so only reads that use them need it.
    #[inline(always)]
    fn foreign(&self) -> &Foreign {
        let kind = self.stamp.kind;
        if kind.has(Kind::WRITES) || kind.has(Kind::ATOMIC) && kind.has(Kind::DEVICE) {
            &self.known.heard
        } else {
            &self.known.acquired
        }
    }

    #[inline(always)]
    pub fn follows(&self, earlier: &Stamp) -> bool {
        let me = &self.stamp;
        if !earlier.shares_workgroup(me) {
            return earlier.work != me.work && self.run.follows(earlier.work)
                || self.foreign().covers(earlier);
        }
        // A wave's own accesses stay in order, except that others overtake a copy.
        let is_own = earlier.wave == me.wave;
        is_own && (!earlier.class.is_copy() || earlier.class == me.class || self.done.covers(earlier))
            || self.known.waves[usize::from(earlier.wave)].covers(earlier)
    }
}
