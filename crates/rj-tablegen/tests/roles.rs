//! Checks the roles, sizes and field values that `roles.txt` expects, which no text comparison can.

use std::collections::BTreeSet;

use rj_isa::{Field, Half, Instruction, Location, Operand, WaveSize, decode};
use rj_tablegen::llvm_mc;

fn describe(operand: Operand) -> String {
    let place = match operand.location {
        Location::Sgpr(index) => format!("s{index}"),
        Location::Vgpr(index) => format!("v{index}"),
        Location::Agpr(index) => format!("a{index}"),
        Location::Special(special) => format!("{special:?}"),
        other => format!("{other:?}"),
    };
    match (operand.half, operand.dwords) {
        (Some(Half::Low), _) => format!("{place}.l"),
        (Some(Half::High), _) => format!("{place}.h"),
        (None, 1) => place,
        (None, dwords) => format!("{place}*{dwords}"),
    }
}

fn check(instruction: &Instruction, expected: &str) -> Option<String> {
    let expected: BTreeSet<_> = expected.split_whitespace().map(str::to_owned).collect();
    let operands = instruction.operands().map(|(role, operand)| format!("{role:?}={}", describe(operand)));
    let fields =
        expected.iter().filter_map(|word| word.split('=').next()?.parse::<Field>().ok()).map(|field| {
            format!(
                "{field:?}={}",
                instruction.field(field).map_or("-".to_owned(), |value| value.to_string())
            )
        });
    let actual: BTreeSet<_> = operands.chain(fields).collect();
    (actual != expected).then(|| format!("{instruction:?} has {actual:?}"))
}

#[test]
fn operands_and_fields_are_as_expected() {
    let mut problems = Vec::new();
    for section in include_str!("roles.txt").split("\n[").skip(1) {
        let (header, cases) = section.split_once("]\n").unwrap();
        let (target, wave) = header.split_once(' ').unwrap();
        let target = target.parse().unwrap();
        let wave = if wave == "wave32" { WaveSize::Wave32 } else { WaveSize::Wave64 };
        let cases: Vec<_> = cases.lines().map(|case| case.split_once("=>").unwrap()).collect();
        let lines: Vec<_> = cases.iter().map(|case| case.0.to_owned()).collect();
        for ((line, expected), outcome) in cases.iter().zip(llvm_mc::assemble(target, wave, &lines).unwrap())
        {
            let words = outcome.unwrap_or_else(|complaint| panic!("{line}: {complaint}")).words;
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let instruction = decode(target, wave, &bytes).unwrap_or_else(|error| panic!("{line}: {error}"));
            assert_eq!(instruction.size(), bytes.len(), "{line}");
            let halves = instruction.dual().map_or(vec![instruction], Vec::from);
            assert_eq!(halves.len(), expected.split("::").count(), "{line}");
            problems.extend(
                halves.iter().zip(expected.split("::")).filter_map(|(half, expected)| check(half, expected)),
            );
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}
