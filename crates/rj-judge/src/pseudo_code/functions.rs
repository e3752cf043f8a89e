//! The operators and functions that the pseudo-code takes for granted.

use super::value::{FloatMode, Kind, Type, Value};

pub fn unary(operator: &str, a: Value) -> Value {
    match operator {
        "-" if a.ty.is_float() => Value { bits: a.bits ^ a.ty.sign_bit(), ..a },
        "-" => Value::new(-a.bits, a.ty),
        "~" => Value::new(!a.bits, a.ty),
        "!" => Value::truth(a.bits == 0),
        _ => a,
    }
}

pub fn binary(operator: &str, a: Value, b: Value, mode: FloatMode) -> Value {
    use std::cmp::Ordering::*;
    let order = || match a.ty.is_float() {
        true => mode.input(a).to_f64().partial_cmp(&mode.input(b).to_f64()),
        false => Some(a.bits.cmp(&b.bits)),
    };
    // As in C, nothing is computed in fewer than 32 bits.
    let widest = if b.ty.width > a.ty.width && !matches!(operator, "<<" | ">>") { b.ty } else { a.ty };
    let integer = |bits| Value::new(bits, Type { width: widest.width.max(32), ..widest });
    match operator {
        "==" => Value::truth(order() == Some(Equal)),
        "!=" => Value::truth(order() != Some(Equal)),
        "<>" => Value::truth(matches!(order(), Some(Less | Greater))),
        "<" => Value::truth(order() == Some(Less)),
        ">" => Value::truth(order() == Some(Greater)),
        "<=" => Value::truth(matches!(order(), Some(Less | Equal))),
        ">=" => Value::truth(matches!(order(), Some(Greater | Equal))),
        "**" => Value::from_f64(a.to_f64().powf(b.to_f64()), a.ty),
        _ if a.ty.is_float() => Value::arithmetic(operator, &[a, b], mode),
        "+" => integer(a.bits + b.bits),
        "-" => integer(a.bits - b.bits),
        "*" => integer(a.bits.wrapping_mul(b.bits)),
        "/" => integer(a.bits.div_euclid(b.bits)),
        "%" => integer(a.bits.rem_euclid(b.bits)),
        "<<" => integer(a.bits.checked_shl(b.bits as u32).unwrap_or(0)),
        ">>" => integer(a.bits >> b.bits.min(127)),
        "&" => integer(a.bits & b.bits),
        "|" => integer(a.bits | b.bits),
        _ => integer(a.bits ^ b.bits),
    }
}

/// A mantissa in [0.5, 1) and its exponent, for a finite number.
fn frexp(a: Value) -> (f64, i128) {
    let boost = if a.exponent() == 0 { 64 } else { 0 };
    let normal = Value::from_f64(a.to_f64() * 2f64.powi(boost), Type::float(64));
    let mantissa = f64::from_bits(normal.with_field(52, Value::new(1022, Type::bits(11))).bits as u64);
    if a.to_f64() == 0.0 { (a.to_f64(), 0) } else { (mantissa, normal.exponent() - 1022 - i128::from(boost)) }
}

/// Functions such as `f32_to_u32`. Conversions to integers saturate, and give zero for a NaN.
fn convert(name: &str, a: Value, mode: FloatMode) -> Option<Value> {
    let (from, to) = name.split_once("_to_")?;
    let from = Type::from_suffix(from)?;
    let number = if from.is_float() { mode.input(a).to_f64() } else { a.retyped(from).to_f64() };
    let (number, to) = match to {
        "snorm" => ((number.clamp(-1.0, 1.0) * 32767.0).round_ties_even(), "i16"),
        "unorm" => ((number.clamp(0.0, 1.0) * 65535.0).round_ties_even(), "u16"),
        // The manuals do not say how this one rounds.
        "u8" => (number.round_ties_even(), to),
        _ => (number, to),
    };
    let ty = Type::from_suffix(to)?;
    Some(match ty.kind {
        Kind::Signed => Value::new((number as i128).clamp(-ty.sign_bit(), ty.sign_bit() - 1), ty),
        Kind::Unsigned => Value::new((number as i128).clamp(0, ty.mask() as i128), ty),
        _ => Value::rounded(number, ty, mode),
    })
}

pub fn call(name: &str, arguments: &[Value], mode: FloatMode) -> Option<Value> {
    let a = *arguments.first()?;
    let exact = |function: fn(f64) -> f64| Value::from_f64(function(a.to_f64()), a.ty);
    Some(match name {
        "isNAN" => Value::truth(a.is_nan()),
        "isQuietNAN" => Value::truth(a.is_nan() && a.bits & a.ty.quiet_bit() != 0),
        "isSignalNAN" => Value::truth(a.is_nan() && a.bits & a.ty.quiet_bit() == 0),
        "isEven" => Value::truth(a.to_f64() % 2.0 == 0.0),
        "cvtToQuietNAN" => Value { bits: a.bits | a.ty.quiet_bit(), ..a },
        "sign" => Value::truth(a.is_negative()),
        "abs" => Value { bits: a.bits & !a.ty.sign_bit(), ..a },
        "exponent" => Value::new(a.exponent(), Type::I32),
        "mantissa" => Value::from_f64(frexp(a).0, a.ty),
        "trunc" => exact(f64::trunc),
        "floor" => exact(f64::floor),
        "fract" => exact(|a| a - a.floor()),
        "ldexp" => a.ldexp(arguments[1].bits, mode),
        "fma" => Value::arithmetic(name, arguments, mode),
        "signext" => Value::new(a.bits, Type { kind: Kind::Signed, width: 64 }),
        "signext_from_bit" => match arguments[1].bits as u32 {
            0 => Value::new(0, a.ty),
            width => a.retyped(Type { kind: Kind::Signed, width: width.min(a.ty.width) }).retyped(a.ty),
        },
        "s_nop" => a,
        "v_cvt_i16_f32" => convert("f32_to_i16", a, mode)?,
        "v_cvt_u16_f32" => convert("f32_to_u16", a, mode)?,
        // Only our corrections use these.
        "round_to_even" => exact(f64::round_ties_even),
        "frexp_exponent" => Value::new(frexp(a).1, Type::I32),
        "flush" => FloatMode { denormals: [0; 2], ..mode }.input(a),
        "scaled_fma" => Value::scaled_fma(&arguments[..3], arguments[3].bits as i32),
        "any_nan" => Value::any_nan(a.ty),
        _ => convert(name, a, mode)?,
    })
}
