//! The rewriter's pass that replaces every instruction of a unit.

use std::rc::Rc;

use rj_analysis::Op;
use rj_analysis::effects::Flow;
use rj_analysis::flow::Unit;
use rj_analysis::waits::Wait;
use rj_code::{CodeObject, DescriptorField as F, KernelDescriptor};
use rj_isa::{Feature, Location, Target, WaveSize};
use rj_lane::ir::Register;
use rj_rewrite::{ABORT_TRAP, Class, Data, Editor, Pass, Result, vector_limit};

use crate::bind::bind;
use crate::code::{self, Arg, Code};
use crate::emit::{CLASSES, Emission, Pools};
use crate::frame::{self, Demand, Frame};
use crate::modes::Modes;
use crate::placement::{PROLOGUE_SGPRS, PROLOGUE_VGPRS, Placement, Spot, Usage};
use crate::plans::{Plans, Setting};
use crate::rules::Rules;
use crate::{KernelOutcome, Launch, Refusal, RefusalKind, entry, lds, stack, waits};

/// On RDNA4 a write to an SGPR stays a hazard until something waits for it, and the time to find hazards grows with
/// the square of those that are open. So there is a wait after this many.
const SCALAR_RESULTS_IN_FLIGHT: u32 = 24;
/// The immediate of `s_wait_alu` for `va_sdst(0)`, `va_vcc(0)` and `sa_sdst(0)`.
const SCALAR_RESULTS_LANDED: u16 = 0xf19c;

/// Beyond this many, and one to keep SCC in, scalar temporaries are borrowed where the guest leaves no room.
const MOST_CLEARED: u16 = 11;

pub struct Translating<'a> {
    pub object: &'a CodeObject<'a>,
    pub guest: Target,
    pub plans: &'a mut Plans,
    pub outcomes: &'a mut [KernelOutcome],

    pub unit: Option<UnitState>,
    /// See [`crate::Translator::lds_in_global`].
    pub lds_in_global: bool,
    pub lds_pool: Option<Data>,
}

/// What has been decided for the unit under way.
pub struct UnitState {
    setting: Setting,
    /// Each kernel's place in the file, and its descriptor for the host.
    kernels: Vec<(usize, KernelDescriptor)>,
    /// The number of each instruction's plan, and each of those once.
    plans: Vec<u32>,
    distinct: Vec<u32>,
    /// Since the last wait for them, on a host where no distance makes up for one.
    scalar_results: Option<u32>,
    /// From the last to the next.
    waits: Vec<(usize, Wait)>,
    usage: Usage,
    placement: Placement,
    frame: Frame,
    pools: Pools,
}

fn refused(reason: String) -> rj_rewrite::Refusal {
    rj_rewrite::Refusal::Pass(reason)
}

impl UnitState {
    /// Adds code before the guest's first instruction or after its last, where few registers are live.
    fn emit_outside(&self, editor: &mut Editor, code: Code) -> Result<()> {
        let bound = code.finish().and_then(|program| bind(&program, &self.setting.machine, &self.placement));
        let bound = bound.map_err(refused)?;
        let (needs, firsts) = (bound.layout.needs, [PROLOGUE_SGPRS.start.into(), PROLOGUE_VGPRS.start, 0]);
        (0..2)
            .filter(|&file| needs[file] != 0)
            .for_each(|file| editor.grow(CLASSES[file], firsts[file] + needs[file]));
        let pools = Pools(std::array::from_fn(|file| (firsts[file], needs[file])));
        Emission::of_prologue(bound).emit(editor, &pools, false).map(drop)
    }

    /// As [`Self::emit_outside`], with the code that `build` makes.
    fn emit_step(
        &self,
        editor: &mut Editor,
        build: impl FnOnce(&mut Code) -> code::Result<()>,
    ) -> Result<()> {
        let mut code = Code::new(&self.setting.machine, &self.setting.rules);
        build(&mut code).map_err(refused)?;
        self.emit_outside(editor, code)
    }
}

impl Translating<'_> {
    fn descriptors<'u>(&'u self, unit: &'u Unit) -> impl Iterator<Item = &'u KernelDescriptor> {
        unit.kernels.iter().map(|kernel| &self.object.kernels[kernel.index].descriptor)
    }

    fn lacks_lds(&self, unit: &Unit) -> bool {
        let most = self.plans.host.lds_bytes();
        let is_too_large = |descriptor: &KernelDescriptor| descriptor.group_segment_size() > most;
        self.guest.lds_bytes() > most && (self.lds_in_global || self.descriptors(unit).any(is_too_large))
    }

    fn rules(&self, unit: &Unit, wave: WaveSize, largest_workgroup: u32) -> Result<Rules> {
        let (guest, host) = (self.guest, self.plans.host);
        let modes: Vec<_> =
            self.descriptors(unit).map(|descriptor| Rules::initial_mode(descriptor, guest)).collect();
        if modes.iter().any(|mode| (mode.0 ^ modes[0].0) & (Rules::IEEE | Rules::DX10_CLAMP) != 0) {
            return Err(refused("it shares a function with a kernel of another IEEE or clamp mode".into()));
        }
        let mut rules = Rules {
            guest,
            wave: unit.wave,
            mode: modes[0],
            modes: Modes::reachable(&modes, &unit.graph),
            has_scratch: self.descriptors(unit).any(|descriptor| entry::has_scratch(descriptor, guest)),
            splits_workgroups: false,
            lds_in_global: self.lacks_lds(unit)
                && unit.graph.instructions.iter().any(|placed| lds::may_use(&placed.op)),
        };
        // One compute unit is the better home for a workgroup, if its registers fit there.
        if F::WgpMode.exists_on(host) && !F::WgpMode.exists_on(guest) {
            let limits = [false, true].map(|splits_workgroups| {
                let first = &self.object.kernels[unit.kernels[0].index].descriptor;
                let descriptor = entry::descriptor(
                    first,
                    &Rules { splits_workgroups, ..rules },
                    host,
                    wave,
                    &Usage::default(),
                );
                u32::from(vector_limit(&descriptor, host, largest_workgroup).min(256))
            });
            let has_room = |descriptor: &KernelDescriptor| descriptor.vgpr_count(guest) + 8 <= limits[0];
            rules.splits_workgroups = limits[0] < limits[1] && !self.descriptors(unit).all(has_room);
        }
        Ok(rules)
    }

    fn demand(&self, unit: &Unit, distinct: &[u32]) -> Demand {
        let (mut usage, mut temporaries, mut with_operands) = (Usage::default(), 0, 0);
        let (mut scalar_temporaries, mut indexes_vectors, mut indexes_scalars) = (0, false, false);
        for (plan, template) in distinct.iter().map(|&number| self.plans.get(number)) {
            usage.unite(&plan.usage);
            (temporaries, with_operands) =
                (template.temporaries.max(temporaries), template.with_operands.max(with_operands));
            scalar_temporaries = template.scalar_temporaries.max(scalar_temporaries);
            indexes_vectors |= template.indexes_vectors;
            indexes_scalars |= template.indexes_scalars;
        }
        let offset = self
            .descriptors(unit)
            .filter_map(|descriptor| descriptor.accum_offset(self.guest))
            .max()
            .map(|offset| offset as u16);
        let mut shares = offset.is_some_and(|offset| usage.vgprs > offset);
        if indexes_vectors {
            let count =
                self.descriptors(unit).map(|descriptor| descriptor.vgpr_count(self.guest)).max().unwrap_or(0)
                    as u16;
            usage.vgprs = usage.vgprs.max(offset.unwrap_or(count));
            shares |= usage.agprs != 0 && offset.is_some();
        }
        if indexes_scalars {
            usage.add_sgprs(rj_rewrite::sgpr_limit(self.guest).min(rj_rewrite::sgpr_limit(self.plans.host)));
        }
        let shared_offset = offset.filter(|_| shares && usage.agprs != 0);
        Demand {
            usage,
            shared_offset,
            temporaries,
            with_operands,
            scalar_temporaries,
            indexes_vectors,
            indexes_scalars,
        }
    }

    fn state(&mut self) -> &mut UnitState {
        self.unit.as_mut().expect("a unit is measured first")
    }

    /// Binds every instruction. One that cannot be translated refuses the kernels that can reach it.
    /// Gives the size of each pool with which none borrows.
    fn bind_all(&mut self, unit: &Unit) -> Result<[u16; 3]> {
        let state = self.unit.as_mut().expect("a unit is measured first");
        let placement = (&state.placement, self.plans.placement_number(&state.placement));
        let (mut needs, mut has_failed) = ([0; 3], false);
        for &number in &state.distinct {
            match self.plans.bind(number, &state.setting, placement) {
                Ok(emission) => needs = std::array::from_fn(|file| needs[file].max(emission.needs[file])),
                Err(_) => has_failed = true,
            }
        }
        for routine in unit.routines.iter().filter(|_| has_failed) {
            let mut indices =
                routine.blocks.clone().flat_map(|block| unit.graph.blocks[block].instructions.clone());
            let failure = |index: usize| {
                let reason = self.plans.bind(state.plans[index], &state.setting, placement).err()?;
                Some((&unit.graph.instructions[index], reason))
            };
            if let Some((placed, reason)) = indices.find_map(failure) {
                let (address, instruction) = (Some(placed.address), Some(placed.op.instruction.to_string()));
                let refusal = Refusal { kind: RefusalKind::Instruction, address, instruction, reason };
                routine
                    .kernels
                    .iter()
                    .for_each(|&kernel| self.outcomes[state.kernels[kernel].0].refuse(&refusal));
            }
        }
        let has_kernel = state.kernels.iter().any(|kernel| self.outcomes[kernel.0].result.is_ok());
        if has_kernel { Ok(needs) } else { Err(refused("no kernel is left".into())) }
    }

    #[inline]
    fn emit_current(&mut self, editor: &mut Editor, transfers: bool) -> Result<Option<Rc<Op>>> {
        let (state, index) = (self.unit.as_mut().expect("a unit is measured first"), editor.index());
        if let Some((_, wait)) = state.waits.pop_if(|next| next.0 == index) {
            editor.wait(wait);
        }
        let Some(emission) = self.plans.emission(state.plans[index]) else {
            editor.control("s_trap", ABORT_TRAP);
            let stand_in = state.setting.machine.encode("s_branch", &[], &[]).filter(|_| transfers);
            return Ok(stand_in.map(|jump| editor.op(&jump)));
        };
        if let Some(count) = &mut state.scalar_results {
            *count += emission.scalar_results;
            if *count > SCALAR_RESULTS_IN_FLIGHT {
                editor.control("s_wait_alu", SCALAR_RESULTS_LANDED);
                *count = 0;
            }
        }
        emission.emit(editor, &state.pools, transfers)
    }
}

impl Pass for Translating<'_> {
    fn ignores(&self, kernel: usize) -> bool {
        self.outcomes[kernel].result.is_err()
    }

    fn select(&mut self, _: usize, unit: &Unit) -> Result<bool> {
        match unit.wave == WaveSize::Wave64 && !self.plans.host.has(Feature::Wave64) {
            true => {
                Err(refused(format!("its waves have 64 lanes, and those of {} only 32", self.plans.host)))
            }
            false => Ok(true),
        }
    }

    fn measure(&mut self, unit: &Unit, largest_workgroup: u32) -> Result<()> {
        let (guest, host) = (self.guest, self.plans.host);
        let wave = if host.has(Feature::Wave32) { unit.wave } else { WaveSize::Wave64 };
        let rules = self.rules(unit, wave, largest_workgroup)?;
        let setting = self.plans.setting(rules, wave);
        let has_buffer =
            |descriptor: &KernelDescriptor| descriptor.get(F::SgprSegmentBuffer, guest) == Some(1);
        let is_scratch = if rules.has_scratch && self.descriptors(unit).any(has_buffer) {
            stack::accesses(&unit.graph)
        } else {
            Vec::new()
        };
        let [plans, distinct] = self.plans.of_code(&setting, &unit.graph.instructions, &is_scratch);
        let described = |usage: &Usage| {
            self.descriptors(unit)
                .map(|old| entry::descriptor(old, &rules, host, wave, usage))
                .collect::<Vec<_>>()
        };
        let limit = described(&Usage::default())
            .iter()
            .map(|new| vector_limit(new, host, largest_workgroup))
            .min()
            .unwrap_or(0);
        let mut demand = self.demand(unit, &distinct);
        if rules.lds_in_global {
            demand.usage.add(lds::base(), guest);
        }
        let mut placement = Placement::of_scalars(&demand.usage, guest, host, wave != unit.wave);
        // A jump cannot take its address from a lane.
        if demand.scalar_temporaries != 0
            && !demand.indexes_scalars
            && unit.routines.len() == 1
            && unit.pc_reads.is_empty()
            && unit.graph.subroutines.is_empty()
        {
            let code = plans
                .iter()
                .map(|&number| self.plans.get(number))
                .map(|(plan, template)| (plan.usage, template.scalar_temporaries));
            placement.clear_sgprs(
                demand.scalar_temporaries.min(MOST_CLEARED) as u8 + 1,
                &demand.usage,
                host,
                code,
            );
        }
        let frame = frame::fit(&demand, &mut placement, host, limit);
        let lds_bytes = self.lacks_lds(unit).then_some(if rules.lds_in_global { lds::OWN_BYTES } else { 0 });
        let mut kernels = Vec::new();
        for kernel in &unit.kernels {
            let (old, outcome) =
                (&self.object.kernels[kernel.index].descriptor, &mut self.outcomes[kernel.index]);
            let mut new = entry::descriptor(old, &rules, host, wave, &demand.usage);
            frame.describe(&mut new, host, &demand.usage);
            lds_bytes.into_iter().for_each(|bytes| new.set(F::GroupSegmentSize, bytes));
            kernels.push((kernel.index, new));
            outcome
                .result
                .iter_mut()
                .for_each(|launch| *launch = Launch { lds_bytes, ..entry::launch(old, &rules, wave) });
            if let Some(reason) = lds_bytes.and_then(|_| lds::obstacle(self.object, kernel.index, guest)) {
                outcome.refuse(&Refusal::of_kernel(RefusalKind::Resources, reason));
            }
        }
        let mut waits = waits::carry(&unit.graph, guest, host);
        waits.reverse();
        let scalar_results =
            (setting.machine.has("s_wait_alu") && !host.has(Feature::VgprBanks)).then_some(0);
        self.unit = Some(UnitState {
            setting,
            kernels,
            plans,
            distinct,
            scalar_results,
            waits,
            usage: demand.usage,
            placement,
            frame,
            pools: Pools::default(),
        });
        Ok(())
    }

    fn describe(&mut self, kernel: usize, descriptor: &mut KernelDescriptor) {
        *descriptor = self.state().kernels[kernel].1;
    }

    fn begin(&mut self, editor: &mut Editor) -> Result<()> {
        let UnitState { setting, placement, frame, usage, pools, .. } = self.state();
        if frame.exiles != 0 || setting.rules.has_scratch && !editor.target().has(Feature::ArchitectedScratch)
        {
            placement.scratch = editor.scratch_dwords(frame.exiles)?;
        }
        placement.homes().for_each(|home| editor.occupy(Class::Sgpr, home.into()..u16::from(home) + 1));
        let end = if placement.needs_carrier() { placement.carrier } else { frame.vgprs };
        if placement.needs_carrier() {
            editor.occupy(Class::Vgpr, end..end + 1);
        }
        if let Some(first) = placement.first_agpr.filter(|&first| first < placement.resident) {
            editor.occupy(Class::Vgpr, first..(first + usage.agprs).min(placement.resident));
        }
        if placement.resident != u16::MAX {
            let first = placement.resident.next_multiple_of(2);
            let spare = end.saturating_sub(frame::SPARE).max(first);
            pools.0[1] = (first, spare - first);
            editor.occupy(Class::Vgpr, first..spare);
            (spare..end).for_each(|index| editor.leave_vacant(Location::Vgpr(index)));
        }
        placement.annex.into_iter().for_each(|first| editor.occupy(Class::Agpr, first..frame.agprs));
        if !placement.cleared.is_empty() {
            let (first, end) = (placement.cleared.start.into(), placement.cleared.end.into());
            pools.0[0] = (first, end - first);
            editor.occupy(Class::Sgpr, first..end);
        }
        let needs = self.bind_all(editor.unit())?;
        let pools = &mut self.state().pools;
        for ((pool, class), need) in
            pools.0.iter_mut().zip(CLASSES).zip(needs).filter(|((pool, _), _)| pool.1 == 0)
        {
            // What does not fit in a smaller pool borrows its registers.
            let mut sizes = std::iter::successors(Some(need.min(255)), |size| Some(size * 2 / 3))
                .take_while(|&size| size > 0);
            let dedicate = |size: u16| match editor.dedicate(class, size as u8)? {
                Location::Sgpr(first) => Some((first.into(), size)),
                Location::Vgpr(first) | Location::Agpr(first) => Some((first, size)),
                _ => None,
            };
            *pool = sizes.find_map(dedicate).unwrap_or_default();
        }
        Ok(())
    }

    fn enter(&mut self, editor: &mut Editor, kernel: usize) -> Result<()> {
        let state = self.unit.as_ref().expect("a unit is measured first");
        let (index, new) = &state.kernels[kernel];
        if self.outcomes[*index].result.is_err() {
            editor.control("s_trap", ABORT_TRAP);
            return Ok(());
        }
        let mut code = Code::new(&state.setting.machine, &state.setting.rules);
        let is_wanted = |register| match (register, state.placement.spot(register)) {
            (Register::Vector(index), _) => index < state.usage.vgprs,
            (Register::Scalar(scalar), Spot::Register(Location::Ttmp(_))) => {
                state.placement.displaces(scalar)
            }
            (Register::Scalar(scalar), _) => state.usage.has(scalar),
        };
        entry::prologue(&mut code, [&self.object.kernels[*index].descriptor, new], is_wanted);
        editor.grow(Class::Sgpr, state.usage.sgprs().min(rj_rewrite::sgpr_limit(editor.target())));
        state.emit_outside(editor, code)?;
        if !state.setting.rules.lds_in_global {
            return Ok(());
        }
        let pool = self.lds_pool.map_or_else(|| editor.allocate(lds::pool_bytes(self.guest)), Ok)?;
        self.lds_pool = Some(pool);
        let address = Location::Sgpr(PROLOGUE_SGPRS.end - 2);
        editor.grow(Class::Sgpr, PROLOGUE_SGPRS.end.into());
        editor.load_address(pool, address)?;
        state.emit_step(editor, |code| {
            code.copy(lds::base(), Arg::host(address, 2));
            Ok(())
        })?;
        state.emit_step(editor, lds::take_slot)
    }

    fn instead(&mut self, editor: &mut Editor) -> Result<bool> {
        self.emit_current(editor, false).map(|_| true)
    }

    fn respell(&mut self, editor: &mut Editor) -> Result<Option<Rc<Op>>> {
        let state = self.state();
        if state.setting.rules.lds_in_global && editor.instruction().op.flow == Flow::End {
            state.emit_step(editor, lds::leave_slot)?;
        }
        self.emit_current(editor, true)
    }
}
