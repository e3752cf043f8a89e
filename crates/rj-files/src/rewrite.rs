//! Replaces the text of a file that other processes have open, which a rename would take away from them.

use std::fs::File;
use std::io::{self, Read, Write};

/// `file` is locked, and open for appending. It takes the extra room first, so that a full disk leaves the old text.
pub fn rewrite(mut file: &File, text: &str) -> io::Result<()> {
    let old = file.metadata()?.len();
    let mut growth = io::repeat(b' ').take((text.len() as u64).saturating_sub(old));
    io::copy(&mut growth, &mut file).inspect_err(|_| _ = file.set_len(old))?;
    file.set_len(0)?;
    file.write_all(text.as_bytes())
}
