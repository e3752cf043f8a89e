//! The summary comes however the program ends, and `--error-exitcode` sees every process.

use std::os::unix::process::ExitStatusExt;

use rj_testkit::Running;

use crate::support::{DEADLINE, run};
use crate::{Folder, expect_in, host_program};

const CHECKED: &str = "--target gfx950 --plugin memcheck";
const SUMMARY: &str =
    " ROCJITSU MEMCHECK SUMMARY\n========================================\n  1 error(s) detected\n";

#[test]
fn the_summary_comes_once_and_the_status_is_the_programs() {
    for (steps, code, signal) in [
        ("malloc=256 fill=1 sync fork exit=4", Some(4), None),
        ("malloc=256 fill=1", Some(0), None),
        ("malloc=256 fill=1 sync _exit=5", Some(5), None),
        ("malloc=256 fill=1 sync quick_exit=6", Some(6), None),
        ("malloc=256 fill=1 sync abort", None, Some(libc::SIGABRT)),
        ("malloc=256 fill=1 sync crash", None, Some(libc::SIGSEGV)),
        ("malloc=256 fill=1 sync kill=15", None, Some(libc::SIGTERM)),
    ] {
        let folder = Folder::new();
        let outcome = run(&mut folder.host(&format!("{CHECKED}:sarif=a.sarif"), steps));
        assert_eq!((outcome.status.code(), outcome.status.signal()), (code, signal), "{outcome}");
        assert_eq!(outcome.stderr.matches(SUMMARY).count(), 1, "{outcome}");
        assert!(folder.text("a.sarif").contains("global-out-of-bounds"), "{outcome}");
    }
}

#[test]
fn the_error_exitcode_replaces_the_status_only_after_a_finding() {
    for (steps, code, signal) in [
        ("malloc=256 fill=0 sync exit=4", Some(4), None),
        ("malloc=256 fill=0 sync abort", None, Some(libc::SIGABRT)),
        ("malloc=256 fill=1 sync", Some(9), None),
        ("malloc=256 fill=1 sync kill=9", Some(9), None),
    ] {
        let outcome = run(&mut Folder::new().host(&format!("{CHECKED} --error-exitcode 9"), steps));
        assert_eq!((outcome.status.code(), outcome.status.signal()), (code, signal), "{outcome}");
    }
}

#[test]
fn plugins_in_a_daemon_report_before_the_run_ends() {
    for steps in ["fill=1", "fill=1 sync _exit=0", "fill=1 sync abort"] {
        let (folder, options) =
            (Folder::new(), format!("--daemon {CHECKED}:jsonl=a.jsonl --error-exitcode 9"));
        let outcome = run(&mut folder.host(&options, &format!("malloc=256 {steps}")));
        assert_eq!(
            (outcome.status.code(), outcome.stderr.matches(SUMMARY).count()),
            (Some(9), 1),
            "{outcome}"
        );
    }
}

#[test]
fn the_error_exitcode_works_with_a_daemon_that_was_started_without_it() {
    let folder = Folder::new();
    let mut daemon = folder.command("--daemon --target gfx950");
    let mut daemon = Running::start(daemon.env("ROCJITSU_RUNTIME_DIR", folder.0.path()), DEADLINE).unwrap();
    while !folder.0.path().join("daemon.sock").exists() {
        assert!(!matches!(daemon.next_line(std::time::Duration::from_millis(10)), rj_testkit::Line::Ended));
    }
    let mut client = folder.host("--attach --plugin memcheck --error-exitcode 9", "malloc=256 fill=1 sync");
    let outcome = run(client.env("ROCJITSU_RUNTIME_DIR", folder.0.path()));
    assert_eq!(outcome.status.code(), Some(9), "{outcome}");
}

#[test]
fn child_processes_add_to_the_same_files_and_status() {
    let folder = Folder::new();
    let mut command =
        folder.command(&format!("{CHECKED}:jsonl=a.jsonl,sarif=a.sarif --error-exitcode 9 -- sh -c"));
    command
        .args([r#"cd /; "$@" fill=1 sync; "$@" fetch=1 sync; true"#, "sh"])
        .args(host_program())
        .arg("malloc=256");
    let outcome = run(&mut command);
    assert_eq!(outcome.status.code(), Some(9), "{outcome}");
    let kinds: Vec<_> = folder.records("a.jsonl").iter().map(|record| record["record"].to_string()).collect();
    assert_eq!(kinds.concat(), r#""finding""summary""finding""summary""#);
    let sarif: serde_json::Value = serde_json::from_str(&folder.text("a.sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"].as_array().unwrap().len(), 2, "{sarif}");
}

#[test]
fn any_checker_can_use_the_findings_file() {
    let mut command = Folder::new().command("--target gfx950 --error-exitcode 9 -- sh -c");
    let outcome = run(command.arg(r#"echo mine >> "$ROCJITSU_FINDINGS_FILE""#).current_dir("/"));
    assert_eq!(outcome.status.code(), Some(9), "{outcome}");
}

#[test]
fn a_signal_to_the_waiting_launcher_reaches_the_program() {
    let folder = Folder::new();
    let mut command = folder.command("--target gfx950 --error-exitcode 9 -- sh -c");
    command.arg("trap 'echo caught >&2; exit 3' TERM; echo ready; while :; do sleep 0.05; done");
    let mut running = Running::start(&mut command, DEADLINE).unwrap();
    running.wait_for("ready").unwrap();
    let launcher = rustix::process::Pid::from_raw(running.id() as i32).unwrap();
    rustix::process::kill_process(launcher, rustix::process::Signal::TERM).unwrap();
    let outcome = running.finish().unwrap();
    assert_eq!(outcome.status.code(), Some(3), "{outcome}");
    expect_in(&outcome, "caught");
}
