//! Operands that are likely to show a fault: zeros, extremes, ties, denormals, infinities and NaNs.

use fastrand::Rng;

/// The bits of an integer of `width` bits.
pub fn integer(random: &mut Rng, width: u32) -> u64 {
    let bit = 1u64 << random.u32(..width);
    let bits = match random.u32(..10) {
        0 => random.i64(-2..3) as u64,
        1 => (1u64 << (width - 1)).wrapping_add_signed(random.i64(-1..2)),
        2 => random.u64(..70),
        3 => bit.wrapping_add_signed(random.i64(-1..2)),
        4 => bit.wrapping_neg(),
        5 => random.i64(-1200..1200) as u64,
        6 => random.u64(..) & (bit - 1),
        _ => random.u64(..),
    };
    bits & u64::MAX >> (64 - width)
}

/// The bits of a float with this many exponent and fraction bits.
pub fn float(random: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, all) = ((1u64 << exponent_bits) - 1, (1u64 << fraction_bits) - 1);
    let bias = top / 2;
    let exponent = match random.u32(..10) {
        0 => 0,
        1 => top,
        2 => [1, 2, top - 1, top - 2, u64::from(fraction_bits + random.u32(..3))][random.usize(..5)],
        // Where integers of each width, and the narrower floats, end.
        3 => {
            const EDGES: [i64; 14] = [-149, -127, -126, -25, -24, -15, -14, 7, 15, 16, 31, 32, 63, 127];
            bias.saturating_add_signed(EDGES[random.usize(..EDGES.len())]).min(top - 1)
        }
        4 => random.u64(..top),
        5 => (bias + random.u64(..=u64::from(fraction_bits) + 1)).min(top - 1),
        _ => bias + random.u64(..7) - 3,
    };
    let fraction = match random.u32(..8) {
        0 | 1 => 0,
        2 => [1, all][random.usize(..2)],
        3 | 4 => random.u64(..) << random.u32(..fraction_bits) & all,
        _ => random.u64(..) & all,
    };
    (random.u64(..2) << exponent_bits | exponent) << fraction_bits | fraction
}

/// 64 bits filled with values of the type that a suffix such as `f16` or `i32` names.
pub fn filled(random: &mut Rng, suffix: &str) -> u64 {
    let width =
        suffix.trim_start_matches(char::is_alphabetic).parse::<u32>().map_or(32, u32::next_power_of_two);
    (0..64).step_by(width.min(64) as usize).fold(0, |bits, at| {
        let element = match suffix {
            "f16" => float(random, 5, 10),
            "bf16" => float(random, 8, 7),
            "f32" => float(random, 8, 23),
            "f64" => float(random, 11, 52),
            _ => integer(random, width.min(64)),
        };
        bits | element << at
    })
}
