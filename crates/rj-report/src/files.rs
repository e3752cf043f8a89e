//! Files that several checkers and processes add to.

use std::fs::File;
use std::io::{self, Read, Write};

use rj_plugin::Error;

pub struct Output {
    path: String,
    file: File,
}

impl Output {
    /// Gives `None` for an empty path. `start` replaces what the file holds.
    pub fn open(path: &str, start: Option<&str>) -> Result<Option<Self>, Error> {
        let open = || {
            let mut file = File::options().read(true).append(true).create(true).open(path)?;
            if let Some(start) = start.filter(|_| is_regular(&file)) {
                file.set_len(0)?;
                file.write_all(start.as_bytes())?;
            }
            Ok(Self { path: path.to_owned(), file })
        };
        let output = (!path.is_empty()).then(open).transpose();
        Ok(output.map_err(|error: io::Error| format!("cannot write {path}: {error}"))?)
    }

    pub fn append(&self, text: &str) {
        self.check((&self.file).write_all(text.as_bytes()));
    }

    /// Replaces the text with what `change` makes of it, while other processes wait.
    pub fn update(&self, change: impl FnOnce(&str) -> String) {
        if !is_regular(&self.file) {
            return self.append(&change(""));
        }
        let update = || {
            // Opened anew, because a forked process would share the lock.
            let (mut file, mut text) =
                (File::options().read(true).append(true).open(self.own_path())?, String::new());
            file.lock()?;
            file.read_to_string(&mut text)?;
            rj_files::rewrite(&file, &change(&text))
        };
        self.check(update());
    }

    /// It still leads here after the program has changed its folder.
    fn own_path(&self) -> String {
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.file))
    }

    fn check(&self, result: io::Result<()>) {
        if let Err(error) = result {
            let _ = writeln!(io::stderr(), "rocjitsu: cannot write {}: {error}", self.path);
        }
    }
}

fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file())
}
