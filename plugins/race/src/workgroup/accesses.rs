//! Checks a wave's accesses against shadow memory.

use rj_plugin::{Caches, MemoryEvent, Stored};

use super::Turn;
use crate::order::Viewpoint;
use crate::shadow::{Footprint, LINE, Met, Store};
use crate::stamp::{Class, Kind, Stamp};

impl Turn<'_> {
    #[inline(always)]
    fn stamp(&self, event: &MemoryEvent, is_global: bool) -> Stamp {
        let (place, index) = (self.group.waves[self.wave].place(), event.header.index as usize);
        let facts = &place.block.facts[index];
        let class = match is_global {
            true => facts.classes.global.unwrap_or(Class::GlobalRead),
            false => facts.classes.lds.unwrap_or(Class::Lds),
        };
        Stamp {
            work: self.run.work,
            workgroup: self.group.number,
            wave: self.wave as u8,
            site: event.header.instruction.id,
            number: place.number(index, class),
            class,
            kind: facts.kinds[usize::from(is_global)][usize::from(event.kind.0).min(2)],
        }
    }

    #[inline(always)]
    fn raise_flag(&mut self, stamp: &Stamp, index: usize) {
        if stamp.kind.has(Kind::RELEASES) {
            let wave = &mut self.group.waves[self.wave];
            wave.flagged = wave.place().offered(index, self.run.caches).including(Some(stamp));
        }
    }

    #[inline(always)]
    pub(super) fn access_lds(&mut self, event: Stored<MemoryEvent>) {
        let (stamp, index) = (self.stamp(&event, false), event.header.index as usize);
        let wave = &mut self.group.waves[self.wave];
        if wave.place().block.facts[index].is_flat && !wave.flat_to_lds.contains(&stamp.site) {
            wave.flat_to_lds.push(stamp.site);
        }
        self.raise_flag(&stamp, index);
        if !self.group.lds.defer(stamp, Footprint::of(event)) {
            self.check_lds(stamp, event);
        }
    }

    #[inline(never)]
    fn check_lds(&mut self, stamp: Stamp, event: Stored<MemoryEvent>) {
        let (group, lds, index) = (&mut *self.group, self.lds, event.header.index as usize);
        let wave = &group.waves[self.wave];
        let view = Viewpoint {
            stamp,
            run: self.run,
            known: group.barriers.known(&wave.passage),
            done: wave.place().done(index),
            indistinct_from: stamp.number,
        };
        let sameness = |line: u64, _: &[Met]| {
            let mut store = Store::default();
            store.set(stamp, event);
            lds[(line * LINE) as usize..].first_chunk().map_or(0, |old| store.unchanged(line, old))
        };
        group.lds.access(&view, Footprint::of(event), &sameness, &mut group.met);
        self.conclude(&stamp, event);
    }

    #[inline(never)]
    pub(super) fn access_global(&mut self, event: Stored<MemoryEvent>) {
        let (mut stamp, index) = (self.stamp(&event, true), event.header.index as usize);
        // Libraries also make flags of plain variables with fences around them.
        let is_fenced_flag = || self.group.has_fenced && Footprint::of(event).only_address().is_some();
        if stamp.kind.has(Kind::MAYBE_ATOMIC)
            && (!self.run.caches.has(Caches::MARKED_STORES) || is_fenced_flag())
        {
            stamp.kind = stamp.kind.and(Kind::DEVICE);
        }
        self.raise_flag(&stamp, index);
        if stamp.kind.has(Kind::RELEASES) && stamp.kind.has(Kind::ATOMIC.and(Kind::DEVICE)) {
            stamp.kind = self.release(&stamp, Footprint::of(event), index);
        }
        let group = &mut *self.group;
        let wave = &group.waves[self.wave];
        let view = Viewpoint {
            stamp,
            run: self.run,
            known: group.barriers.known(&wave.passage),
            done: wave.place().done(index),
            indistinct_from: wave.epoch[stamp.class],
        };
        group.cursor.access(&self.race.shadow, self.race.host, &view, event, &mut group.met);
        self.conclude(&stamp, event);
    }

    #[inline(always)]
    fn conclude(&mut self, stamp: &Stamp, event: Stored<MemoryEvent>) {
        if !self.group.met.is_empty() {
            let mut met = std::mem::take(&mut self.group.met);
            self.report_memory(stamp, event, &mut met);
            self.acquire(&met.sources);
            met.clear();
            self.group.met = met;
        }
    }
}
