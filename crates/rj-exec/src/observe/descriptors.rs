//! The events of accesses whose size a descriptor decides: tensors, typed buffers and images.
//!
//! A descriptor that is not valid gives none, and the instruction itself then faults.

use std::convert::Infallible;
use std::iter::empty;

use rj_lane::buffer::Buffer;
use rj_lane::image::{BoundAccess, TexelMemory};
use rj_lane::ir::{Helper, ImageAccess, TypedAccess};
use rj_lane::tensor::TensorCopy;
use rj_plugin_abi::{AccessKind, MemoryEvent, Space};

use super::access::{is_urgent, is_wanted};
use super::probe::Site;
use crate::frame::{Frame, Slot};
use crate::memory::Location;
use crate::step::transfer::place_of;
use crate::step::{Context, tensor};

/// Records one range at a time.
struct Ranges<'a, 'c> {
    site: &'a Site,
    context: &'a mut Context<'c>,
    /// `None` for an access that the wave makes once.
    lane: Option<usize>,
    ends_batch: bool,
}

pub fn record(site: &Site, helper: &Helper, inputs: &[Slot], frame: &Frame, context: &mut Context) {
    let mut ranges = Ranges { site, context, lane: None, ends_batch: false };
    match *helper {
        Helper::Tensor { store } => ranges.tensor(store, inputs, frame),
        Helper::TypedBuffer(access) => ranges.typed_buffer(access, inputs, frame),
        Helper::Image(access) => ranges.image(access, inputs, frame),
        _ => unreachable!("{helper:?} has no descriptor"),
    };
    if ranges.ends_batch {
        context.recorder.deliver_before(site.header.index + 1, context.memory.lds);
    }
}

impl Ranges<'_, '_> {
    fn add(&mut self, kind: AccessKind, location: Location, bytes: u32) {
        let Some((space, base)) = place_of(location, self.context) else { return };
        if bytes == 0 || !is_wanted(self.site.wants, space) {
            return;
        }
        let effects = &self.site.header.instruction.memory;
        let event = MemoryEvent {
            header: self.site.header,
            lanes: 1 << self.lane.unwrap_or(0),
            base,
            bytes,
            stride: 0,
            offsets_at: 0,
            data_at: 0,
            results_at: 0,
            kind,
            space,
            width: self.lane.map_or(1, |_| self.context.environment.wave.lanes() as u8),
            data_dwords: 0,
            effect: effects
                .iter()
                .position(|effect| (effect.space == Space::LDS) == (space == Space::LDS))
                .unwrap_or(0) as u8,
            first_dword: 0,
        };
        self.context.recorder.buffer.push(event, empty());
        self.ends_batch |= kind != AccessKind::LOAD && is_urgent(self.site.wants, space);
    }

    /// Calls `access` with the number of each active lane, and its values of `inputs`.
    fn each_lane(&mut self, inputs: &[Slot], frame: &Frame, mut access: impl FnMut(&mut Self, u32, &[u32])) {
        let active = self.context.exec();
        for lane in (0..64).filter(|lane| active >> lane & 1 != 0) {
            self.lane = Some(lane);
            let values: Vec<u32> = inputs.iter().map(|&slot| frame.words(slot, lane + 1)[lane]).collect();
            access(self, lane as u32, &values);
        }
    }

    fn tensor(&mut self, store: bool, inputs: &[Slot], frame: &Frame) -> Option<()> {
        let words = std::array::from_fn(|i| frame.word(inputs[i]));
        let copy = TensorCopy::new(&words, store, self.context.environment.target.lds_bytes()).ok()??;
        for row in &copy.rows {
            if !store {
                self.add(AccessKind::LOAD, Location::Global(row.address), row.inside);
            }
            for (_, run) in tensor::lds_runs(&copy, row, self.context.memory.lds.len()) {
                let kind = if store { AccessKind::LOAD } else { AccessKind::STORE };
                self.add(kind, Location::Lds(run.start as u32), run.len() as u32);
            }
            if store {
                self.add(AccessKind::STORE, Location::Global(row.address), row.inside);
            }
        }
        self.add(AccessKind::ATOMIC, Location::Lds(copy.barrier?), 8);
        Some(())
    }

    fn typed_buffer(&mut self, access: TypedAccess, inputs: &[Slot], frame: &Frame) -> Option<()> {
        let words = std::array::from_fn(|i| frame.word(inputs[i]));
        let buffer = Buffer::new(self.context.buffers, words, access.indexed);
        let bytes = self.context.buffers.format(words, access.format).ok()?.0.bytes();
        let kind = if access.store { AccessKind::STORE } else { AccessKind::LOAD };
        self.each_lane(&inputs[5..7], frame, |ranges, lane, values| {
            for place in buffer.locate_element(lane, values[0], values[1], frame.word(inputs[4]), bytes) {
                ranges.add(kind, Location::Global(place), bytes.min(4));
            }
        });
        Some(())
    }

    /// Goes through the motions with `self` as the memory.
    fn image(&mut self, access: ImageAccess, inputs: &[Slot], frame: &Frame) -> Option<()> {
        let image = std::array::from_fn(|i| frame.word(inputs[i]));
        let sampler = std::array::from_fn(|i| frame.word(inputs[8 + i]));
        let bound =
            BoundAccess::new(self.context.environment.target.generation(), access, &image, &sampler).ok()?;
        self.each_lane(&inputs[12..], frame, |ranges, _, values| {
            let Ok(_) = bound.run(std::array::from_fn(|i| values[i]), &values[4..], ranges);
        });
        Some(())
    }
}

impl TexelMemory for Ranges<'_, '_> {
    type Error = Infallible;

    fn read(&mut self, address: u64, bytes: u32) -> Result<u128, Infallible> {
        self.add(AccessKind::LOAD, Location::Global(address), bytes);
        Ok(0)
    }

    fn write(&mut self, address: u64, bytes: u32, _: u128) -> Result<(), Infallible> {
        self.add(AccessKind::STORE, Location::Global(address), bytes);
        Ok(())
    }

    fn update(&mut self, address: u64, wide: bool, _: impl FnMut(u64) -> u64) -> Result<u64, Infallible> {
        self.add(AccessKind::ATOMIC, Location::Global(address), if wide { 8 } else { 4 });
        Ok(0)
    }
}
