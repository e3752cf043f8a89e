//! Writes the page that counts what is decoded, lifted and tested. `coverage.txt` holds its prose.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;

use rj_exec::VectorUnit;
use rj_isa::{Opcode, Target};

use crate::{approximations, matches_any, pseudo_code, sweep};

pub const PATH: &str = "docs/coverage.md";

/// The strongest thing that can be said of a mnemonic on a target, in the order of the table's columns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    PseudoCode,
    HostFunction,
    OwnTest,
    Swept,
    NotRun,
    Refused,
}

/// The mnemonics in the text cases that run on a target.
fn in_text_cases(target: Target) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for file in rj_testkit::root().join("crates/rj-exec/tests/cases").read_dir().unwrap() {
        for case in fs::read_to_string(file.unwrap().path()).unwrap().split("; case: ") {
            if case.lines().any(|line| line.starts_with("; on:") && line.contains(target.name())) {
                let code = case.lines().skip(1).filter(|line| !line.starts_with(';'));
                let words =
                    code.flat_map(|line| line.split("::")).filter_map(|part| part.split_whitespace().next());
                let bare =
                    |word| ["_dpp", "_sdwa", "_e32", "_e64"].into_iter().fold(word, str::trim_end_matches);
                names.extend(words.map(|word| bare(word).to_owned()));
            }
        }
    }
    names
}

fn standings(target: Target, own_tests: &str) -> BTreeMap<&'static str, Standing> {
    let (judged, cases) = (pseudo_code::judged(target), in_text_cases(target));
    let standing = |name: &str| match name {
        _ if !rj_lane::is_lifted(name) => Standing::Refused,
        _ if judged.contains(name) => Standing::PseudoCode,
        _ if approximations::reference(name).is_some() => Standing::HostFunction,
        _ if cases.contains(name) || matches_any(own_tests, name) => Standing::OwnTest,
        _ => Standing::NotRun,
    };
    let mut standings: BTreeMap<_, _> =
        rj_isa::opcodes(target).map(|opcode| (opcode.name(), standing(opcode.name()))).collect();
    let rest: Vec<Opcode> =
        rj_isa::opcodes(target).filter(|opcode| standings[opcode.name()] == Standing::NotRun).collect();
    for name in sweep::run(
        target,
        target.default_wave_size(),
        &rest,
        &[crate::machine::Engine::Interpreter(VectorUnit::best())],
    ) {
        standings.entry(name).and_modify(|standing| *standing = Standing::Swept.min(*standing));
    }
    standings
}

/// A table of mnemonics under the first of `reasons`, lines of `patterns = reason`, that fits each.
fn by_reason(names: &BTreeSet<&str>, reasons: &str) -> String {
    let mut left = names.clone();
    let mut table = "| Why | Mnemonics |\n|---|---|\n".to_owned();
    for (patterns, reason) in reasons.lines().filter_map(|line| line.split_once(" = ")) {
        let fitting: Vec<_> = left.extract_if(.., |name| matches_any(patterns, name)).collect();
        if !fitting.is_empty() {
            writeln!(table, "| {reason} | `{}` |", fitting.join("` `")).unwrap();
        }
    }
    assert!(left.is_empty(), "coverage.txt gives no reason for {left:?}");
    table
}

pub fn page() -> String {
    let source = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/coverage.txt")).unwrap();
    let sections: BTreeMap<_, _> =
        source.split("\n=== ").filter_map(|section| section.split_once('\n')).collect();
    let (mut rows, mut all) = (String::new(), BTreeMap::<&str, BTreeSet<Standing>>::new());
    for target in Target::ALL {
        let own_tests = sections["own tests"].lines().filter_map(|line| line.split_once(" = "));
        let own_tests = own_tests.filter(|(_, targets)| matches_any(targets, target.name()));
        let standings = standings(target, &own_tests.map(|(names, _)| names).collect::<Vec<_>>().join(" "));
        let count = |wanted: &dyn Fn(Standing) -> bool| {
            standings.values().filter(|&&standing| wanted(standing)).count()
        };
        let (lifted, executed) = (count(&|is| is < Standing::Refused), count(&|is| is < Standing::NotRun));
        write!(
            rows,
            "| {target} | {} | {} | {lifted} | {executed} |",
            rj_isa::opcodes(target).count(),
            standings.len()
        )
        .unwrap();
        for judge in [Standing::PseudoCode, Standing::HostFunction, Standing::OwnTest, Standing::Swept] {
            write!(rows, " {} |", count(&|is| is == judge)).unwrap();
        }
        rows.push('\n');
        standings.into_iter().for_each(|(name, standing)| _ = all.entry(name).or_default().insert(standing));
    }
    let mut page = sections["page"].replace("{counts}\n", &rows);
    for (section, standing) in
        [("refused", Standing::Refused), ("not run", Standing::NotRun), ("swept", Standing::Swept)]
    {
        let names =
            all.iter().filter(|(_, standings)| standings.first() == Some(&standing)).map(|(&name, _)| name);
        page = page.replace(&format!("{{{section}}}\n"), &by_reason(&names.collect(), sections[section]));
    }
    page
}

#[test]
fn the_page_is_current() {
    let on_disk = fs::read_to_string(rj_testkit::root().join(PATH)).unwrap();
    assert!(on_disk == page(), "{PATH} is out of date; run `cargo xtask coverage`");
}
