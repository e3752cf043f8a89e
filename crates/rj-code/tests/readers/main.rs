//! The readers, on files that clang makes and with LLVM's tools as judges.

mod bundles;
mod code_objects;

use std::fs;
use std::process::Command;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/readers/sample.hip");

fn stdout_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Compiles the sample, and returns whatever `flags` make of it.
fn compile(flags: &str, environment: &[(&str, &str)]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out");
    stdout_of(
        Command::new(concat!("clang-", env!("LLVM_MAJOR")))
            .args(
                "-nogpuinc -nogpulib -O2 -gline-tables-only -fuse-cuid=none --no-offload-new-driver"
                    .split(' '),
            )
            .args(flags.split(' '))
            .args([SAMPLE, "-o"])
            .arg(&output)
            .envs(environment.iter().copied()),
    );
    fs::read(output).unwrap()
}

fn code_object(target: &str) -> Vec<u8> {
    compile(&format!("--offload-device-only --no-gpu-bundle-output --offload-arch={target}"), &[])
}

const TWO_TARGETS: &str = "--offload-arch=gfx11-generic --offload-arch=gfx90a:xnack-";

fn plain_bundle() -> Vec<u8> {
    compile(&format!("--offload-device-only {TWO_TARGETS}"), &[])
}

fn zstd_bundle(version: &str) -> Vec<u8> {
    let flags = format!("--offload-device-only --offload-compress {TWO_TARGETS}");
    compile(&flags, &[("COMPRESSED_BUNDLE_FORMAT_VERSION", version)])
}

/// Version 1 with zlib, which today's clang no longer writes.
fn zlib_bundle(plain: &[u8]) -> Vec<u8> {
    let size = (plain.len() as u32).to_le_bytes();
    let mut bundle = [b"CCOB\x01\0\0\0", &size[..], &md5::compute(plain).0[..8]].concat();
    std::io::copy(&mut flate2::read::ZlibEncoder::new(plain, flate2::Compression::fast()), &mut bundle)
        .unwrap();
    bundle
}
