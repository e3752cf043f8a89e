//! Why a dispatch could not start, or could not finish.

/// Where a wave went wrong, and how.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}")]
pub struct Fault {
    pub kind: FaultKind,
    /// The address of the instruction.
    pub pc: u64,
    /// Its assembly text, if it decodes.
    pub instruction: Option<String>,
    /// The addresses of the calls that led here, innermost first.
    pub callers: Vec<u64>,
    pub workgroup: [u32; 3],
    /// The wave's index in its workgroup.
    pub wave: u32,
    /// The lane at fault, or else the first active one.
    pub lane: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Atomic,
    Fetch,
}

impl std::fmt::Display for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Load => "load from",
            Self::Store => "store to",
            Self::Atomic => "atomic operation on",
            Self::Fetch => "instruction fetch from",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("{access} unmapped address {address:#x}")]
    Unmapped { access: Access, address: u64 },
    #[error("{access} read-only address {address:#x}")]
    ReadOnly { access: Access, address: u64 },
    #[error("instruction fetch from non-executable address {address:#x}")]
    NotExecutable { address: u64 },
    #[error("atomic operation on misaligned address {address:#x}")]
    MisalignedAtomic { address: u64 },
    #[error("{access} scratch offset {offset:#x}, beyond the lane's {size} bytes (a stack overflow?)")]
    ScratchOverflow { access: Access, offset: u32, size: u32 },
    #[error("strict mode: {access} LDS offset {offset:#x}, beyond the workgroup's {size} bytes")]
    LdsOverflow { access: Access, offset: u32, size: u32 },
    #[error("strict mode: {}", .0.problem)]
    Strict(Box<Violation>),
    #[error("illegal instruction {word:#010x}")]
    IllegalInstruction { word: u32 },
    #[error("the simulator does not implement {what}")]
    Unsupported { what: String },
    /// `s_trap`. Id 2 is `abort`, which a failed `assert` ends in.
    #[error("the kernel trapped (s_trap {id}): a failed assert, abort or __builtin_trap")]
    Trap { id: u8 },
    #[error("deadlock: every wave of the workgroup waits at a barrier that cannot complete")]
    Deadlock,
}

/// What strict mode has found wrong with an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The name that [`crate::Strict::except`] knows the check by.
    pub check: &'static str,
    pub problem: String,
    /// The address and the text of the instruction that it comes too soon after.
    pub earlier: Option<(u64, String)>,
}

/// A dispatch that hardware would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    #[error("the kernel descriptor at {0:#x} is not mapped")]
    UnmappedDescriptor(u64),
    #[error("the kernel arguments at {0:#x} are not mapped")]
    UnmappedArguments(u64),
    #[error("a workgroup of {0:?} work-items: each side must be at least 1, and the total at most 1024")]
    WorkgroupSize([u16; 3]),
    #[error("a grid of {0:?} workgroups: the total must be at most 2^40")]
    GridSize([u32; 3]),
    #[error("clusters of {size:?} workgroups: {why}")]
    ClusterSize { size: [u32; 3], why: &'static str },
    #[error("the workgroup asks for {asked} bytes of LDS, and the target has {limit}")]
    LdsSize { asked: u32, limit: u32 },
    #[error("each lane asks for {asked} bytes of scratch, and the limit is {limit}")]
    ScratchSize { asked: u32, limit: u32 },
    #[error("a bug in the simulator: the interpreter and the JIT disagree, as {0}")]
    EnginesDisagree(String),
    #[error("invalid kernel descriptor: {0}")]
    Descriptor(String),
}
