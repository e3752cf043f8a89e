//! Converts small floats to `f16`s two at a time, by moving their fields.

use rj_isa::Field;
use rj_lane::ops::PureOp;
use rj_lane::ops::small::SmallFloat;

use super::compute;
use super::shuffle::{Bits, Shuffler};
use crate::code::{Arg, Code};

const SIGN: u32 = 0x8000;
const BIAS: u32 = 15;
const FRACTION_BITS: u32 = 10;

/// Two `f16`s, which are too small by the factor `2^excess`.
pub(super) struct Halves {
    pub pair: Arg,
    pub excess: u32,
}

fn both(half: u32) -> u32 {
    half * 0x1_0001
}

/// An instruction on both halves. A constant is that for each.
fn packed(
    code: &mut Code,
    name: &'static str,
    sources: [Arg; 2],
    is_constant: [bool; 2],
    clamps: bool,
) -> Arg {
    let upper = i32::from(!is_constant[0]) | i32::from(!is_constant[1]) << 1;
    code.compute(name, 1, &sources, &[(Field::OpSelHi, upper), (Field::Clamp, clamps.into())])
}

impl Halves {
    pub fn of(code: &mut Code, shuffler: &mut Shuffler, format: SmallFloat, [low, high]: [Bits; 2]) -> Self {
        let top = 16 - low.width;
        let codes = match high == (Bits { offset: low.offset + 16, ..low }) {
            true => low.at(code, top),
            false => {
                let halves = [low, high].map(|bits| bits.at(code, top));
                let selectors = shuffler.constant(code, 0x0504_0100);
                compute(code, PureOp::PermuteBytes, &[halves[1], halves[0], selectors])
            }
        };
        let (exponent_bits, bias) = match format {
            SmallFloat::E5M2 | SmallFloat::E5M2_FNUZ => (5, BIAS),
            SmallFloat::E4M3 => (4, 7),
            SmallFloat::E4M3_FNUZ => (4, 8),
            SmallFloat::E3M2 => (3, 3),
            _ => (2, 1),
        };
        let (shift, size_mask) = (5 - exponent_bits, (SIGN - 1) >> top << top);
        let mut merge = |code: &mut Code, bits, mask: u32, rest| {
            let mask = shuffler.constant(code, both(mask));
            code.compute("v_and_or_b32", 1, &[bits, mask, rest], &[])
        };
        let mut pair = if format == SmallFloat::E5M2_FNUZ {
            // Its largest exponent is finite, so it must be halved: a normal by its exponent, a denormal by a shift.
            let size = compute(code, PureOp::And, &[codes, both(size_mask).into()]);
            let denormal = compute(code, PureOp::Shr, &[size, 1.into()]);
            let normal =
                packed(code, "v_pk_sub_i16", [size, (1 << FRACTION_BITS).into()], [false, true], false);
            let size = packed(code, "v_pk_max_i16", [normal, denormal], [false; 2], false);
            merge(code, codes, SIGN, size)
        } else {
            // Denormals stay denormals, so every value is too small by the difference of the biases.
            let moved = match shift {
                0 => codes,
                _ => packed(code, "v_pk_ashrrev_i16", [shift.into(), codes], [true, false], false),
            };
            compute(code, PureOp::And, &[moved, both(SIGN | size_mask >> shift).into()])
        };
        if format == SmallFloat::E4M3 {
            // Only the NaN's size carries into the exponent's top bit.
            let next = compute(code, PureOp::Add, &[pair, both(0x80).into()]);
            pair = merge(code, next, 0x4000, pair);
        } else if matches!(format, SmallFloat::E4M3_FNUZ | SmallFloat::E5M2_FNUZ) {
            // The NaN has become the least integer, which wraps to an `f16`'s NaN and cannot come back.
            let before = packed(code, "v_pk_sub_i16", [pair, 1.into()], [false, true], false);
            pair = packed(code, "v_pk_add_i16", [before, 1.into()], [false, true], true);
        }
        Self { pair, excess: BIAS - bias }
    }

    /// The pair with its true values.
    pub fn corrected(self, code: &mut Code, shuffler: &mut Shuffler) -> Arg {
        if self.excess == 0 {
            return self.pair;
        }
        let factor = shuffler.constant(code, (BIAS + self.excess) << FRACTION_BITS);
        packed(code, "v_pk_mul_f16", [self.pair, factor], [false, true], false)
    }

    /// One of them times an `f32`.
    pub fn times(&self, code: &mut Code, which: usize, factor: Arg) -> Arg {
        let fields = [(Field::OpSel, which as i32), (Field::OpSelHi, 1)];
        code.compute("v_fma_mix_f32", 1, &[self.pair, factor, 0.into()], &fields)
    }
}
