//! `rocjitsu launch --checkpoint` and `rocjitsu restore`.

use std::process::Command;
use std::time::Duration;

use crate::Folder;

const SAVED: Option<i32> = Some(75);
const LAUNCH: &str = "rocjitsu launch long.co --grid 3 --block 128 out:o.npy:u32:384 out:n.npy:u32:1";

pub fn with_long_kernel(target: &str) -> Folder {
    let folder = Folder::new();
    folder.write("long.hip", include_str!("long.hip"));
    let flags =
        "-nogpuinc -nogpulib --offload-device-only --no-offload-new-driver --no-gpu-bundle-output -O2";
    folder.succeed(&format!("clang {flags} --offload-arch={target} long.hip -o long.co"));
    folder
}

/// What `churn` gives.
pub fn expected(groups: u32, rounds: u32) -> Vec<u32> {
    let group = |group: u32| {
        let (mut values, mut histories): (Vec<u32>, _) =
            ((128 * group..).take(128).collect(), [[0u32; 8]; 128]);
        for round in 0..rounds {
            let mix = |(history, &value): (&mut [u32; 8], &u32)| {
                let entry = &mut history[value as usize % 8];
                *entry = entry.wrapping_add(value.wrapping_mul(2_654_435_761) >> 7);
                *entry
            };
            let ring: Vec<u32> = histories.iter_mut().zip(&values).map(mix).collect();
            (0..128)
                .for_each(|lane| values[lane] = values[lane].wrapping_add(ring[(lane + 65) % 128] ^ round));
        }
        values
    };
    (0..groups).flat_map(group).collect()
}

#[test]
fn a_run_that_is_saved_again_and_again_ends_as_it_would_have() {
    for target in ["gfx90a", "gfx1201"] {
        let folder = with_long_kernel(target);
        let mut outcome = folder.run(&format!("{LAUNCH} u32:3 u32:4000 --checkpoint c --checkpoint-after 1"));
        std::fs::remove_file(folder.path("long.co")).unwrap();
        let mut saves = 0;
        while outcome.status.code() == SAVED {
            assert!(!folder.path("o.npy").exists() && saves < 200, "{outcome}");
            let (engine, threads) = (["interpreter", "jit"][saves % 2], 1 + saves % 3);
            let options = format!("--engine {engine} --threads {threads} --checkpoint-after {threads}");
            (outcome, saves) =
                (folder.run(&format!("rocjitsu restore c --checkpoint c {options}")), saves + 1);
        }
        assert!(outcome.status.success() && saves > 2, "{saves} saves: {outcome}");
        assert_eq!(folder.words("o.npy"), expected(3, 4000), "{target}");
    }
}

#[test]
fn a_signal_saves_a_run_that_would_never_end() {
    let folder = with_long_kernel("gfx950");
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocjitsu"));
    command
        .args(LAUNCH.split(' ').skip(1))
        .args(["u32:4", "u32:1", "--checkpoint", "c"])
        .current_dir(&folder.0);
    let running = rj_testkit::Running::start(&mut command, Duration::from_secs(300)).unwrap();
    let catches_sigint = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
        let mask = status.split("SigCgt:").nth(1).unwrap().split_whitespace().next().unwrap();
        u64::from_str_radix(mask, 16).unwrap() & 2 != 0
    };
    assert!((0..30_000).any(|_| (std::thread::sleep(Duration::from_millis(10)), catches_sigint()).1));
    running.interrupt().unwrap();
    assert_eq!(running.finish().unwrap().status.code(), SAVED);
    assert_eq!(folder.run("rocjitsu restore c --checkpoint d --checkpoint-after 2").status.code(), SAVED);
}

/// Saved by format version 1, from `churn` on gfx1201 after two steps. It must never be made again.
const FIRST_FORMAT: &[u8] = include_bytes!("../../../../compatibility/gpu-1.checkpoint");

#[test]
fn the_first_format_is_restored() {
    let folder = Folder::new();
    folder.write("c", FIRST_FORMAT);
    folder.succeed("rocjitsu restore c");
    assert_eq!(folder.words("o.npy"), expected(3, 2000));
}

#[test]
fn a_truncated_damaged_or_newer_checkpoint_is_refused() {
    let (folder, len) = (Folder::new(), FIRST_FORMAT.len());
    let changed =
        |at: usize| [&FIRST_FORMAT[..at], &[FIRST_FORMAT[at] ^ 2], &FIRST_FORMAT[at + 1..]].concat();
    let truncated = [0, 10, 22, 30, len / 2, len - 100, len - 1].map(|len| FIRST_FORMAT[..len].to_vec());
    for bytes in truncated.into_iter().chain([changed(len / 2), changed(len - 6)]) {
        folder.write("c", bytes);
        folder.refuse("rocjitsu restore c", "c: the checkpoint is truncated or damaged");
    }
    folder.write("c", changed(20));
    folder.refuse("rocjitsu restore c", "has format version 3, and this rocjitsu reads up to version 1");
    folder.refuse("rocjitsu restore /bin/sh", "it is not a checkpoint");
    folder.refuse("rocjitsu restore /dev/zero", "it is not a checkpoint");
    folder.refuse("rocjitsu restore absent", "absent: No such file");
}

#[test]
fn what_a_checkpoint_cannot_hold_is_refused_at_the_start() {
    let folder = with_long_kernel("gfx950");
    for (options, cause) in [
        ("c --seed 1", "a run with a seed cannot be saved"),
        ("c --strict", "a run with strict mode cannot be saved"),
        ("c --supercollider", "a run with instrumentation cannot be saved"),
        ("o.npy", "two results would be saved to o.npy"),
        ("no/c", "cannot write no/c"),
    ] {
        folder.refuse(&format!("{LAUNCH} u32:3 u32:1 --checkpoint {options}"), cause);
    }
}
