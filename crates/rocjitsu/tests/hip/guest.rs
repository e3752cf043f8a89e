//! Programs that see one GPU and run on another. `cargo xtask pairs` runs the corpus on every pair.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use rj_testkit::{Rocm, root};

use crate::builds::{Build, Programs};
use crate::expect_ok;
use crate::support::{library, rocjitsu, run, succeed};

const FEATURES: [&str; 4] = ["printf", "copies", "graphs", "grid_barrier"];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (guest, host) in [("gfx950", "gfx942"), ("gfx950", "gfx1201"), ("gfx1201", "gfx942")] {
        let features = FEATURES.into_iter().map(|program| (Programs::Tests, program));
        for (programs, program) in features.chain([(Programs::Corpus, "lds_tile_reuse")]) {
            trials.push(crate::trial(format!("guest::{guest}-on-{host}::{program}"), move || {
                expect_ok(translated(guest, host, &["--strict"], programs, program).arg("clean"));
            }));
        }
    }
    // `cargo xtask pairs` leaves these two out, as they have the instructions of gfx1150 and gfx1201.
    for (guest, host) in [("gfx1151", "gfx1200"), ("gfx1200", "gfx1151")] {
        trials.push(crate::trial(format!("guest::{guest}-on-{host}::lds_tile_reuse"), move || {
            expect_ok(
                translated(guest, host, &["--strict"], Programs::Corpus, "lds_tile_reuse").arg("clean"),
            );
        }));
    }
    let others: [(&str, fn()); 7] = [
        ("rocminfo", check_identity),
        ("by_hand", check_library_alone),
        ("cache", check_cache),
        ("refusals", check_refusals),
        ("lds", check_lds_beyond_the_hosts),
        ("hardware", check_hardware_backend),
        ("supercollider", check_tools_patch_the_translation),
    ];
    trials.extend(others.map(|(name, check)| crate::trial(format!("guest::{name}"), check)));
    trials
}

fn with_shared_cache(mut command: Command) -> Command {
    command.env("RJ_DBT_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("translations"));
    command
}

fn translated(guest: &str, host: &str, options: &[&str], programs: Programs, program: &str) -> Command {
    let native = Build::all().find(|build| build.to_string() == format!("{guest}-O3")).unwrap();
    let mut command = with_shared_cache(rocjitsu());
    command.args(["--guest", guest, "--target", host, "--threads=1"]).args(options);
    command.args(native.command(programs, program).get_args().skip_while(|&word| word != "--"));
    command
}

fn check_identity() {
    let rocminfo = Rocm::find().unwrap().tool("rocminfo");
    let outcome =
        succeed(rocjitsu().args(["--guest=gfx950", "--target=gfx1201", "--gpus=2", "--"]).args(rocminfo));
    let text = Vec::from_iter(outcome.stdout.split_whitespace()).join(" ");
    for expected in [
        " Name: gfx950 ",
        " Marketing Name: AMD Instinct MI350X ",
        " Wavefront Size: 64(",
        " Segment: GROUP Size: 160(",
        " Name: amdgcn-amd-amdhsa--gfx950:sramecc+:xnack- ",
        " Compute Unit: 64 ",
    ] {
        assert_eq!(text.matches(expected).count(), 2, "{expected:?} in {outcome}");
    }
    assert!(!text.contains("gfx12"), "{outcome}");
}

/// The launcher gives only the simulated GPU. The program has code for gfx950 and gfx1201.
fn by_hand(host: &str, variables: &[&str]) -> Command {
    let mut command = with_shared_cache(rocjitsu());
    command.args(["--target", host, "--threads=1", "--", "env"]).args(variables);
    command.env("HSA_TOOLS_LIB", library().with_file_name("librocjitsu_hooks.so"));
    let program = translated("gfx950", host, &[], Programs::Corpus, "lds_tree_tail");
    command.args(program.get_args().skip_while(|&word| word != "--").skip(1)).arg("clean");
    command.env("HSA_TOOLS_DISABLE_REGISTER", "1");
    command
}

fn check_library_alone() {
    for (host, guest) in [("gfx942", "gfx950"), ("gfx1100", "gfx1201")] {
        let outcome = succeed(&mut by_hand(host, &[&format!("RJ_DBT_TARGET_ISA={host}"), "RJ_DBT_LOG=1"]));
        assert!(outcome.stderr.contains(&format!(" bytes for {guest} to {host}\n")), "{outcome}");
    }
    for (variables, complaint) in [
        (&[][..], "RJ_DBT_TARGET_ISA must name the host"),
        (&["RJ_DBT_TARGET_ISA=mi300"], "RJ_DBT_TARGET_ISA is `mi300`, and must be one of gfx908, "),
        (&["RJ_DBT_TARGET_ISA=gfx90a"], "no GPU is a gfx90a; this machine has gfx942"),
        (&["RJ_DBT_TARGET_ISA=gfx942", "RJ_DBT_TARGET_GPU_ID=7"], "no GPU is a gfx942 with the id 7"),
        (
            &["RJ_DBT_TARGET_ISA=gfx942", "RJ_DBT_SOURCE_ISA=gfx1250"],
            "this HSA runtime does not know gfx1250",
        ),
    ] {
        let outcome = run(&mut by_hand("gfx942", variables));
        assert!(!outcome.status.success() && outcome.stderr.contains(complaint), "{complaint:?}: {outcome}");
    }
}

fn check_cache() {
    let folder = tempfile::tempdir().unwrap();
    let translations = |cache: &Path| {
        let mut command = translated("gfx950", "gfx942", &[], Programs::Corpus, "lds_tree_tail");
        let outcome = succeed(command.arg("clean").env("RJ_DBT_CACHE_DIR", cache).env("RJ_DBT_LOG", "1"));
        outcome.stderr.matches("] translated in ").count()
    };
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| translations(folder.path()))));
    let entries: Vec<_> = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    // The program's code, and HIP's own.
    assert_eq!((entries.len(), translations(folder.path())), (2, 0));
    let whole = fs::read(&entries[0]).unwrap();
    fs::write(&entries[0], &whole[..whole.len() / 2]).unwrap();
    assert_eq!(translations(folder.path()), 1);
    assert!(fs::read(&entries[0]).unwrap() == whole);
    assert_eq!(translations(&entries[0].join("no folder")), 2);
}

fn launches(guest: &str, host: &str, case: &str) -> Command {
    let source = root().join("crates/rocjitsu/tests/programs/launches.hip");
    let program = Rocm::find().unwrap().compile(&source, &["gfx950", "gfx1201"], &["-O1"]).unwrap();
    let mut command = with_shared_cache(rocjitsu());
    command
        .args(["--guest", guest, "--target", host, "--strict", "--threads=3", "--"])
        .arg(program)
        .arg(case);
    command
}

fn check_lds_beyond_the_hosts() {
    for host in ["gfx942", "gfx1100"] {
        assert_eq!(expect_ok(&mut launches("gfx950", host, "lds")), "result=ok\nresult=ok\n");
    }
    let outcome =
        succeed(launches("gfx950", "gfx942", "lds").env("RJ_DBT_LAZY_KB", "0").env("RJ_DBT_LOG", "1"));
    let counts = ["s: _Z5count", "s: _Z16with_dynamic_lds", "s: _Z4wild"]
        .map(|kernel| outcome.stderr.matches(kernel).count());
    assert_eq!(counts, [1, 1, 0], "each kernel is translated once, and only if it is launched: {outcome}");
    let outcome = run(&mut launches("gfx950", "gfx942", "cooperative"));
    assert!(!outcome.status.success() && outcome.stderr.contains("cannot run 257 workgroups"), "{outcome}");
    // This file has variables, so it cannot be loaded twice.
    let mut command = translated("gfx950", "gfx942", &[], Programs::Tests, "dynamic_lds");
    let outcome = run(&mut command);
    assert!(
        outcome.status.code() == Some(3) && outcome.stderr.contains("set RJ_DBT_LDS_IN_GLOBAL=1"),
        "{outcome}"
    );
    expect_ok(command.env("RJ_DBT_LDS_IN_GLOBAL", "1"));
}

fn check_refusals() {
    for (case, complaint) in [
        ("jump", "error: wild(unsigned long) cannot run: it has no translation for gfx942: `s_setpc_b64 "),
        ("large", "error: count(unsigned int*) cannot run: its workgroup has 544 work-items"),
    ] {
        let outcome = run(&mut launches("gfx1201", "gfx942", case));
        assert!(outcome.stdout.starts_with("result=ok\n") && outcome.status.code() == Some(3), "{outcome}");
        assert!(outcome.stderr.contains(complaint), "{outcome}");
    }
}

fn check_hardware_backend() {
    let profile = ["--profile", "guest_gfx950_on_gfx1201"];
    let outcome = succeed(rocjitsu().args(profile).args(["--", "env"]));
    for line in ["RJ_DBT_TARGET_ISA=gfx1201\n", "RJ_DBT_SOURCE_ISA=gfx950\n", "/librocjitsu_hooks.so\"\n"] {
        assert!(outcome.stdout.contains(line), "{line:?}: {outcome}");
    }
    assert!(!outcome.stdout.contains("LD_PRELOAD"), "{outcome}");
    let outcome = run(rocjitsu().args(profile).args(["--strict", "--", "true"]));
    assert!(outcome.stderr.contains("need a simulated GPU"), "{outcome}");
}

fn check_tools_patch_the_translation() {
    let mut command =
        translated("gfx950", "gfx1201", &["--supercollider"], Programs::Corpus, "lds_tile_reuse");
    let outcome = run(command.arg("racy"));
    assert!(outcome.stderr.contains("reports=") && !outcome.stderr.contains("reports=0"), "{outcome}");
}
