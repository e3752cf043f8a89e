//! The cases of `programs/driver`, and what each must print on standard error.

use rj_testkit::Rocm;

use crate::builds::programs_dir;
use crate::support::{rocjitsu, succeed};

const TARGETS: [&str; 2] = ["gfx950", "gfx1201"];

/// A program's cases, on one target and in one mode.
#[derive(Clone, Copy)]
pub struct Group {
    program: &'static str,
    target: &'static str,
    daemon: bool,
}

pub const GROUPS: [Group; 5] = [
    Group { program: "cases", target: "gfx950", daemon: false },
    Group { program: "cases", target: "gfx1201", daemon: false },
    Group { program: "cases", target: "gfx950", daemon: true },
    Group { program: "processes", target: "gfx950", daemon: false },
    Group { program: "processes", target: "gfx950", daemon: true },
];

impl std::fmt::Display for Group {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.target, if self.daemon { "-daemon" } else { "" })
    }
}

fn source(program: &str) -> std::path::PathBuf {
    programs_dir().join(format!("driver/{program}.hip"))
}

pub fn cases(Group { program, target, .. }: Group) -> Vec<String> {
    let source = std::fs::read_to_string(source(program)).unwrap();
    let names = source.lines().filter_map(|line| line.strip_prefix("CASE(")?.split(')').next());
    // RDNA has no XNACK.
    names.filter(|&name| name != "pageable_memory" || target == "gfx950").map(str::to_owned).collect()
}

pub fn check(Group { program, target, daemon }: Group, case: &str) {
    let mut command = rocjitsu();
    command.args(["--target", target]).args(daemon.then_some("--daemon"));
    let (targets, flags): (&[_], &[_]) = if program == "processes" {
        command.args(["--gpus", "2"]);
        (&TARGETS[..1], &["-O1"])
    } else {
        (&TARGETS, &["-O1", "-lhsa-runtime64"])
    };
    let program = Rocm::find().unwrap().compile(&source(program), targets, flags).unwrap();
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
        "an_address_is_no_handle" => &["load from unmapped address"],
        "forked_child_gets_an_error" => &["forked after its parent had used the GPU"],
        "freed_under_a_kernel" | "truncated_under_a_kernel" => &["freed or protected", "in store_for_ever("],
        _ => &[],
    };
    assert_eq!(outcome.stderr.contains("rocjitsu:"), !expected.is_empty(), "{outcome}");
    for words in expected {
        assert!(outcome.stderr.contains(words), "no {words:?} in {outcome}");
    }
}
