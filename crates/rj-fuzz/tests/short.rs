//! The default run: every past finding, and the same few cases each time.

use std::process::Command;
use std::time::Duration;

#[test]
fn no_parser_goes_wrong() {
    let outcome =
        rj_testkit::run(&mut Command::new(env!("CARGO_BIN_EXE_rj-fuzz")), Duration::from_secs(900)).unwrap();
    assert!(outcome.status.success() && outcome.stdout.contains("\ndaemon: "), "{outcome}");
}
