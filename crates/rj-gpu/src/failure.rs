//! Why work on the GPU stopped.

use rj_exec::{Fault, FaultKind, LaunchError};

use crate::BadAccess;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Wave(#[from] Box<Fault>),
    #[error("cannot launch: {0}")]
    Launch(#[from] LaunchError),
    /// By a queue or a copy.
    #[error(transparent)]
    Access(#[from] BadAccess),
    #[error("the program freed or protected its memory at {address:#x} while the GPU was using it")]
    HostMemoryLost { address: u64 },
    #[error("malformed packet: {0}")]
    MalformedPacket(String),
    #[error("the simulator does not implement {0}")]
    UnsupportedPacket(String),
    #[error("a bug in the simulator: {0}")]
    Internal(String),
}

impl Cause {
    pub fn fault_kind(&self) -> Option<&FaultKind> {
        match self {
            Self::Wave(fault) => Some(&fault.kind),
            Self::Access(BadAccess(kind)) => Some(kind),
            _ => None,
        }
    }

    /// The address, if hardware would report a page fault.
    pub fn page_fault(&self) -> Option<u64> {
        use FaultKind::{NotExecutable, ReadOnly, Unmapped};
        use LaunchError::{UnmappedArguments, UnmappedDescriptor};
        match (self, self.fault_kind()) {
            (_, Some(Unmapped { address, .. } | ReadOnly { address, .. } | NotExecutable { address }))
            | (Self::Launch(UnmappedDescriptor(address) | UnmappedArguments(address)), _)
            | (Self::HostMemoryLost { address }, _) => Some(*address),
            _ => None,
        }
    }

    /// Runs `work`, turning a panic into a failure of that work alone.
    pub(crate) fn catching<T>(work: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text =
                panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
            Err(Self::Internal(text.unwrap_or("a panic").to_owned()))
        })
    }
}

/// A [`Cause`] with its report, which is what `Display` prints: the cause on one line, then indented details.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{report}")]
pub struct Failure {
    pub cause: Cause,
    pub report: String,
}
