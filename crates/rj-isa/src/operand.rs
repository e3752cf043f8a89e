//! The parts of a decoded instruction, named alike on every target.

/// What an operand is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The result: of arithmetic, of a compare (its lane mask), of a load or of a returning atomic.
    Dst,
    /// A second result, which is a lane mask: a carry, or `v_div_scale`'s flag.
    CarryOut,
    Src0,
    Src1,
    Src2,
    /// Only exports have a fourth source.
    Src3,
    /// The block scales of a scaled matrix instruction.
    Scale0,
    Scale1,
    /// Per-lane address registers. Image and tensor instructions can have several groups.
    Address,
    /// The groups after the first, counted from 1.
    ExtraAddress(u8),
    /// Where in LDS an asynchronous copy writes or reads.
    LdsAddress,
    /// The scalar base: `saddr`, or `sbase` of a scalar memory access.
    Base,
    /// The scalar offset of a buffer or scalar memory access.
    ScalarOffset,
    /// What a store or an atomic sends to memory.
    Data0,
    Data1,
    Resource,
    Sampler,
}

/// An operand's place and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub location: Location,
    /// How many consecutive 32-bit registers it spans.
    pub dwords: u8,
    /// For a true16 VGPR operand, the half that it names.
    pub half: Option<Half>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

/// Where an operand's value is. A register tuple is named by its first register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Sgpr(u8),
    Ttmp(u8),
    Vgpr(u16),
    Agpr(u16),
    Special(Special),
    /// An inline constant from -16 to 64.
    Integer(i8),
    Float(InlineFloat),
    Literal(u32),
    Literal64(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    VccLo,
    VccHi,
    ExecLo,
    ExecHi,
    M0,
    Null,
    FlatScratchLo,
    FlatScratchHi,
    XnackMaskLo,
    XnackMaskHi,
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    FlatScratchBaseLo,
    FlatScratchBaseHi,
    PopsExitingWaveId,
    Vccz,
    Execz,
    Scc,
    LdsDirect,
}

/// An inline floating-point constant; its bits depend on the operand's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InlineFloat {
    Half,
    MinusHalf,
    One,
    MinusOne,
    Two,
    MinusTwo,
    Four,
    MinusFour,
    InverseTwoPi,
}

/// An immediate or a modifier, with the value that its encoding holds.
///
/// In the per-source masks (`Neg`, `Abs`, `Sext`, `NegHi`, `OpSel`, `OpSelHi`) bit `i` belongs to
/// source `i`, whichever encoding carries it. Bit 3 of `OpSel` belongs to the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum Field {
    /// The 16-bit immediate of SOPK and SOPP, zero-extended; also the message of `s_sendmsg_rtn` and the
    /// mode of `s_set_gpr_idx_on`.
    Simm16,
    /// The number that a scalar prefetch or probe holds in its data field.
    Immediate,
    /// Also `neg_lo` of packed instructions.
    Neg,
    NegHi,
    Abs,
    Sext,
    OpSel,
    OpSelHi,
    Clamp,
    Omod,
    /// The truth table of `v_bitop3` and `v_dual_bitop2`.
    BitOp,
    DppCtrl,
    Dpp8,
    RowMask,
    BankMask,
    BoundCtrl,
    FetchInactive,
    DstSel,
    DstUnused,
    Src0Sel,
    Src1Sel,
    Cbsz,
    Abid,
    Blgp,
    /// A memory offset, sign-extended where the encoding is signed.
    Offset,
    Offset0,
    Offset1,
    Offen,
    Idxen,
    /// The load's result goes to LDS.
    Lds,
    Gds,
    Tfe,
    /// The data format of a typed buffer access.
    Format,
    /// `glc` or `sc0`.
    Glc,
    /// `slc` or `nt`.
    Slc,
    /// `dlc`, `scc` or `sc1`.
    Dlc,
    Scope,
    TemporalHint,
    ScaleOffset,
    Dmask,
    Dim,
    Unorm,
    Da,
    R128,
    A16,
    D16,
    Lwe,
    /// An atomic returns the old value. This is the same bit as `Glc`, or bit 0 of `TemporalHint`.
    Return,
    NonVolatile,
    /// The byte that an 8-bit conversion reads or writes.
    ByteSel,
    ScaleSel,
    IndexKey,
    MatrixAFormat,
    MatrixBFormat,
    MatrixAScale,
    MatrixBScale,
    MatrixAScaleFormat,
    MatrixBScaleFormat,
    MatrixAReuse,
    MatrixBReuse,
    /// An interpolated attribute's number times four, plus its channel.
    Attribute,
    Parameter,
    High,
    WaitExports,
    WaitVectorAlu,
    WaitVectorSources,
    ExportTarget,
    ExportMask,
    Done,
    Compressed,
    ValidMask,
    RowEnable,
}
