//! A copy of RCCL whose bundle holds one target, uncompressed. Every process would otherwise inflate 1.2 GB.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rj_code::MappedFile;
use rj_testkit::{Rocm, target_dir};

use super::TARGET;
use crate::tools::execute;

pub fn trim(rocm: &Rocm) -> Result<PathBuf> {
    /// Of the same length as the original's, so that the loader takes this copy and not that.
    const NAME: &str = "librccl.so.0";
    const CODE_OFFSET: u64 = 4096;
    let source = rocm.dir().join("lib/librccl.so");
    let path = target_dir().join("conformance/rccl").join(source.metadata()?.len().to_string()).join(NAME);
    if path.exists() {
        return Ok(path);
    }
    let original = MappedFile::open(&source)?;
    let find = |text: &[u8]| {
        original.windows(text.len()).position(|bytes| bytes == text).context("RCCL has changed its form")
    };
    let (name, bundle) = (find(b"librccl.so.1\0")? as u64, find(b"CCOB\x03\0")?);
    let room = u64::from_le_bytes(original[bundle + 8..bundle + 16].try_into()?);
    let id = format!("hipv4-amdgcn-amd-amdhsa--{TARGET}");
    fs::create_dir_all(path.with_file_name(""))?;
    let code = unbundle(&original[bundle..][..room as usize], &id, &path)?;
    ensure!(CODE_OFFSET + code.len() as u64 <= room, "one target's code is larger than RCCL's whole bundle");
    let numbers = [1, CODE_OFFSET, code.len() as u64, id.len() as u64].map(u64::to_le_bytes);
    let table = [b"__CLANG_OFFLOAD_BUNDLE__", numbers.as_flattened(), id.as_bytes()].concat();

    let draft = path.with_extension("partial");
    let (file, start) = (File::create(&draft)?, bundle as u64);
    let rest = &original[bundle + room as usize..];
    for (bytes, at) in [
        (&original[..bundle], 0),
        (NAME.as_bytes(), name),
        (&table, start),
        (&code, start + CODE_OFFSET),
        (rest, start + room),
    ] {
        file.write_all_at(bytes, at)?;
    }
    fs::rename(draft, &path)?;
    Ok(path)
}

/// LLVM's tool does it, as xtask is not optimised.
fn unbundle(bundle: &[u8], id: &str, beside: &Path) -> Result<Vec<u8>> {
    let [input, output] = ["bundle", "co"].map(|kind| beside.with_extension(kind));
    fs::write(&input, bundle)?;
    let mut bundler = Command::new(concat!("clang-offload-bundler-", env!("LLVM_MAJOR")));
    bundler.args(["--unbundle", "--type=o", "--targets", id]);
    execute(bundler.arg("--input").arg(&input).arg("--output").arg(&output))?;
    let code = fs::read(&output)?;
    [input, output].iter().try_for_each(fs::remove_file)?;
    Ok(code)
}
