//! Carries the guest's waits over to the host's counters.
//!
//! The rewriter adds whatever waits registers need. These keep the guest's order of memory accesses.

use rj_analysis::Op;
use rj_analysis::flow::Graph;
use rj_analysis::waits::{Counter, Wait};
use rj_isa::{Format, Generation, Target};

/// The operations that one of the guest's counters holds and two of the host's do. Each kind has a bit for each
/// of the latest operations that may be of that kind and unfinished, from the lowest.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Pending {
    loads: u64,
    stores: u64,
    has_lds: bool,
    has_scalar: bool,
}

impl Pending {
    fn issue(&mut self, op: &Op) {
        let effects = op.shape();
        for count in effects.counts.iter() {
            match count.counter {
                Counter::Ds if op.instruction.format() <= Format::Smem => self.has_scalar = true,
                Counter::Ds => self.has_lds = true,
                Counter::Load => {
                    let loads = !effects.writes.is_empty() || op.name().contains("load");
                    // The top bit stands for all that are older.
                    let age = |bits: u64, is_new: bool| bits << 1 | bits & 1 << 63 | u64::from(is_new);
                    (self.loads, self.stores) = (age(self.loads, loads), age(self.stores, !loads));
                }
                _ => {}
            }
        }
    }

    fn join(&mut self, other: &Self) -> bool {
        let (loads, stores) = (self.loads | other.loads, self.stores | other.stores);
        let joined = Self {
            loads,
            stores,
            has_lds: self.has_lds || other.has_lds,
            has_scalar: self.has_scalar || other.has_scalar,
        };
        std::mem::replace(self, joined) != joined
    }
}

struct Carrier {
    host: Target,
    splits_vector: bool,
    splits_scalar: bool,
}

impl Carrier {
    #[inline]
    fn heeds(op: &Op) -> bool {
        op.uses().is_late || matches!(op.instruction.format(), Format::Sopp | Format::Sopk)
    }

    /// The host's wait at an instruction. Takes `pending` past it.
    fn step(&self, op: &Op, pending: &mut Pending) -> Wait {
        let mut wait = Wait::default();
        if !matches!(op.instruction.format(), Format::Sopp | Format::Sopk) {
            pending.issue(op);
            return wait;
        }
        let effects = op.shape();
        let mut add = |counter: Counter, most: u8| {
            let own = match counter {
                _ if counter.exists_on(self.host) => counter,
                Counter::Km => Counter::Ds,
                _ => Counter::Load,
            };
            wait = wait.and(own, most.min(own.limit(self.host) - 1));
        };
        for (counter, most) in effects.wait.iter() {
            match counter {
                Counter::Load if self.splits_vector => {
                    let latest = (1u64 << most) - 1;
                    for (counter, own, other) in [
                        (Counter::Load, pending.loads, pending.stores),
                        (Counter::Store, pending.stores, pending.loads),
                    ] {
                        if own & !latest != 0 {
                            add(counter, most - (other & latest).count_ones() as u8);
                        }
                    }
                    (pending.loads, pending.stores) = (pending.loads & latest, pending.stores & latest);
                }
                Counter::Ds if self.splits_scalar => {
                    if std::mem::take(&mut pending.has_scalar) {
                        add(Counter::Km, 0);
                    }
                    if pending.has_lds {
                        add(Counter::Ds, most);
                    }
                    pending.has_lds &= most != 0;
                }
                Counter::Km => add(counter, 0),
                // What these count is finished where it is issued, or is not translated.
                Counter::Export | Counter::Async | Counter::Tensor if !counter.exists_on(self.host) => {}
                Counter::Export => {}
                _ => add(counter, most),
            }
        }
        // On gfx9 a workgroup sees its own stores in order, without a wait.
        if self.splits_vector && effects.barrier.is_some() && std::mem::take(&mut pending.stores) != 0 {
            add(Counter::Store, 0);
        }
        pending.issue(op);
        wait
    }
}

/// The host's wait at each of the graph's instructions that has one, in their order.
pub fn carry(graph: &Graph, guest: Target, host: Target) -> Vec<(usize, Wait)> {
    let carrier = Carrier {
        host,
        splits_vector: guest.generation() == Generation::Gfx9 && host.generation() != Generation::Gfx9,
        splits_scalar: guest.generation() < Generation::Gfx12 && host.generation() == Generation::Gfx12,
    };
    // A block's last visit is the one with every path to it.
    let mut waits = vec![Vec::new(); graph.blocks.len()];
    let run = |block: usize, pending: &mut Pending| {
        let indices = graph.blocks[block].instructions.clone();
        let each = indices.zip(graph.code(block)).filter(|(_, placed)| Carrier::heeds(&placed.op));
        let each = each.map(|(index, placed)| (index, carrier.step(&placed.op, pending)));
        waits[block].clear();
        waits[block].extend(each.filter(|(_, wait)| !wait.is_empty()));
        if !carrier.splits_vector && !carrier.splits_scalar {
            *pending = Pending::default();
        }
    };
    graph.settle(Pending::default(), run, Pending::join);
    waits.concat()
}
