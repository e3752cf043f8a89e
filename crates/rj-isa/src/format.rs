//! The kinds of machine encoding.

/// A family of instructions that share an opcode space.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::EnumString, strum::VariantArray,
)]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    /// Packed and matrix instructions, with or without scales.
    Vop3p,
    /// A dual-issue pair, or one half of it.
    Vopd,
    Ds,
    Flat,
    Global,
    Scratch,
    Buffer,
    TypedBuffer,
    /// Image, sampler, ray-tracing and tensor instructions.
    Image,
    Export,
    /// Attribute interpolation: VINTRP and VINTERP.
    Interpolation,
    /// Attribute loads from LDS: LDSDIR and VDSDIR.
    LdsDirect,
}

/// Which of an instruction's encodings within its format is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::EnumString)]
pub enum Variant {
    Plain,
    Dpp16,
    Dpp8,
    Sdwa,
}
