//! The host's instructions for the lane IR's operations on floats of 16 bits and more.

use rj_isa::{Field, Generation, Location, Role, Special};
use rj_lane::ir::Type;
use rj_lane::ops::PureOp::{self, *};

use super::Val;
use crate::code::{Arg, Code};

/// Bits of `v_cmp_class`.
const SIGNALLING: u32 = 1;
const DENORMAL: u32 = 1 << 4 | 1 << 7;
pub(super) const SIGN: u32 = 1 << 31;

/// That of an operation that is one instruction.
pub(super) fn mnemonic(op: PureOp) -> Option<&'static str> {
    macro_rules! both_widths {
        ($($single:ident $double:ident $stem:literal;)*) => {
            match op {
                $($single => return Some(concat!($stem, "_f32")), $double => return Some(concat!($stem, "_f64")),)*
                _ => {}
            }
        };
    }
    both_widths! {
        AddF32 AddF64 "v_add"; MulF32 MulF64 "v_mul"; FmaF32 FmaF64 "v_fma";
        FloorF32 FloorF64 "v_floor"; CeilF32 CeilF64 "v_ceil"; TruncF32 TruncF64 "v_trunc"; RoundF32 RoundF64 "v_rndne";
        LdexpF32 LdexpF64 "v_ldexp"; MantissaF32 MantissaF64 "v_frexp_mant"; ExponentF32 ExponentF64 "v_frexp_exp_i32";
        ClassF32 ClassF64 "v_cmp_class"; EqF32 EqF64 "v_cmp_eq"; LtF32 LtF64 "v_cmp_lt"; LeF32 LeF64 "v_cmp_le";
        OrderedF32 OrderedF64 "v_cmp_o"; RcpF32 RcpF64 "v_rcp"; SqrtF32 SqrtF64 "v_sqrt"; RsqF32 RsqF64 "v_rsq";
        DivFixupF32 DivFixupF64 "v_div_fixup"; UFromF32 UFromF64 "v_cvt_u32"; SFromF32 SFromF64 "v_cvt_i32";
    }
    Some(match op {
        SubF32 => "v_sub_f32",
        Exp2F32 => "v_exp_f32",
        Log2F32 => "v_log_f32",
        SinF32 => "v_sin_f32",
        CosF32 => "v_cos_f32",
        TwoOverPiSegment => "v_trig_preop_f64",
        F32FromU => "v_cvt_f32_u32",
        F32FromS => "v_cvt_f32_i32",
        F64FromU => "v_cvt_f64_u32",
        F64FromS => "v_cvt_f64_i32",
        F64FromF32 => "v_cvt_f64_f32",
        F32FromF64 => "v_cvt_f32_f64",
        _ => return None,
    })
}

fn float(value: f32) -> Val {
    value.to_bits().into()
}

impl Code<'_> {
    pub(super) fn float(&mut self, op: PureOp, args: &[Val]) -> Option<Val> {
        Some(match op {
            MinF32 | MaxF32 | MinF64 | MaxF64 => {
                // In IEEE mode the instruction would pass a signalling NaN on.
                let quiet = if matches!(op, MinF32 | MaxF32) { MaxF32 } else { MaxF64 };
                let is_quiet = |code: &Self, arg: Val| {
                    !code.passes_signalling()
                        || arg.as_constant().is_some_and(|bits| op.evaluate([bits, bits, 0, 0]) == bits)
                };
                let args = [args[0], args[1]]
                    .map(|arg| if is_quiet(self, arg) { arg } else { self.choose(quiet, &[arg, arg]) });
                self.choose(op, &args)
            }
            SignallingF32 | SignallingF64 => [args[1], args[0]].into_iter().fold(args[2], |other, value| {
                let (class, quiet_bit) =
                    if op == SignallingF32 { (ClassF32, 1 << 22) } else { (ClassF64, 1 << 19) };
                let is_signalling = self.apply(class, value, SIGNALLING);
                if is_signalling.as_constant() == Some(0) {
                    return other;
                }
                let quietened = self.with_top(value, |code, top| code.apply(Or, top, quiet_bit));
                self.select(is_signalling, quietened, other)
            }),
            FlushF32 | FlushF64 => {
                let is_denormal =
                    self.apply(if op == FlushF32 { ClassF32 } else { ClassF64 }, args[0], DENORMAL);
                let zero = match self.with_top(args[0], |code, top| code.apply(And, top, SIGN)) {
                    Val::Pair([_, sign]) => Val::Pair([0.into(), sign]),
                    zero => zero,
                };
                self.select(is_denormal, zero, args[0])
            }
            SubF64 => {
                let sources = self.wholes(args);
                self.compute("v_add_f64", 2, &sources, &[(Field::Neg, 2)]).into()
            }
            DivScaleF32 | DivScaleF64 => self.scale_for_division(op == DivScaleF64, args).0.into(),
            DivIsScaledF32 | DivIsScaledF64 => {
                Val::Mask(self.scale_for_division(op == DivIsScaledF64, &[args[0], args[0], args[1]]).1)
            }
            DivFmaF32 | DivFmaF64 => {
                let vcc = Arg::host(Location::Special(Special::VccLo), self.host.mask_dwords());
                let (sources, saved) = (self.wholes(args), self.snapshot(vcc));
                let sources = [0, 1, 2].map(|index| self.in_vgprs(sources[index]));
                let mask = self.lane_mask(args[3]);
                self.copy(vcc.part(0, mask.dwords), mask);
                let result = if op == DivFmaF32 {
                    self.compute("v_div_fmas_f32", 1, &sources, &[])
                } else {
                    self.compute("v_div_fmas_f64", 2, &sources, &[])
                };
                self.copy(vcc, saved);
                result.into()
            }
            TanhF32 => self.tanh(args[0]),
            F32FromF16 => self.compute("v_cvt_f32_f16", 1, &[args[0].low_half()], &[]).into(),
            F16FromF32 => {
                let value = self.word(args[0]);
                self.half("v_cvt_f16_f32", &[value])
            }
            F16FromF32TowardZero => {
                self.vector("v_cvt_pk_rtz_f16_f32|v_cvt_pkrtz_f16_f32", &[args[0], 0.into()])
            }
            ClassF16 => Val::Mask(self.compute(
                "v_cmp_class_f16",
                self.host.mask_dwords(),
                &[args[0], args[1]].map(Val::low_half),
                &[],
            )),
            Bf16FromF32 => {
                let odd = self.field(args[0], 16, 1);
                let rounded = self.vector("v_add3_u32", &[args[0], odd, 0x7fff.into()]);
                let (is_number, nan) =
                    (self.apply(OrderedF32, args[0], args[0]), self.apply(Or, args[0], 1 << 22));
                let chosen = self.select(is_number, rounded, nan);
                self.apply(Shr, chosen, 16)
            }
            FmaDirectedF32 | FmaDirectedF64 | LdexpDirectedF64 | F32FromF64Directed | F16FromF64Directed => {
                let (rounding, args) = args.split_last()?;
                let steps: &[PureOp] = match op {
                    FmaDirectedF32 => &[FmaF32],
                    FmaDirectedF64 => &[FmaF64],
                    LdexpDirectedF64 => &[LdexpF64],
                    F32FromF64Directed => &[F32FromF64],
                    // Rounding twice in one direction is the same as once.
                    _ => &[F32FromF64, F16FromF32],
                };
                self.with_rounding(rounding.as_constant()? as u32, |code| {
                    let first = code.pure(steps[0], args);
                    steps[1..].iter().fold(first, |value, &step| code.pure(step, &[value]))
                })
            }
            FmaToOddF32 => self.fma_to_odd(args),
            F32FromSmall => self.widen_small(args[0], args[1].as_constant()? as u32),
            SmallFromF32 => self.narrow_to_small([args[0], args[1], args[2]], args[3].as_constant()? as u32),
            _ => self.instruction(op, mnemonic(op)?, args),
        })
    }

    fn instruction(&mut self, op: PureOp, names: &'static str, args: &[Val]) -> Val {
        let sources = self.wholes(args);
        match op.output() {
            Type::Bool => Val::Mask(self.compute(names, self.host.mask_dwords(), &sources, &[])),
            ty => self.compute(names, if ty == Type::B64 { 2 } else { 1 }, &sources, &[]).into(),
        }
    }

    fn scale_for_division(&mut self, is_double: bool, args: &[Val]) -> (Arg, Arg) {
        let (sources, result, is_scaled) =
            (self.wholes(args), self.vgprs(if is_double { 2 } else { 1 }), self.mask());
        let operands = [
            (Role::Dst, result),
            (Role::CarryOut, is_scaled),
            (Role::Src0, sources[0]),
            (Role::Src1, sources[1]),
            (Role::Src2, sources[2]),
        ];
        self.emit(if is_double { "v_div_scale_f64" } else { "v_div_scale_f32" }, &operands, &[]);
        (result, is_scaled)
    }

    /// An instruction with a 16-bit result.
    pub(super) fn half(&mut self, names: &'static str, sources: &[Arg]) -> Val {
        let result = self.compute(names, 1, sources, &[]);
        let is_extended = self.target().generation() == Generation::Gfx9 && sources.len() < 3;
        if is_extended { Val::Word(result) } else { Val::Half(result) }
    }

    /// Whether the host's `min` and `max` give a signalling NaN, quietened, instead of the other operand.
    pub(super) fn passes_signalling(&self) -> bool {
        self.rules.mode.0 & crate::rules::Rules::IEEE != 0 && self.target().generation() < Generation::Gfx12
    }

    /// The host's own `min` or `max`.
    pub(super) fn choose(&mut self, op: PureOp, args: &[Val]) -> Val {
        let names = match op {
            MinF32 => "v_min_num_f32|v_min_f32",
            MaxF32 => "v_max_num_f32|v_max_f32",
            MinF64 => "v_min_num_f64|v_min_f64",
            _ => "v_max_num_f64|v_max_f64",
        };
        self.instruction(op, names, args)
    }

    /// Changes the dword that has the sign.
    fn with_top(&mut self, value: Val, change: impl FnOnce(&mut Self, Val) -> Val) -> Val {
        match value {
            Val::Pair([low, high]) => Val::Pair([low, change(self, high.into()).low_half()]),
            _ => change(self, value),
        }
    }

    /// As [`rj_lane::ops::half::fma_to_odd`].
    fn fma_to_odd(&mut self, args: &[Val]) -> Val {
        let [a, b, c] = [0, 1, 2].map(|index| self.pure(F64FromF32, &[args[index]]));
        let product = self.apply(MulF64, a, b);
        let sum = self.apply(AddF64, product, c);
        let c_part = self.apply(SubF64, sum, product);
        let product_part = self.apply(SubF64, sum, c_part);
        let errors = [self.apply(SubF64, product, product_part), self.apply(SubF64, c, c_part)];
        let nearest = self.pure(F32FromF64, &[sum]);
        let (error, widened) = (self.apply(AddF64, errors[0], errors[1]), self.pure(F64FromF32, &[nearest]));
        let lost = self.apply(SubF64, sum, widened);
        let lost = self.apply(AddF64, lost, error);
        // Neither a zero nor a NaN.
        let is_inexact = self.apply(ClassF64, lost, 0b11_1001_1100);
        let lost_sign = self.halves(lost)[1];
        let signs = self.apply(Xor, lost_sign, nearest);
        let overshot = self.apply(Shr, signs, 31);
        let truncated = self.apply(Sub, nearest, overshot);
        let odd = self.apply(Or, truncated, 1);
        let result = self.select(is_inexact, odd, nearest);
        let (is_number, nan) = (self.apply(OrderedF32, nearest, nearest), self.pure(FmaF32, args));
        self.select(is_number, result, nan)
    }

    /// Within a few units in the last place: a series near zero, and `1 - 2 / (e^2x + 1)` beyond.
    fn tanh(&mut self, x: Val) -> Val {
        const SERIES: [f32; 7] = [
            -929_569.0 / 638_512_875.0,
            21844.0 / 6_081_075.0,
            -1382.0 / 155_925.0,
            62.0 / 2835.0,
            -17.0 / 315.0,
            2.0 / 15.0,
            -1.0 / 3.0,
        ];
        let size = self.apply(And, x, !SIGN);
        let square = self.apply(MulF32, size, size);
        let series = SERIES[1..]
            .iter()
            .fold(float(SERIES[0]), |sum, &term| self.pure(FmaF32, &[sum, square, float(term)]));
        let series = self.apply(MulF32, series, square);
        let near = self.pure(FmaF32, &[series, size, size]);
        let exponent = self.apply(MulF32, float(2.0 * std::f32::consts::LOG2_E), size);
        let power = self.pure(Exp2F32, &[exponent]);
        let divisor = self.apply(AddF32, float(1.0), power);
        let reciprocal = self.pure(RcpF32, &[divisor]);
        let far = self.pure(FmaF32, &[reciprocal, float(-2.0), float(1.0)]);
        let is_far = self.apply(LtF32, float(0.5), size);
        let result = self.select(is_far, far, near);
        self.vector("v_bfi_b32", &[SIGN.into(), x, result])
    }
}
