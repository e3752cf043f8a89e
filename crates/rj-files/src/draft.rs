//! Writes files so that a failure leaves the old contents, or no file at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A file that is written but not yet in place. Dropping it removes it. Errors name the file.
pub struct Draft {
    /// A device or a pipe has none, and is written directly.
    temporary: Option<TempPath>,
    destination: PathBuf,
}

impl Draft {
    pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Self> {
        let attempt = || {
            let (file, draft) = Self::create(path)?;
            let mut out = BufWriter::new(file);
            contents(&mut out)?;
            out.flush().map(|()| draft)
        };
        attempt().map_err(cannot_write(path))
    }

    /// Fails now if [`Draft::write`] would fail later for want of a folder or of permission.
    pub fn check(path: &Path) -> io::Result<()> {
        match fs::metadata(path) {
            Ok(special) if !special.is_file() && !special.is_dir() => Ok(()),
            _ => Self::create(path).map(drop).map_err(cannot_write(path)),
        }
    }

    fn create(path: &Path) -> io::Result<(File, Self)> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok((File::create(path)?, Self { temporary: None, destination: path.to_owned() }));
        }
        let destination = resolve(path)?;
        let mode = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
        let folder = destination.parent().ok_or(io::ErrorKind::InvalidInput)?;
        // The error would name the temporary file.
        let made =
            tempfile::Builder::new().permissions(mode).tempfile_in(folder).map_err(|error| error.kind())?;
        let (file, temporary) = made.into_parts();
        Ok((file, Self { temporary: Some(temporary), destination }))
    }

    pub fn commit(self) -> io::Result<()> {
        let Some(temporary) = self.temporary else { return Ok(()) };
        temporary.persist(&self.destination).map_err(|failure| cannot_write(&self.destination)(failure.error))
    }
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> io::Error {
    |cause| io::Error::new(cause.kind(), format!("cannot write {}: {cause}", path.display()))
}

/// Follows links, in the name of a file that need not exist.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(folder.canonicalize()?.join(name))
    })
}

pub fn is_same_file(first: &Path, second: &Path) -> bool {
    resolve(first).is_ok_and(|first| resolve(second).is_ok_and(|second| first == second))
}
