//! Why plugins cannot run.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Plugin(String),
    #[error("the sink {} cannot be written: {cause}\n  help: give `sinks` a `dir` that can", path.display())]
    Sink { path: PathBuf, cause: std::io::Error },
    #[error("the `file` sink has no folder\n  help: give `sinks` a `dir`, or set RJ_SINK_DIR")]
    NoSinkDir,
}

impl Error {
    /// Turns a problem into one of the plugin called `name`.
    pub(crate) fn of(name: &str) -> impl Fn(String) -> Self {
        move |problem| Self::Plugin(format!("plugin `{name}`: {problem}"))
    }
}
