//! `memcheck` finds each kind of fault, and nothing in the same code without it.

use serde_json::Value;

use crate::support::{run, succeed};
use crate::{Folder, expect_in, kernels, marked_line};

fn findings(folder: &Folder) -> Vec<Value> {
    let mut records = folder.records("a.jsonl");
    assert_eq!(records.pop().unwrap()["record"], "summary");
    records
}

fn names_line(finding: &Value, line: usize) -> bool {
    finding["sites"][0]["frames"].as_array().unwrap().iter().any(|frame| frame["line"] == line)
}

#[test]
fn faults_inside_a_kernel_are_reported_at_their_lines() {
    for (target, level) in
        [("gfx950", "-O2"), ("gfx90a", "-O2"), ("gfx1201", "-O2"), ("gfx1250", "-O2"), ("gfx1030", "-O0")]
    {
        for (kernel, kind, field, value) in [
            ("lds_overrun", "lds-out-of-bounds", "address", "0x100"),
            ("scratch_overrun", "scratch-out-of-bounds", "access", "write"),
            ("lds_hole", "undefined-lds", "use", "store"),
            ("lds_counter", "undefined-lds", "use", "store"),
            ("lds_times_zero", "undefined-lds", "use", "store"),
            ("lds_branch", "undefined-lds", "use", "branch"),
            ("lds_index", "undefined-lds", "use", "address"),
            ("lds_bytes", "undefined-lds", "use", "store"),
            ("scratch_hole", "undefined-scratch", "use", "store"),
            ("register_hole", "undefined-register", "use", "store"),
        ] {
            let folder = Folder::new();
            let launch = |n: u32| {
                let options = format!(
                    "--plugin memcheck:jsonl=a.jsonl --kernel {kernel} --block 64 out:a.npy:u32:64 i32:{n}"
                );
                let outcome =
                    run(&mut folder
                        .command(&format!("launch {} {options}", kernels(target, level).display())));
                (findings(&folder), outcome)
            };
            let (found, outcome) = launch(0);
            assert!(found.is_empty() && outcome.status.success(), "{outcome}");
            let (found, outcome) = launch(1);
            let [finding] = &found[..] else { panic!("{outcome}") };
            assert!(finding["kind"] == kind && finding["fields"][field] == value, "{outcome}");
            assert!(names_line(finding, marked_line("kernels.hip", &kernel.to_uppercase())), "{outcome}");
        }
    }
}

/// Each kernel reaches 256 bytes from the element that it is given.
#[test]
fn global_faults_are_placed_by_the_size_that_the_program_asked_for() {
    for (steps, expected) in [
        (
            "malloc=256 share fill=0 free pinned=256 fetch=0 managed=256 fill=0 free async=256 fill=0 free_async",
            "",
        ),
        // The pool hands the same address out again, while the first kernel may still be to come.
        ("async=512 fill=64 free_async async=256 fill=0 free_async", ""),
        ("malloc=255 fill=0", "reaching 1 bytes past the end of a 255-byte allocation"),
        ("malloc=4096 other=4096 fill=961", "0 bytes past the end of a 4096-byte allocation"),
        ("other=100 malloc=256 fetch=-1", "4 bytes before a 256-byte allocation"),
        ("malloc=8388608 fetch=2097089", "0 bytes past the end of a 8388608-byte allocation"),
        ("pinned=252 fill=0", "0 bytes past the end of a 252-byte allocation"),
        ("managed=252 fill=0", "0 bytes past the end of a 252-byte allocation"),
        ("async=252 fill=0", "0 bytes past the end of a 252-byte allocation"),
        ("malloc=256 free other=256 fetch=0", "0 bytes into a freed 256-byte allocation"),
        ("malloc=8388608 free other=8388608 fill=1", "4 bytes into a freed 8388608-byte allocation"),
        ("async=256 free_async fill=0", "0 bytes into a freed 256-byte allocation"),
        ("managed=256 free fill=0", "0 bytes into a freed 256-byte allocation"),
    ] {
        let folder = Folder::new();
        let outcome = run(
            &mut folder.host("--target gfx950 --plugin memcheck:jsonl=a.jsonl", &format!("{steps} sync"))
        );
        let kinds: Vec<_> = findings(&folder).iter().map(|finding| finding["kind"].clone()).collect();
        match expected {
            "" => assert!(kinds.is_empty() && outcome.status.success(), "{outcome}"),
            _ if expected.contains("freed") => assert_eq!(kinds, ["use-after-free"], "{outcome}"),
            _ => assert_eq!(kinds, ["global-out-of-bounds"], "{outcome}"),
        }
        expect_in(&outcome, expected);
    }
}

#[test]
fn an_access_that_faults_is_reported_too() {
    let outcome = Folder::new()
        .launch("gfx1201", "--plugin memcheck --kernel fill --block 1 out:a.npy:u32:64 i32:20000");
    expect_in(&outcome, "79744 bytes past the end of a 256-byte allocation");
    expect_in(&outcome, "1 error(s) detected");
}

#[test]
fn thousands_of_dispatches_change_neither_the_verdict_nor_the_memory() {
    let options = "--target gfx950 --threads 1 --plugin memcheck:jsonl=a.jsonl --plugin logging";
    let folder = Folder::new();
    let outcome = succeed(&mut folder.host(options, "churn=2000 churn=4000"));
    assert_eq!(folder.records("a.jsonl")[1]["counts"], serde_json::json!([3000]));
    let peaks: Vec<u64> = outcome.stdout.lines().map(|kib| kib.parse().unwrap()).collect();
    assert!(peaks[1] - peaks[0] < 512, "the peak went from {} to {} KiB", peaks[0], peaks[1]);
}
