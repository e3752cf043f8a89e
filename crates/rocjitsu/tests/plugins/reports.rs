//! A report as text, JSON Lines and SARIF, and suppressions.

use serde_json::{Value, json};

use crate::{Folder, expect_in, here, marked_line};

/// Two lanes in each of three workgroups overrun the buffer.
const OVERRUN: &str = "--kernel fill --grid 3 --block 64 out:a.npy:u32:62 i32:0 --threads 1";

#[test]
fn one_report_has_the_source_the_inlined_callers_and_a_count() {
    let folder = Folder::new();
    let outcome =
        folder.launch("gfx950", &format!("--plugin memcheck:jsonl=a.jsonl,sarif=a.sarif {OVERRUN}"));
    let (file, [put, fill]) =
        (here("kernels.hip"), ["PUT", "FILL"].map(|mark| marked_line("kernels.hip", mark)));
    let file = file.display();
    expect_in(
        &outcome,
        "MEMCHECK kernel=fill symbol=fill dispatch=1 type=global-out-of-bounds wave=0 lane=62 wg=0,0,0 access=write",
    );
    expect_in(
        &outcome,
        &format!(
            "    at {file}:{put}:7, in put(int*, int)\n{put:>9} |   *at = value;  // PUT\n          |       ^\n    \
             inlined at {file}:{fill}:3, in fill\nEND_MEMCHECK\n"
        ),
    );
    assert!(outcome.stderr.ends_with(&format!("=\n  6 x global-out-of-bounds: {file}:{put}\n")), "{outcome}");

    let [finding, summary] = &folder.records("a.jsonl")[..] else { panic!("{outcome}") };
    assert_eq!((&finding["sites"][0]["frames"][1]["line"], &summary["counts"]), (&json!(fill), &json!([6])));
    let sarif: Value = serde_json::from_str(&folder.text("a.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!((&sarif["version"], &result["occurrenceCount"]), (&json!("2.1.0"), &json!(6)));
    assert_eq!(result["ruleId"], sarif["runs"][0]["tool"]["driver"]["rules"][0]["id"]);
    assert_eq!(
        result["locations"][0]["physicalLocation"]["region"],
        json!({"startLine": put, "startColumn": 7})
    );
}

#[test]
fn a_suppressed_finding_is_counted_and_does_not_fail_the_run() {
    let line = marked_line("kernels.hip", "FILL");
    for (rule, is_suppressed) in [
        ("memcheck:fill".to_owned(), true),
        ("global-*:put".to_owned(), true),
        (format!("*:kernels.hip:{line}"), true),
        (format!("*:kernels.hip:{}", line + 1), false),
        ("use-after-free:fill".to_owned(), false),
        ("memcheck:fil".to_owned(), false),
    ] {
        let folder = Folder::new();
        folder.write("known.supp", &rule);
        let outcome = folder.launch(
            "gfx950",
            &format!("--plugin memcheck:suppressions=known.supp --error-exitcode 9 {OVERRUN}"),
        );
        assert_eq!(outcome.status.code(), Some(if is_suppressed { 0 } else { 9 }), "{rule}: {outcome}");
        assert_eq!(outcome.stderr.contains("  suppressed: 1\n"), is_suppressed, "{rule}: {outcome}");
    }
}
