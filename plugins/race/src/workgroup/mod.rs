//! Follows one workgroup through its events.

mod accesses;
mod synchronise;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rj_plugin::{Batch, Blocks, Event, RunEvent, Space};

use crate::Race;
use crate::block::BlockFacts;
use crate::order::Barriers;
use crate::run::Run;
use crate::shadow::{Cursor, GlobalShadow, LdsShadow, Meetings};
use crate::wave::Wave;

#[derive(Default)]
pub struct Workgroup {
    pub number: u32,
    /// There may be more than `wave_count`, left from an earlier workgroup.
    pub waves: Vec<Wave>,
    wave_count: usize,
    pub barriers: Barriers,
    lds: LdsShadow,
    /// A barrier has completed, and LDS still has records that it ordered.
    has_stale_records: bool,
    cursor: Cursor,
    met: Meetings,
    /// Other workgroups may learn of its accesses.
    has_released: bool,
    /// One of its waves has run a fence for the whole device.
    has_fenced: bool,
}

thread_local! {
    /// Many workgroups run for less time than it takes to allocate their state.
    static SPARE: RefCell<Option<Box<Workgroup>>> = const { RefCell::new(None) };
}

impl Workgroup {
    pub fn begin(workgroup: &rj_plugin::Workgroup) -> Box<Self> {
        let mut state = SPARE.take().unwrap_or_default();
        let count = workgroup.waves as usize;
        if state.waves.len() < count {
            state.waves.resize_with(count, Wave::default);
        }
        state.waves[..count].iter_mut().for_each(Wave::reset);
        state.barriers.reset(count);
        state.lds.clear();
        (state.number, state.wave_count) = (workgroup.number as u32, count);
        (state.has_stale_records, state.has_released, state.has_fenced) = Default::default();
        state
    }

    pub fn end(mut self: Box<Self>, run: &Run, shadow: &GlobalShadow) {
        self.cursor.end_workgroup(shadow, run, self.number, self.has_released);
        run.finish_workgroup(self.number);
        SPARE.set(Some(self));
    }

    pub fn lds_shadow_bytes(&self) -> usize {
        self.lds.heap_bytes()
    }
}

/// One wave's batch, as it is being checked.
pub struct Turn<'a> {
    pub race: &'a Race,
    pub run: &'a Run,
    pub group: &'a mut Workgroup,
    pub wave: usize,
    pub lds: &'a [u8],
    /// The instructions of the latest run whose fences have not been applied, if it has any.
    pub unfenced: Range<usize>,
}

impl Turn<'_> {
    #[inline(always)]
    pub fn check(mut self, batch: &Batch, blocks: Blocks<BlockFacts>) {
        self.group.lds.set_size(self.lds.len());
        for event in batch.events {
            match event {
                Event::Run(run) => self.enter(run, blocks.of(run)),
                Event::Memory(event) if event.lanes != 0 && event.bytes != 0 => {
                    self.fence_before(event.header.index as usize);
                    match event.space {
                        Space::LDS => self.access_lds(event),
                        Space::GLOBAL if event.width == 1 && self.run.arguments.contains(&event.base) => {}
                        Space::GLOBAL => self.access_global(event),
                        _ => {}
                    }
                }
                Event::Barrier(event) => self.barrier(event),
                Event::End(end) => {
                    if end.faulted {
                        self.race.has_faulted.store(true, Relaxed);
                    }
                    self.leave_block();
                    self.end();
                }
                _ => {}
            }
        }
        self.fence_before(usize::MAX);
    }

    #[inline(always)]
    fn enter(&mut self, run: &RunEvent, block: &'static BlockFacts) {
        self.fence_before(usize::MAX);
        // A batch that ends before a block's first instruction leaves an empty run.
        if run.header.index == 0 && run.end != 0 {
            self.leave_block();
            let transition = self.group.waves[self.wave].enter(block, run.exec, &self.race.states);
            for suspect in transition.suspects.iter().filter(|suspect| !suspect.depends_on_address()) {
                self.report_register(suspect);
            }
        }
        if !block.fences.is_empty() {
            self.unfenced = run.range();
        }
    }

    /// Only now is it known where the block's flat loads went.
    #[inline(always)]
    fn leave_block(&self) {
        let wave = &self.group.waves[self.wave];
        let Some(place) = wave.place.as_ref().filter(|_| !wave.flat_to_lds.is_empty()) else { return };
        for suspect in &place.transition.suspects {
            if suspect.depends_on_address() && wave.flat_to_lds.contains(&suspect.load.id) {
                self.report_register(suspect);
            }
        }
    }

    #[inline(always)]
    fn fence_before(&mut self, index: usize) {
        if !self.unfenced.is_empty() {
            self.apply_fences(index);
        }
    }
}
