//! The `memcheck` plugin on programs that link HIP. `tests/plugins` has the faults one by one.

use std::process::Command;

use rj_testkit::Rocm;

use crate::builds::programs_dir;
use crate::support::{rocjitsu, run, succeed};

pub fn check_clean(command: &Command) {
    let mut checked = rocjitsu();
    checked.args(["--plugin=memcheck", "--error-exitcode=9"]).args(command.get_args());
    let outcome = succeed(checked.arg("clean").env("CORPUS_CHECK_ONLY", "1"));
    assert!(
        outcome.stdout.ends_with("result=ok\n") && outcome.stderr.contains("No errors detected"),
        "{outcome}"
    );
}

pub fn check_linked() {
    let program =
        Rocm::find().unwrap().compile(&programs_dir().join("overruns.hip"), &["gfx950"], &["-O1"]).unwrap();
    let outcome = run(rocjitsu().args(["--plugin=memcheck", "--error-exitcode=9", "--"]).arg(program));
    assert_eq!(outcome.status.code(), Some(9), "{outcome}");
    for expected in ["3 x global-out-of-bounds: ", "256 x use-after-free: ", "2 error(s) detected"] {
        assert!(outcome.stderr.contains(expected), "expected {expected:?}: {outcome}");
    }
}
