//! Finds a config file, or the built-in one that stands in for it.

use std::fs::File;
use std::io;
use std::path::Path;

use rj_files::{Text, suggest};

use crate::{Config, ConfigError, builtin, flatbuffer, reader};

pub(crate) fn load(path: &Path) -> Result<Config, ConfigError> {
    load_as(path, path, path.parent())
}

/// Reads the `simulator_config` of a file in `folder`.
pub(crate) fn load_host(folder: &Path, path: &Path) -> Result<Config, ConfigError> {
    load_as(&folder.join(path), path, None)
}

/// `given` is the path as its user wrote it.
fn load_as(path: &Path, given: &Path, folder: Option<&Path>) -> Result<Config, ConfigError> {
    let cause = match read(path) {
        Ok(text) => return reader::parse_in(folder, &text),
        Err(cause) => cause,
    };
    let mut help = "give the path of a JSON file, or use --target to run without one".to_owned();
    if cause.kind() == io::ErrorKind::NotFound
        && let Some(name) = shipped_name(given)
    {
        if let Some(config) = builtin::named(name) {
            return config;
        }
        help = format!("check the path; for a built-in config, {}", suggest(name, &builtin::shipped_names()));
    }
    Err(ConfigError::Unreadable { path: path.to_owned(), cause, help })
}

/// A mistyped path to the user's own file must not quietly become a built-in one, so few paths qualify.
fn shipped_name(path: &Path) -> Option<&str> {
    let text = path.to_str()?;
    let text = text.strip_prefix("./").unwrap_or(text);
    let name = text.strip_prefix("configs/").unwrap_or(text);
    (!name.contains('/')).then(|| name.strip_suffix(".json").unwrap_or(name))
}

/// The text of a config, or for a FlatBuffer the JSON that says the same.
pub(crate) fn read(path: &Path) -> io::Result<Text> {
    let mut bytes = rj_files::read_bounded(File::open(path)?)?;
    if flatbuffer::is_config(&bytes) {
        bytes = flatbuffer::to_json(&bytes).map_err(io::Error::other)?.into();
    }
    Ok(Text::new(path.display(), bytes))
}
