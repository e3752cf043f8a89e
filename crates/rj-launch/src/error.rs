//! Why a kernel could not be run.

use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] rj_code::Error),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    /// The command line, or the caller, asks for something that cannot be.
    #[error("{0}")]
    Usage(String),
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(u64),
    #[error(transparent)]
    Access(#[from] rj_gpu::BadAccess),
    /// The kernel started, or was about to, and failed.
    #[error(transparent)]
    Failed(#[from] Box<rj_gpu::Failure>),
}

/// Returns an [`Error::Usage`].
macro_rules! refuse {
    ($($format:tt)*) => { return Err($crate::Error::Usage(format!($($format)*))) };
}
pub(crate) use refuse;
