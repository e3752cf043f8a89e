//! Where a plugin's text goes.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Mutex;

use rj_config::{Plugins, Sink};

use crate::{Error, lock};

/// Nothing is buffered, so a crash loses nothing.
#[derive(Default)]
pub struct Sinks(Vec<Destination>);

enum Destination {
    Stderr,
    Stdout,
    File(File),
}

/// Keeps pieces whole when threads or plugins share a stream.
static WRITING: Mutex<()> = Mutex::new(());

fn open(dir: &Path, path: &Path, fresh: bool) -> io::Result<File> {
    match std::fs::create_dir(dir) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ if fresh => drop(File::create(path)?),
        _ => {}
    }
    File::options().append(true).create(true).open(path)
}

impl Sinks {
    /// A file is emptied if `fresh`, and otherwise added to, as each of a program's processes does.
    pub fn open(settings: &Plugins, name: &str, fresh: bool) -> Result<Self, Error> {
        let mut kinds = settings.sinks.clone();
        kinds.sort();
        kinds.dedup();
        let destination = |kind| match kind {
            Sink::Stderr => Ok(Destination::Stderr),
            Sink::Stdout => Ok(Destination::Stdout),
            Sink::File => {
                let dir = settings.sink_dir.as_ref().ok_or(Error::NoSinkDir)?;
                let path = dir.join(format!("{name}.log"));
                open(dir, &path, fresh).map(Destination::File).map_err(|cause| Error::Sink { path, cause })
            }
        };
        kinds.into_iter().map(destination).collect::<Result<_, _>>().map(Self)
    }

    pub fn write(&self, text: &[u8]) {
        let _alone = lock(&WRITING);
        for destination in &self.0 {
            let _ = match destination {
                Destination::Stderr => io::stderr().write_all(text),
                // Past Rust's buffer, which nothing flushes in a C program.
                Destination::Stdout => {
                    io::stdout().as_fd().try_clone_to_owned().and_then(|out| File::from(out).write_all(text))
                }
                // A full disk must not hide a finding.
                Destination::File(file) => (&*file).write_all(text).or_else(|error| {
                    writeln!(io::stderr(), "rocjitsu: cannot write to a sink: {error}")?;
                    io::stderr().write_all(text)
                }),
            };
        }
    }
}
