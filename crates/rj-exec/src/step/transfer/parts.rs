//! Tells an observer where the lanes of an access go, without making it.

use rj_plugin_abi::Space;

use super::address::{Addresses, Origin};
use super::{Transfer, scalar};
use crate::frame::{Frame, STRIP, Strip};
use crate::memory::{Location, scratch_position};
use crate::simd::Simd;
use crate::step::Context;

/// Some lanes, each with `bytes` bytes at an offset from one base.
pub struct Part {
    pub offsets: [Strip; 2],
    pub space: Space,
    pub lanes: u64,
    pub base: u64,
    pub bytes: u32,
    /// The dwords of each lane's access that come before these.
    pub first_dword: u8,
}

/// A location as observers see it.
pub fn place_of(location: Location, context: &Context) -> Option<(Space, u64)> {
    Some(match location {
        Location::Global(address) => match scratch_position(address) {
            Some(position) => (Space::SCRATCH, context.memory.scratch.offset_at(position).into()),
            None => (Space::GLOBAL, address),
        },
        Location::Lds(offset) => (Space::LDS, offset.into()),
        Location::Scratch(offset) => (Space::SCRATCH, offset.into()),
        Location::Nowhere => return None,
    })
}

impl Transfer {
    /// Most accesses have one part, and none is empty.
    #[inline(always)]
    pub fn each_part<S: Simd>(
        &self,
        is_scalar: bool,
        frame: &Frame,
        context: &mut Context,
        mut visit: impl FnMut(&Part, &mut Context),
    ) {
        let bytes = self.access.bytes.into();
        let mut part = Part {
            offsets: [Strip::ZERO; 2],
            space: Space::GLOBAL,
            lanes: 0,
            base: 0,
            bytes,
            first_dword: 0,
        };
        if is_scalar {
            let (base, in_range) = scalar::locate(self, bytes as usize, frame, context);
            (part.lanes, part.base, part.bytes) = ((in_range > 0).into(), base, in_range as u32);
        } else if !self.place_at_once::<S>(&mut part, frame, context) {
            return self.parts_by_lane(frame, context).iter().for_each(|part| visit(part, context));
        }
        if part.lanes != 0 {
            visit(&part, context);
        }
    }

    #[inline(always)]
    fn place_at_once<S: Simd>(&self, part: &mut Part, frame: &Frame, context: &Context) -> bool {
        let mut common = None;
        for strip in 0..context.strips {
            let mut lanes = frame.word(self.lanes[strip & 1]);
            if lanes != 0 {
                let addresses = Addresses { transfer: self, strip };
                match addresses.resolve::<S>(frame, context, &mut lanes, &mut part.offsets[strip & 1]) {
                    Some(origin) if *common.get_or_insert(origin) == origin => {}
                    _ => return false,
                }
                part.lanes |= u64::from(lanes) << (STRIP * strip);
            }
        }
        match common {
            Some(Origin::Global(base)) => part.base = base,
            Some(Origin::Lds) => part.space = Space::LDS,
            Some(Origin::Scratch) | None => part.space = Space::SCRATCH,
        }
        // A displacement may have taken the base just below the window.
        scratch_position(part.base.wrapping_add(1 << 31)).is_none()
    }

    #[inline(never)]
    fn parts_by_lane(&self, frame: &Frame, context: &Context) -> Vec<Part> {
        let (bytes, mut parts) = (usize::from(self.access.bytes), Vec::<Part>::new());
        let is_atomic = matches!(self.access.kind, rj_lane::ir::AccessKind::Atomic(_));
        let piece = if is_atomic { bytes } else { bytes.min(4) };
        let wanted = frame.pair(self.lanes[0], self.lanes[1]) & context.environment.wave.all_lanes();
        for lane in (0..2 * STRIP).filter(|lane| wanted >> lane & 1 != 0) {
            let addresses = Addresses { transfer: self, strip: lane / STRIP };
            let place = |dword: usize| {
                place_of(addresses.locate(frame, context, lane % STRIP, 4 * dword, piece), context)
            };
            let follows =
                |dword: usize| place(0).map(|(space, start)| (space, start.wrapping_add(4 * dword as u64)));
            let is_whole = (1..bytes / piece).all(|dword| place(dword) == follows(dword));
            let size = if is_whole { bytes } else { piece };
            for dword in 0..bytes / size {
                let Some((space, address)) = place(dword) else { continue };
                let new = Part {
                    offsets: [Strip::ZERO; 2],
                    space,
                    lanes: 0,
                    base: address & !0xffff_ffff,
                    bytes: size as u32,
                    first_dword: dword as u8,
                };
                let key = |part: &Part| (part.space, part.base, part.bytes, part.first_dword);
                let index = parts.iter().position(|part| key(part) == key(&new)).unwrap_or(parts.len());
                parts.extend((index == parts.len()).then_some(new));
                parts[index].lanes |= 1 << lane;
                parts[index].offsets[lane / STRIP][lane % STRIP] = address as u32;
            }
        }
        parts
    }
}
