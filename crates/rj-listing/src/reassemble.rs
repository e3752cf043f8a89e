//! The clang command that turns [`Assembly`] back into a code object.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use rj_code::CodeObject;

use crate::{Assembly, Error, Result};

/// A clang. Nothing runs it but [`Assembler::verify`].
pub struct Assembler(PathBuf);

impl Assembler {
    /// The clang of a ROCm installation, or else the newest that `PATH` has.
    pub fn new(rocm: Option<&Path>) -> Self {
        let installed = |name: &&str| {
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .any(|folder| folder.join(name).is_file())
        };
        Self(match rocm {
            Some(rocm) => rocm.join("llvm/bin/clang"),
            None => {
                ["clang-23", "clang-22", "amdclang"].into_iter().find(installed).unwrap_or("clang").into()
            }
        })
    }

    fn arguments(assembly: &Assembly, source: &Path, output: &Path) -> [OsString; 9] {
        // A name that starts with a dash would be taken for an option.
        let file = |path: &Path| match path.as_os_str().as_encoded_bytes() {
            [b'-', ..] => Path::new(".").join(path).into(),
            _ => path.into(),
        };
        [
            "-x".into(),
            "assembler".into(),
            "-target".into(),
            "amdgcn-amd-amdhsa".into(),
            format!("-mcpu={}", assembly.target_id).into(),
            format!("-mcode-object-version={}", assembly.version).into(),
            file(source),
            "-o".into(),
            file(output),
        ]
    }

    /// The command, quoted for a shell.
    pub fn command_line(&self, assembly: &Assembly, source: &Path, output: &Path) -> String {
        let words = [self.0.clone().into()].into_iter().chain(Self::arguments(assembly, source, output));
        words.map(|word: OsString| quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }

    /// Assembles in a temporary folder, and compares the code and read-only data with `original`.
    pub fn verify(&self, assembly: &Assembly, original: &CodeObject) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (source, output) = (folder.path().join("verify.s"), folder.path().join("verify.co"));
        std::fs::write(&source, &assembly.text)?;
        let ran = Command::new(&self.0)
            .args(Self::arguments(assembly, &source, &output))
            .output()
            .map_err(|cause| Error::NoAssembler { program: self.0.display().to_string(), cause })?;
        if !ran.status.success() {
            let message = String::from_utf8_lossy(&ran.stderr);
            return Err(Error::Refused(message.lines().take(15).collect::<Vec<_>>().join("\n")));
        }
        let bytes = std::fs::read(output)?;
        let rebuilt = CodeObject::parse(&bytes)?;
        for section in
            original.sections.iter().filter(|section| section.is_executable || section.name == ".rodata")
        {
            let (old, new) =
                (section.bytes, rebuilt.section(section.name).map_or(&[][..], |section| section.bytes));
            let difference = match old.iter().zip(new).position(|(old, new)| old != new) {
                Some(offset) => {
                    format!("the first difference is at address {:#x}", section.address + offset as u64)
                }
                None if old.len() != new.len() => {
                    format!("it has {} bytes instead of {}", new.len(), old.len())
                }
                None => continue,
            };
            return Err(Error::Changed { section: section.name.to_owned(), difference });
        }
        Ok(())
    }
}

fn quote(word: &str) -> String {
    if word.chars().all(|c| c.is_alphanumeric() || "+,-./:=_".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
