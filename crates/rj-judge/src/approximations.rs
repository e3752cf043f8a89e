//! The instructions that approximate a function must stay within AMD's bounds of the host's `f64` result.

use std::f64::consts::TAU;

use crate::pseudo_code::value::Type;

type Function = fn(f64) -> f64;

/// The function and the type of an instruction, if it is one of these.
pub fn reference(name: &str) -> Option<(Function, Type)> {
    let (operation, suffix) = name.strip_prefix("v_s_").or(name.strip_prefix("v_"))?.rsplit_once('_')?;
    let function: Function = match operation.trim_end_matches("_iflag").trim_end_matches("_legacy") {
        "rcp" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |a| a.sqrt().recip(),
        "exp" => f64::exp2,
        "log" => f64::log2,
        "tanh" => f64::tanh,
        "sin" => sine,
        "cos" => |a| sine(0.25 - (a % 1.0).abs()),
        _ => return None,
    };
    Some((function, Type::from_suffix(suffix)?))
}

/// Of an angle in revolutions, which can be reduced exactly.
fn sine(angle: f64) -> f64 {
    let halves = (2.0 * (angle % 1.0)).round();
    (TAU * (angle % 1.0 - halves / 2.0)).sin() * if halves % 2.0 == 0.0 { 1.0 } else { -1.0 }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use rj_isa::{Instruction, Opcode, Role, Target, Variant};

    use super::reference;
    use crate::corners;
    use crate::machine::Machine;
    use crate::pseudo_code::value::{Type, Value};
    use crate::trial::{self, Runner, Trials};

    fn is_close_enough(name: &str, input: Value, result: Value) -> bool {
        let (function, ty) = reference(name).unwrap();
        let bias = (ty.infinity() >> ty.fraction_bits() >> 1) as i32;
        let smallest = 2f64.powi(1 - bias);
        // The manuals say that these flush denormals in every mode.
        let is_periodic = name.contains("sin") || name.contains("cos");
        let flushes = ty.width == 32 && !is_periodic && !name.contains("tanh");
        let flush =
            |number: f64| if flushes && number.abs() < smallest { 0f64.copysign(number) } else { number };
        let (exact, actual) = (flush(function(flush(input.to_f64()))), result.to_f64());
        let nearest = Value::from_f64(exact, ty);
        if !nearest.to_f64().is_finite() || exact == 0.0 {
            return nearest.bits == result.bits
                || is_periodic && actual == exact
                || exact.is_nan() && actual.is_nan();
        }
        let exponent = exact.abs().max(smallest).log2().floor() - f64::from(ty.fraction_bits());
        (actual - exact).abs() <= exponent.exp2() * if ty.width == 16 { 0.51 } else { 1.0 }
    }

    /// Every value of a 16-bit type if `count` allows, else corners and random bits in turn.
    fn inputs(ty: Type, count: usize, random: &mut Rng) -> Vec<u64> {
        let input = |index: usize| match index % 2 {
            _ if count >> ty.width.min(63) != 0 => index as u64,
            0 => corners::float(random, ty.width - 1 - ty.fraction_bits(), ty.fraction_bits()),
            _ => random.u64(..) & ty.mask() as u64,
        };
        (0..count).map(input).collect()
    }

    fn check(runner: &Runner, instruction: Instruction, count: usize, random: &mut Rng) {
        let (name, wave) = (instruction.name(), instruction.wave_size());
        let (ty, lanes) =
            (reference(name).unwrap().1, if name.starts_with("v_s_") { 1 } else { wave.lanes() });
        let place = |role, lane| trial::locate(instruction.operand(role).unwrap(), lane).unwrap();
        let inputs = inputs(ty, count, random);
        let state = |inputs: &[u64]| {
            let mut registers = trial::zeroed(wave);
            for (lane, &input) in inputs.iter().enumerate() {
                let (first, stride) = place(Role::Src0, lane);
                (registers[first], registers[first + stride]) = (input as u32, (input >> 32) as u32);
            }
            registers
        };
        let trials =
            Trials { code: instruction.to_bytes(), states: inputs.chunks(lanes).map(state).collect() };
        let results = runner.run(Machine::new(instruction.target(), wave), &mut [trials]).unwrap().remove(0);
        for (index, &input) in inputs.iter().enumerate() {
            let (registers, (first, stride)) = (&results[index / lanes], place(Role::Dst, index % lanes));
            let result =
                Value::new(i128::from(registers[first]) | i128::from(registers[first + stride]) << 32, ty);
            let is_right = is_close_enough(name, Value::new(input.into(), ty), result);
            assert!(is_right, "{instruction:?} of {input:#x} gives {:#x}", result.bits);
        }
    }

    #[test]
    fn approximations_are_within_their_bounds() {
        let mut random = Rng::with_seed(1);
        for target in Target::ALL {
            let (wave, mut seen) = (target.default_wave_size(), Vec::new());
            let runner = Runner::new(target, wave);
            let is_wanted =
                |opcode: &Opcode| opcode.variant() == Variant::Plain && reference(opcode.name()).is_some();
            for opcode in rj_isa::opcodes(target).filter(is_wanted) {
                if !seen.contains(&opcode.name()) {
                    seen.push(opcode.name());
                    // This target has every function in every type.
                    let is_thorough = target == Target::Gfx1250 && !opcode.name().starts_with("v_s_");
                    check(
                        &runner,
                        opcode.sample(wave, 0).unwrap(),
                        if is_thorough { 1 << 16 } else { 128 },
                        &mut random,
                    );
                }
            }
        }
    }
}
