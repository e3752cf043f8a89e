//! `--strict`, `--seed` and `rj_waitcheck` on compiled programs.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use libtest_mimic::Trial;
use rj_testkit::{hip_sources, nops, root, stem};

use crate::builds::{Build, Programs, programs_dir};
use crate::support::{rocjitsu, run, succeed};

type Check = fn(Command, &str);

/// `cargo xtask strict` runs every program on every target.
pub fn trials(build: Build) -> Vec<Trial> {
    let mut chosen: Vec<(&str, Programs, String, Check)> =
        vec![("paths", Programs::Corpus, "all".into(), check_paths)];
    if build.is_principal() && build.is_default() {
        for (programs, dir) in [
            (Programs::Corpus, root().join("corpus/races")),
            (Programs::Tests, programs_dir().join("features")),
        ] {
            chosen.extend(
                hip_sources(&dir)
                    .unwrap()
                    .iter()
                    .map(|source| ("passes", programs, stem(source), check_passes as Check)),
            );
        }
        for program in ["wait_global_load", "wait_second_lds_load"] {
            chosen.push(("fails", Programs::Corpus, program.into(), check_missing_wait));
        }
        chosen.push(("plugin", Programs::Corpus, "lds_flag_handoff".into(), check_plugins_see_the_same_race));
    }
    if build.to_string() == "gfx950-O3" {
        chosen.push(("nops", Programs::Corpus, "softmax".into(), check_every_nop_is_needed));
    }
    let make = |(kind, programs, program, check): (_, _, String, Check)| {
        crate::trial(format!("strict::{build}::{kind}::{program}"), move || {
            check(build.command(programs, &program), &program)
        })
    };
    chosen.into_iter().map(make).collect()
}

/// `command`, which ends in `-- EXECUTABLE PROGRAM`, with more options.
pub fn with(options: &[&str], command: &Command) -> Command {
    let mut changed = rocjitsu();
    changed.args(options).args(command.get_args()).env("CORPUS_CHECK_ONLY", "1");
    changed
}

fn target_and_executable(command: &Command) -> (&str, &OsStr) {
    let [_, target, _, executable, _] = Vec::from_iter(command.get_args())[..] else { panic!("{command:?}") };
    (target.to_str().unwrap(), executable)
}

fn check_passes(command: Command, program: &str) {
    let variant = root().join(format!("corpus/races/{program}.hip")).exists().then_some("clean");
    let mut command = with(&["--strict", "--seed=1"], &command);
    crate::expect_ok(command.args(variant));
    if program == "copies" {
        // The runtime's hand-written kernels then make them.
        crate::expect_ok(command.env("HSA_ENABLE_SDMA", "0"));
    }
}

/// No path through the corpus lacks a wait or a wait state, except in the two kernels that are meant to.
fn check_paths(command: Command, _program: &str) {
    let (target, executable) = target_and_executable(&command);
    let outcome = run(Command::new(env!("CARGO_BIN_EXE_rj_waitcheck"))
        .args(["--hazards", "--target", target])
        .arg(executable));
    let uses = Vec::from_iter(outcome.stdout.lines().filter(|line| line.starts_with("  in ")));
    assert!(outcome.status.code() == Some(4) && uses.len() == 2, "{outcome}");
    assert!(uses.iter().all(|line| line.contains("wait_") && line.contains("<true>")), "{outcome}");
}

fn check_missing_wait(command: Command, program: &str) {
    let output = |options| run(with(options, &command).arg("racy"));
    assert!(output(&[]).stdout.ends_with("result=ok\n"));
    assert!(output(&["--seed=1"]).stdout.ends_with("result=WRONG\n"));
    assert!(output(&["--strict-except=waits"]).stdout.ends_with("result=ok\n"));

    let source = fs::read_to_string(root().join(format!("corpus/races/{program}.hip"))).unwrap();
    let place =
        format!("{program}.hip:{}", 1 + source.lines().position(|line| line.ends_with("// RACE")).unwrap());
    let outcome = output(&["--strict"]);
    assert!(!outcome.status.success() && outcome.stderr.matches(&place).count() == 2, "{outcome}");
    for expected in ["strict mode: missing `s_wait", ": v_xor_b32", "\n  after ", "--strict-except waits"] {
        assert!(outcome.stderr.contains(expected), "no {expected:?} in {outcome}");
    }
}

fn check_plugins_see_the_same_race(command: Command, _program: &str) {
    for options in [&["--plugin=race"][..], &["--plugin=race", "--seed=1", "--strict"]] {
        let [clean, racy] =
            ["clean", "racy"].map(|variant| succeed(with(options, &command).arg(variant)).stderr);
        assert!(clean.contains("No races detected") && racy.contains("END_RACE"), "{clean}{racy}");
    }
}

/// `cargo xtask strict --nops` does this for every program.
fn check_every_nop_is_needed(command: Command, program: &str) {
    let (target, executable) = target_and_executable(&command);
    let (file, folder) = (fs::read(executable).unwrap(), tempfile::tempdir().unwrap());
    let mut found = nops(&file, target).unwrap();
    found.retain(|nop| nop.kernels.iter().any(|kernel| kernel.contains(&format!("{program}_hip::"))));
    assert!(!found.is_empty());
    for (number, nop) in found.iter().enumerate() {
        // A child writes the program: one that we held open could be inherited by another test's child, and be busy.
        let (bytes, mutant) = (folder.path().join("bytes"), folder.path().join(number.to_string()));
        fs::write(&bytes, nop.removed_from(&file)).unwrap();
        succeed(Command::new("install").arg(&bytes).arg(&mutant));
        let mut strict = rocjitsu();
        strict.args(["--strict", "--target", target, "--"]).arg(&mutant).arg(program);
        let outcome = run(strict.env("CORPUS_CHECK_ONLY", "1").env("HSA_XNACK", "1"));
        let rule = nop.rule.unwrap_or_else(|| panic!("no rule holds between {:?}", nop.between));
        assert!(outcome.stderr.contains(&format!("for the hazard {rule}")), "{outcome}");
    }
}
