//! The use of a register that an unfinished operation has yet to write.

use std::fmt;

use rj_isa::Instruction;
use rj_lane::ir::Register;

use super::Wait;
use crate::Effects;
use crate::effects::RegisterUse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub register: Register,
    pub overwrites: bool,
}

impl Conflict {
    /// `share_lanes` judges a write of the unfinished operation and a use of the same bytes by the next.
    pub fn between(
        unfinished: &Effects,
        next: &Effects,
        share_lanes: impl Fn(&RegisterUse, &RegisterUse) -> bool,
    ) -> Option<Self> {
        let among = |uses: &[RegisterUse], overwrites| {
            let is_unfinished = |used: &&RegisterUse| {
                let mut writes = unfinished.writes.iter().filter(|write| write.register == used.register);
                writes.any(|write| write.bytes & used.bytes != 0 && share_lanes(write, used))
            };
            uses.iter().find(is_unfinished).map(|used| Self { register: used.register, overwrites })
        };
        among(&next.reads, false)
            .or_else(|| among(&next.writes, true).filter(|_| !next.counts.writes_after(&unfinished.counts)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingWait {
    /// The unfinished operation, with its place.
    pub earlier: (u64, Instruction),
    /// The register's name.
    pub register: String,
    pub overwrites: bool,
    /// The weakest wait that would do.
    pub wait: Wait,
}

impl MissingWait {
    pub fn new(
        place: u64,
        unfinished: &Effects,
        Conflict { register, overwrites }: Conflict,
        wait: Wait,
    ) -> Self {
        Self {
            earlier: (place, unfinished.instruction),
            register: unfinished.name_of(register),
            overwrites,
            wait,
        }
    }
}

impl fmt::Display for MissingWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (wait, verb) =
            (self.wait.text(self.earlier.1.target()), if self.overwrites { "overwritten" } else { "read" });
        write!(f, "missing `{wait}` before {} is {verb}", self.register)
    }
}
