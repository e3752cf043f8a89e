//! The typed values of the pseudo-code, with floats computed by LLVM's soft floats.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub width: u32,
}

impl Type {
    pub const I32: Self = Self { kind: Kind::Signed, width: 32 };

    pub const fn bits(width: u32) -> Self {
        Self { kind: Kind::Unsigned, width }
    }

    pub const fn float(width: u32) -> Self {
        Self { kind: Kind::Float, width }
    }

    pub fn from_suffix(suffix: &str) -> Option<Self> {
        let (letters, digits) = suffix.split_at(suffix.find(|c: char| c.is_ascii_digit())?);
        let width = digits.parse().ok().filter(|&width| width <= 128)?;
        let kind = match (letters, width) {
            ("u" | "b", _) => Kind::Unsigned,
            ("i", _) => Kind::Signed,
            ("f", 16 | 32 | 64) => Kind::Float,
            ("bf", 16) => Kind::BrainFloat,
            _ => return None,
        };
        Some(Self { kind, width })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.width)
    }

    pub fn fraction_bits(self) -> u32 {
        match (self.kind, self.width) {
            (Kind::BrainFloat, _) => 7,
            (_, 16) => 10,
            (_, 32) => 23,
            _ => 52,
        }
    }

    pub fn sign_bit(self) -> i128 {
        1 << (self.width - 1)
    }

    pub fn quiet_bit(self) -> i128 {
        1 << (self.fraction_bits() - 1)
    }

    pub fn infinity(self) -> i128 {
        self.sign_bit() - (1 << self.fraction_bits())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// An integer's value, or a float's bits.
    pub bits: i128,
    pub ty: Type,
    /// The bits that the pseudo-code leaves open: the sign and payload of a NaN that arithmetic gives.
    pub open: u128,
}

/// The rounding and denormal fields of MODE, for 32-bit floats and then for the others.
#[derive(Clone, Copy, Debug)]
pub struct FloatMode {
    pub rounding: [u32; 2],
    pub denormals: [u32; 2],
}

impl FloatMode {
    pub const DEFAULT: Self = Self { rounding: [0; 2], denormals: [3; 2] };

    fn round(self, ty: Type) -> Round {
        [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero]
            [self.rounding[usize::from(ty.width != 32)] as usize]
    }

    /// `keeps` is the bit that keeps denormal inputs (1) or results (2).
    fn flush(self, value: Value, keeps: u32) -> Value {
        let flushes = value.exponent() == 0 && self.denormals[usize::from(value.ty.width != 32)] & keeps == 0;
        if flushes { Value::new(value.bits & value.ty.sign_bit(), value.ty) } else { value }
    }

    pub fn input(self, value: Value) -> Value {
        self.flush(value, 1)
    }

    fn result(self, bits: u128, ty: Type) -> Value {
        let value = Value::new(bits as i128, ty);
        if value.is_nan() { Value::any_nan(ty) } else { self.flush(value, 2) }
    }
}

/// Evaluates `$body` with `$soft` as the soft float of `$ty`.
macro_rules! with_soft_float {
    ($ty:expr, |$soft:ident| $body:expr) => {
        match $ty.fraction_bits() {
            7 => with_soft_float!(@as BFloat, $soft, $body),
            10 => with_soft_float!(@as Half, $soft, $body),
            23 => with_soft_float!(@as Single, $soft, $body),
            _ => with_soft_float!(@as Double, $soft, $body),
        }
    };
    (@as $actual:ty, $soft:ident, $body:expr) => {{
        type $soft = $actual;
        $body
    }};
}

impl Value {
    /// Wraps `bits` to the type.
    pub fn new(bits: i128, ty: Type) -> Self {
        let spare = 128 - ty.width;
        let bits = if ty.kind == Kind::Signed { bits << spare >> spare } else { bits & ty.mask() as i128 };
        Self { bits, ty, open: 0 }
    }

    pub fn truth(holds: bool) -> Self {
        Self::new(holds.into(), Type::bits(1))
    }

    pub fn any_nan(ty: Type) -> Self {
        let bits = ty.infinity() | ty.quiet_bit();
        Self { bits, ty, open: ty.mask() & !bits as u128 }
    }

    /// The same bits, or as many of them as fit, as another type.
    pub fn retyped(self, ty: Type) -> Self {
        Self { open: self.open & ty.mask(), ..Self::new(self.bits, ty) }
    }

    pub fn field(self, low: u32, ty: Type) -> Self {
        Self { bits: self.bits >> low, open: self.open >> low, ty }.retyped(ty)
    }

    pub fn with_field(self, low: u32, part: Self) -> Self {
        let mask = part.ty.mask() << low;
        let bits = self.bits & !mask as i128 | part.bits << low & mask as i128;
        Self { bits, open: self.open & !mask | part.open << low, ty: self.ty }.retyped(self.ty)
    }

    pub fn is_negative(self) -> bool {
        self.bits & self.ty.sign_bit() != 0
    }

    pub fn is_nan(self) -> bool {
        self.bits & !self.ty.sign_bit() > self.ty.infinity()
    }

    /// The biased exponent field.
    pub fn exponent(self) -> i128 {
        (self.bits & !self.ty.sign_bit()) >> self.ty.fraction_bits()
    }

    pub fn to_f64(self) -> f64 {
        match self.ty.fraction_bits() {
            _ if !self.ty.is_float() => self.bits as f64,
            52 => f64::from_bits(self.bits as u64),
            23 => f32::from_bits(self.bits as u32).into(),
            7 => f32::from_bits((self.bits as u32) << 16).into(),
            _ => {
                let wide: Double = Half::from_bits(self.bits as u128).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
        }
    }

    pub fn from_f64(number: f64, ty: Type) -> Self {
        Self::rounded(number, ty, FloatMode::DEFAULT)
    }

    pub fn rounded(number: f64, ty: Type, mode: FloatMode) -> Self {
        let wide = Double::from_bits(number.to_bits().into());
        let bits = with_soft_float!(ty, |Soft| {
            FloatConvert::<Soft>::convert_r(wide, mode.round(ty), &mut false).value.to_bits()
        });
        mode.result(bits, ty)
    }

    /// A float as another float type, which keeps all that it can of a NaN.
    pub fn converted(self, ty: Type) -> Self {
        if self.ty == ty {
            return self;
        }
        if !self.is_nan() || self.open != 0 {
            return Self::from_f64(self.to_f64(), ty);
        }
        let payload =
            (self.bits & (2 * self.ty.quiet_bit() - 1)) << ty.fraction_bits() >> self.ty.fraction_bits();
        Self::new(if self.is_negative() { ty.sign_bit() } else { 0 } | ty.infinity() | payload, ty)
    }

    /// `+`, `-`, `*`, `/` or `fma`, in the widest type among the operands.
    pub fn arithmetic(operator: &str, operands: &[Self], mode: FloatMode) -> Self {
        let ty = operands.iter().map(|operand| operand.ty).max_by_key(|ty| ty.width).unwrap();
        let bits = with_soft_float!(ty, |Soft| {
            let operand = |i: usize| Soft::from_bits(mode.input(operands[i]).converted(ty).bits as u128);
            let (a, b, round) = (operand(0), operand(1), mode.round(ty));
            let result = match operator {
                "+" => a.add_r(b, round),
                "-" => a.sub_r(b, round),
                "*" => a.mul_r(b, round),
                "/" => a.div_r(b, round),
                _ => a.mul_add_r(b, operand(2), round),
            };
            result.value.to_bits()
        });
        mode.result(bits, ty)
    }

    /// `fma` times a power of two, rounded once.
    pub fn scaled_fma(operands: &[Self], exponent: i32) -> Self {
        let wide = |i: usize| -> Quad {
            Double::from_bits(operands[i].to_f64().to_bits().into()).convert(&mut false).value
        };
        let sum = (wide(0) * wide(1)).value.add_r(wide(2), Round::TowardZero);
        // The last bit remembers what the addition lost.
        let odd =
            Quad::from_bits(sum.value.to_bits() | u128::from(sum.status != Status::OK)).scalbn(exponent);
        let ty = operands[0].ty;
        FloatMode::DEFAULT.result(
            with_soft_float!(ty, |Soft| FloatConvert::<Soft>::convert(odd, &mut false).value.to_bits()),
            ty,
        )
    }

    pub fn ldexp(self, exponent: i128, mode: FloatMode) -> Self {
        let (input, exponent) = (mode.input(self).bits as u128, exponent.clamp(-9999, 9999) as i32);
        let round = mode.round(self.ty);
        mode.result(
            with_soft_float!(self.ty, |Soft| Soft::from_bits(input).scalbn_r(exponent, round).to_bits()),
            self.ty,
        )
    }
}
