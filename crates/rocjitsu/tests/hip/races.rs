//! The `race` plugin on HIP programs: the corpus, and kernels on several streams.

use std::collections::BTreeSet;
use std::process::Command;

use rj_testkit::{Rocm, root};
use serde_json::Value;

use crate::builds::programs_dir;
use crate::support::{rocjitsu, succeed};

/// Runs a `rocjitsu` command with the plugin, and gives its findings and its text.
fn detect(command: &Command, arguments: &[&str]) -> (Vec<Value>, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut checked = rocjitsu();
    checked.arg(format!("--plugin=race:statistics=true,jsonl={}", file.path().display()));
    let outcome = succeed(checked.args(command.get_args()).args(arguments).env("CORPUS_CHECK_ONLY", "1"));
    let records = std::fs::read_to_string(file).unwrap();
    let mut records: Vec<Value> = records.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(records.pop().unwrap()["record"], "summary", "{outcome}");
    (records, outcome.stderr)
}

fn expect_none(command: &Command, arguments: &[&str]) -> String {
    let (findings, log) = detect(command, arguments);
    assert!(findings.is_empty() && log.contains("No races detected"), "{log}");
    log
}

pub fn check_clean(command: Command, program: &str) {
    if program != "malloc" {
        return drop(expect_none(&command, &[]));
    }
    // ROCm's allocator reads a slab's header with no acquire fence, which shows on some schedules.
    let (findings, log) = detect(&command, &[]);
    assert!(findings.iter().all(|finding| finding["sites"][1]["function"] == "__ockl_dm_alloc"), "{log}");
}

/// Each marked line must be named, unless the compiler has left an access with no line.
pub fn check_variants(command: Command, program: &str) {
    expect_none(&command, &["clean"]);
    let (findings, log) = detect(&command, &["racy"]);
    let source = std::fs::read_to_string(root().join(format!("corpus/races/{program}.hip"))).unwrap();
    let marked: BTreeSet<u64> =
        (1..).zip(source.lines()).filter(|it| it.1.ends_with("// RACE")).map(|it| it.0).collect();
    let sites: Vec<_> = findings.iter().flat_map(|finding| finding["sites"].as_array().unwrap()).collect();
    let frames = sites.iter().flat_map(|site| site["frames"].as_array().unwrap());
    let own = frames.filter(|frame| frame["file"].as_str().unwrap().ends_with(&format!("{program}.hip")));
    let named: BTreeSet<u64> = own.map(|frame| frame["line"].as_u64().unwrap()).collect();
    let approximate = sites.iter().filter(|site| site["approximate"] == true).count();
    assert!(!sites.is_empty() && marked.difference(&named).count() <= approximate, "{marked:?}\n{log}");
}

pub fn check_streams() {
    let program =
        Rocm::find().unwrap().compile(&programs_dir().join("streams.hip"), &["gfx950"], &["-O1"]).unwrap();
    let mut command = rocjitsu();
    command.args(["--threads=1", "--target=gfx950", "--"]).arg(program);
    for way in ["event", "synchronize"] {
        expect_none(&command, &[way, "1"]);
    }
    let shadow = |log: String| log.lines().find(|line| line.contains("shadow:")).unwrap().to_owned();
    let touched = |count| shadow(expect_none(&command, &["one", count]));
    assert_eq!(touched("10"), touched("5000"));
    for count in ["1", "3001"] {
        let (findings, log) = detect(&command, &["unordered", count]);
        assert!(!findings.is_empty() && log.contains("missing: an order between the dispatches"), "{log}");
    }
}
