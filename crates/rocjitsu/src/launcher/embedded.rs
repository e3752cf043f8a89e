//! Unpacks the libraries, headers and configs that a release build carries, since installers deliver only commands.

use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use object::Object;
use object::read::elf::ElfFile64;
use rj_config::handoff;
use rustix::fs::StatVfsMountFlags;

use super::invocation;

type Files<'a> = &'a [(&'a str, &'a [u8])];

#[cfg(not(any(clippy, doc)))]
static FILES: Files = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
/// Cargo links no library for these tools.
#[cfg(any(clippy, doc))]
static FILES: Files = &[];

pub fn is_present() -> bool {
    !FILES.is_empty()
}

/// Returns the folder, which is in the user's cache, or if that will not do in the runtime folder.
pub fn unpack() -> Result<PathBuf> {
    let mut problems = String::new();
    for place in rj_guest::cache_home().into_iter().chain(invocation::runtime_path()) {
        match unpack_in(&place, FILES) {
            Ok(folder) => return Ok(folder),
            Err(error) => problems += &format!("\n  in {}: {error}", place.display()),
        }
    }
    bail!(
        "cannot unpack the libraries{problems}\n  \
         help: set XDG_CACHE_HOME to a folder with {} MB free, that only you can write to",
        FILES.iter().map(|(_, bytes)| bytes.len()).sum::<usize>().div_ceil(1_000_000)
    )
}

/// Each build has its own folder, as a running program may have another's libraries mapped.
fn folder_name(files: Files) -> String {
    let mut hasher = DefaultHasher::new();
    for &(name, bytes) in files {
        // The linker has hashed a library already, and reading them all would slow every launch.
        let library = ElfFile64::<object::Endianness>::parse(bytes).ok();
        (name, library.and_then(|library| library.build_id().ok()?).unwrap_or(bytes)).hash(&mut hasher);
    }
    format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish())
}

/// Writes the files that are missing. Each appears whole, so processes that race need no lock.
fn unpack_in(place: &Path, files: Files) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(place)?;
    if !handoff::is_private(place) {
        return Err(io::Error::other("another user can change that folder"));
    }
    if rustix::fs::statvfs(place)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    let folder = place.join(folder_name(files));
    for (name, bytes) in files {
        let path = folder.join(name);
        if !path.metadata().is_ok_and(|existing| existing.len() == bytes.len() as u64) {
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            let mut draft =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(&folder)?;
            draft.as_file_mut().write_all(bytes)?;
            draft.as_file().sync_all()?;
            draft.persist(path)?;
        }
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    const SAMPLE: Files = &[("library.so", b"code"), ("include/header.h", b"text")];

    #[test]
    fn only_what_is_missing_or_cut_short_is_written() {
        let place = tempfile::tempdir().unwrap();
        let folder = unpack_in(place.path(), SAMPLE).unwrap();
        let inode = || folder.join("library.so").metadata().unwrap().ino();
        let before = inode();
        for damage in [|path: &Path| fs::remove_file(path), |path: &Path| fs::write(path, "t")] {
            damage(&folder.join("include/header.h")).unwrap();
            assert_eq!(unpack_in(place.path(), SAMPLE).unwrap(), folder);
            assert_eq!(fs::read(folder.join("include/header.h")).unwrap(), b"text");
            assert_eq!(inode(), before);
        }
    }

    #[test]
    fn first_runs_may_race() {
        let place = tempfile::tempdir().unwrap();
        let read = || fs::read(unpack_in(place.path(), SAMPLE).unwrap().join("library.so")).unwrap();
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(read(), b"code"))));
        assert_eq!(place.path().join(folder_name(SAMPLE)).read_dir().unwrap().count(), 2);
    }

    #[test]
    fn another_build_gets_another_folder() {
        let [first, second] = ["/bin/sh", "/bin/ls"].map(|path| fs::read(path).unwrap());
        assert_ne!(folder_name(&[("library.so", &first)]), folder_name(&[("library.so", &second)]));
        assert_ne!(folder_name(&[("header.h", b"old")]), folder_name(&[("header.h", b"new")]));
    }

    #[test]
    fn a_folder_that_others_can_change_is_refused() {
        let place = tempfile::tempdir().unwrap();
        fs::set_permissions(&place, Permissions::from_mode(0o777)).unwrap();
        assert!(unpack_in(place.path(), SAMPLE).unwrap_err().to_string().contains("another user"));
    }
}
