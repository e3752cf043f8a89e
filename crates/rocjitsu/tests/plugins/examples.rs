//! The examples in each language, `logging`, and `profiled`.

use rj_testkit::root;

use crate::support::succeed;
use crate::{Folder, build_plugin, expect_in};

#[test]
fn the_examples_run_together_on_several_threads() {
    build_plugin("traffic", &root().join("examples/plugins/c/traffic.c"), "-pedantic");
    build_plugin("mix", &root().join("examples/plugins/cpp/mix.cpp"), "-pedantic");
    let plugins = "--plugin traffic --plugin mix --plugin occupancy:least=90 --error-exitcode 5 --threads 3";
    let kernel = "--kernel copy_even --grid 3000 --block 64 out:a.npy:u32:64 out:b.npy:u32:64";
    let outcome = Folder::new().launch("gfx950", &format!("{plugins} {kernel}"));
    // Half of the lanes move 4 bytes, and each wave loads two pointers.
    expect_in(&outcome, &format!("copy_even: {} bytes loaded, {} stored\n", 3000 * (128 + 16), 3000 * 128));
    expect_in(&outcome, "copy_even: 3000 workgroups\n");
    expect_in(&outcome, "\nglobal_store_dword 3000\n");
    // Two vector instructions test the lane, and three move the data.
    expect_in(&outcome, "copy_even: 70.0% of lanes active\n");
    assert_eq!(outcome.status.code(), Some(5), "{outcome}");
}

#[test]
fn logging_prints_each_dispatch_and_its_first_matrix_instruction() {
    for (target, waves) in [("gfx950", 1), ("gfx1201", 2)] {
        for rounds in [0, 500] {
            let options = format!(
                "--plugin logging --kernel matrix --grid 3,2 --block 64 out:a.npy:f32:500 i32:{rounds}"
            );
            let outcome = Folder::new().launch(target, &options);
            let lines: Vec<_> = outcome.stderr.lines().collect();
            assert_eq!(lines[..2], ["", "[rocjitsu] Kernel #1 dispatch"], "{outcome}");
            assert!(
                lines[2].starts_with("  entry_pc=0x")
                    && lines[2].ends_with("00  grid=[192,2,1]  wg=[64,1,1]"),
                "{outcome}"
            );
            assert!(
                lines[3].starts_with(&format!("  wgs=6  wfs/wg={waves}  sgprs="))
                    && lines[3].contains("  vgprs="),
                "{outcome}"
            );
            let rest = ["  name=matrix", "[rocjitsu] mfma detected in dispatch 1"];
            assert_eq!(lines[4..], rest[..if rounds == 0 { 1 } else { 2 }], "{outcome}");
        }
    }
}

#[test]
fn sinks_and_the_profile_come_from_the_config() {
    let folder = Folder::new();
    folder.write(
        "gpu.json",
        r#"{"target": "gfx950", "num_threads": 1, "profiled": true, "plugins": {"logging": {}},
            "sinks": {"types": ["file", "stdout"], "dir": "logs"}}"#,
    );
    for _each_run_starts_afresh in 0..2 {
        let outcome = succeed(&mut folder.host("--config gpu.json", "malloc=256 fill=0 fill=0 sync"));
        let (log, profile) = (folder.text("logs/logging.log"), folder.text("logs/profile.log"));
        assert_eq!(log.matches("  name=fill\n").count(), 2, "{log}");
        assert_eq!(outcome.stdout.len(), log.len() + profile.len(), "{outcome}");
        assert!(!outcome.stderr.contains("dispatch"), "{outcome}");
        let row = "HOOK_PROFILE routeMemoryInstruction          calls=3             est_total=";
        assert!(
            profile.starts_with("HOOK_PROFILE --- fill ---\nHOOK_PROFILE beforeExecuteInstruction "),
            "{profile}"
        );
        assert!(profile.contains(row) && !profile.contains("barrierResolved"), "{profile}");
        assert!(profile.contains(" ms\nHOOK_PROFILE ---\n[rocjitsu] total emulation time: "), "{profile}");
    }
}

#[test]
fn the_early_variables_work() {
    let folder = Folder::new();
    let variables = [("RJ_LOG", "1"), ("RJ_RACE", "1"), ("RJ_SINKS", "file"), ("RJ_SINK_DIR", ".")];
    let outcome = succeed(folder.host("--target gfx950", "malloc=256 fill=0 sync").envs(variables));
    assert!(
        outcome.stderr.starts_with(
            "[rocjitsu] Race detection enabled (RJ_RACE)\n[rocjitsu] Logging enabled (RJ_LOG)\n"
        )
    );
    assert_eq!(outcome.stderr.matches("[rocjitsu]").count(), 2, "{outcome}");
    assert!(
        folder.text("logging.log").contains("Kernel #1")
            && folder.text("race.log").contains("No races detected.")
    );
}
