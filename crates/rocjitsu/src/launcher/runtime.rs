//! Checks that the ROCm runtime which a program was linked against is installed.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

const RUNTIME_LIBRARIES: [&str; 4] = ["libamdhip64.", "libhsa-runtime64.", "libhiprtc.", "libamd_comgr."];

/// Whatever cannot be examined passes: the program's own loader has the last word.
pub fn require(program: &Path) -> Result<()> {
    let Some(loader) = loader_of(program) else { return Ok(()) };
    let shown = program.display();
    if !loader.exists() {
        bail!(
            "cannot run {shown}: its loader {} is missing\n  \
             help: if it was built with an unpacked ROCm, put that folder back or rebuild the program",
            loader.display()
        );
    }
    if let Some(library) = missing_libraries(&loader, program)
        .iter()
        .find(|library| RUNTIME_LIBRARIES.iter().any(|prefix| library.starts_with(prefix)))
    {
        bail!(
            "{shown} needs ROCm's {library}, which was not found\n  \
             help: install ROCm's HIP runtime (it needs no GPU or driver), or add its lib folder to \
             LD_LIBRARY_PATH"
        );
    }
    Ok(())
}

fn loader_of(program: &Path) -> Option<PathBuf> {
    let file = &ReadCache::new(File::open(program).ok()?);
    let header = FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, file).ok()?;
    let loader = segments.iter().find_map(|segment| segment.interpreter(endian, file).ok()?)?;
    Some(OsStr::from_bytes(loader).into())
}

/// Asks glibc's loader, as `ldd` does; it then lists the libraries and does not run the program.
fn missing_libraries(loader: &Path, program: &Path) -> Vec<String> {
    if !loader.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-linux")) {
        return Vec::new();
    }
    // `$ORIGIN` is the folder of the real file, not of a link to it.
    let Ok(program) = program.canonicalize() else { return Vec::new() };
    let mut trace = Command::new(loader);
    trace.arg(program).env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null());
    let Ok(output) = trace.output() else { return Vec::new() };
    let listing = String::from_utf8_lossy(&output.stdout);
    listing.lines().filter_map(|line| Some(line.trim().strip_suffix(" => not found")?.to_owned())).collect()
}
