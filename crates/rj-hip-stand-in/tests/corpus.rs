//! The unchanged corpus, on the target that the real runtime does not know.

use std::process::Command;
use std::time::Duration;

use rj_config::Config;
use rj_isa::Target;
use rj_testkit::{GFX1250_FLAGS, Rocm, Suite, hip_sources, root, run, stem};

fn check(folder: &str, arguments: &[&str]) {
    let target = Target::Gfx1250;
    let program = Rocm::find()
        .unwrap()
        .compile(&Suite::corpus().unwrap().source, &[target.name()], GFX1250_FLAGS)
        .unwrap();
    let library = std::env::current_exe().unwrap().with_file_name("librj_hip_stand_in.so");
    let outcomes = hip_sources(&root().join("corpus").join(folder)).unwrap().into_iter().map(|source| {
        let mut command = Command::new(&program);
        command.arg(stem(&source)).args(arguments).env("CORPUS_CHECK_ONLY", "1");
        command
            .env("LD_PRELOAD", &library)
            .env(rj_config::handoff::CONFIG_JSON, Config::for_target(target).to_json());
        run(&mut command, Duration::from_secs(300)).unwrap()
    });
    let failures =
        outcomes.filter(|outcome| !outcome.status.success() || !outcome.stdout.contains("result=ok"));
    let report: String = failures.map(|outcome| outcome.to_string()).collect();
    assert!(report.is_empty(), "{report}");
}

#[test]
fn the_benchmarks_pass_on_gfx1250() {
    check("bench", &[]);
}

#[test]
fn the_clean_race_programs_pass_on_gfx1250() {
    check("races", &["clean"]);
}
