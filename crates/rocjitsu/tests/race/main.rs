//! The `race` plugin on small kernels, for each kind of target. `hip/races.rs` has the HIP programs.

#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use rj_isa::Target;
use tempfile::TempDir;

use crate::support::{rocjitsu, succeed};

/// A file of cases, compiled for one target.
struct Cases {
    dir: TempDir,
    source: String,
}

impl Cases {
    fn compile(name: &str, target: Target) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/race/{name}.hip"));
        let dir = tempfile::tempdir().unwrap();
        let flags = "-nogpuinc -nogpulib --offload-device-only --no-gpu-bundle-output -O2 -gline-tables-only";
        let mut clang = Command::new(concat!("clang-", env!("LLVM_MAJOR")));
        clang.args(flags.split(' ')).arg(format!("--offload-arch={target}")).arg(&source);
        succeed(clang.arg("-o").arg(dir.path().join("cases.co")));
        Self { dir, source: std::fs::read_to_string(source).unwrap() }
    }

    /// Gives what the plugin writes.
    fn run(&self, kernel: &str, rounds: u32, options: &str) -> String {
        let mut command = rocjitsu();
        command
            .current_dir(&self.dir)
            .args(["launch", "cases.co", "--kernel", kernel])
            .args(options.split(' '));
        command.args("--grid 8 --block 128 out:data.npy:u32:4096 out:flags.npy:u32:256".split(' '));
        succeed(command.arg(format!("u32:{rounds}"))).stderr
    }

    /// Runs each case that the target has, and gives those with the wrong verdict.
    fn failures(&self, options: &str) -> Vec<String> {
        let elf = std::fs::read(self.dir.path().join("cases.co")).unwrap();
        let kernels = rj_code::CodeObject::parse(&elf).unwrap().kernels;
        assert!(kernels.len() > 20);
        let failure = |name: &str| {
            let (_, rest) = self.source.split_once(&format!("CASE({name}, \"")).unwrap();
            let (verdict, log) = (rest.split('"').next().unwrap(), self.run(name, 3, options));
            let holds = match verdict {
                "clean" | "harmless" => {
                    log.contains("No races detected") && log.contains("harmless:") == (verdict == "harmless")
                }
                part => log.contains(part) && log.contains("race(s) detected"),
            };
            (!holds).then(|| format!("{name} is not {verdict:?} with {options}:\n{log}"))
        };
        kernels.iter().filter_map(|kernel| failure(kernel.name)).collect()
    }
}

fn check(name: &str, targets: &[Target], options: &str) {
    let failures = |&target| {
        let failures = Cases::compile(name, target).failures(options).into_iter();
        failures.map(move |failure| format!("{target}: {failure}"))
    };
    let failures: Vec<_> = targets.iter().flat_map(failures).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// One for each way in which counters, atomics or fences work.
const TARGETS: [Target; 7] = {
    use Target::*;
    [Gfx90a, Gfx950, Gfx1010, Gfx1030, Gfx1100, Gfx1201, Gfx1250]
};

#[test]
fn waits_follow_each_targets_counters() {
    check("waits", &TARGETS, "--plugin race --threads 1");
}

#[test]
fn order_follows_each_targets_atomics_and_fences() {
    check("ordering", &TARGETS, "--plugin race --threads 1");
}

#[test]
fn verdicts_are_the_same_on_several_threads() {
    check("ordering", &[Target::Gfx1100, Target::Gfx950], "--plugin race --threads 4");
}

#[test]
fn thousands_of_barriers_change_neither_verdicts_nor_memory() {
    let cases = Cases::compile("ordering", Target::Gfx1201);
    for (kernel, rounds, is_racy) in [
        ("barriers", 5000, false),
        ("barriers_but_the_last", 5000, true),
        ("grid_barriers", 1000, false),
        ("grid_barriers_but_the_last", 1000, true),
        ("spin_lock", 1000, false),
    ] {
        let [few, many] = [10, rounds].map(|rounds| {
            let log = cases.run(kernel, rounds, "--plugin race:statistics=true --threads 1");
            assert_eq!(log.contains("race(s) detected"), is_racy, "{log}");
            log.lines().find(|line| line.contains("shadow:")).unwrap().to_owned()
        });
        assert_eq!(few, many, "{kernel}");
    }
}

#[test]
fn global_memory_can_be_left_out() {
    let cases = Cases::compile("ordering", Target::Gfx950);
    let log = cases.run("global_memory_and_no_barrier", 1, "--plugin race:global=false");
    assert!(log.contains("No races detected") && log.contains("not checked: global memory"), "{log}");
    assert!(cases.run("barriers_but_the_last", 3, "--plugin race:global=false").contains("type=LDS"));
}

#[test]
fn a_report_has_amds_lines() {
    let log = Cases::compile("waits", Target::Gfx950).run("the_later_load", 1, "--plugin race --threads 1");
    let without_address = |line: &str| match line.split_once("0x") {
        Some((before, rest)) => {
            format!("{before}PC{}", rest.trim_start_matches(|c: char| c.is_ascii_hexdigit()))
        }
        None => line.to_owned(),
    };
    let lines: Vec<_> = log.lines().map(without_address).collect();
    let expected = [
        "[rocjitsu] Kernel dispatch: \"the_later_load\" symbol=\"the_later_load\"",
        "RACE kernel=the_later_load symbol=the_later_load dispatch=1 type=VGPR access=read reg=21 wave=0 lane=0 \
         wg=0,0,0 conflict=unknown",
        "Race on VGPR v21 [workgroup (0, 0, 0), wave 0, lane 0]",
        "  ==>  PC  global_load_dword v21, v[2:3], off  ; <-- wave 0",
        "       PC  s_waitcnt vmcnt(1)",
        "  ==>  PC  v_mov_b32_e32 v29, v21  ; <-- wave 0 lane 0",
    ];
    assert_eq!(lines[..expected.len()], expected, "{log}");
    assert!(log.contains("  missing: a wait for the load: s_waitcnt vmcnt(0)\nEND_RACE\n"), "{log}");
    assert!(log.contains("  1 race(s) detected\n") && log.contains("  16 x register-race"), "{log}");
}
