//! Vector loads and stores.

use super::address::{Addresses, Origin, common_value, places};
use super::{Prefetch, Transfer, fault};
use crate::frame::{Frame, STRIP, Strip};
use crate::memory::{Places, Scratch, set_bits};
use crate::simd::Simd;
use crate::step::{Context, Kernel, Outcome, Step};

pub struct Load<const BYTES: usize>;

impl<const BYTES: usize> Kernel for Load<BYTES> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let transfer = Transfer::of(step);
        for strip in 0..context.strips {
            let wanted = frame.word(transfer.lanes[strip & 1]);
            if wanted == 0 {
                continue;
            }
            let (addresses, leader) =
                (Addresses { transfer, strip }, wanted.trailing_zeros() as usize % STRIP);
            if wanted.is_power_of_two()
                && !transfer.access.coherent
                && let Some((window, address)) = addresses.lone_place(&frame, context, step.key(), leader)
                && let mut bytes = [0; 16]
                && window.read(address, &mut bytes[..BYTES])
            {
                for (&output, &dword) in transfer.outputs[..BYTES.div_ceil(4)].iter().zip(bytes.as_chunks().0)
                {
                    frame.strip_mut(output, strip)[leader] = u32::from_le_bytes(dword);
                }
                continue;
            }
            let (mut lanes, mut offsets) = (wanted, Strip::ZERO);
            let offsets = std::hint::black_box(&mut offsets);
            let origin = addresses.resolve::<S>(&frame, context, &mut lanes, offsets);
            let first_offset = offsets[leader];
            let mut results = Results::<BYTES> {
                frame: frame.reborrow(),
                transfer,
                strip,
                inactive: context.inactive[strip & 1],
                zeroed: wanted & !lanes,
            };
            let done = match origin {
                None => false,
                Some(_) if lanes == 0 => {
                    results.write(&[Strip::ZERO; 4]);
                    true
                }
                Some(Origin::Scratch) => {
                    load_rows::<S, BYTES>(context.memory.scratch, offsets, lanes, &mut results)
                }
                Some(origin) => {
                    match places::<S, BYTES>(&mut context.memory, step.key(), origin, offsets, lanes) {
                        Some(places) => {
                            if let Origin::Global(base) = origin {
                                let address = (base as u32).wrapping_add(first_offset);
                                let stride = context.strides.observe(2 * step.key() + strip, address);
                                match transfer.prefetch {
                                    Prefetch::Ahead(strides) => places.guess(
                                        stride.map(|stride| stride * isize::from(strides)),
                                        S::prefetch,
                                    ),
                                    Prefetch::DuringProducts => {
                                        places.guess(stride, |address| context.strides.postpone(address))
                                    }
                                }
                            }
                            transfer.note_pattern(places.is_line());
                            results.load::<S>(&places);
                            true
                        }
                        None => false,
                    }
                }
            };
            if !done {
                load_by_lane(&addresses, frame.reborrow(), context, wanted)?;
            }
            if transfer.access.coherent {
                let value = frame.strip(transfer.outputs[0].slot(), strip)[leader];
                context.polling.observe(2 * step.key() + strip, first_offset, value);
            }
        }
        Ok(())
    }
}

/// Where one strip of a load goes.
struct Results<'a, const BYTES: usize> {
    frame: Frame<'a>,
    transfer: &'a Transfer,
    strip: usize,
    inactive: u32,
    /// The lanes that are out of a buffer's range.
    zeroed: u32,
}

impl<const BYTES: usize> Results<'_, BYTES> {
    #[inline(always)]
    fn load<S: Simd>(&mut self, places: &Places<BYTES>) {
        let [a, b, c, d, ..] = self.transfer.outputs;
        let (outputs, strip) = ([a, b, c, d], self.strip);
        let merges = self.inactive != 0 && outputs[..BYTES.div_ceil(4)].iter().any(|output| output.merges());
        if merges || self.zeroed != 0 {
            let mut strips = [Strip::ZERO; 4];
            places.load::<S>(
                #[inline(always)]
                |dword, group, lanes| strips[dword].as_chunks_mut().0[group] = lanes,
            );
            return self.write(&strips);
        }
        places.load::<S>(
            #[inline(always)]
            |dword, group, lanes| {
                self.frame.strip_mut(outputs[dword], strip).as_chunks_mut().0[group] = lanes
            },
        );
    }

    #[inline(always)]
    fn write(&mut self, strips: &[Strip; 4]) {
        for dword in 0..BYTES.div_ceil(4) {
            let value =
                if self.zeroed == 0 { strips[dword] } else { strips[dword].blend(self.zeroed, &Strip::ZERO) };
            self.frame.set_strip(self.transfer.outputs[dword], self.strip, &value, self.inactive);
        }
    }
}

/// The offset that all lanes use in scratch memory, if the access stays within whole rows.
#[inline(always)]
fn row_offset<S: Simd, const BYTES: usize>(offsets: &Strip, lanes: u32) -> Option<u32> {
    common_value::<S>(offsets, lanes)
        .filter(|&offset| offset as usize % 4 + BYTES.min(4) <= 4 && offset < 1 << 31)
}

#[inline(always)]
fn load_rows<S: Simd, const BYTES: usize>(
    scratch: &mut Scratch,
    offsets: &Strip,
    lanes: u32,
    results: &mut Results<BYTES>,
) -> bool {
    let Some(offset) = row_offset::<S, BYTES>(offsets, lanes) else { return false };
    let mut loaded = [Strip::ZERO; 4];
    for dword in 0..BYTES.div_ceil(4) {
        let Some(row) = scratch.row((results.strip * STRIP) as u32, (offset & !3) + 4 * dword as u32) else {
            return false;
        };
        for lane in 0..STRIP {
            let whole = u32::from_le_bytes(row.as_chunks().0[lane]);
            loaded[dword][lane] =
                if BYTES < 4 { whole >> (8 * (offset % 4)) & low_bytes(BYTES) } else { whole };
        }
    }
    results.write(&loaded);
    true
}

const fn low_bytes(count: usize) -> u32 {
    if count < 4 { (1 << (8 * count)) - 1 } else { u32::MAX }
}

#[inline(never)]
fn load_by_lane(addresses: &Addresses, mut frame: Frame, context: &mut Context, lanes: u32) -> Outcome {
    let bytes = usize::from(addresses.transfer.access.bytes);
    let loaded = &mut [Strip::ZERO; 4][..bytes.div_ceil(4)];
    for lane in set_bits(lanes) {
        let number = addresses.lane_number(lane);
        for (dword, strip) in loaded.iter_mut().enumerate() {
            let location = addresses.locate(&frame, context, lane, 4 * dword, bytes.min(4));
            strip[lane] = context
                .memory
                .load(location, number, bytes.min(4))
                .map_err(|kind| fault(kind, Some(number)))?;
        }
    }
    for (&output, value) in addresses.transfer.outputs.iter().zip(loaded) {
        frame.set_strip(output, addresses.strip, value, context.inactive[addresses.strip]);
    }
    Ok(())
}

pub struct Store<const BYTES: usize>;

impl<const BYTES: usize> Kernel for Store<BYTES> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, frame: Frame, context: &mut Context) -> Outcome {
        let transfer = Transfer::of(step);
        for strip in 0..context.strips {
            let wanted = frame.word(transfer.lanes[strip & 1]);
            if wanted == 0 {
                continue;
            }
            let addresses = Addresses { transfer, strip };
            let mut data = [&Strip::ZERO; 4];
            for dword in 0..BYTES.div_ceil(4) {
                data[dword] = frame.strip(transfer.data[dword], strip);
            }
            if wanted.is_power_of_two()
                && let lane = wanted.trailing_zeros() as usize % STRIP
                && let Some((window, address)) = addresses.lone_place(&frame, context, step.key(), lane)
                && let row = [data[0][lane], data[1][lane], data[2][lane], data[3][lane]]
                && window.write(address, &row.map(u32::to_le_bytes).as_flattened()[..BYTES])
            {
                continue;
            }
            let (mut lanes, mut offsets) = (wanted, Strip::ZERO);
            let offsets = std::hint::black_box(&mut offsets);
            let done = match addresses.resolve::<S>(&frame, context, &mut lanes, offsets) {
                None => false,
                Some(_) if lanes == 0 => true,
                Some(Origin::Scratch) => {
                    store_rows::<S, BYTES>(context.memory.scratch, strip, offsets, lanes, &data)
                }
                Some(origin) => {
                    match places::<S, BYTES>(&mut context.memory, step.key(), origin, offsets, lanes) {
                        Some(places) if places.is_writable() => {
                            transfer.note_pattern(places.is_line());
                            places.store::<S>(&data);
                            true
                        }
                        _ => false,
                    }
                }
            };
            if !done {
                store_by_lane(&addresses, &frame, context, wanted)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn store_rows<S: Simd, const BYTES: usize>(
    scratch: &mut Scratch,
    strip: usize,
    offsets: &Strip,
    lanes: u32,
    data: &[&Strip; 4],
) -> bool {
    let Some(offset) = row_offset::<S, BYTES>(offsets, lanes) else { return false };
    let (shift, is_active) = (8 * (offset % 4), Strip::from_mask(lanes));
    for (dword, data) in data[..BYTES.div_ceil(4)].iter().enumerate() {
        let Some(row) = scratch.row((strip * STRIP) as u32, (offset & !3) + 4 * dword as u32) else {
            return false;
        };
        let row = row.as_chunks_mut().0;
        for lane in 0..STRIP {
            let written = is_active[lane] & low_bytes(BYTES) << shift;
            row[lane] =
                (u32::from_le_bytes(row[lane]) & !written | data[lane] << shift & written).to_le_bytes();
        }
    }
    true
}

#[inline(never)]
fn store_by_lane(addresses: &Addresses, frame: &Frame, context: &mut Context, lanes: u32) -> Outcome {
    let piece = usize::from(addresses.transfer.access.bytes).min(4);
    for lane in set_bits(lanes) {
        let number = addresses.lane_number(lane);
        for (dword, &slot) in addresses.transfer.data().iter().enumerate() {
            let location = addresses.locate(frame, context, lane, 4 * dword, piece);
            let value = frame.strip(slot, addresses.strip)[lane];
            context.memory.store(location, number, piece, value).map_err(|kind| fault(kind, Some(number)))?;
        }
    }
    Ok(())
}
