//! The cases of `programs/driver/cases.hip`, and what each must print on standard error.

use rj_testkit::Rocm;

use crate::builds::programs_dir;
use crate::support::{rocjitsu, succeed};

pub const TARGETS: [&str; 2] = ["gfx950", "gfx1201"];

fn source() -> std::path::PathBuf {
    programs_dir().join("driver/cases.hip")
}

pub fn cases(target: &str) -> Vec<String> {
    let source = std::fs::read_to_string(source()).unwrap();
    let names = source.lines().filter_map(|line| line.strip_prefix("CASE(")?.split(')').next());
    // RDNA has no XNACK.
    names.filter(|&name| name != "pageable_memory" || target == "gfx950").map(str::to_owned).collect()
}

pub fn check(target: &str, case: &str) {
    let program = Rocm::find().unwrap().compile(&source(), &TARGETS, &["-O1", "-lhsa-runtime64"]).unwrap();
    let mut command = rocjitsu();
    command.args(["--target", target]);
    match case {
        "two_gpus" => command.args(["--gpus", "2"]),
        "queues_run_side_by_side" => command.args(["--threads", "1"]),
        "pageable_memory" => command.env("HSA_XNACK", "1"),
        _ => &mut command,
    };
    let outcome = succeed(command.arg("--").arg(program).arg(case));
    assert!(outcome.stdout.ends_with("result=ok\n"), "{outcome}");
    let expected: &[&str] = match case {
        "descriptors" => &["does not implement AMDKFD_IOC_DBG_TRAP"],
        "exit_with_a_kernel_running" => &["its kernels were stopped"],
        "malformed_packet" => &["AQL has no packet type 77"],
        "overrun" => {
            &["(just past the end of a 4194304-byte allocation)", "in add(int*, int) +0x", "lane 17"]
        }
        "registered_then_freed" => &["unmapped address", "has freed or protected", "lane 0"],
        "registered_then_protected" => &["store to read-only address", "has freed or protected"],
        "registered_then_replaced" => &["into a freed 1048576-byte allocation"],
        "freed_under_a_kernel" => &["freed or protected", "in store_for_ever("],
        _ => &[],
    };
    assert_eq!(outcome.stderr.contains("rocjitsu:"), !expected.is_empty(), "{outcome}");
    for words in expected {
        assert!(outcome.stderr.contains(words), "no {words:?} in {outcome}");
    }
}
