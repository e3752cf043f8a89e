//! What the program and the user must each learn about a fault.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rj_testkit::Running;

use crate::builds::programs_dir;
use crate::support::{DEADLINE, run};

pub fn check(mut command: Command, program: &str) {
    // The error that HIP returns, then words of the cause and of the instruction.
    let (error, cause, instruction) = match program {
        "endless" => return check_interrupt(command),
        "wild_address" => ("hipErrorIllegalAddress", "load from unmapped address 0x1234000", "_load_"),
        "freed_address" => ("hipErrorIllegalAddress", "into a freed 67108864-byte allocation", "_store_"),
        "host_address" => ("hipErrorIllegalAddress", "host memory that is not pinned", "_store_"),
        "read_only" => ("hipErrorIllegalAddress", "store to read-only address", "_store_"),
        "illegal_instruction" => ("hipErrorLaunchFailure", "illegal instruction", "0xffffffff"),
        "unsupported_instruction" => ("hipErrorLaunchFailure", "does not implement", "s_rfe_b64"),
        "failed_assert" => ("hipErrorLaunchFailure", "assertion `answer == 42' failed", "s_trap 2"),
        _ => panic!("say here what {program} must report"),
    };
    let source = std::fs::read_to_string(programs_dir().join(format!("faults/{program}.hip"))).unwrap();
    let line = 1 + source.lines().position(|line| line.ends_with("// FAULT")).unwrap();

    let outcome = run(&mut command);
    assert!(outcome.status.success(), "{outcome}");
    assert!(outcome.stdout.ends_with(&format!("status={error}\n")), "{outcome}");
    assert!(outcome.stderr.contains(cause), "no {cause:?} in {outcome}");
    let report = outcome.stderr.split_once("rocjitsu").map_or("", |(_, report)| report);
    let (kernel, place) = (format!("::{program}("), format!("{program}.hip:{line}"));
    for expected in [instruction, &kernel, &place, "workgroup (2,0,0)", "lane 5"] {
        assert!(report.contains(expected), "no {expected:?} in the report of {outcome}");
    }
}

fn check_interrupt(mut command: Command) {
    let mut running = Running::start(&mut command, DEADLINE).unwrap();
    running.wait_for("running").unwrap();
    running.interrupt().unwrap();
    let outcome = running.finish().unwrap();
    assert_eq!(outcome.status.signal(), Some(rustix::process::Signal::INT.as_raw()), "{outcome}");
}
