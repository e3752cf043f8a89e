//! Puts the C headers beside the libraries, in the folder that `--print-lib-dir` names.

use std::path::Path;

fn main() -> std::io::Result<()> {
    let headers = Path::new("../../include");
    println!("cargo::rerun-if-changed={}", headers.display());
    // Cargo does not name that folder, but `OUT_DIR` lies in its `build`.
    let out = std::env::var_os("OUT_DIR").unwrap_or_default();
    let build = Path::new(&out).ancestors().find(|dir| dir.ends_with("build"));
    let Some(libraries) = build.and_then(Path::parent) else { return Ok(()) };
    for header in headers.read_dir()? {
        let header = header?;
        std::fs::copy(header.path(), libraries.join(header.file_name()))?;
    }
    Ok(())
}
