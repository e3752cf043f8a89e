//! Passes a running dispatch's events on to each plugin.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once};

use rj_code::{DescriptorField, KernelDescriptor};
use rj_exec::observe::{DispatchObserver, WorkgroupObserver};
use rj_isa::{Feature, Generation, Target};
use rj_plugin_abi::{Batch, Caches, Dispatch, Instruction, Order, Register, State, Text, Wants, Workgroup};
use rustc_hash::FxHashSet;

use crate::plugin::Plugin;
use crate::profile::{Counts, Tally};
use crate::{Host, lock};

/// All but the id, the names and the device.
pub fn describe<'a>(dispatch: &rj_exec::Dispatch, target: Target, order: Order<'a>) -> Dispatch<'a> {
    let (launch, descriptor) = (dispatch.launch(), dispatch.descriptor());
    let (workgroup, wave_size) =
        (launch.workgroup.map(u32::from), descriptor.wave_size(target).lanes() as u32);
    Dispatch {
        id: 0,
        order,
        kernel_object: launch.kernel_object,
        entry_pc: launch.kernel_object.wrapping_add_signed(descriptor.entry_offset()),
        kernarg_address: launch.kernarg_address,
        workgroup_count: dispatch.workgroups(),
        name: Text::NULL,
        symbol: Text::NULL,
        target: crate::describe::name(target.name()),
        grid: launch.grid,
        workgroup,
        cluster: launch.cluster.map(|side| side.max(1)),
        wave_size,
        waves_per_workgroup: workgroup.iter().product::<u32>().div_ceil(wave_size),
        // From gfx10 on, every wave has them all.
        sgprs: descriptor.sgpr_count(target).unwrap_or(Register::VCC_LO.0.into()),
        vgprs: descriptor.vgpr_count(target),
        id_vgprs: if target.has(Feature::PackedWorkItemIds) {
            1
        } else {
            descriptor.workitem_id_dimensions()
        },
        lds_bytes: launch.lds_bytes.max(descriptor.group_segment_size()),
        scratch_bytes: launch.scratch_bytes.max(descriptor.private_segment_size()),
        initial_scalars: initial_scalars(descriptor, target),
        descriptor: *descriptor.as_bytes(),
        device: 0,
        caches: caches(descriptor, target),
    }
}

fn caches(descriptor: &KernelDescriptor, target: Target) -> Caches {
    let is_set = |field| descriptor.get(field, target) == Some(1);
    // These devices are made of several dies, each with its own L2.
    let has_dies = target.generation() == Generation::Gfx9 || target.has(Feature::Clusters);
    Caches::MARKED_STORES.when(target.has(Feature::ScopeBits))
        | Caches::WRITE_BACK.when(target.has(Feature::ScopeBits) && has_dies)
        | Caches::SHARED_BY_WORKGROUP
            .when(!is_set(DescriptorField::TgSplit) && !is_set(DescriptorField::WgpMode))
}

fn initial_scalars(descriptor: &KernelDescriptor, target: Target) -> [u64; 4] {
    let given = descriptor.initial_sgprs(target).flat_map(|(first, kind)| first..first + kind.dwords());
    let range = |first: Register, end: Register| u32::from(first.0)..end.0.into();
    let special =
        range(Register::TTMP0, Register::M0).chain(range(Register::EXEC_LO, Register(Register::MODE.0 + 1)));
    let mut mask = [0; 4];
    for register in given.chain(0..descriptor.user_sgpr_count(target)).chain(special) {
        mask[register as usize / 64 % 4] |= 1 << (register % 64);
    }
    mask
}

pub struct Observed {
    host: Arc<Host>,
    id: u64,
    name: Text<'static>,
    /// Each plugin's.
    states: Box<[State]>,
    reached: Mutex<FxHashSet<u32>>,
    counts: Mutex<Counts>,
    has_ended: AtomicBool,
}

impl Observed {
    pub fn begin(host: &Arc<Host>, dispatch: &Dispatch) -> Self {
        static WARNING: Once = Once::new();
        if !host.plugins.iter().all(Plugin::is_running) {
            let text = "rocjitsu: warning: a kernel started after a plugin had shut down, and the plugin does not see it";
            WARNING.call_once(|| _ = writeln!(std::io::stderr(), "{text}"));
        }
        let states = host.plugins.iter().map(|plugin| plugin.dispatch_begin(dispatch).unwrap_or(State::NULL));
        Self {
            host: host.clone(),
            id: dispatch.id,
            name: dispatch.name,
            states: states.collect(),
            reached: Mutex::default(),
            counts: Mutex::default(),
            has_ended: false.into(),
        }
    }

    #[inline]
    fn plugins(&self) -> impl Iterator<Item = (&Plugin, State)> {
        self.host.plugins.iter().zip(self.states.iter().copied())
    }

    /// Those that follow workgroups.
    #[inline]
    fn followers(&self) -> impl Iterator<Item = (&Plugin, State)> {
        self.plugins().filter(|(plugin, _)| plugin.wants.has(Wants::WORKGROUPS))
    }
}

impl DispatchObserver for Observed {
    fn id(&self) -> u64 {
        self.id
    }

    fn wants(&self) -> Wants {
        self.host.wants
    }

    fn reached(&self, instruction: &'static Instruction) {
        if lock(&self.reached).insert(instruction.id) {
            self.plugins().for_each(|(plugin, state)| _ = plugin.reached(state, instruction));
        }
    }

    fn begin_workgroup(self: Arc<Self>, workgroup: &Workgroup) -> Box<dyn WorkgroupObserver> {
        let begin = |(plugin, state): (&Plugin, State)| {
            plugin.workgroup_begin(state, workgroup).unwrap_or(State::NULL)
        };
        let mut tally = self.host.profile.as_ref().map(|_| Box::new(Tally::new(workgroup)));
        let states = self.followers().map(begin).collect();
        tally.iter_mut().for_each(|tally| tally.begun());
        Box::new(ObservedWorkgroup { dispatch: self, states, tally })
    }

    fn end(&self) {
        if !self.has_ended.swap(true, Ordering::Relaxed) {
            self.plugins().for_each(|(plugin, state)| _ = plugin.dispatch_end(state));
            self.host
                .profile
                .iter()
                .for_each(|profile| profile.write(self.name.as_str(), &lock(&self.counts)));
        }
    }
}

struct ObservedWorkgroup {
    dispatch: Arc<Observed>,
    /// Each follower's.
    states: Vec<State>,
    tally: Option<Box<Tally>>,
}

impl WorkgroupObserver for ObservedWorkgroup {
    fn batch(&mut self, batch: &Batch) {
        let deliver = || {
            for ((plugin, dispatch), &workgroup) in self.dispatch.followers().zip(&self.states) {
                plugin.batch(dispatch, workgroup, batch);
            }
        };
        match &mut self.tally {
            None => deliver(),
            Some(tally) => tally.batch(batch, deliver),
        }
    }
}

impl Drop for ObservedWorkgroup {
    fn drop(&mut self) {
        let end = || {
            for ((plugin, dispatch), &workgroup) in self.dispatch.followers().zip(&self.states) {
                plugin.workgroup_end(dispatch, workgroup);
            }
        };
        match self.tally.take() {
            None => end(),
            Some(tally) => tally.end(end, &self.dispatch.counts),
        }
    }
}
