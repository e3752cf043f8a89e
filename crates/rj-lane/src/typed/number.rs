//! The number types that instructions compute with.

use crate::ir::Type;
use crate::mode::Precision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Num {
    Bool,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Num {
    /// The type that a part of a mnemonic names. Types narrower than 16 bits arrive packed in a dword.
    pub fn from_suffix(suffix: &str) -> Option<Self> {
        Some(match suffix {
            "b16" | "u16" => Self::U16,
            "i16" => Self::I16,
            "b32" | "u32" | "u24" | "u8" | "u4" | "iu8" | "iu4" | "fp8" | "bf8" => Self::U32,
            "i32" | "i24" | "i8" | "i4" => Self::I32,
            "b64" | "u64" => Self::U64,
            "i64" => Self::I64,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 16,
            Self::U32 | Self::I32 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I16 | Self::I32 | Self::I64)
    }

    pub fn storage(self) -> Type {
        match self.bits() {
            1 => Type::Bool,
            64 => Type::B64,
            _ => Type::B32,
        }
    }

    pub fn precision(self) -> Precision {
        if self == Self::F32 { Precision::Single } else { Precision::HalfOrDouble }
    }
}
