//! The 64 bytes that tell the hardware how to start a kernel's waves.

mod field;

use std::ops::Range;

use rj_isa::{Feature, Target, WaveSize};

use DescriptorField as F;
pub use field::DescriptorField;

/// A kernel descriptor of code object version 3 or later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelDescriptor([u8; Self::SIZE]);

/// What a run of SGPRs holds when a wave starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitialSgpr {
    PrivateSegmentBuffer,
    DispatchPtr,
    QueuePtr,
    KernargPtr,
    DispatchId,
    FlatScratchInit,
    PrivateSegmentSize,
    /// The dword with this index in the kernel arguments.
    PreloadedKernarg(u32),
    /// The workgroup's id on axis 0, 1 or 2.
    WorkgroupId(usize),
    WorkgroupInfo,
    ScratchWaveOffset,
}

impl InitialSgpr {
    /// How many SGPRs the value takes.
    pub const fn dwords(self) -> u32 {
        match self {
            Self::PrivateSegmentBuffer => 4,
            Self::DispatchPtr
            | Self::QueuePtr
            | Self::KernargPtr
            | Self::DispatchId
            | Self::FlatScratchInit => 2,
            _ => 1,
        }
    }
}

impl KernelDescriptor {
    pub const SIZE: usize = 64;
    /// The bytes that hold [`Self::entry_offset`].
    pub const ENTRY_OFFSET_BYTES: Range<usize> = 16..24;

    pub const fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        Self(*bytes)
    }

    pub const fn as_bytes(&self) -> &[u8; Self::SIZE] {
        &self.0
    }

    fn dword(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[index])
    }

    fn raw(&self, field: DescriptorField) -> u32 {
        let bits = field.bits();
        (self.dword(bits.start as usize / 32) >> (bits.start % 32)) & (u32::MAX >> (32 - bits.len()))
    }

    /// A field's bits as stored, if the target has that field.
    pub fn get(&self, field: DescriptorField, target: Target) -> Option<u32> {
        field.exists_on(target).then(|| self.raw(field))
    }

    /// Stores a field's bits. A value that is too wide is cut.
    pub fn set(&mut self, field: DescriptorField, value: u32) {
        let bits = field.bits();
        let (index, shift) = (bits.start as usize / 32, bits.start % 32);
        let mask = u32::MAX >> (32 - bits.len()) << shift;
        self.0.as_chunks_mut().0[index] = (self.dword(index) & !mask | value << shift & mask).to_le_bytes();
    }

    pub fn set_entry_offset(&mut self, offset: i64) {
        self.0[Self::ENTRY_OFFSET_BYTES].copy_from_slice(&offset.to_le_bytes());
    }

    fn is_set(&self, field: DescriptorField, target: Target) -> bool {
        self.get(field, target) == Some(1)
    }

    /// Static LDS, in bytes.
    pub fn group_segment_size(&self) -> u32 {
        self.raw(F::GroupSegmentSize)
    }

    /// Static scratch memory, in bytes per lane.
    pub fn private_segment_size(&self) -> u32 {
        self.raw(F::PrivateSegmentSize)
    }

    /// In bytes. Hand-written kernels often leave it 0.
    pub fn kernarg_size(&self) -> u32 {
        self.raw(F::KernargSize)
    }

    /// From the descriptor to the kernel's first instruction.
    pub fn entry_offset(&self) -> i64 {
        i64::from_le_bytes(self.0[Self::ENTRY_OFFSET_BYTES].as_chunks().0[0])
    }

    pub fn wave_size(&self, target: Target) -> WaveSize {
        if self.is_set(F::WaveSize32, target) || !target.has(Feature::Wave64) {
            WaveSize::Wave32
        } else {
            WaveSize::Wave64
        }
    }

    /// The VGPRs allocated to a wave. With [`Feature::UnifiedVgprs`] this includes the accumulation registers.
    pub fn vgpr_count(&self, target: Target) -> u32 {
        (self.raw(F::VgprGranules) + 1) * target.vgpr_granule(self.wave_size(target))
    }

    /// The SGPRs allocated to a wave, special ones included, on targets where that varies.
    pub fn sgpr_count(&self, target: Target) -> Option<u32> {
        self.get(F::SgprGranules, target).map(|granules| (granules + 1) * 8)
    }

    /// The index of `a0` in the unified register file.
    pub fn accum_offset(&self, target: Target) -> Option<u32> {
        self.get(F::AccumOffset, target).map(|granules| (granules + 1) * 4)
    }

    pub fn named_barrier_count(&self, target: Target) -> u32 {
        self.get(F::NamedBarrierGranules, target).unwrap_or(0) * 4
    }

    pub fn user_sgpr_count(&self, target: Target) -> u32 {
        self.get(F::WideUserSgprCount, target).unwrap_or(self.raw(F::UserSgprCount))
    }

    /// The dwords of the kernel arguments that arrive in SGPRs.
    pub fn kernarg_preload(&self) -> Range<u32> {
        let first = self.raw(F::PreloadOffset);
        first..first + self.raw(F::PreloadLength)
    }

    /// How many of the work-item ids arrive in VGPRs: 1 to 3.
    pub fn workitem_id_dimensions(&self) -> u32 {
        (self.raw(F::VgprWorkitemId) + 1).min(3)
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        self.raw(F::UsesDynamicStack) != 0
    }

    /// The MODE register at the start of a wave.
    pub fn initial_mode(&self, target: Target) -> u32 {
        [
            (F::RoundMode32, 0),
            (F::RoundMode16And64, 2),
            (F::DenormMode32, 4),
            (F::DenormMode16And64, 6),
            (F::Dx10Clamp, 8),
            (F::IeeeMode, 9),
            (F::Fp16Overflow, 23),
        ]
        .into_iter()
        .fold(0, |mode, (field, shift)| mode | self.get(field, target).unwrap_or(0) << shift)
    }

    fn enabled<const N: usize>(
        self,
        target: Target,
        rows: [(DescriptorField, InitialSgpr); N],
    ) -> impl Iterator<Item = InitialSgpr> {
        rows.into_iter().filter_map(move |(field, value)| self.is_set(field, target).then_some(value))
    }

    fn user_sgprs(self, target: Target) -> impl Iterator<Item = InitialSgpr> {
        use InitialSgpr::*;
        let preloaded = if target.has(Feature::KernargPreload) { self.kernarg_preload() } else { 0..0 };
        let rows = [
            (F::SgprSegmentBuffer, PrivateSegmentBuffer),
            (F::SgprDispatchPtr, DispatchPtr),
            (F::SgprQueuePtr, QueuePtr),
            (F::SgprKernargPtr, KernargPtr),
            (F::SgprDispatchId, DispatchId),
            (F::SgprFlatScratchInit, FlatScratchInit),
            (F::SgprSegmentSize, PrivateSegmentSize),
        ];
        self.enabled(target, rows).chain(preloaded.map(PreloadedKernarg))
    }

    /// How many user SGPRs the enabled values need. [`Self::user_sgpr_count`] should be no less.
    pub fn enabled_user_sgprs(&self, target: Target) -> u32 {
        self.user_sgprs(target).map(InitialSgpr::dwords).sum()
    }

    /// The values that arrive in SGPRs, each with the index of its first one.
    ///
    /// With [`Feature::ArchitectedWorkgroupIds`] the ids arrive in trap temporaries, and are not listed.
    pub fn initial_sgprs(&self, target: Target) -> impl Iterator<Item = (u32, InitialSgpr)> + use<> {
        use InitialSgpr::*;
        let ids_in_sgprs = !target.has(Feature::ArchitectedWorkgroupIds);
        let rows = [
            (F::SgprWorkgroupIdX, WorkgroupId(0)),
            (F::SgprWorkgroupIdY, WorkgroupId(1)),
            (F::SgprWorkgroupIdZ, WorkgroupId(2)),
            (F::SgprWorkgroupInfo, WorkgroupInfo),
            (F::SgprScratchWaveOffset, ScratchWaveOffset),
        ];
        let system =
            self.enabled(target, rows).filter(move |value| ids_in_sgprs || !matches!(value, WorkgroupId(_)));

        // System SGPRs follow the declared count, which may exceed what the enabled user SGPRs need.
        let user_count = self.user_sgpr_count(target);
        numbered(0, self.user_sgprs(target))
            .take_while(move |(first, value)| first + value.dwords() <= user_count)
            .chain(numbered(user_count, system))
    }
}

fn numbered(
    first: u32,
    values: impl Iterator<Item = InitialSgpr>,
) -> impl Iterator<Item = (u32, InitialSgpr)> {
    values.scan(first, |next, value| Some((std::mem::replace(next, *next + value.dwords()), value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_of_a_target_do_not_overlap() {
        for target in Target::ALL {
            let mut used = [false; KernelDescriptor::SIZE * 8];
            for field in F::ALL.iter().filter(|field| field.exists_on(target)) {
                for bit in field.bits() {
                    assert!(!std::mem::replace(&mut used[bit as usize], true), "{field:?} on {target}");
                }
            }
        }
    }
}
