//! Compiles HIP programs through a cache that is keyed by content.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{Rocm, root, stem, target_dir};

pub(crate) fn cache_dir() -> PathBuf {
    target_dir().join("hip-cache")
}

impl Rocm {
    /// Compiles `source` for all of `targets`, with line tables and with `corpus/` on the include path.
    /// Threads and processes that ask for the same program share one compilation.
    pub fn compile(&self, source: &Path, targets: &[&str], flags: &[&str]) -> Result<PathBuf> {
        let corpus = root().join("corpus");
        let mut hipcc = self.hipcc();
        hipcc.args(["-std=c++17", "-gline-tables-only", "-I"]).arg(&corpus).arg(source).args(flags);
        hipcc.args(targets.iter().map(|target| format!("--offload-arch={target}")));

        let mut key = DefaultHasher::new();
        format!("{hipcc:?}").hash(&mut key);
        // An upgrade of ROCm rewrites its compiler.
        fs::metadata(hipcc.get_program())?.modified()?.hash(&mut key);
        hash_with_includes(source, &corpus, &mut BTreeSet::new(), &mut key)?;
        if flags.contains(&"-march=native") {
            let processor = fs::read_to_string("/proc/cpuinfo")?;
            processor.lines().find(|line| line.starts_with("flags")).hash(&mut key);
        }

        let dir = cache_dir().join(format!("{:016x}", key.finish()));
        fs::create_dir_all(&dir)?;
        let lock = File::create(dir.join(".lock"))?;
        lock.lock()?;
        let program = dir.join(stem(source));
        if !program.exists() {
            let partial = dir.join(".partial");
            let output = hipcc.arg("-o").arg(&partial).output().context("cannot run hipcc")?;
            ensure!(
                output.status.success(),
                "{hipcc:?} failed:\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
            fs::rename(partial, &program)?;
        }
        Ok(program)
    }
}

/// Follows `#include "..."`, which by convention names the project's own files.
fn hash_with_includes(
    source: &Path,
    include_dir: &Path,
    seen: &mut BTreeSet<PathBuf>,
    key: &mut impl Hasher,
) -> Result<()> {
    let unreadable = || format!("cannot read {}", source.display());
    if !seen.insert(source.canonicalize().with_context(unreadable)?) {
        return Ok(());
    }
    let text = fs::read_to_string(source).with_context(unreadable)?;
    text.hash(key);
    for name in text.lines().filter_map(|line| line.trim().strip_prefix("#include \"")?.split('"').next()) {
        let candidates = [source.with_file_name("").join(name), include_dir.join(name)];
        if let Some(header) = candidates.iter().find(|path| path.is_file()) {
            hash_with_includes(header, include_dir, seen, key)?;
        }
    }
    Ok(())
}
