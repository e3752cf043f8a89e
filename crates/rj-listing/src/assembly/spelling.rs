//! Decides whether clang turns an instruction's text back into the same bytes.
//!
//! The text hides some bits, and the assembler has its own choice for them. Rules that span operands are not
//! checked: code that breaks one came from no assembler, and clang refuses it loudly.

use rj_isa::{Format, Generation, Half, Instruction, Location, Operand, Variant};

/// These exist only in true16 syntax.
const NEED_HALVES: &[&str] = &["v_mov_b16", "v_swap_b16"];

/// The text for the assembler, with `expression` for the branch target or literal.
pub(super) fn text(instruction: &Instruction, expression: Option<&str>) -> Option<String> {
    let plain = instruction.to_string();
    let parts = instruction.dual().map_or(vec![*instruction], Vec::from);
    let is_exact = re_encodes(instruction)
        && !has_hidden_bits(instruction, &plain)
        && !has_preferred_twin(instruction, &plain)
        && !is_misread(instruction, &plain)
        && (expression.is_some() || parts.iter().all(|part| shows_constants(part, &plain)));
    let text = expression.map_or(plain, |expression| instruction.with_expression(expression).to_string());
    let halves = || instruction.operands().filter_map(|(_, operand)| operand.half);
    // From gfx12 on, clang takes `v1.l` only with an option that the documented command lacks.
    if instruction.target().generation() >= Generation::Gfx12 && halves().next().is_some() {
        let is_low = halves().all(|half| half == Half::Low)
            && !text.contains("op_sel")
            && !NEED_HALVES.contains(&instruction.name());
        return (is_exact && is_low).then(|| text.replace(".l", ""));
    }
    is_exact.then_some(text)
}

fn re_encodes(instruction: &Instruction) -> bool {
    let rebuilt = match instruction.dual() {
        Some([first, second]) => Instruction::pair(&first, &second),
        None => instruction.edit().build(),
    };
    !instruction.opcode().is_alias() && rebuilt.is_ok_and(|rebuilt| rebuilt.words() == instruction.words())
}

/// Whether a field that survives re-encoding holds more than its text shows.
fn has_hidden_bits(instruction: &Instruction, text: &str) -> bool {
    let (target, wave, words) = (instruction.target(), instruction.wave_size(), instruction.words());
    // The bits, of each pair of dwords, that only some opcodes or values give a meaning to.
    let suspects: [u32; 2] = match instruction.format() {
        Format::Sopp => [0xffff, 0],
        Format::Vop3 | Format::Vop3p => [0xff00, 0xf800_0000],
        _ => return false,
    };
    let plainest =
        (instruction.format() == Format::Vop3p).then(|| instruction.opcode().sample(wave, 0)).flatten();
    let usual =
        |index: usize| plainest.and_then(|plainest| plainest.words().get(index).copied()).unwrap_or(0);
    (0..words.len()).any(|index| {
        let unusual = (words[index] ^ usual(index)) & suspects[index % 2];
        (0..32).filter(|bit| unusual >> bit & 1 == 1).any(|bit| {
            let mut bytes = instruction.to_bytes();
            bytes[index * 4 + bit / 8] ^= 1 << (bit % 8);
            rj_isa::decode(target, wave, &bytes).is_ok_and(|other| other.to_string() == text)
        })
    })
}

/// Whether another encoding has the same text, and the assembler prefers it.
fn has_preferred_twin(instruction: &Instruction, text: &str) -> bool {
    let words = instruction.words();
    match instruction.format() {
        // SDWA can name VCC in the field for other SGPRs.
        Format::Vopc if instruction.opcode().variant() == Variant::Sdwa => words[1] >> 8 & 0xff == 0xea,
        // The letters of a bit mask cannot show an OR or an XOR that has no effect.
        Format::Ds if text.contains("BITMASK_PERM") => {
            let [and, or, xor] = [0, 5, 10].map(|shift| words[0] >> shift & 31);
            and & or != 0 || xor & !and != 0
        }
        // A list of addresses may be followed by a dword that it does not need.
        Format::Image => {
            instruction.target().generation() == Generation::Gfx10 && words.len() > 2 && words.ends_with(&[0])
        }
        // An aperture in place of a barrier's number is taken for an integer.
        Format::Sop1 => text.contains("barrier") && text.contains("src_"),
        Format::Export => text.contains("compr"),
        _ => false,
    }
}

/// Valid instructions whose text LLVM 22 prints, and then refuses or reads as something else.
fn is_misread(instruction: &Instruction, text: &str) -> bool {
    let name = instruction.name();
    let has = |test: fn(Operand) -> bool| instruction.operands().any(|(_, operand)| test(operand));
    let has_wide_literal =
        || has(|operand| operand.dwords == 2 && matches!(operand.location, Location::Literal(_)));
    match instruction.format() {
        Format::Vop2 if name == "v_pk_fmac_f16" => {
            has(|operand| matches!(operand.location, Location::Float(_)))
        }
        Format::Vop2 if name.ends_with("k_f16") => instruction.words().last() > Some(&0xffff),
        Format::Vop3 if name == "v_fmac_f16" => text.contains("op_sel"),
        Format::Vop3 => (text.contains("|0x") || text.contains("neg(0x")) && has_wide_literal(),
        Format::Vop3p => {
            name.starts_with("v_dot")
                && instruction.target().generation() == Generation::Gfx9
                && text.contains("op_sel")
        }
        Format::Flat => text.contains("_f64 a[") && text.contains("sc1"),
        Format::Buffer => text.contains("CASCADE"),
        _ => false,
    }
}

/// A 16-bit operand drops the top of its literal, and shows some inline constants as literals.
fn shows_constants(instruction: &Instruction, text: &str) -> bool {
    let words = || text.split([' ', ',', '(', ')', '|']).map(|word| word.trim_start_matches('-'));
    let has_hex = |value: u64| words().any(|word| word == format!("{value:#x}"));
    let floats =
        instruction.operands().filter(|(_, operand)| matches!(operand.location, Location::Float(_))).count();
    let floats_shown =
        words().filter(|word| word.contains('.') && word.starts_with(char::is_numeric)).count();
    instruction.operands().all(|(_, operand)| match operand.location {
        // With 64-bit literals, the assembler widens one whose sign is in doubt.
        Location::Literal(value)
            if operand.dwords == 2 && value >> 31 == 1 && is_wide_integer(instruction) =>
        {
            false
        }
        // `s_setreg_imm32_b32` has no inline form, so a small literal is shown in decimal.
        Location::Literal(..=64) if instruction.format() == Format::Sopk => true,
        Location::Literal(value) => has_hex(value.into()),
        Location::Literal64(value) => operand.dwords == 2 && has_hex(value),
        Location::Float(_) => floats_shown >= floats,
        _ => true,
    })
}

fn is_wide_integer(instruction: &Instruction) -> bool {
    instruction.target().has(rj_isa::Feature::VgprBanks) && !instruction.name().ends_with("f64")
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::process::Command;

    use rj_isa::Target;

    use super::*;

    /// What LLVM makes of each line: bytes, or its complaint.
    fn assemble(target: Target, lines: &[String]) -> Vec<Result<Vec<u8>, String>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.iter().map(|line| format!(".long 0\n{line}\n")).collect::<String>())
            .unwrap();
        let mut mc = Command::new(concat!("llvm-mc-", env!("LLVM_MAJOR")));
        let output = mc
            .args(["-triple=amdgcn-amd-amdhsa", "-show-encoding", "-mcpu", target.name()])
            .arg(file.path())
            .output()
            .unwrap();
        let (stdout, stderr) =
            (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        let errors = stderr.lines().filter_map(|line| line.split_once(": error: "));
        let errors: HashMap<usize, _> =
            errors.map(|(place, error)| (place.split(':').nth(1).unwrap().parse().unwrap(), error)).collect();
        let result = |(index, piece): (usize, &str)| match errors.get(&(2 * index)) {
            Some(error) => Err(error.to_string()),
            None => {
                let Some((_, bytes)) = piece.split_once("encoding: [") else {
                    return Err("no encoding".into());
                };
                Ok(bytes
                    .split_once(']')
                    .unwrap()
                    .0
                    .split(',')
                    .map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap())
                    .collect())
            }
        };
        stdout.split(".long").enumerate().skip(1).map(result).collect()
    }

    #[test]
    fn text_never_assembles_to_other_bytes() {
        let scale: u64 = std::env::var("ROCJITSU_FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        for target in Target::ALL {
            let wave = target.default_wave_size();
            let mut instructions = Vec::new();
            for opcode in rj_isa::opcodes(target) {
                for sample in (0..=scale).filter_map(|seed| opcode.sample(wave, seed)) {
                    let mut flipped = sample.to_bytes();
                    flipped[random.usize(..sample.size())] ^= 1 << random.u8(..8);
                    flipped.extend([0; 8]);
                    instructions.extend([sample].into_iter().chain(rj_isa::decode(target, wave, &flipped)));
                }
            }
            let (spelled, lines): (Vec<&Instruction>, Vec<_>) =
                instructions.iter().filter_map(|one| Some((one, text(one, None)?))).unzip();
            let assembled = assemble(target, &lines);
            let accepted: Vec<_> = spelled
                .iter()
                .zip(&assembled)
                .filter_map(|(one, bytes)| Some((one, bytes.as_ref().ok()?)))
                .collect();
            let changed: Vec<_> = accepted.iter().filter(|(one, bytes)| one.to_bytes() != **bytes).collect();
            assert!(changed.is_empty(), "{changed:02x?}");
            // Random operands break many rules, and random bits are often hidden ones.
            assert!(
                accepted.len() > instructions.len() * 2 / 3,
                "{target}: {} of {}",
                accepted.len(),
                instructions.len()
            );
        }
    }
}
