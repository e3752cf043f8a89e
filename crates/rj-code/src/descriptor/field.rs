//! Where each field of a kernel descriptor lies, and which targets have it.

use std::ops::Range;

use rj_isa::{Feature, Generation, Target};

// Byte offsets of the descriptor's packed words.
const RSRC3: u32 = 44;
const RSRC1: u32 = 48;
const RSRC2: u32 = 52;
const PROPERTIES: u32 = 56;

#[derive(Clone, Copy)]
enum On {
    All,
    With(Feature),
    Without(Feature),
    Since(Generation),
    Before(Generation),
    Between(Generation, Generation),
    /// RDNA, whose compute units come in pairs.
    BothWaveSizes,
}

impl On {
    fn includes(self, target: Target) -> bool {
        match self {
            Self::All => true,
            Self::With(feature) => target.has(feature),
            Self::Without(feature) => !target.has(feature),
            Self::Since(first) => target.generation() >= first,
            Self::Before(end) => target.generation() < end,
            Self::Between(first, last) => (first..=last).contains(&target.generation()),
            Self::BothWaveSizes => target.has(Feature::Wave32) && target.has(Feature::Wave64),
        }
    }
}

macro_rules! fields {
    ($($field:ident $name:literal $word:tt + $bit:literal, $width:literal, $on:expr;)*) => {
        /// A field of a kernel descriptor that an `.amdhsa_` directive sets.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum DescriptorField { $($field),* }

        impl DescriptorField {
            pub const ALL: &[Self] = &[$(Self::$field),*];

            /// The directive, without its `.amdhsa_` prefix.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$field => $name),* }
            }

            /// The field's bits, counted from the start of the descriptor.
            pub const fn bits(self) -> Range<u32> {
                match self { $(Self::$field => $word * 8 + $bit..$word * 8 + $bit + $width),* }
            }

            pub fn exists_on(self, target: Target) -> bool {
                use {Feature::*, Generation::*, On::*};
                match self { $(Self::$field => $on),* }.includes(target)
            }
        }
    };
}

// A field whose width or name varies has one row for each form.
fields! {
    GroupSegmentSize      "group_segment_fixed_size"          0 + 0, 32, All;
    PrivateSegmentSize    "private_segment_fixed_size"        4 + 0, 32, All;
    KernargSize           "kernarg_size"                      8 + 0, 32, All;
    UserSgprCount         "user_sgpr_count"                   RSRC2 + 1, 5, Without(VgprBanks);
    WideUserSgprCount     "user_sgpr_count"                   RSRC2 + 1, 6, With(VgprBanks);
    SgprSegmentBuffer     "user_sgpr_private_segment_buffer"  PROPERTIES + 0, 1, Without(ArchitectedScratch);
    SgprDispatchPtr       "user_sgpr_dispatch_ptr"            PROPERTIES + 1, 1, All;
    SgprQueuePtr          "user_sgpr_queue_ptr"               PROPERTIES + 2, 1, All;
    SgprKernargPtr        "user_sgpr_kernarg_segment_ptr"     PROPERTIES + 3, 1, All;
    SgprDispatchId        "user_sgpr_dispatch_id"             PROPERTIES + 4, 1, All;
    SgprFlatScratchInit   "user_sgpr_flat_scratch_init"       PROPERTIES + 5, 1, Without(ArchitectedScratch);
    SgprSegmentSize       "user_sgpr_private_segment_size"    PROPERTIES + 6, 1, All;
    PreloadLength         "user_sgpr_kernarg_preload_length"  PROPERTIES + 16, 7, With(KernargPreload);
    PreloadOffset         "user_sgpr_kernarg_preload_offset"  PROPERTIES + 23, 9, With(KernargPreload);
    WaveSize32            "wavefront_size32"                  PROPERTIES + 10, 1, With(Wave32);
    UsesDynamicStack      "uses_dynamic_stack"                PROPERTIES + 11, 1, All;
    EnablePrivateSegment  "enable_private_segment"            RSRC2 + 0, 1, With(ArchitectedScratch);
    SgprScratchWaveOffset "system_sgpr_private_segment_wavefront_offset"
                                                              RSRC2 + 0, 1, Without(ArchitectedScratch);
    SgprWorkgroupIdX      "system_sgpr_workgroup_id_x"        RSRC2 + 7, 1, All;
    SgprWorkgroupIdY      "system_sgpr_workgroup_id_y"        RSRC2 + 8, 1, All;
    SgprWorkgroupIdZ      "system_sgpr_workgroup_id_z"        RSRC2 + 9, 1, All;
    SgprWorkgroupInfo     "system_sgpr_workgroup_info"        RSRC2 + 10, 1, All;
    VgprWorkitemId        "system_vgpr_workitem_id"           RSRC2 + 11, 2, All;
    VgprGranules          "next_free_vgpr"                    RSRC1 + 0, 6, All;
    SgprGranules          "next_free_sgpr"                    RSRC1 + 6, 4, Before(Gfx10);
    AccumOffset           "accum_offset"                      RSRC3 + 0, 6, With(UnifiedVgprs);
    NamedBarrierGranules  "named_barrier_count"               RSRC3 + 14, 3, With(Clusters);
    RoundMode32           "float_round_mode_32"               RSRC1 + 12, 2, All;
    RoundMode16And64      "float_round_mode_16_64"            RSRC1 + 14, 2, All;
    DenormMode32          "float_denorm_mode_32"              RSRC1 + 16, 2, All;
    DenormMode16And64     "float_denorm_mode_16_64"           RSRC1 + 18, 2, All;
    Dx10Clamp             "dx10_clamp"                        RSRC1 + 21, 1, Before(Gfx12);
    IeeeMode              "ieee_mode"                         RSRC1 + 23, 1, Before(Gfx12);
    Fp16Overflow          "fp16_overflow"                     RSRC1 + 26, 1, All;
    TgSplit               "tg_split"                          RSRC3 + 16, 1, With(UnifiedVgprs);
    WgpMode               "workgroup_processor_mode"          RSRC1 + 29, 1, BothWaveSizes;
    MemoryOrdered         "memory_ordered"                    RSRC1 + 30, 1, Since(Gfx10);
    ForwardProgress       "forward_progress"                  RSRC1 + 31, 1, Since(Gfx10);
    SharedVgprCount       "shared_vgpr_count"                 RSRC3 + 0, 4, Between(Gfx10, Gfx11);
    InstPrefetchSize      "inst_pref_size"                    RSRC3 + 4, 6, Between(Gfx11, Gfx11);
    WideInstPrefetchSize  "inst_pref_size"                    RSRC3 + 4, 8, Since(Gfx12);
    RoundRobin            "round_robin_scheduling"            RSRC1 + 21, 1, Since(Gfx12);
    TrapInvalidOperation  "exception_fp_ieee_invalid_op"      RSRC2 + 24, 1, All;
    TrapDenormalSource    "exception_fp_denorm_src"           RSRC2 + 25, 1, All;
    TrapDivideByZero      "exception_fp_ieee_div_zero"        RSRC2 + 26, 1, All;
    TrapOverflow          "exception_fp_ieee_overflow"        RSRC2 + 27, 1, All;
    TrapUnderflow         "exception_fp_ieee_underflow"       RSRC2 + 28, 1, All;
    TrapInexact           "exception_fp_ieee_inexact"         RSRC2 + 29, 1, All;
    TrapIntDivideByZero   "exception_int_div_zero"            RSRC2 + 30, 1, All;
}
