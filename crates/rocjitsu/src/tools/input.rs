//! The file that a command reads, with the options that narrow it down.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rj_code::{MappedFile, TargetId};
use rj_listing::Selection;

#[derive(clap::Args)]
pub(super) struct Input {
    /// A code object, an offload bundle, an executable or a shared library
    pub file: PathBuf,
    /// Only the code that runs on this target, such as gfx950 or gfx90a:xnack-
    #[arg(long, value_parser = target_id)]
    target: Option<TargetId>,
    /// Only this kernel, by its symbol or its C++ name
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
}

impl Input {
    pub fn selection(&self) -> Selection {
        Selection { target: self.target.clone(), function: self.kernel.clone() }
    }

    pub fn name(&self) -> String {
        self.file.display().to_string()
    }
}

pub(super) fn open(path: &Path) -> Result<MappedFile> {
    MappedFile::open(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Parses an option's value. Unlike a file's target, it must not lose a misspelt feature.
pub(super) fn target_id(text: &str) -> Result<TargetId, &'static str> {
    let id = TargetId::parse(&text.to_lowercase());
    let is_whole = id.to_string().matches(':').count() == text.matches(':').count();
    let expected = "expected a processor and its features, such as gfx950 or gfx90a:sramecc+:xnack-";
    (is_whole && id.processor.starts_with("gfx")).then_some(id).ok_or(expected)
}
