//! The counters that each target has.

use rj_isa::{Feature, Generation, Target};

/// They are named as on gfx12. Earlier targets have `Load` as `vmcnt`, `Ds` as `lgkmcnt`, `Export`, and
/// from gfx10 `Store` as `vscnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Counter {
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
    Export,
    Async,
    Tensor,
}

impl Counter {
    pub const ALL: [Self; 9] = {
        use Counter::*;
        [Load, Store, Sample, Bvh, Ds, Km, Export, Async, Tensor]
    };

    /// The name in assembly and the highest value, if the target has the counter.
    fn row(self, target: Target) -> Option<(&'static str, u8)> {
        use {Counter::*, Generation::*};
        Some(match (self, target.generation()) {
            (Load, Gfx12) => ("loadcnt", 63),
            (Load, _) => ("vmcnt", 63),
            (Store, Gfx12) => ("storecnt", 63),
            (Store, Gfx10 | Gfx11) => ("vscnt", 63),
            (Ds, Gfx12) => ("dscnt", 63),
            (Ds, Gfx9) => ("lgkmcnt", 15),
            (Ds, _) => ("lgkmcnt", 63),
            (Km, Gfx12) => ("kmcnt", 31),
            (Sample, Gfx12) if target.has(Feature::Images) => ("samplecnt", 63),
            (Bvh, Gfx12) if target.has(Feature::Images) => ("bvhcnt", 7),
            (Export, generation) if generation < Gfx12 || target.has(Feature::Images) => ("expcnt", 7),
            (Async, _) if target.has(Feature::AsyncCounters) => ("asynccnt", 63),
            (Tensor, _) if target.has(Feature::AsyncCounters) => ("tensorcnt", 63),
            _ => return None,
        })
    }

    pub fn exists_on(self, target: Target) -> bool {
        self.row(target).is_some()
    }

    /// As in `s_waitcnt vmcnt(0)` and `s_wait_loadcnt`. It is empty if the target has no such counter.
    pub fn name(self, target: Target) -> &'static str {
        self.row(target).map_or("", |row| row.0)
    }

    /// An instruction that would raise the counter beyond this stalls, so a wait for it means nothing.
    pub fn limit(self, target: Target) -> u8 {
        self.row(target).map_or(0, |row| row.1)
    }
}
