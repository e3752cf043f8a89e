//! The inputs that mutants start from. They are the project's own, so failing to make one is a bug, and panics.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use rj_testkit::root;

/// One of each family. The first has debug information.
const TARGETS: [&str; 6] = ["gfx950", "gfx908", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];
const DEVICE_CODE: &str = "kernels.hip -nogpuinc -nogpulib --no-offload-new-driver -fuse-cuid=none -O2";

/// The files at these paths from the top of the repository, and those in such folders.
pub fn files(paths: &[&str]) -> Vec<Vec<u8>> {
    let mut files = Vec::new();
    for path in paths.iter().map(|path| root().join(path)) {
        match path.read_dir() {
            Ok(entries) => files.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.push(path),
        }
    }
    files.sort();
    files.iter().map(|path| fs::read(path).unwrap()).collect()
}

fn compile(flags: &str) -> Vec<u8> {
    let (folder, mut clang) =
        (tempfile::tempdir().unwrap(), Command::new(concat!("clang-", env!("LLVM_MAJOR"))));
    clang.args(flags.split_whitespace()).arg("-o").arg(folder.path().join("out"));
    let output = clang.current_dir(root().join("crates/rj-fuzz/seeds")).output().expect("clang");
    assert!(output.status.success(), "{clang:?}: {}", String::from_utf8_lossy(&output.stderr));
    fs::read(folder.path().join("out")).unwrap()
}

pub fn code_objects() -> Vec<Vec<u8>> {
    static ALL: LazyLock<[Vec<u8>; TARGETS.len()]> = LazyLock::new(|| {
        TARGETS.map(|target| {
            let debug = if target == TARGETS[0] { "-g -fdebug-compilation-dir=." } else { "" };
            compile(&format!(
                "{DEVICE_CODE} --offload-device-only --no-gpu-bundle-output --offload-arch={target} {debug}"
            ))
        })
    });
    ALL.to_vec()
}

/// A plain bundle, a compressed one, and an object file that holds one.
pub fn bundles() -> Vec<Vec<u8>> {
    let forms = ["--offload-device-only", "--offload-device-only --offload-compress", "-c"];
    forms
        .map(|form| {
            compile(&format!(
                "{DEVICE_CODE} --offload-arch=gfx90a:xnack- --offload-arch=gfx11-generic {form}"
            ))
        })
        .into()
}

pub fn hart_program() -> Vec<u8> {
    compile(
        "hart.s --target=riscv64-linux-gnu -march=rv64im -mabi=lp64 -nostdlib -static -fuse-ld=lld -mno-relax",
    )
}
