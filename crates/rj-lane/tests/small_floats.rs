//! Judges the small float formats by LLVM's soft floats where it has them, and by a search elsewhere.

use rj_lane::ops::small::SmallFloat;
use rustc_apfloat::ieee::{BFloat, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

const UNSCALED: u32 = 127;

/// Every exponent, with fractions at, just above and just below the ties of every format.
fn samples() -> impl Iterator<Item = f32> {
    (0..1 << 14)
        .flat_map(|top: u32| [0, 1, 0x1000, 0x8000, 0x3_ffff].map(|rest| f32::from_bits(top << 18 | rest)))
}

fn narrowed<F: Float>(value: f32, round: Round) -> F
where
    Single: FloatConvert<F>,
{
    Single::from_bits(value.to_bits().into()).convert_r(round, &mut false).value
}

fn agrees_with<F: Float + FloatConvert<Single>>(format: SmallFloat)
where
    Single: FloatConvert<F>,
{
    for code in (0..256).filter(|_| format.bits() == 8) {
        let expected: Single = F::from_bits(code.into()).convert(&mut false).value;
        let actual = format.decode(code);
        assert!(
            u128::from(actual.to_bits()) == expected.to_bits() || actual.is_nan() && expected.is_nan(),
            "{code:#x}"
        );
    }
    for value in samples() {
        let encode = |format: SmallFloat, random| F::from_bits(format.encode(value, UNSCALED, random).into());
        let (actual, expected) = (encode(format, 0), narrowed::<F>(value, Round::NearestTiesToEven));
        assert!(actual.bitwise_eq(expected) || actual.is_nan() && expected.is_nan(), "{value:e}");
        if expected.is_finite() {
            let truncated = narrowed::<F>(value, Round::TowardZero);
            assert!(encode(format.stochastic(), 0).bitwise_eq(truncated), "{value:e}");
        }
    }
}

#[test]
fn ocp_and_16_bit_formats_agree_with_llvm() {
    agrees_with::<Float8E4M3FN>(SmallFloat::E4M3);
    agrees_with::<Float8E5M2>(SmallFloat::E5M2);
    agrees_with::<Half>(SmallFloat::F16);
    agrees_with::<BFloat>(SmallFloat::BF16);
}

#[test]
fn saturating_conversions_find_the_nearest_code_at_any_scale() {
    // With the smallest and largest values that their specifications give.
    for (format, smallest, largest) in [
        (SmallFloat::E4M3, 1.0 / 512.0, 448.0),
        (SmallFloat::E5M2, 1.0 / 65536.0, 57344.0),
        (SmallFloat::E4M3_FNUZ, 1.0 / 1024.0, 240.0),
        (SmallFloat::E5M2_FNUZ, 1.0 / 131072.0, 57344.0),
        (SmallFloat::E5M3, 1.0 / 131072.0, 114688.0),
        (SmallFloat::E2M3, 0.125, 7.5),
        (SmallFloat::E3M2, 0.0625, 28.0),
        (SmallFloat::E2M1, 0.5, 6.0),
    ] {
        let rising = |value: &f64| value.is_finite() && value.is_sign_positive();
        let values: Vec<f64> = (0..).map(|code| format.decode(code).into()).take_while(rising).collect();
        assert_eq!((values[1], values[values.len() - 1]), (smallest, largest));
        for (value, scale) in
            samples().filter(|value| *value >= 0.0).zip([0, 100, 127, 254].into_iter().cycle())
        {
            let exact = (f64::from(value) * 2f64.powi(127 - scale)).min(largest);
            let above = values.partition_point(|&candidate| candidate < exact).max(1);
            let twice_middle = values[above - 1] + values[above];
            let goes_up = 2.0 * exact > twice_middle || 2.0 * exact == twice_middle && above % 2 == 0;
            let actual = format.saturating().encode(value.abs(), scale as u32, 0);
            assert_eq!(actual as usize, above - usize::from(!goes_up), "{value:e} at {scale} in {format:?}");
        }
    }
}

#[test]
fn stochastic_rounding_is_unbiased() {
    for value in [1.015625, -300.0, 0.00048828125] {
        let format = SmallFloat::E4M3;
        let results =
            (0..256).map(|top| format.decode(format.stochastic().encode(value, UNSCALED, top << 24)));
        assert_eq!(results.sum::<f32>() / 256.0, value);
    }
}
