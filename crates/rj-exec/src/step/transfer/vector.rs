//! Vector loads and stores.

use super::address::{Addresses, Origin, common_value, places};
use super::{detail, fault};
use crate::frame::{Frame, STRIP, Strip};
use crate::memory::{Scratch, set_bits};
use crate::simd::Simd;
use crate::step::{Context, Kernel, Outcome, Step, StepFault};

pub struct Load<const BYTES: usize>;

impl<const BYTES: usize> Kernel for Load<BYTES> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, mut frame: Frame, context: &mut Context) -> Outcome {
        let (access, operands) = detail(step);
        let (inputs, outputs) = (&operands.inputs[..], &operands.outputs[..BYTES.div_ceil(4)]);
        for strip in 0..context.strips {
            let wanted = frame.word(inputs[strip & 1]);
            if wanted == 0 {
                continue;
            }
            let addresses = Addresses { access, inputs, strip };
            let inactive = context.inactive[strip & 1];
            let (mut lanes, mut offsets, mut loaded) = (wanted, Strip::ZERO, [Strip::ZERO; 4]);
            let done = match addresses.resolve::<S>(&frame, context, &mut lanes, &mut offsets) {
                None => false,
                Some(_) if lanes == 0 => true,
                Some(Origin::Scratch) => {
                    load_rows::<S, BYTES>(context.memory.scratch, strip, &offsets, lanes, &mut loaded)
                }
                Some(origin) => {
                    match places::<S, BYTES>(&mut context.memory, step.key(), origin, &mut offsets, lanes) {
                        Some(places) => {
                            places.load::<S>(&mut loaded);
                            true
                        }
                        None => false,
                    }
                }
            };
            if !done {
                (loaded, lanes) = (load_by_lane(&addresses, &frame, context, wanted)?, wanted);
            }
            if access.coherent {
                let leader = wanted.trailing_zeros() as usize % STRIP;
                context.polling.observe(step.key() + strip, offsets[leader], loaded[0][leader]);
            }
            for dword in 0..BYTES.div_ceil(4) {
                let value =
                    if lanes == wanted { loaded[dword] } else { Strip::ZERO.blend(lanes, &loaded[dword]) };
                frame.set_strip(outputs[dword], strip, &value, inactive);
            }
        }
        Ok(())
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
    strip: usize,
    offsets: &Strip,
    lanes: u32,
    loaded: &mut [Strip; 4],
) -> bool {
    let Some(offset) = row_offset::<S, BYTES>(offsets, lanes) else { return false };
    for (dword, strip_out) in loaded[..BYTES.div_ceil(4)].iter_mut().enumerate() {
        let Some(row) = scratch.row((strip * STRIP) as u32, (offset & !3) + 4 * dword as u32) else {
            return false;
        };
        for lane in 0..STRIP {
            let whole = u32::from_le_bytes(row.as_chunks().0[lane]);
            strip_out[lane] = if BYTES < 4 { whole >> (8 * (offset % 4)) & low_bytes(BYTES) } else { whole };
        }
    }
    true
}

const fn low_bytes(count: usize) -> u32 {
    if count < 4 { (1 << (8 * count)) - 1 } else { u32::MAX }
}

#[inline(never)]
fn load_by_lane(
    addresses: &Addresses,
    frame: &Frame,
    context: &mut Context,
    lanes: u32,
) -> Result<[Strip; 4], Box<StepFault>> {
    let bytes = usize::from(addresses.access.bytes);
    let mut loaded = [Strip::ZERO; 4];
    for lane in set_bits(lanes) {
        let number = addresses.lane_number(lane);
        for (dword, strip) in loaded[..bytes.div_ceil(4)].iter_mut().enumerate() {
            let location = addresses.locate(frame, context, lane, 4 * dword, bytes.min(4));
            strip[lane] = context
                .memory
                .load(location, number, bytes.min(4))
                .map_err(|kind| fault(kind, Some(number)))?;
        }
    }
    Ok(loaded)
}

pub struct Store<const BYTES: usize>;

impl<const BYTES: usize> Kernel for Store<BYTES> {
    #[inline(always)]
    fn run<S: Simd>(step: &Step, frame: Frame, context: &mut Context) -> Outcome {
        let (access, operands) = detail(step);
        let inputs = &operands.inputs[..];
        for strip in 0..context.strips {
            let wanted = frame.word(inputs[strip & 1]);
            if wanted == 0 {
                continue;
            }
            let addresses = Addresses { access, inputs, strip };
            let mut data = [&Strip::ZERO; 4];
            for dword in 0..BYTES.div_ceil(4) {
                data[dword] = frame.strip(addresses.data()[dword], strip);
            }
            let (mut lanes, mut offsets) = (wanted, Strip::ZERO);
            let done = match addresses.resolve::<S>(&frame, context, &mut lanes, &mut offsets) {
                None => false,
                Some(_) if lanes == 0 => true,
                Some(Origin::Scratch) => {
                    store_rows::<S, BYTES>(context.memory.scratch, strip, &offsets, lanes, &data)
                }
                Some(origin) => {
                    match places::<S, BYTES>(&mut context.memory, step.key(), origin, &mut offsets, lanes) {
                        Some(places) if places.is_writable() => {
                            places.store(&data);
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
    let shift = 8 * (offset % 4);
    for (dword, data) in data[..BYTES.div_ceil(4)].iter().enumerate() {
        let Some(row) = scratch.row((strip * STRIP) as u32, (offset & !3) + 4 * dword as u32) else {
            return false;
        };
        let row = row.as_chunks_mut().0;
        for lane in 0..STRIP {
            let written = if lanes & Strip::BITS[lane] == 0 { 0 } else { low_bytes(BYTES) << shift };
            row[lane] =
                (u32::from_le_bytes(row[lane]) & !written | data[lane] << shift & written).to_le_bytes();
        }
    }
    true
}

#[inline(never)]
fn store_by_lane(addresses: &Addresses, frame: &Frame, context: &mut Context, lanes: u32) -> Outcome {
    let piece = usize::from(addresses.access.bytes).min(4);
    for lane in set_bits(lanes) {
        let number = addresses.lane_number(lane);
        for (dword, &slot) in addresses.data().iter().enumerate() {
            let location = addresses.locate(frame, context, lane, 4 * dword, piece);
            let value = frame.strip(slot, addresses.strip)[lane];
            context.memory.store(location, number, piece, value).map_err(|kind| fault(kind, Some(number)))?;
        }
    }
    Ok(())
}
