//! The files of profiles, to which every process of a launch adds its own.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Profile, html, json, text};

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: io::Error,
}

/// Runs `edit` on a file that is open for appending, while other processes wait.
pub(crate) fn locked(path: &Path, edit: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), FileError> {
    let attempt = || {
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        file.lock()?;
        let outcome = edit(&mut file);
        // A child that was forked meanwhile has the file too, and would keep it locked.
        file.unlock().and(outcome)
    };
    attempt().map_err(|cause| FileError { path: path.to_owned(), cause })
}

#[derive(Clone, Copy)]
enum Format {
    Stderr,
    Text,
    Json,
    Html,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().and_then(|end| end.to_str()).map(str::to_ascii_lowercase).as_deref() {
            Some("json") => Self::Json,
            Some("html" | "htm") => Self::Html,
            _ if path == Path::new("-") => Self::Stderr,
            _ => Self::Text,
        }
    }
}

/// Leaves a file that says that no kernel has run. Its name gives its format, and `-` is the standard error.
pub fn begin_profile(path: &Path) -> Result<(), FileError> {
    let start = match Format::of(path) {
        Format::Stderr => return Ok(()),
        Format::Text => String::new(),
        Format::Json => format!("{}\n", json::empty()),
        Format::Html => html::head(),
    };
    locked(path, |file| file.set_len(0).and_then(|()| file.write_all(start.as_bytes())))
}

impl Profile {
    /// Adds it to a file, the slowest kernel first.
    pub fn add_to(&mut self, path: &Path) -> Result<(), FileError> {
        self.kernels.sort_by_key(|kernel| Reverse(kernel.cycles()));
        let render = |write: fn(&mut String, &Self) -> std::fmt::Result| {
            let mut out = String::new();
            write(&mut out, self).expect("a string takes any text");
            out
        };
        match Format::of(path) {
            Format::Stderr => io::stderr()
                .write_all(render(text::write).as_bytes())
                .map_err(|cause| FileError { path: "the standard error".into(), cause }),
            Format::Text => locked(path, |file| file.write_all(render(text::write).as_bytes())),
            Format::Html => locked(path, |file| {
                let head = if file.metadata()?.len() == 0 { html::head() } else { String::new() };
                file.write_all((head + &render(html::write)).as_bytes())
            }),
            Format::Json => locked(path, |file| {
                let mut before = String::new();
                file.read_to_string(&mut before)?;
                let mut all: Value =
                    if before.is_empty() { json::empty() } else { serde_json::from_str(&before)? };
                let processes = all.get_mut("processes").and_then(Value::as_array_mut);
                processes.ok_or_else(|| io::Error::other("it is not a profile"))?.push(json::process(self));
                rj_files::rewrite(file, &format!("{all}\n"))
            }),
        }
    }
}
