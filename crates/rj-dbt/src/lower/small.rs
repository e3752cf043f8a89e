//! Converts to and from the float formats of 8 bits and fewer, whichever of them the host has.
//!
//! These do what [`SmallFloat::decode`] and [`SmallFloat::encode`] do, and ask them for each format's special codes.

use rj_isa::Feature;
use rj_lane::ops::PureOp::*;
use rj_lane::ops::float::Float;
use rj_lane::ops::small::SmallFloat;

use super::Val;
use super::float::SIGN;
use crate::code::Code;

/// The E8M0 code of 1.
const UNSCALED: u32 = 127;

struct Codes {
    fraction_bits: u32,
    bias: u32,
    /// None if the format has no sign.
    sign_bit: Option<u32>,
    size_mask: u32,
    largest: u32,
    /// What a value that is too large becomes.
    overflow: u32,
    nan: u32,
    has_minus_zero: bool,
}

impl Codes {
    fn of(format: SmallFloat) -> Self {
        let code = |value: f32| format.encode(value, UNSCALED, 0);
        let (fraction_bits, sign_bit) = ((code(2.0) - code(1.0)).ilog2(), code(-1.0) - code(1.0));
        Self {
            fraction_bits,
            bias: code(1.0) >> fraction_bits,
            sign_bit: Some(sign_bit).filter(|&bit| bit != 0),
            size_mask: if sign_bit == 0 { 1 << format.bits() } else { sign_bit } - 1,
            largest: format.saturating().encode(f32::INFINITY, UNSCALED, 0),
            overflow: code(f32::INFINITY),
            nan: code(f32::NAN),
            has_minus_zero: code(-0.0) != 0,
        }
    }
}

impl Code<'_> {
    pub(super) fn widen_small(&mut self, code: Val, format: u32) -> Val {
        let format = SmallFloat(format);
        let native = match self.target().has(Feature::FnuzFp8) {
            true => [SmallFloat::E4M3_FNUZ, SmallFloat::E5M2_FNUZ],
            false => [SmallFloat::E4M3, SmallFloat::E5M2],
        };
        let names = native
            .into_iter()
            .zip(["v_cvt_f32_fp8", "v_cvt_f32_bf8"])
            .find(|row| row.0 == format && self.host.has(row.1));
        if let Some((_, name)) = names {
            return self.compute(name, 1, &[code.low_half()], &[]).into();
        }
        let (codes, code) = (Codes::of(format), Val::from(code.low_half()));
        let size = self.apply(And, code, codes.size_mask);
        let normal = self.vector(
            "v_lshl_add_u32",
            &[size, (23 - codes.fraction_bits).into(), ((127 - codes.bias) << 23).into()],
        );
        let count = self.pure(F32FromU, &[size]);
        let denormal = self.apply(MulF32, format.decode(1).to_bits(), count);
        let is_denormal = self.apply(LtU, size, 1 << codes.fraction_bits);
        let mut value = self.select(is_denormal, denormal, normal);
        let mut last_number = codes.largest;
        if format.decode(codes.largest + 1).is_infinite() {
            last_number += 1;
            let is_infinite = self.apply(Eq, size, last_number);
            value = self.select(is_infinite, f32::INFINITY.to_bits(), value);
        }
        if let Some(sign_bit) = codes.sign_bit {
            let sign = self.apply(Shl, code, sign_bit.leading_zeros());
            value = self.vector("v_bfi_b32", &[SIGN.into(), sign, value]);
        }
        let is_nan = match codes.sign_bit {
            Some(_) if !codes.has_minus_zero => self.apply(Eq, value, SIGN),
            _ if last_number < codes.size_mask => self.apply(LtU, last_number, size),
            _ => return value,
        };
        self.select(is_nan, f32::DEFAULT_NAN.to_bits(), value)
    }

    /// The code of a positive number over its scale, as if the exponent had no limit. MODE must be exact.
    fn nearest_code(&mut self, size: Val, scale: Val, codes: &Codes) -> Val {
        const EXPONENT: u32 = 0xff << 23;
        /// Beyond every format, and far from overflowing.
        const HUGE: u32 = 192 << 23;
        let (dropped, least_normal) = (23 - codes.fraction_bits, (128 - codes.bias) << 23);
        let power = self.apply(Sub, UNSCALED, scale);
        let scaled = if power.as_constant() == Some(0) { size } else { self.apply(LdexpF32, size, power) };
        let scaled = self.apply(MinU, scaled, HUGE);
        let exponent = self.apply(And, scaled, EXPONENT);
        let exponent = self.apply(MaxU, exponent, least_normal);
        // This has the format's last place for its own, so adding it rounds, and leaves a count of those.
        let anchor = self.apply(Add, exponent, dropped << 23);
        let sum = self.apply(AddF32, anchor, scaled);
        let (count, above_denormals) =
            (self.apply(Sub, sum, anchor), self.apply(Sub, exponent, least_normal));
        let first = self.apply(Shr, above_denormals, dropped);
        self.apply(Add, first, count)
    }

    /// As [`Self::nearest_code`], but the top of `random` is added below the last place, and the rest dropped.
    fn random_code(&mut self, size: Val, scale: Val, random: Val, codes: &Codes) -> Val {
        // Converting a denormal's bits as an integer normalises it.
        let (is_denormal, normalised) = (self.apply(LtU, size, 1 << 23), self.pure(F32FromU, &[size]));
        let (normal, boost) = (self.select(is_denormal, normalised, size), self.select(is_denormal, 149, 0));
        let (exponent, lead) = (self.apply(Shr, normal, 23), self.apply(Sub, codes.bias - 1, scale));
        let exponent = self.apply(Sub, exponent, boost);
        let above_denormals = self.apply(Add, exponent, lead);
        let significand = self.vector("v_bfi_b32", &[0x7f_ffff.into(), normal, (1 << 23).into()]);
        let below = self.apply(Sub, 0, above_denormals);
        let shift = self.vector("v_med3_i32", &[below, 0.into(), 31.into()]);
        let (aligned, dropped) = (self.apply(Shr, significand, shift), 23 - codes.fraction_bits);
        let nudge = self.apply(Shr, random, 32 - dropped);
        let (sum, exponent) = (self.apply(Add, aligned, nudge), self.apply(MaxS, above_denormals, 0));
        let fraction = self.apply(Shr, sum, dropped);
        let rounded = self.vector("v_lshl_add_u32", &[exponent, codes.fraction_bits.into(), fraction]);
        [(0, 0), (f32::INFINITY.to_bits(), codes.overflow)].into_iter().fold(
            rounded,
            |code, (bits, instead)| {
                let matches = self.apply(Eq, size, bits);
                self.select(matches, instead, code)
            },
        )
    }

    pub(super) fn narrow_to_small(&mut self, [value, scale, random]: [Val; 3], format: u32) -> Val {
        let (format, codes) = (SmallFloat(format), Codes::of(SmallFloat(format)));
        let (size, scale) = (self.apply(And, value, !SIGN), self.apply(And, scale, 0xff));
        let rounded = match format.stochastic() == format {
            true => self.random_code(size, scale, random, &codes),
            false => self.nearest_code(size, scale, &codes),
        };
        let mut code = self.apply(MinU, rounded, codes.overflow);
        if codes.nan != codes.overflow || format.stochastic() == format {
            let is_nan = self.apply(LtU, f32::INFINITY.to_bits(), size);
            code = self.select(is_nan, codes.nan, code);
        }
        let is_nan = self.apply(Eq, scale, 0xff);
        code = self.select(is_nan, codes.nan, code);
        let Some(sign_bit) = codes.sign_bit else { return code };
        let sign = self.apply(Shr, value, sign_bit.leading_zeros());
        let signed = self.vector("v_and_or_b32", &[sign, sign_bit.into(), code]);
        if codes.has_minus_zero {
            return signed;
        }
        let is_zero = self.apply(Eq, code, 0);
        self.select(is_zero, 0, signed)
    }
}
