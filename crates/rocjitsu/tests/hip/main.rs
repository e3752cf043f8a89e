//! Runs HIP programs through the real runtime. Each test is named `suite::build::program`.

mod builds;
mod driver;
mod faults;
mod guest;
mod images;
mod memcheck;
mod races;
mod strict;
mod supercollider;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use rj_testkit::{Rocm, hip_sources, root, stem};

use crate::builds::{Build, Programs};
use crate::support::{rocjitsu, succeed};

fn main() -> std::process::ExitCode {
    let mut trials = Vec::new();
    for build in Build::all().chain([Build::in_daemon()]) {
        let mut add = |suite: &str, programs: Programs, dir: PathBuf, check: fn(Command, &str)| {
            for program in hip_sources(&dir).unwrap().iter().map(|source| stem(source)) {
                trials.push(trial(format!("{suite}::{build}::{program}"), move || {
                    check(build.command(programs, &program), &program)
                }));
            }
        };
        add("bench", Programs::Corpus, root().join("corpus/bench"), check_benchmark);
        add("races", Programs::Corpus, root().join("corpus/races"), check_clean_variant);
        add("features", Programs::Tests, builds::programs_dir().join("features"), check_feature);
        if build.is_principal() {
            add("faults", Programs::Tests, builds::programs_dir().join("faults"), faults::check);
        }
        if build.is_principal() && build.is_default() {
            add("detector", Programs::Corpus, root().join("corpus/races"), races::check_variants);
            add("detector", Programs::Corpus, root().join("corpus/bench"), races::check_clean);
            add("detector", Programs::Tests, builds::programs_dir().join("features"), races::check_clean);
        }
    }
    for build in Build::all().filter(|build| build.is_principal() && build.is_default()) {
        let suites = [
            (Programs::Corpus, root().join("corpus/races")),
            (Programs::Tests, builds::programs_dir().join("features")),
            (Programs::Corpus, root().join("corpus/bench")),
        ];
        for (programs, dir) in &suites {
            for (programs, program) in
                hip_sources(dir).unwrap().iter().map(|source| (*programs, stem(source)))
            {
                trials.push(trial(format!("memcheck::{build}::{program}"), move || {
                    memcheck::check_clean(&build.command(programs, &program))
                }));
            }
        }
    }
    trials.push(trial("memcheck::linked".into(), memcheck::check_linked));
    for build in Build::all().filter(|build| build.is_principal() && build.is_default()) {
        for (dir, check) in [("races", check_clean_variant as fn(Command, &str)), ("bench", check_benchmark)]
        {
            for program in
                hip_sources(&root().join("corpus").join(dir)).unwrap().iter().map(|source| stem(source))
            {
                trials.push(trial(format!("engines::{build}::{program}"), move || {
                    check(
                        strict::with(&["--engine=compare"], &build.command(Programs::Corpus, &program)),
                        &program,
                    )
                }));
            }
        }
    }
    for build in Build::all().filter(|build| build.is_principal() && build.is_default()) {
        let suites = [
            (Programs::Corpus, root().join("corpus/bench"), check_benchmark as fn(Command, &str)),
            (Programs::Corpus, root().join("corpus/races"), check_clean_variant),
            (Programs::Tests, builds::programs_dir().join("features"), check_feature),
            (Programs::Tests, builds::programs_dir().join("faults"), faults::check),
        ];
        for (programs, dir, check) in suites {
            for program in hip_sources(&dir).unwrap().iter().map(|source| stem(source)) {
                trials.push(trial(format!("clocked::{build}::{program}"), move || {
                    check(
                        strict::with(&["--exec-mode=clocked"], &build.command(programs, &program)),
                        &program,
                    )
                }));
            }
        }
    }
    trials.push(trial(format!("detector::{}::lds_tile_reuse", Build::in_daemon()), || {
        races::check_variants(
            Build::in_daemon().command(Programs::Corpus, "lds_tile_reuse"),
            "lds_tile_reuse",
        )
    }));
    trials.push(trial(
        format!("supercollider::{}::{}", Build::in_daemon(), supercollider::PROGRAMS[0]),
        || supercollider::check(Build::in_daemon(), supercollider::PROGRAMS[0]),
    ));
    trials.push(trial("detector::streams".into(), races::check_streams));
    trials.extend(Build::all().flat_map(strict::trials));
    trials.extend(guest::trials());
    for build in Build::all().filter(|build| build.is_principal() && build.to_string().ends_with("O3")) {
        for program in supercollider::PROGRAMS {
            trials.push(trial(format!("supercollider::{build}::{program}"), move || {
                supercollider::check(build, program)
            }));
        }
        trials.push(trial(format!("supercollider::{build}::trap"), move || supercollider::check_trap(build)));
    }
    for build in Build::all().filter(|build| !build.is_principal()) {
        let program = supercollider::PROGRAMS[0];
        trials.push(trial(format!("supercollider::{build}::{program}"), move || {
            supercollider::check(build, program)
        }));
    }
    for target in builds::runtime_targets() {
        trials.push(trial(format!("rocminfo::{target}"), move || check_rocminfo(target)));
    }
    for target in images::targets() {
        trials.push(trial(format!("images::{target}::textures"), move || images::check(target)));
    }
    for group in driver::GROUPS {
        for case in driver::cases(group) {
            trials.push(trial(format!("driver::{group}::{case}"), move || driver::check(group, &case)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// Returns the program's output.
fn expect_ok(command: &mut Command) -> String {
    let outcome = succeed(command);
    assert!(outcome.stdout.ends_with("result=ok\n"), "{outcome}");
    assert!(!outcome.stderr.contains("rocjitsu"), "{outcome}");
    outcome.stdout
}

fn check_benchmark(mut command: Command, _program: &str) {
    expect_ok(command.env("CORPUS_CHECK_ONLY", "1"));
}

fn check_clean_variant(mut command: Command, _program: &str) {
    expect_ok(command.arg("clean"));
}

/// Each runs with one worker, where waves that wait for each other must take turns, and with several.
fn check_feature(mut command: Command, program: &str) {
    for threads in ["1", "3"] {
        let output = expect_ok(command.env("ROCJITSU_THREADS", threads));
        if program == "printf" {
            let mut lines: Vec<_> = output.lines().collect();
            lines.sort();
            let expected = [
                "hello from 0: 0.00 0x100000000 a",
                "hello from 140: 17.50 0x400000000 c",
                "hello from 70: 8.75 0x200000000 b",
                "result=ok",
            ];
            assert_eq!(lines, expected);
        }
    }
}

fn check_rocminfo(target: rj_isa::Target) {
    let rocminfo = Rocm::find().unwrap().tool("rocminfo");
    let outcome = succeed(rocjitsu().args(["--target", target.name(), "--"]).args(rocminfo));
    let lines: Vec<_> =
        outcome.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    let device = rj_config::Config::for_target(target).device;
    for expected in [
        format!("Name: {target}"),
        format!("Marketing Name: {}", device.marketing_name),
        format!("Compute Unit: {}", device.compute_units()),
        format!("Wavefront Size: {0}({0:#x})", device.wave_front_size),
        format!("Size: {0}({0:#x}) KB", device.local_mem_size / 1024),
    ] {
        assert!(lines.contains(&expected), "no line {expected:?} in {outcome}");
    }
}
