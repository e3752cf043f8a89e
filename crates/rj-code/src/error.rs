//! Why a file could not be read.

pub type Result<T> = std::result::Result<T, Error>;

/// The messages leave out the file's name, which the caller adds.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not a code object, an offload bundle, an executable or a shared library: {0}")]
    Foreign(&'static str),
    #[error("truncated or corrupt ELF file: {0}")]
    Elf(String),
    #[error("truncated or corrupt offload bundle: {0}")]
    Bundle(String),
    #[error("corrupt kernel metadata: {0}")]
    Metadata(String),
    #[error("{what} claims {size} bytes, and the limit is {limit}")]
    TooLarge { what: &'static str, size: u64, limit: u64 },
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("the code object is not linked; link it with `ld.lld -shared`")]
    NotLinked,
    #[error("the code object needs the symbol `{0}`, which it does not define")]
    UndefinedSymbol(String),
}

impl Error {
    /// Says what a file is, given that it is nothing that we read.
    pub(crate) fn foreign(data: &[u8]) -> Self {
        Self::Foreign(match data {
            [] => "it is empty",
            [b'B', b'C', 0xc0, 0xde, ..] => "it is LLVM bitcode, which has no machine code yet",
            [0x03, 0x02, 0x23, 0x07, ..] => "it is SPIR-V, which has no machine code yet",
            [b'!', b'<', b'a', b'r', b'c', b'h', ..] => "it is a static library; unpack it with `ar x`",
            [b'#', b'!', ..] => "it is a script",
            [0x7f, b'E', b'L', b'F', ..] => "it is not a 64-bit little-endian ELF file",
            _ => "its first bytes match none of them",
        })
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Elf(error.to_string())
    }
}
