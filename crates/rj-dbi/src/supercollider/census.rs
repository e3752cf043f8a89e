//! Decides which instructions get a probe, and counts those that do not.

use std::iter::Sum;

use rj_analysis::effects::{MemoryKind, MemorySpace, Scope};
use rj_analysis::flow::{Placed, Unit};
use rj_analysis::poll::{Candidates, is_spill, polls};
use rj_isa::Format;

use crate::Access;

macro_rules! counts {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Numbers of instructions.
        #[derive(Clone, Copy, Debug, Default)]
        pub(super) struct Counts { $($(#[$doc])* pub $field: usize),* }

        impl Sum for Counts {
            fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
                all.fold(Self::default(), |sum, more| Self { $($field: sum.$field + more.$field),* })
            }
        }
    };
}

counts! {
    ds_reads,
    ds_writes,
    flat_reads,
    flat_writes,
    global_reads,
    global_writes,
    barriers,
    atomics,
    /// Fences are cache operations, where they are anything but a wait.
    fences,
    copies,
    polls,
    /// LDS accesses that no probe can follow: of an unknown form, or where vector instructions may be skipped.
    unusual,
    /// Vector loads and stores of global memory that get no probe.
    other_accesses,
    /// Sites in kernels that could not be patched, as far as their code could be followed.
    unpatched,
}

impl Counts {
    pub fn sites(&self) -> usize {
        self.ds_reads
            + self.ds_writes
            + self.flat_reads
            + self.flat_writes
            + self.global_reads
            + self.global_writes
    }

    pub fn skipped(&self) -> usize {
        self.atomics + self.fences + self.copies + self.polls + self.unusual
    }

    pub fn coverage(&self) -> String {
        let Self { ds_reads, ds_writes, flat_reads, flat_writes, global_reads, global_writes, .. } = self;
        format!(
            "ds_reads={ds_reads} ds_writes={ds_writes} skipped={} flat_reads={flat_reads} flat_writes={flat_writes} \
             global_reads={global_reads} global_writes={global_writes}",
            self.skipped()
        )
    }

    pub fn synchronisation(&self) -> String {
        format!("atomics={} barriers={} fences={}", self.atomics, self.barriers, self.fences)
    }

    pub fn skipped_by_kind(&self) -> String {
        let Self { atomics, fences, copies, polls, unusual, .. } = self;
        format!("atomics={atomics} fences={fences} async_copies={copies} polls={polls} unusual={unusual}")
    }
}

#[derive(Clone, Default)]
pub(super) struct Census {
    pub routines: Vec<Counts>,
    /// With the indices of their instructions, from the last to the first.
    sites: Vec<(usize, Access)>,
}

impl Census {
    pub fn of(unit: &Unit, checks_global: bool) -> Self {
        let (mut census, candidates) = (Self::default(), Candidates::of(&unit.graph));
        for routine in &unit.routines {
            let blocks = &unit.graph.blocks[routine.blocks.clone()];
            let first = blocks[0].instructions.start;
            let code = &unit.graph.instructions[first..blocks[blocks.len() - 1].instructions.end];
            let mut counts = Counts::default();
            for block in routine.blocks.clone() {
                for index in unit.graph.blocks[block].instructions.clone() {
                    let (placed, may_poll) =
                        (&unit.graph.instructions[index], || candidates.holds(block, index));
                    let site = classify(placed, code, checks_global, may_poll, &mut counts);
                    census.sites.extend(site.map(|access| (index, access)));
                }
            }
            census.routines.push(counts);
        }
        census.sites.reverse();
        census
    }

    pub fn has_sites(&self) -> bool {
        !self.sites.is_empty()
    }

    /// The index of the first site from this one on. Instructions are asked about in order.
    pub fn next_site(&mut self, index: usize) -> usize {
        while self.sites.pop_if(|site| site.0 < index).is_some() {}
        self.sites.last().map_or(usize::MAX, |site| site.0)
    }

    pub fn site(&mut self, index: usize) -> Option<Access> {
        (self.next_site(index) == index).then(|| self.sites.pop()).flatten().map(|site| site.1)
    }
}

#[inline]
fn classify(
    placed: &Placed,
    routine: &[Placed],
    checks_global: bool,
    may_poll: impl Fn() -> bool,
    counts: &mut Counts,
) -> Option<Access> {
    let (op, format) = (&placed.op, placed.op.instruction.format());
    if !matches!(format, Format::Sopp | Format::Smem) && format < Format::Ds {
        return None;
    }
    let effects = op.shape();
    let has = |kind| effects.memory.iter().any(|used| used.kind == kind);
    let reaches = |space| effects.memory.iter().any(|used| used.space == space && !used.scalar);
    let is_poll = || {
        // Most are asked for right after the one before them.
        let mut next = 0;
        let mut fetch = |address| {
            let is_next = routine.get(next).is_some_and(|placed: &Placed| placed.address == address);
            let index = if is_next {
                next
            } else {
                routine.binary_search_by_key(&address, |placed| placed.address).ok()?
            };
            next = index + 1;
            Some(routine[index].op.effects())
        };
        may_poll() && polls(placed.address, &mut fetch)
    };
    let access = (checks_global || !reaches(MemorySpace::Global)).then(|| Access::of(op)).flatten();
    let (count, site) = match access {
        _ if effects.barrier.is_some_and(|barrier| barrier.waits) => (&mut counts.barriers, None),
        _ if effects.cache.is_some() => (&mut counts.fences, None),
        _ if has(MemoryKind::Atomic) => (&mut counts.atomics, None),
        _ if has(MemoryKind::Load) && has(MemoryKind::Store) => (&mut counts.copies, None),
        Some(access)
            if !access.is_store() && (is_poll() || is_marked(access) && is_spilled(placed, routine)) =>
        {
            (&mut counts.polls, None)
        }
        Some(access) if is_atomic(access) => (&mut counts.atomics, None),
        Some(access) if op.addressing.is_plain() => {
            let [reads, writes] = match access.memory.space {
                MemorySpace::Lds => [&mut counts.ds_reads, &mut counts.ds_writes],
                MemorySpace::Flat => [&mut counts.flat_reads, &mut counts.flat_writes],
                _ => [&mut counts.global_reads, &mut counts.global_writes],
            };
            (if access.is_store() { writes } else { reads }, Some(access))
        }
        _ if reaches(MemorySpace::Global) => (&mut counts.other_accesses, None),
        _ if reaches(MemorySpace::Lds) || reaches(MemorySpace::Flat) => (&mut counts.unusual, None),
        _ if format >= Format::Ds && effects.unsupported.is_some() => (&mut counts.unusual, None),
        _ => return None,
    };
    *count += 1;
    site
}

fn is_marked(access: Access) -> bool {
    access.memory.scope != Scope::Unmarked
}

/// A volatile access is marked like an atomic one of a wide scope. In LDS it races like any other.
fn is_atomic(access: Access) -> bool {
    is_marked(access)
        && (access.memory.space == MemorySpace::Global || access.memory.scope == Scope::Workgroup)
}

/// Unoptimised code takes a loop's condition through scratch memory, where it cannot be followed.
fn is_spilled(load: &Placed, routine: &[Placed]) -> bool {
    const NEARBY: usize = 32;
    after(load, routine).iter().take(NEARBY).any(|placed| is_spill(placed.op.effects(), MemoryKind::Store))
}

fn after<'a>(placed: &Placed, routine: &'a [Placed]) -> &'a [Placed] {
    &routine[routine.partition_point(|other| other.address <= placed.address)..]
}
