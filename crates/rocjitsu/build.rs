//! Gathers the folder that `--print-lib-dir` names: beside the libraries, and in a release build inside the commands.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Their packages are dependencies, so Cargo has linked them by the time that it compiles this crate.
const LIBRARIES: &[&str] = &[
    "librocjitsu.so",
    "librocjitsu_capi.so",
    "librocjitsu_dbi_hooks.so",
    "librocjitsu_hooks.so",
    "librocjitsu_plugin_logging.so",
    "librocjitsu_plugin_memcheck.so",
    "librocjitsu_plugin_race.so",
];

/// Folders of the checkout, and where their files go. In the build folder, the command has taken the name `rocjitsu`.
const FOLDERS: [(&str, &str); 4] =
    [("include", ""), ("include/rocjitsu", "include/rocjitsu"), ("schemas", ""), ("configs", "configs")];

const PKG_CONFIG: &str = concat!(
    "libdir=${pcfiledir}\n\n\
     Name: rocjitsu\n\
     Description: Simulates AMD GPUs, and reads and translates their code\n\
     Version: ",
    env!("CARGO_PKG_VERSION"),
    "\nCflags: -I${pcfiledir}/include\n\
     Libs: -L${libdir} -Wl,-rpath,${libdir} -lrocjitsu_capi\n"
);

/// Returns the names of the copies.
fn copy_files(build: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = vec![PathBuf::from("rocjitsu.pc")];
    fs::write(build.join(&names[0]), PKG_CONFIG)?;
    for (from, to) in FOLDERS {
        let from = Path::new("../..").join(from);
        println!("cargo::rerun-if-changed={}", from.display());
        fs::create_dir_all(build.join(to))?;
        for entry in from.read_dir()? {
            let entry = entry?;
            if entry.path().is_file() {
                let name = Path::new(to).join(entry.file_name());
                fs::copy(entry.path(), build.join(&name))?;
                names.push(name);
            }
        }
    }
    names.sort();
    Ok(names)
}

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    // Cargo does not name the build folder, but `OUT_DIR` lies in its `build`.
    let build = out.ancestors().find(|dir| dir.ends_with("build")).and_then(Path::parent);
    let build = build.ok_or_else(|| io::Error::other("OUT_DIR is not inside Cargo's `build` folder"))?;
    let copies = copy_files(build)?.into_iter().map(|name| (build.join(&name), name));
    let libraries = LIBRARIES.iter().map(|name| (build.join("deps").join(name), name.into()));
    println!("cargo::rustc-env=SHIPPED_LIBRARIES={}", LIBRARIES.join(" "));
    // With debug information the libraries take 200 MB, which would slow every link.
    let is_release = env::var_os("PROFILE").is_some_and(|profile| profile == "release");
    let rows = copies.chain(libraries).filter(|_| is_release);
    let rows: String = rows.map(|(path, name)| format!("({name:?}, include_bytes!({path:?})),\n")).collect();
    fs::write(out.join("embedded.rs"), format!("&[\n{rows}]"))
}
