//! SuperCollider through the real runtime's tools interface.

use std::process::Command;

use crate::builds::{Build, Programs};
use crate::support::{library, run, succeed};

/// One for each way of borrowing registers, and of reaching LDS.
pub const PROGRAMS: [&str; 3] = ["lds_read_after_write", "lds_flat_pointer", "lds_full_registers"];

fn with_hooks(mut command: Command) -> Command {
    command.env("HSA_TOOLS_LIB", library().with_file_name("librocjitsu_dbi_hooks.so"));
    command.env("RJ_DBI_SUPERCOLLIDER", "1").env("RJ_DBI_LOG", "1").env("ROCJITSU_THREADS", "1");
    command
}

pub fn check(build: Build, program: &str) {
    let command = || with_hooks(build.command(Programs::Corpus, program));
    let clean = succeed(command().arg("clean").env("RJ_DBI_SC_EXITCODE", "7"));
    assert!(
        clean.stdout.ends_with("result=ok\n") && clean.stderr.contains("dbi-supercollider: reports=0\n"),
        "{clean}"
    );
    assert!(clean.stderr.contains("unsupported_kernels=0 "), "{clean}");
    let racy = run(command().arg("racy").env("RJ_DBI_SC_EXITCODE", "7"));
    assert!(racy.status.code() == Some(7) && racy.stderr.contains(&format!("{program}.hip:")), "{racy}");
    assert!(racy.stdout.contains("variant=racy"), "{racy}");
}

/// A trap ends the program, and its report still comes out.
pub fn check_trap(build: Build) {
    let outcome = run(with_hooks(build.command(Programs::Corpus, PROGRAMS[0]))
        .arg("racy")
        .env("RJ_DBI_SC_TRAP", "1")
        .env("RJ_DBI_SC_DELAY", "32"));
    assert!(
        !outcome.status.success() && outcome.stderr.contains("dbi-supercollider: race kind="),
        "{outcome}"
    );
}
