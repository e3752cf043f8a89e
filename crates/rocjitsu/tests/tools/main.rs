//! `inspect`, `disasm`, `launch`, `instrument`, `co2asm`, `rj_waitcheck` and `rj_dbt_translate`, run as a user runs them.

mod broker;
mod c_api;
mod checkpoints;
mod co2asm;
mod crowded;
mod disasm;
mod inspect;
mod instrument;
mod launch;
mod riscv;
mod translate;
mod waitcheck;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rj_launch::Array;
use rj_testkit::Outcome;

/// A temporary folder in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Starts with `kernels.hip` compiled to `k.co`.
    fn with_kernels(target: &str, flags: &str) -> Self {
        let folder = Self::new();
        folder.compile(&format!("--offload-arch={target} --no-gpu-bundle-output -o k.co {flags}"));
        folder
    }

    fn compile(&self, flags: &str) {
        self.write("kernels.hip", include_str!("kernels.hip"));
        let common =
            "-nogpuinc -nogpulib --offload-device-only --no-offload-new-driver -O2 -gline-tables-only";
        self.succeed(&format!("clang {common} kernels.hip {flags}"));
    }

    fn assemble(&self, target: &str, source: &str) {
        self.write("hand.s", source);
        self.succeed(&format!("clang -x assembler -target amdgcn-amd-amdhsa -mcpu={target} hand.s -o k.co"));
    }

    /// Runs a command whose words hold no spaces.
    fn run(&self, line: &str) -> Outcome {
        let mut words = line.split_whitespace();
        let name = words.next().unwrap();
        let program = match name {
            "rocjitsu" => env!("CARGO_BIN_EXE_rocjitsu"),
            "co2asm" => env!("CARGO_BIN_EXE_co2asm"),
            "rj_waitcheck" => env!("CARGO_BIN_EXE_rj_waitcheck"),
            "rj_dbt_translate" => env!("CARGO_BIN_EXE_rj_dbt_translate"),
            "clang" | "llvm-mc" | "llvm-nm" | "llvm-objcopy" | "llvm-objdump" => {
                &format!("{name}-{}", env!("LLVM_MAJOR"))
            }
            other => other,
        };
        let mut command = Command::new(program);
        rj_testkit::run(command.args(words).current_dir(&self.0), Duration::from_secs(300)).unwrap()
    }

    /// Returns the standard output.
    fn succeed(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert!(outcome.status.success(), "{outcome}");
        outcome.stdout
    }

    /// Checks that a command fails with `cause` in its message, and that it prints and changes nothing.
    fn refuse(&self, line: &str, cause: &str) {
        self.refuse_with(1, line, cause);
    }

    fn refuse_with(&self, status: i32, line: &str, cause: &str) {
        let before = self.contents();
        let outcome = self.run(line);
        assert!(outcome.status.code() == Some(status) && outcome.stdout.is_empty(), "{outcome}");
        assert!(outcome.stderr.contains(cause), "expected {cause:?}: {outcome}");
        assert!(self.contents() == before, "files changed: {outcome}");
    }

    fn contents(&self) -> BTreeSet<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn words(&self, name: &str) -> Vec<u32> {
        let array = Array::read(&self.path(name)).unwrap();
        array.data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    /// Runs the `addresses` kernel of a code object and checks its result.
    fn check_addresses(&self, file: &str) {
        self.succeed(&format!("rocjitsu launch {file} --kernel addresses --block 8 out:a.npy:u32:8 u32:3"));
        assert_eq!(
            self.words("a.npy"),
            [2, 3, 5, 7, 11, 13, 17, 19].map(|prime: u32| 27 * prime.pow(4) + 1000)
        );
    }
}

#[test]
fn every_command_names_what_is_wrong_with_a_file() {
    let folder = Folder::with_kernels("gfx950", "");
    folder.compile("--offload-arch=gfx950 --offload-compress -o k.bundle");
    let (object, bundle) = (folder.read("k.co"), folder.read("k.bundle"));
    folder.write("short.co", &object[..object.len() / 2]);
    folder.write("second-short", [&bundle, &bundle[..bundle.len() / 2]].concat());
    folder.write("huge", [&bundle[..16], &u64::MAX.to_le_bytes(), &bundle[24..]].concat());
    for command in ["rocjitsu inspect", "rocjitsu disasm", "rocjitsu launch --block 1", "co2asm"] {
        for (file, cause) in [
            ("absent", "cannot read absent: No such file"),
            (".", "not a regular file"),
            ("/dev/zero", "not a regular file"),
            ("kernels.hip", "kernels.hip: not a code object"),
            ("/bin/sh", "no AMD GPU machine code"),
            ("short.co", "truncated or corrupt ELF"),
            ("second-short", "truncated or corrupt offload bundle"),
            ("huge", "claims 18446744073709551615 bytes"),
        ] {
            folder.refuse(&format!("{command} {file}"), cause);
        }
    }
}
