//! How each generation numbers the data formats.

use rj_isa::Generation;

use super::Number::*;
use super::{DataFormat, Number};

const FIXED: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const ANY: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const WORDS: &[Number] = &[Uint, Sint, Float];

/// Channel widths, with the numbers that they have up to gfx10 and from gfx11 on.
type Row = ([u8; 4], &'static [Number], &'static [Number]);

/// gfx9 numbers the rows, from 1. Later generations number the pairs of a row and a number.
const SHARED: [Row; 14] = [
    ([8, 0, 0, 0], FIXED, FIXED),
    ([16, 0, 0, 0], ANY, ANY),
    ([8, 8, 0, 0], FIXED, FIXED),
    ([32, 0, 0, 0], WORDS, WORDS),
    ([16, 16, 0, 0], ANY, ANY),
    ([11, 11, 10, 0], ANY, &[Float]),
    ([10, 11, 11, 0], ANY, &[Float]),
    ([2, 10, 10, 10], FIXED, &[Unorm, Snorm, Uint, Sint]),
    ([10, 10, 10, 2], FIXED, FIXED),
    ([8, 8, 8, 8], FIXED, FIXED),
    ([32, 32, 0, 0], WORDS, WORDS),
    ([16, 16, 16, 16], ANY, ANY),
    ([32, 32, 32, 0], WORDS, WORDS),
    ([32, 32, 32, 32], WORDS, WORDS),
];

const GFX9_SRGB: u32 = 9 << 6;

/// The formats that only images have, with their numbers on gfx9, on gfx10 and later.
const IMAGES_ONLY: [([u8; 4], Number, [u32; 3]); 11] = [
    ([8, 0, 0, 0], Srgb, [GFX9_SRGB | 1, 128, 64]),
    ([8, 8, 0, 0], Srgb, [GFX9_SRGB | 3, 129, 65]),
    ([8, 8, 8, 8], Srgb, [GFX9_SRGB | 10, 130, 66]),
    ([5, 6, 5, 0], Unorm, [16, 133, 68]),
    ([5, 5, 5, 1], Unorm, [17, 134, 69]),
    ([1, 5, 5, 5], Unorm, [18, 135, 70]),
    ([4, 4, 4, 4], Unorm, [19, 136, 71]),
    ([24, 8, 0, 0], Unorm, [20, 141, 76]),
    ([24, 8, 0, 0], Uint, [4 << 6 | 20, 142, 77]),
    ([8, 24, 0, 0], Unorm, [21, 143, 78]),
    ([8, 24, 0, 0], Uint, [4 << 6 | 21, 144, 79]),
];

impl DataFormat {
    /// The format with this number in a typed buffer instruction.
    pub fn of_buffer(generation: Generation, code: u32) -> Option<Self> {
        match generation {
            Generation::Gfx9 => Self::split(code & 15, code >> 4),
            _ => Self::unified(generation, code),
        }
    }

    /// The format with this number in an image descriptor.
    pub fn of_image(generation: Generation, code: u32) -> Option<Self> {
        let (shared, column) = match generation {
            Generation::Gfx9 => (Self::split(code & 63, code >> 6), 0),
            Generation::Gfx10 => (Self::unified(generation, code), 1),
            _ => (Self::unified(generation, code), 2),
        };
        shared.or_else(|| {
            let &(widths, number, _) = IMAGES_ONLY.iter().find(|(.., codes)| codes[column] == code)?;
            Some(Self { widths, number })
        })
    }

    fn split(row: u32, number: u32) -> Option<Self> {
        let Some(row) = row.checked_sub(1) else { return Some(Self::UNBOUND) };
        let &(widths, numbers, _) = SHARED.get(row as usize)?;
        let number = if number == 7 { Float } else { *FIXED.get(number as usize)? };
        (number != Float || numbers.contains(&Float)).then_some(Self { widths, number })
    }

    fn unified(generation: Generation, code: u32) -> Option<Self> {
        let Some(index) = code.checked_sub(1) else { return Some(Self::UNBOUND) };
        let mut formats = SHARED.iter().flat_map(|&(widths, old, new)| {
            let numbers = if generation == Generation::Gfx10 { old } else { new };
            numbers.iter().map(move |&number| Self { widths, number })
        });
        formats.nth(index as usize)
    }
}
