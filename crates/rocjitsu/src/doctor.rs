//! `rocjitsu doctor`: says what this host has, and what to do about what it lacks.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstyle::AnsiColor;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rj_config::{Engine, handoff};
use rj_exec::VectorUnit;
use rj_isa::Target;
use rustix::process::{Resource, getrlimit};

use crate::launcher::{invocation, library, program};

/// What a failed check means.
#[derive(Clone, Copy, PartialEq)]
enum Severity {
    /// Something that most uses need.
    Warning,
    /// rocjitsu itself does not work.
    Error,
}

/// It gives what it found, or else the problem and its cure.
type Check = fn() -> Result<String>;

const CHECKS: [(&str, Severity, Check); 10] = [
    ("libraries", Severity::Error, libraries),
    ("plugins", Severity::Error, plugins),
    ("runtime folder", Severity::Error, runtime_folder),
    ("limits", Severity::Warning, limits),
    ("vector units", Severity::Warning, vector_units),
    ("engines", Severity::Warning, engines),
    ("simulator", Severity::Error, simulator),
    ("targets", Severity::Error, || Ok(Target::ALL.map(Target::name).join(" "))),
    ("ROCm runtime", Severity::Warning, hip_runtime),
    ("ROCm compiler", Severity::Warning, hip_compiler),
];

/// Where installations of ROCm keep their libraries, from `ROCM_PATH` or from the root.
const LIBRARY_FOLDERS: [&str; 4] = ["lib", "usr/lib/x86_64-linux-gnu", "usr/lib64", "usr/lib"];

pub fn run() -> Result<()> {
    let mut out = anstream::stdout();
    writeln!(out, "rocjitsu {}", env!("CARGO_PKG_VERSION"))?;
    let mut errors = Vec::new();
    for (subject, severity, check) in CHECKS {
        let (verdict, colour, text) = match (check(), severity) {
            (Ok(found), _) => ("ok", AnsiColor::Green, found),
            (Err(problem), Severity::Warning) => ("warning", AnsiColor::Yellow, format!("{problem:#}")),
            (Err(problem), Severity::Error) => {
                errors.push(subject);
                ("error", AnsiColor::Red, format!("{problem:#}"))
            }
        };
        let (style, text) = (colour.on_default().bold(), text.replace("\n  ", &format!("\n{:25}", "")));
        writeln!(out, "{style}{verdict:8}{style:#} {subject:15} {text}")?;
    }
    ensure!(errors.is_empty(), "this installation does not work: see {} above", errors.join(", "));
    Ok(())
}

fn libraries() -> Result<String> {
    Ok(library::folder()?.display().to_string())
}

fn plugins() -> Result<String> {
    let names = rj_plugin_host::plugin_names();
    ensure!(
        !names.is_empty(),
        "none is beside librocjitsu.so\n  help: build everything with `cargo build --release`"
    );
    Ok(names.join(" "))
}

fn runtime_folder() -> Result<String> {
    let path = invocation::runtime_path()?;
    let write = || -> io::Result<()> { tempfile::tempfile_in(invocation::runtime_dir()?)?.write_all(b"\n") };
    write().map_err(|error| {
        let cure = format!("set {} to a folder that only you can write to", handoff::RUNTIME_DIR);
        anyhow!("cannot write in {}: {error}\n  help: {cure}", path.display())
    })?;
    Ok(path.display().to_string())
}

fn limits() -> Result<String> {
    // Below these, a small program on the largest built-in device may fail.
    for (resource, option, subject, unit, enough) in [
        (Resource::As, 'v', "address space", 1024, 40 << 30),
        (Resource::Nofile, 'n', "open files", 1, 64),
        (Resource::Fsize, 'f', "file size", 1024, 1 << 20),
    ] {
        if let Some(limit) = getrlimit(resource).current.filter(|&limit| limit < enough) {
            let (limit, enough) = (limit / unit, enough / unit);
            bail!("`ulimit -{option}` limits {subject} to {limit}\n  help: raise it to {enough} or more");
        }
    }
    Ok("enough address space, open files and file size".into())
}

fn vector_units() -> Result<String> {
    ensure!(
        VectorUnit::best() != VectorUnit::Portable,
        "this processor has no AVX2, so kernels run several times slower\n  \
         help: in a virtual machine, pass the host's processor model through"
    );
    let units: Vec<_> = VectorUnit::available().iter().map(VectorUnit::to_string).collect();
    Ok(format!("{} (cores: {})", units.join(" "), std::thread::available_parallelism()?))
}

fn engines() -> Result<String> {
    let runs =
        |name: &&str| name.parse::<Engine>().is_ok_and(|engine| rj_gpu::check_engine(Some(engine)).is_ok());
    Ok(Engine::NAMES.iter().copied().filter(runs).collect::<Vec<_>>().join(" "))
}

fn simulator() -> Result<String> {
    crate::demo::check_simulator().map(|()| "a built-in kernel gives the right result".into())
}

fn rocm_path() -> PathBuf {
    env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map_or("/opt/rocm".into(), PathBuf::from)
}

fn hip_runtime() -> Result<String> {
    let rocm = rocm_path();
    let listed = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let usual =
        [&rocm, Path::new("/")].into_iter().flat_map(|root| LIBRARY_FOLDERS.map(|lib| root.join(lib)));
    let mut files =
        env::split_paths(&listed).chain(usual).flat_map(|folder| folder.read_dir()).flatten().flatten();
    // The name of the real file has the whole version.
    let found = files.find_map(|file| {
        file.file_name().to_str()?.starts_with("libamdhip64.so").then(|| file.path().canonicalize().ok())?
    });
    found.map(|library| library.display().to_string()).with_context(|| {
        format!(
            "libamdhip64.so is not in {}, on LD_LIBRARY_PATH or among the system's libraries\n  \
             help: install ROCm 7's HIP runtime, which needs no GPU or driver, or set ROCM_PATH to it\n  \
             note: `rocjitsu demo`, `launch`, `inspect` and `disasm` work without it",
            rocm.display()
        )
    })
}

fn hip_compiler() -> Result<String> {
    let rocm = rocm_path();
    let candidates = ["hipcc".into(), rocm.join("bin/hipcc"), rocm.join("hipcc")];
    let found = candidates.iter().find_map(|name: &PathBuf| program::find(name.as_os_str()).ok());
    found.map(|compiler| compiler.display().to_string()).with_context(|| {
        format!(
            "hipcc is not on PATH or in {}\n  \
             help: install ROCm's hipcc to build programs; those that are built already run without it",
            rocm.display()
        )
    })
}
