//! Fits the guest's vector registers into what the host can give a wave.

use rj_analysis::FIRST_AGPR;
use rj_code::{DescriptorField as F, KernelDescriptor};
use rj_isa::{Feature, Target};
use rj_rewrite::sgpr_limit;

use crate::placement::{PROLOGUE_VGPRS, Placement, Usage};

/// How many vector registers of one kind an operand can name.
const NAMED: u16 = 256;
/// Temporaries up to this many are borrowed from the broker when there is no room for them.
const BORROWED: u16 = 12;
/// When registers are in memory, this many are left to the broker.
pub const SPARE: u16 = 4;

/// What a unit's code asks for.
pub struct Demand {
    pub usage: Usage,
    /// The guest's `accum_offset`, if its code names accumulation registers as VGPRs too.
    pub shared_offset: Option<u16>,
    /// The VGPRs that the temporaries of one instruction take at the most, and with its operands.
    pub temporaries: u16,
    pub with_operands: u16,
    pub scalar_temporaries: u16,
    pub indexes_vectors: bool,
    pub indexes_scalars: bool,
}

/// The vector registers of the host's kernels.
#[derive(Clone, Copy)]
pub struct Frame {
    pub vgprs: u16,
    pub agprs: u16,
    /// How many of the guest's are in memory.
    pub exiles: u16,
}

/// Completes `placement` for a host that has `limit` registers.
pub fn fit(demand: &Demand, placement: &mut Placement, host: Target, limit: u16) -> Frame {
    let Usage { vgprs, agprs, .. } = demand.usage;
    let carriers = u16::from(placement.needs_carrier());
    let with_carrier =
        |count: u16| if carriers == 0 { count.max(1) } else { count.max(PROLOGUE_VGPRS.end) + 1 };
    let room = if demand.temporaries > BORROWED { demand.temporaries } else { 0 };
    // Kernels that agree in these numbers share their bindings.
    let pool = (demand.with_operands + SPARE + carriers).next_multiple_of(16);
    if agprs != 0 && host.has(Feature::AccVgprs) {
        let (own, is_unified) =
            (with_carrier(demand.shared_offset.unwrap_or(vgprs)), host.has(Feature::UnifiedVgprs));
        let fits =
            if is_unified { own.next_multiple_of(4) + agprs <= limit } else { own.max(agprs) <= limit };
        if fits && own <= NAMED && (demand.shared_offset.is_none() || is_unified && carriers == 0) {
            let ceiling = if is_unified { (limit - agprs) / 4 * 4 } else { limit }.min(NAMED);
            let resident = ceiling.saturating_sub(pool).min(vgprs);
            if own + room <= ceiling || demand.shared_offset.is_some() || resident < PROLOGUE_VGPRS.end {
                placement.carrier = (own - 1) * carriers;
                return Frame { vgprs: own, agprs, exiles: 0 };
            }
            // To borrow that many registers at each instruction costs more than to keep a few of the guest's elsewhere.
            let (first, exiles) = (agprs.next_multiple_of(2), vgprs - resident);
            let spare = if is_unified { limit - ceiling } else { limit }.min(NAMED);
            (placement.resident, placement.carrier) = (resident, (ceiling - 1) * carriers);
            placement.annex = Some(first).filter(|_| first + exiles <= spare && !demand.indexes_vectors);
            return match placement.annex {
                Some(_) => Frame { vgprs: ceiling, agprs: first + exiles, exiles: 0 },
                None => Frame { vgprs: ceiling, agprs, exiles },
            };
        }
    }
    let first_agpr =
        if agprs == 0 { FIRST_AGPR } else { demand.shared_offset.unwrap_or(vgprs.next_multiple_of(4)) };
    let (total, limit) = (if agprs == 0 { vgprs } else { vgprs.max(first_agpr + agprs) }, limit.min(NAMED));
    placement.first_agpr = Some(first_agpr).filter(|_| agprs != 0 || vgprs > NAMED);
    if with_carrier(total) + room <= limit {
        placement.carrier = (with_carrier(total) - 1) * carriers;
        return Frame { vgprs: with_carrier(total), agprs: 0, exiles: 0 };
    }
    placement.resident = limit.saturating_sub(pool).max(PROLOGUE_VGPRS.end).min(total);
    placement.carrier = (limit - 1) * carriers;
    Frame { vgprs: limit, agprs: 0, exiles: total - placement.resident }
}

impl Frame {
    pub fn describe(&self, descriptor: &mut KernelDescriptor, host: Target, usage: &Usage) {
        let mut total = self.vgprs.max(self.agprs);
        if host.has(Feature::UnifiedVgprs) {
            descriptor.set(F::AccumOffset, (self.vgprs.div_ceil(4) - 1).into());
            total = self.vgprs.next_multiple_of(4) + self.agprs;
        }
        descriptor.set(
            F::VgprGranules,
            u32::from(total).div_ceil(host.vgpr_granule(descriptor.wave_size(host))) - 1,
        );
        if F::SgprGranules.exists_on(host) {
            let arriving = descriptor
                .initial_sgprs(host)
                .map(|(first, value)| first + value.dwords())
                .max()
                .unwrap_or(0);
            descriptor.set(
                F::SgprGranules,
                arriving.max(usage.sgprs().min(sgpr_limit(host)).into()).max(1).div_ceil(8) - 1,
            );
        }
    }
}
