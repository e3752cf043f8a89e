//! Why a listing could not be made.

use rj_code::TargetId;

pub type Result<T> = std::result::Result<T, Error>;

/// The messages leave out the file's name, which the caller adds.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] rj_code::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it holds no AMD GPU machine code")]
    NoCode,
    #[error("it has no code for {wanted}, only for {}", list(found))]
    NoCodeFor { wanted: TargetId, found: Vec<TargetId> },
    #[error("it has no kernel or function called `{0}`; `rocjitsu inspect` lists the kernels")]
    NoSuchFunction(String),
    #[error("there is no decoder for {}", list(.0))]
    NoDecoder(Vec<TargetId>),
    #[error("it holds code for {}; choose one with --mcpu", list(.0))]
    SeveralTargets(Vec<TargetId>),
    #[error("it holds {count} code objects for {target}; choose one with --index 0 to {}", count - 1)]
    SeveralObjects { target: TargetId, count: usize },
    #[error("cannot run {program}: {cause}; install clang and lld, or name a ROCm folder with --rocm")]
    NoAssembler { program: String, cause: std::io::Error },
    #[error("the assembler refused the output:\n{0}")]
    Refused(String),
    #[error("the round trip changed {section}: {difference}")]
    Changed { section: String, difference: String },
}

pub(crate) fn list(targets: &[TargetId]) -> String {
    targets.iter().map(TargetId::to_string).collect::<Vec<_>>().join(", ")
}
