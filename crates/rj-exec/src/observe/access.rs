//! The events of loads, stores and atomics.

use rj_lane::ir::{self, Access};
use rj_plugin_abi::{AccessKind, MemoryEvent, Space, Wants};
use smallvec::SmallVec;

use super::order::{Held, stripes};
use super::probe::{Probed, Shape, Site};
use crate::frame::{Frame, STRIP, Slot, Strip};
use crate::memory::set_bits;
use crate::simd::Simd;
use crate::step::transfer::{Part, Transfer};
use crate::step::{Context, Kernel, Operands, Outcome, Step};

/// An access, as its probe sees it.
pub struct Watched {
    transfer: Transfer,
    kind: AccessKind,
    shape: Shape,
    data: SmallVec<[Slot; 4]>,
    results: SmallVec<[Slot; 4]>,
}

impl Watched {
    pub fn new(access: Access, shape: Shape, inputs: &[Slot]) -> Self {
        let (place, values) = inputs.split_at(2 + access.space.address_arguments());
        let (data, results) = values.split_at(shape.data_dwords.into());
        let kind = match access.kind {
            ir::AccessKind::Load => AccessKind::LOAD,
            ir::AccessKind::Store => AccessKind::STORE,
            ir::AccessKind::Atomic(_) => AccessKind::ATOMIC,
        };
        let transfer = Transfer::new(access, &Operands { inputs: place.into(), outputs: SmallVec::new() });
        Self { transfer, kind, shape, data: data.into(), results: results.into() }
    }

    #[inline(always)]
    fn of(step: &Step) -> (&Site, &Self) {
        let Probed { site, access: Some(access), .. } = Probed::of(step) else { unreachable!() };
        (site, access)
    }
}

#[inline(always)]
pub fn is_wanted(wants: Wants, space: Space) -> bool {
    wants.has(match space {
        Space::GLOBAL => Wants::GLOBAL,
        Space::LDS => Wants::LDS,
        _ => Wants::SCRATCH,
    })
}

/// Whether a write to `space` is to be delivered before it takes effect.
#[inline(always)]
pub fn is_urgent(wants: Wants, space: Space) -> bool {
    space == Space::GLOBAL && wants.has(Wants::ORDER) || space == Space::LDS && wants.has(Wants::LDS_ORDER)
}

/// Delivers all that came before an ordered access, and then locks what it touches.
pub struct Claim;

impl Kernel for Claim {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, frame: Frame, context: &mut Context) -> Outcome {
        let (site, access) = Watched::of(step);
        let mut wanted = 0;
        access.transfer.each_part::<S>(access.shape.is_scalar, &frame, context, |part, _| {
            for strip in (0..2).filter(|_| part.space == Space::GLOBAL) {
                for lane in set_bits((part.lanes >> (STRIP * strip)) as u32) {
                    wanted |= stripes(part.base.wrapping_add(part.offsets[strip][lane].into()), part.bytes);
                }
            }
        });
        if wanted != 0 {
            context.recorder.deliver_before(site.header.index, context.memory.lds);
            context.recorder.held = Some(Held::take(wanted));
        }
        Ok(())
    }
}

pub struct Record;

impl Kernel for Record {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, frame: Frame, context: &mut Context) -> Outcome {
        let (site, access) = Watched::of(step);
        let mut ends_batch = context.recorder.held.is_some();
        let is_coming_write = access.kind != AccessKind::LOAD && !access.shape.has_results;
        access.transfer.each_part::<S>(
            access.shape.is_scalar,
            &frame,
            context,
            #[inline(always)]
            |part, context| {
                if is_wanted(site.wants, part.space) {
                    record::<S>(site, access, part, &frame, context);
                    ends_batch |= is_coming_write && is_urgent(site.wants, part.space);
                }
            },
        );
        if ends_batch {
            context.recorder.deliver_before(site.header.index + 1, context.memory.lds);
            context.recorder.held = None;
        }
        Ok(())
    }
}

/// The offset of lane 0 and the step from lane to lane, if all of the part's offsets lie on such a line.
#[inline(always)]
fn line<S: Simd>(part: &Part, strips: usize) -> Option<(i64, i32)> {
    let offset = |lane: u32| i64::from(part.offsets[lane as usize / STRIP % 2][lane as usize % STRIP]);
    let (first, last) = (part.lanes.trailing_zeros(), part.lanes.ilog2());
    if first == last {
        return Some((offset(first), 0));
    }
    let second = (part.lanes & (part.lanes - 1)).trailing_zeros();
    let distance = offset(second) - offset(first);
    let stride = if second - first == 1 { distance } else { distance / i64::from(second - first) };
    let start = offset(first) - i64::from(first) * stride;
    // With both ends right, nothing between them wraps.
    let stride = i32::try_from(stride).ok().filter(|_| start + i64::from(last) * stride == offset(last))?;
    for strip in 0..strips {
        let mut differs = Strip::ZERO;
        for lane in 0..STRIP {
            let expected =
                (start as u32).wrapping_add(((strip * STRIP + lane) as u32).wrapping_mul(stride as u32));
            differs[lane] = u32::from(part.offsets[strip & 1][lane] != expected).wrapping_neg();
        }
        if S::top_bits(&differs) & (part.lanes >> (STRIP * strip)) as u32 != 0 {
            return None;
        }
    }
    Some((start, stride))
}

#[inline(always)]
fn record<S: Simd>(site: &Site, access: &Watched, part: &Part, frame: &Frame, context: &mut Context) {
    let width = if access.shape.is_scalar { 1 } else { context.strips * STRIP };
    let line = line::<S>(part, context.strips);
    let offsets = &part.offsets[..if line.is_some() { 0 } else { context.strips }];
    let (start, stride) = line.unwrap_or_default();
    let dwords =
        usize::from(part.first_dword)..usize::from(part.first_dword) + part.bytes.div_ceil(4) as usize;
    let data = if access.kind == AccessKind::ATOMIC {
        Some(&access.data[..])
    } else {
        access.data.get(dwords.clone())
    };
    let (data, results) = (data.unwrap_or_default(), access.results.get(dwords).unwrap_or_default());
    let mut size = size_of::<MemoryEvent>();
    let mut place = |dwords: usize| {
        size += 4 * dwords;
        if dwords == 0 { 0 } else { (size - 4 * dwords) as u16 }
    };
    let event = MemoryEvent {
        header: site.header,
        lanes: part.lanes,
        base: part.base.wrapping_add_signed(start),
        bytes: part.bytes,
        stride,
        offsets_at: place(offsets.len() * STRIP),
        data_at: place(data.len() * width),
        results_at: place(results.len() * width),
        kind: access.kind,
        space: part.space,
        width: width as u8,
        data_dwords: data.len() as u8,
        effect: access.shape.effect,
        first_dword: part.first_dword,
    };
    let values = data.iter().chain(results).map(|&slot| frame.words(slot, width));
    context.recorder.buffer.push(event, offsets.iter().map(|strip| &strip[..]).chain(values));
}
