//! The supported GPUs, each as a row of properties.

use std::fmt;
use std::str::FromStr;

/// A GPU's instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1010,
    Gfx1030,
    Gfx1100,
    Gfx1150,
    Gfx1151,
    Gfx1200,
    Gfx1201,
    Gfx1250,
}

/// A family of targets that lay out instructions and descriptors alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Generation {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// How many lanes a wave has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    Wave32,
    Wave64,
}

impl WaveSize {
    #[inline]
    pub const fn lanes(self) -> usize {
        match self {
            Self::Wave32 => 32,
            Self::Wave64 => 64,
        }
    }

    /// The lane mask with every lane set.
    #[inline]
    pub const fn all_lanes(self) -> u64 {
        u64::MAX >> (64 - self.lanes())
    }
}

/// Something that only some targets have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Wave32,
    Wave64,
    /// There are accumulation registers.
    AccVgprs,
    /// Accumulation registers follow the VGPRs in one file, from `accum_offset`.
    UnifiedVgprs,
    /// All three work-item ids arrive in `v0`.
    PackedWorkItemIds,
    /// Hardware sets the scratch base, so no SGPRs carry it.
    ArchitectedScratch,
    /// Workgroup ids arrive in trap temporaries.
    ArchitectedWorkgroupIds,
    /// Leading kernel arguments can arrive in SGPRs.
    KernargPreload,
    /// FP8 and BF8 are the FNUZ formats, not OCP's.
    FnuzFp8,
    /// Matrix instructions on 16-bit floats flush denormal factors and results, whatever the mode.
    MatrixFlushesHalves,
    /// A 64-bit shift goes wrong if its count is in the last VGPR that the wave has.
    ShiftsMisreadLastVgpr,
    /// `s_set_vgpr_msb` selects among banks of 256 VGPRs.
    VgprBanks,
    /// Workgroups can form clusters.
    Clusters,
    /// Buffer descriptors hold a 57-bit base and a 45-bit size.
    WideBufferDescriptors,
    /// The per-lane offset of a global access with a scalar base is signed.
    SignedLaneOffsets,
    /// Image and sampler instructions exist.
    Images,
    /// An instruction can end in a 64-bit literal.
    Literal64,
    /// Scratch has global addresses, whose base is `src_flat_scratch_base`.
    GlobalScratch,
    /// DPP has `row_newbcast`.
    DppNewBroadcast,
    /// Loads, stores and cache operations say in two bits among which waves they are coherent.
    ScopeBits,
    /// Copies to and from LDS have wait counters of their own.
    AsyncCounters,
}

struct Row {
    name: &'static str,
    generation: Generation,
    version: u32,
    elf_machine: u8,
    lds_kib: u32,
    /// The allocation granule of the default wave size.
    vgpr_granule: u32,
    features: &'static [Feature],
}

const fn row(target: Target) -> Row {
    use Feature::*;
    use Generation::*;
    const CDNA1: &[Feature] = &[Wave64, AccVgprs, Images];
    const CDNA2: &[Feature] = &[
        Wave64,
        AccVgprs,
        UnifiedVgprs,
        PackedWorkItemIds,
        KernargPreload,
        Images,
        DppNewBroadcast,
        MatrixFlushesHalves,
        ShiftsMisreadLastVgpr,
    ];
    const CDNA3: &[Feature] = &[
        Wave64,
        AccVgprs,
        UnifiedVgprs,
        PackedWorkItemIds,
        KernargPreload,
        ArchitectedScratch,
        FnuzFp8,
        DppNewBroadcast,
        ScopeBits,
    ];
    const CDNA4: &[Feature] = &[
        Wave64,
        AccVgprs,
        UnifiedVgprs,
        PackedWorkItemIds,
        KernargPreload,
        ArchitectedScratch,
        DppNewBroadcast,
        ScopeBits,
    ];
    const RDNA1: &[Feature] = &[Wave32, Wave64, Images];
    const RDNA3: &[Feature] = &[Wave32, Wave64, Images, PackedWorkItemIds, ArchitectedScratch];
    const RDNA4: &[Feature] =
        &[Wave32, Wave64, Images, PackedWorkItemIds, ArchitectedScratch, ArchitectedWorkgroupIds, ScopeBits];
    const CDNA5: &[Feature] = &[
        Wave32,
        PackedWorkItemIds,
        ArchitectedScratch,
        ArchitectedWorkgroupIds,
        KernargPreload,
        VgprBanks,
        Clusters,
        WideBufferDescriptors,
        Literal64,
        GlobalScratch,
        SignedLaneOffsets,
        ScopeBits,
        AsyncCounters,
    ];
    let (name, generation, version, elf_machine, lds_kib, vgpr_granule, features) = match target {
        Target::Gfx908 => ("gfx908", Gfx9, 90008, 0x30, 64, 4, CDNA1),
        Target::Gfx90a => ("gfx90a", Gfx9, 90010, 0x3f, 64, 8, CDNA2),
        Target::Gfx942 => ("gfx942", Gfx9, 90402, 0x4c, 64, 8, CDNA3),
        Target::Gfx950 => ("gfx950", Gfx9, 90500, 0x4f, 160, 8, CDNA4),
        Target::Gfx1010 => ("gfx1010", Gfx10, 100100, 0x33, 64, 8, RDNA1),
        Target::Gfx1030 => ("gfx1030", Gfx10, 100300, 0x36, 64, 8, RDNA1),
        Target::Gfx1100 => ("gfx1100", Gfx11, 110000, 0x41, 64, 8, RDNA3),
        Target::Gfx1150 => ("gfx1150", Gfx11, 110500, 0x43, 64, 8, RDNA3),
        Target::Gfx1151 => ("gfx1151", Gfx11, 110501, 0x4a, 64, 8, RDNA3),
        Target::Gfx1200 => ("gfx1200", Gfx12, 120000, 0x48, 64, 8, RDNA4),
        Target::Gfx1201 => ("gfx1201", Gfx12, 120001, 0x4e, 64, 8, RDNA4),
        Target::Gfx1250 => ("gfx1250", Gfx12, 120500, 0x49, 320, 16, CDNA5),
    };
    Row { name, generation, version, elf_machine, lds_kib, vgpr_granule, features }
}

impl Target {
    pub const ALL: [Self; 12] = [
        Self::Gfx908,
        Self::Gfx90a,
        Self::Gfx942,
        Self::Gfx950,
        Self::Gfx1010,
        Self::Gfx1030,
        Self::Gfx1100,
        Self::Gfx1150,
        Self::Gfx1151,
        Self::Gfx1200,
        Self::Gfx1201,
        Self::Gfx1250,
    ];

    pub const fn name(self) -> &'static str {
        row(self).name
    }

    pub const fn generation(self) -> Generation {
        row(self).generation
    }

    pub fn has(self, feature: Feature) -> bool {
        row(self).features.contains(&feature)
    }

    /// The driver's `gfx_target_version`.
    pub const fn version(self) -> u32 {
        row(self).version
    }

    pub fn from_version(version: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|target| target.version() == version)
    }

    /// The `EF_AMDGPU_MACH` part of a code object's `e_flags`.
    pub const fn elf_machine(self) -> u8 {
        row(self).elf_machine
    }

    pub fn from_elf_machine(machine: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|target| target.elf_machine() == machine)
    }

    /// The most LDS that one workgroup can have.
    pub const fn lds_bytes(self) -> u32 {
        row(self).lds_kib * 1024
    }

    pub fn default_wave_size(self) -> WaveSize {
        if self.has(Feature::Wave32) { WaveSize::Wave32 } else { WaveSize::Wave64 }
    }

    /// The unit in which a kernel descriptor counts VGPRs.
    pub fn vgpr_granule(self, wave: WaveSize) -> u32 {
        let granule = row(self).vgpr_granule;
        if wave == self.default_wave_size() { granule } else { granule / 2 }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not one of [`Target::ALL`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown target `{0}`; the targets are {names}", names = Target::ALL.map(Target::name).join(", "))]
pub struct UnknownTarget(pub String);

impl FromStr for Target {
    type Err = UnknownTarget;

    /// Accepts any letter case, and ignores features such as `:xnack-`.
    fn from_str(id: &str) -> Result<Self, UnknownTarget> {
        let name = id.split(':').next().unwrap_or(id).trim();
        Self::ALL
            .into_iter()
            .find(|target| target.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| UnknownTarget(id.to_owned()))
    }
}
