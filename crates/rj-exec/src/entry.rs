//! The state that a dispatch's waves start in.

use std::borrow::Cow;

use rj_code::{InitialSgpr, KernelDescriptor};
use rj_isa::{Feature, Target};
use rj_lane::buffer::{self, Buffer};
use rj_lane::ir::Scalar;
use rj_lane::{Environment, Mode, Precondition};

use crate::code::Key;
use crate::frame::{Registers, STRIP, Scalars, Selection, Strip};
use crate::memory::{Global, SCRATCH_WINDOW};
use crate::{Launch, LaunchError, Strict};

const MAX_WORK_ITEMS: u32 = 1024;
const MAX_SCRATCH_PER_LANE: u32 = 2 << 20;
/// Hardware hands out LDS in this many equal blocks.
const LDS_BLOCKS: u32 = 128;
/// And scratch memory in units of this much for each lane, at the most.
const SCRATCH_GRANULE: u32 = 32;

pub struct Entry {
    pub environment: Environment,
    pub descriptor: KernelDescriptor,
    pub address: u64,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    grid: [u32; 3],
    full_size: [u32; 3],
    scalars: Scalars,
    /// The SGPRs that differ between waves.
    varying: Vec<(Scalar, InitialSgpr)>,
    has_ids_in_ttmps: bool,
    mode: Mode,
    id_dimensions: usize,
    /// The work-item ids of a workgroup that the grid's edge does not cut.
    full_ids: WorkItems,
}

/// The first vector registers of each wave of a workgroup.
#[derive(Clone, Default)]
pub struct WorkItems {
    count: usize,
    strips: Vec<Strip>,
    strips_per_wave: usize,
}

impl WorkItems {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn waves(&self) -> usize {
        self.strips.len() / self.strips_per_wave
    }
}

fn environment(descriptor: &KernelDescriptor, target: Target) -> Environment {
    let vgprs = descriptor.vgpr_count(target) as u16;
    let (vector_registers, accum_offset) = match descriptor.accum_offset(target) {
        Some(offset) => (vgprs, offset as u16),
        // A separate file, of the same size.
        None if target.has(Feature::AccVgprs) => (2 * vgprs, vgprs),
        None => (vgprs, vgprs),
    };
    Environment { target, wave: descriptor.wave_size(target), vector_registers, accum_offset }
}

impl Entry {
    pub fn new(
        launch: &Launch,
        target: Target,
        strict: Option<&Strict>,
        memory: &mut Global,
    ) -> Result<Self, LaunchError> {
        let full_size = launch.workgroup.map(u32::from);
        if !(1..=MAX_WORK_ITEMS.into()).contains(&full_size.map(u64::from).iter().product::<u64>()) {
            return Err(LaunchError::WorkgroupSize(launch.workgroup));
        }
        let descriptor = match &launch.registers {
            Some(registers) => registers.descriptor,
            None => {
                let mut bytes = [0; KernelDescriptor::SIZE];
                memory
                    .read(launch.kernel_object, &mut bytes)
                    .or(Err(LaunchError::UnmappedDescriptor(launch.kernel_object)))?;
                KernelDescriptor::from_bytes(&bytes)
            }
        };
        let address = launch.kernel_object.wrapping_add_signed(descriptor.entry_offset());
        if !address.is_multiple_of(4) {
            return Err(LaunchError::Descriptor(format!("its entry point {address:#x} is not aligned")));
        }
        let lds = launch.lds_bytes.max(descriptor.group_segment_size());
        if lds > target.lds_bytes() {
            return Err(LaunchError::LdsSize { asked: lds, limit: target.lds_bytes() });
        }
        let scratch = launch.scratch_bytes.max(descriptor.private_segment_size());
        if scratch > MAX_SCRATCH_PER_LANE {
            return Err(LaunchError::ScratchSize { asked: scratch, limit: MAX_SCRATCH_PER_LANE });
        }
        // Firmware that preloads arguments skips the code that would load them.
        let preloads = target.has(Feature::KernargPreload) && !descriptor.kernarg_preload().is_empty();
        let skipped = if preloads && !target.has(Feature::ArchitectedWorkgroupIds) { 256 } else { 0 };
        // Strict mode gives no more than was asked for.
        let granule =
            |check, usual| if strict.is_some_and(|strict| strict.checks(check)) { 4 } else { usual };
        let mut entry = Self {
            environment: environment(&descriptor, target),
            descriptor,
            address: address.wrapping_add(skipped),
            lds_bytes: lds.next_multiple_of(granule(Strict::LDS, target.lds_bytes() / LDS_BLOCKS)),
            scratch_bytes: scratch.next_multiple_of(granule(Strict::SCRATCH, SCRATCH_GRANULE)),
            grid: launch.grid,
            full_size,
            scalars: Scalars::ZERO,
            varying: Vec::new(),
            has_ids_in_ttmps: target.has(Feature::ArchitectedWorkgroupIds),
            mode: Mode(descriptor.initial_mode(target)),
            id_dimensions: descriptor.workitem_id_dimensions() as usize,
            full_ids: WorkItems::default(),
        };
        entry.full_ids = entry.number_work_items(full_size);
        entry.scalars.set(Scalar::MODE, entry.mode.0);
        for (first, kind) in descriptor.initial_sgprs(target) {
            entry.set_initial_sgprs(first as u8, kind, launch, memory)?;
        }
        if let Some(registers) = &launch.registers {
            for (register, &word) in (0..descriptor.user_sgpr_count(target) as u8).zip(&registers.user_sgprs)
            {
                entry.scalars.set(Scalar::sgpr(register), word);
            }
        }
        Ok(entry)
    }

    fn set_initial_sgprs(
        &mut self,
        first: u8,
        kind: InitialSgpr,
        launch: &Launch,
        memory: &mut Global,
    ) -> Result<(), LaunchError> {
        let pair = |value: u64| [value as u32, (value >> 32) as u32, 0, 0];
        let words = match kind {
            InitialSgpr::PrivateSegmentBuffer => {
                let Environment { target, wave, .. } = self.environment;
                Buffer::scratch_descriptor(buffer::Layout::of(target), SCRATCH_WINDOW, wave.lanes() as u32)
            }
            InitialSgpr::DispatchPtr => pair(launch.packet_address),
            InitialSgpr::QueuePtr => pair(launch.queue_address),
            InitialSgpr::KernargPtr => pair(launch.kernarg_address),
            InitialSgpr::DispatchId => pair(launch.dispatch_id),
            InitialSgpr::FlatScratchInit => pair(SCRATCH_WINDOW),
            InitialSgpr::PrivateSegmentSize => pair(self.scratch_bytes.into()),
            // Every wave sees its own scratch memory at the same address.
            InitialSgpr::ScratchWaveOffset => pair(0),
            InitialSgpr::PreloadedKernarg(dword) => {
                let (address, mut bytes) =
                    (launch.kernarg_address.wrapping_add(4 * u64::from(dword)), [0; 4]);
                memory.read(address, &mut bytes).or(Err(LaunchError::UnmappedArguments(address)))?;
                pair(u32::from_le_bytes(bytes).into())
            }
            InitialSgpr::WorkgroupId(_) | InitialSgpr::WorkgroupInfo => {
                self.varying.push((Scalar::sgpr(first), kind));
                return Ok(());
            }
        };
        for (register, &word) in (first..).zip(&words[..kind.dwords() as usize]) {
            self.scalars.set(Scalar::sgpr(register), word);
        }
        Ok(())
    }

    /// Where a full wave starts.
    pub fn first_block(&self) -> Key {
        (self.address, Precondition { mode: self.mode, all_lanes_active: true })
    }

    /// The workgroups along each axis.
    pub fn workgroups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis].div_ceil(self.full_size[axis]))
    }

    pub fn waves_per_workgroup(&self) -> usize {
        self.full_ids.waves()
    }

    pub fn work_items(&self, workgroup: [u32; 3]) -> Cow<'_, WorkItems> {
        let size = std::array::from_fn(|axis| {
            self.full_size[axis].min(self.grid[axis] - workgroup[axis] * self.full_size[axis])
        });
        if size == self.full_size {
            Cow::Borrowed(&self.full_ids)
        } else {
            Cow::Owned(self.number_work_items(size))
        }
    }

    fn number_work_items(&self, size: [u32; 3]) -> WorkItems {
        let (lanes, count) = (self.environment.wave.lanes(), size.iter().product::<u32>() as usize);
        let packed = self.environment.target.has(Feature::PackedWorkItemIds);
        let registers = if packed { 1 } else { self.id_dimensions };
        let strips_per_wave = registers * lanes / STRIP;
        let mut strips = vec![Strip::ZERO; count.div_ceil(lanes) * strips_per_wave];
        let ids =
            (0..size[2]).flat_map(|z| (0..size[1]).flat_map(move |y| (0..size[0]).map(move |x| [x, y, z])));
        for (item, id) in ids.enumerate() {
            let (wave, lane) = (item >> lanes.ilog2(), item & (lanes - 1));
            for (axis, &id) in id[..self.id_dimensions].iter().enumerate() {
                let (register, shift) = if packed { (0, 10 * axis) } else { (axis, 0) };
                strips[wave * strips_per_wave + (register * lanes + lane) / STRIP][lane % STRIP] |=
                    id << shift;
            }
        }
        WorkItems { count, strips, strips_per_wave }
    }

    #[inline(always)]
    pub fn initialise(
        &self,
        registers: &mut Registers,
        workgroup: [u32; 3],
        items: &WorkItems,
        wave: usize,
        inputs: Option<&Selection>,
    ) {
        let lanes = self.environment.wave.lanes();
        let ids = &items.strips[wave * items.strips_per_wave..][..items.strips_per_wave];
        let active = lanes.min(items.count - wave * lanes);
        match inputs.filter(|_| active == lanes) {
            Some(inputs) => registers.reset_some(inputs, &self.scalars, ids, &self.environment),
            None => registers.reset(&self.scalars, ids, &self.environment),
        }
        let exec = u64::MAX >> (64 - active);
        registers.set_scalar(Scalar::EXEC_LO, exec as u32);
        registers.set_scalar(Scalar::EXEC_HI, (exec >> 32) as u32);
        for &(register, kind) in &self.varying {
            let value = match kind {
                InitialSgpr::WorkgroupId(axis) => workgroup[axis],
                _ => {
                    u32::from(wave == 0) << 31
                        | (wave as u32) << 20
                        | (wave as u32) << 6
                        | items.waves() as u32
                }
            };
            registers.set_scalar(register, value);
        }
        if self.has_ids_in_ttmps {
            registers.set_scalar(Scalar::ttmp(7), workgroup[1] | workgroup[2] << 16);
            registers.set_scalar(Scalar::ttmp(8), (wave as u32) << 25);
            registers.set_scalar(Scalar::ttmp(9), workgroup[0]);
        }
    }
}
