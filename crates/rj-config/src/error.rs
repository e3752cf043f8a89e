//! Why there is no config.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the config {}: {cause}\n  help: {help}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error, help: String },
    #[error(transparent)]
    Invalid(#[from] rj_files::Mistake),
    /// A profile's name or an environment variable that gives no config.
    #[error("{message}\n  help: {help}")]
    Unavailable { message: String, help: String },
}
