//! The float formats of 8, 6 and 4 bits, and conversions that take the format as an argument.

use super::float::Float;

/// A format, and how to round to it, as the bits that an operation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SmallFloat(pub u32);

/// The largest code is a NaN.
const TOP_NAN: u32 = 1 << 8;
/// The largest exponent holds the infinity and the NaNs.
const IEEE: u32 = 1 << 9;
/// The code of -0 is the only NaN, and the bias is one higher.
const FNUZ: u32 = 1 << 10;
const UNSIGNED: u32 = 1 << 11;
const SATURATING: u32 = 1 << 12;
const STOCHASTIC: u32 = 1 << 13;

impl SmallFloat {
    pub const E4M3: Self = Self::new(4, 3, TOP_NAN);
    pub const E5M2: Self = Self::new(5, 2, IEEE);
    pub const E4M3_FNUZ: Self = Self::new(4, 3, FNUZ);
    pub const E5M2_FNUZ: Self = Self::new(5, 2, FNUZ);
    pub const E5M3: Self = Self::new(5, 3, TOP_NAN | UNSIGNED);
    pub const E2M3: Self = Self::new(2, 3, 0);
    pub const E3M2: Self = Self::new(3, 2, 0);
    pub const E2M1: Self = Self::new(2, 1, 0);
    /// Only to round to.
    pub const F16: Self = Self::new(5, 10, IEEE);
    /// Only to round to.
    pub const BF16: Self = Self::new(8, 7, IEEE);

    const fn new(exponent_bits: u32, fraction_bits: u32, flags: u32) -> Self {
        Self(fraction_bits | exponent_bits << 4 | flags)
    }

    /// What is too large, infinities included, becomes the largest finite value.
    pub const fn saturating(self) -> Self {
        Self(self.0 | SATURATING)
    }

    /// Adds random bits below the last place and truncates, instead of rounding to nearest even.
    pub const fn stochastic(self) -> Self {
        Self(self.0 | STOCHASTIC)
    }

    #[inline(always)]
    fn has(self, flags: u32) -> bool {
        self.0 & flags != 0
    }

    #[inline(always)]
    fn fraction_bits(self) -> u32 {
        self.0 & 15
    }

    #[inline(always)]
    fn exponent_bits(self) -> u32 {
        self.0 >> 4 & 15
    }

    pub fn bits(self) -> u32 {
        self.exponent_bits() + self.fraction_bits() + u32::from(!self.has(UNSIGNED))
    }

    #[inline(always)]
    fn bias(self) -> i32 {
        (1 << self.exponent_bits() >> 1) - i32::from(!self.has(FNUZ))
    }

    /// The bit above the exponent, which holds the sign if there is one.
    #[inline(always)]
    fn sign_bit(self) -> u32 {
        1 << (self.exponent_bits() + self.fraction_bits())
    }

    #[inline(always)]
    fn largest(self) -> u32 {
        self.sign_bit()
            - 1
            - u32::from(self.has(TOP_NAN))
            - (u32::from(self.has(IEEE)) << self.fraction_bits())
    }

    /// The value of the code in the low bits.
    #[inline(always)]
    pub fn decode(self, code: u32) -> f32 {
        let size = code & (self.sign_bit() - 1);
        let negative = (code & self.sign_bit() != 0) & !self.has(UNSIGNED);
        let normal = (size << (23 - self.fraction_bits())).wrapping_add(((127 - self.bias()) as u32) << 23);
        let denormal = size as i32 as f32 * f32::power_of_two(1 - self.bias() - self.fraction_bits() as i32);
        let finite = if size >> self.fraction_bits() == 0 { denormal.to_bits() } else { normal };
        let is_infinite = self.has(IEEE) & (size == self.largest() + 1);
        let is_nan = (size > self.largest()) & !is_infinite | self.has(FNUZ) & negative & (size == 0);
        let value = u32::from(negative) << 31 | if is_infinite { f32::INFINITY.to_bits() } else { finite };
        f32::from_bits(if is_nan { f32::DEFAULT_NAN.to_bits() } else { value })
    }

    /// The code for `value` divided by an E8M0 `scale`. Stochastic rounding uses the top of `random`.
    #[inline(always)]
    pub fn encode(self, value: f32, scale: u32, random: u32) -> u32 {
        let (size, scale) = (value.abs().to_bits(), scale as i32 & 0xff);
        // Converting a denormal's bits as an integer normalises it.
        let (normal, bias) = if size < 1 << 23 { ((size as i32 as f32).to_bits(), 149) } else { (size, 0) };
        let above_denormals = (normal >> 23) as i32 - bias - scale + self.bias() - 1;
        let significand = if size == 0 { 0 } else { normal & 0x7f_ffff | 1 << 23 };
        let (shift, dropped) = ((-above_denormals).clamp(0, 31) as u32, 23 - self.fraction_bits());
        let aligned = significand >> shift;
        let breaks_tie = aligned >> dropped & 1 | u32::from(aligned << shift != significand);
        let nudge = if self.has(STOCHASTIC) {
            random >> (32 - dropped)
        } else {
            (1 << (dropped - 1)) - 1 + breaks_tie
        };
        let exponent = if size == 0 { 0 } else { above_denormals.max(0) as u32 };
        let rounded = ((aligned + nudge) >> dropped) + (exponent << self.fraction_bits());

        // The code after the largest is the infinity, or the NaN of a format that has none.
        let has_nan = self.has(TOP_NAN | IEEE | FNUZ);
        let limit = self.largest() + u32::from(has_nan & !self.has(SATURATING));
        let nan =
            self.largest() + u32::from(has_nan) + (u32::from(self.has(IEEE)) << self.fraction_bits() >> 1);
        let number = if value.is_infinite() { limit } else { rounded.min(limit) };
        let code = if value.is_nan() | (scale == 0xff) { nan } else { number };
        let is_signed = value.is_sign_negative() & !self.has(UNSIGNED) & !(self.has(FNUZ) & (code == 0));
        code | if is_signed { self.sign_bit() } else { 0 }
    }
}
