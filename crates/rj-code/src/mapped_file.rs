//! A file's bytes, read only where they are touched.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::ops::Deref;
use std::path::Path;

/// A read-only mapping. GPU libraries reach gigabytes, of which most commands need a few pages.
pub struct MappedFile(memmap2::Mmap);

impl MappedFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Asked before opening, which would block on a pipe.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        // SAFETY: we never write to the file. Like a linker, we rely on nobody else doing so meanwhile.
        unsafe { memmap2::Mmap::map(&File::open(path)?) }.map(Self)
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}
