//! Runs the files in `tests/cases`: assembly, with the registers before and after it in comments.
//!
//! ```text
//! ; case: what it shows        starts a case
//! ; on: gfx950 gfx1201/64      its targets, with a wave size if not the default
//! ; set v1 = lane              also sN, vcc, exec, m0 and scc; all else is zero, with every lane active
//! ; set s[2:3] = buffer 1 2 3  the address of a buffer that starts with these dwords, and holds 256
//! ; expect v2 = 5 6 ? 7.5 ...  lane by lane: `?` is anything, and `...` repeats the last value
//! ; expect fault = unmapped    a part of the fault's message
//! ```

use std::path::Path;

use rj_isa::{Target, WaveSize};

use crate::machine::{Engine, Machine, assemble};
use crate::state::State;

fn number(text: &str) -> u64 {
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(&hex.replace('_', ""), 16).ok(),
        None if text.contains('.') => text.parse::<f32>().ok().map(|float| float.to_bits().into()),
        None => text.parse::<i64>().ok().map(|integer| integer as u64),
    }
    .unwrap_or_else(|| panic!("`{text}` is no number"))
}

/// The value of each lane that a list speaks of.
fn lane_values(list: &str) -> Vec<Option<u32>> {
    if list == "lane" {
        return (0..64).map(Some).collect();
    }
    let items = list.split_whitespace().filter(|&item| item != "...");
    let mut values: Vec<_> = items.map(|item| (item != "?").then(|| number(item) as u32)).collect();
    if list.ends_with("...") {
        values.resize(64, values[values.len() - 1]);
    }
    values
}

fn index(register: &str) -> usize {
    register[1..]
        .trim_start_matches('[')
        .split(':')
        .next()
        .and_then(|digits| digits.parse().ok())
        .expect(register)
}

fn set(state: &mut State, machine: &Machine, register: &str, value: &str) {
    match register {
        "vcc" => state.vcc = number(value),
        "exec" => state.exec = number(value) & machine.wave.all_lanes(),
        "m0" => state.m0 = number(value) as u32,
        "scc" => state.scc = number(value) != 0,
        _ if register.starts_with("s[") => {
            let pair = value.strip_prefix("buffer").map_or_else(
                || number(value),
                |list| {
                    let mut dwords: Vec<u32> = lane_values(list.trim()).into_iter().flatten().collect();
                    dwords.resize(256, 0);
                    machine.buffer(&dwords)
                },
            );
            state.sgprs[index(register)..][..2].copy_from_slice(&[pair as u32, (pair >> 32) as u32]);
        }
        _ if register.starts_with('s') => state.sgprs[index(register)] = number(value) as u32,
        _ => state.vgprs[index(register)]
            .iter_mut()
            .zip(lane_values(value))
            .for_each(|(lane, value)| *lane = value.unwrap()),
    }
}

/// What the register holds, if that is not what is expected.
fn mismatch(state: &State, wave: WaveSize, register: &str, expected: &str) -> Option<String> {
    let (actual, mask) = match register {
        "vcc" => (state.vcc, wave.all_lanes()),
        "exec" => (state.exec, wave.all_lanes()),
        "m0" => (state.m0.into(), u32::MAX.into()),
        "scc" => (state.scc.into(), 1),
        _ if register.starts_with('s') => (state.sgprs[index(register)].into(), u32::MAX.into()),
        _ => {
            let lanes = &state.vgprs[index(register)][..wave.lanes()];
            let agrees = lanes
                .iter()
                .zip(lane_values(expected))
                .all(|(&lane, value)| value.is_none_or(|value| value == lane));
            return (!agrees).then(|| format!("{lanes:x?}"));
        }
    };
    ((actual ^ number(expected)) & mask != 0).then(|| format!("{actual:#x}"))
}

/// The ways in which one case fails on one machine.
fn check(case: &str, machine: &Machine, code: &[u8]) -> Vec<String> {
    let directives = |verb| {
        case.lines()
            .filter_map(move |line| line.strip_prefix(verb))
            .map(|rest: &str| rest.split_once(" = ").expect(rest))
    };
    let mut state = State::new(machine.wave, 32);
    directives("; set ").for_each(|(register, value)| set(&mut state, machine, register, value));
    assert!(directives("; expect ").count() > 0, "the case expects nothing: {case}");
    let outcome = state.run(machine, code);
    let failures = directives("; expect ").filter_map(|(register, expected)| {
        let actual = match (&outcome, register) {
            (Err(fault), "fault") => Some(fault.to_string()).filter(|message| !message.contains(expected)),
            (Err(fault), _) => Some(format!("a fault: {fault:?}")),
            (Ok(_), "fault") => Some("none".to_owned()),
            (Ok(state), _) => mismatch(state, machine.wave, register, expected),
        };
        actual.map(|actual| format!("{register} should be {expected}, and is {actual}"))
    });
    failures.collect()
}

#[test]
fn every_case_holds_on_every_engine() {
    let mut failures = Vec::new();
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap() {
        let path = file.unwrap().path();
        // `CASES=lds` runs only the files with that in their name.
        if std::env::var("CASES")
            .is_ok_and(|wanted| !path.file_name().unwrap().to_string_lossy().contains(&wanted))
        {
            continue;
        }
        for case in std::fs::read_to_string(&path).unwrap().split("; case: ").skip(1) {
            let (title, body) = case.split_once('\n').unwrap();
            for on in
                body.lines().find_map(|line| line.strip_prefix("; on: ")).expect(title).split_whitespace()
            {
                let target: Target = on.trim_end_matches("/64").parse().unwrap();
                let wave = if on.ends_with("/64") { WaveSize::Wave64 } else { target.default_wave_size() };
                let code = assemble(target, wave, body);
                for engine in Engine::all() {
                    let mut machine = Machine::new(target, wave);
                    machine.engine = engine;
                    let found = check(body, &machine, &code).into_iter();
                    failures.extend(found.map(|failure| format!("{title} ({on}, {engine:?}): {failure}")));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
