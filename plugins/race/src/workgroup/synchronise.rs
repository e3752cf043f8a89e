//! Carries knowledge along barriers, atomics and fences.

use rj_plugin::{BarrierEvent, BarrierKind, BarrierOp, Caches, Traits};

use super::Turn;
use crate::lock;
use crate::order::{Channel, Foreign, Knowledge, Marks};
use crate::shadow::{Footprint, LINE, Met};
use crate::stamp::{Class, Kind, Stamp};

impl Turn<'_> {
    fn known(&self) -> &Knowledge {
        self.group.barriers.known(&self.group.waves[self.wave].passage)
    }

    fn learning(&mut self) -> &mut Knowledge {
        self.group.barriers.learning(&mut self.group.waves[self.wave].passage)
    }

    #[inline]
    pub(super) fn barrier(&mut self, event: &BarrierEvent) {
        let (index, id) = (event.header.index as usize, event.id as usize);
        if event.op == BarrierOp::ARRIVE {
            self.fence_before(index);
        }
        let group = &mut *self.group;
        let wave = &mut group.waves[self.wave];
        match (event.barrier, event.op) {
            (BarrierKind::WORKGROUP | BarrierKind::NAMED, BarrierOp::ARRIVE) => {
                let offered = wave.place().offered(index, self.run.caches);
                wave.epoch = wave.place().issued(index);
                match event.barrier {
                    BarrierKind::NAMED => group.barriers.arrive_named(id, self.wave, &wave.passage, &offered),
                    _ => group.barriers.arrive(self.wave, &mut wave.passage, &offered, &wave.epoch),
                }
            }
            (BarrierKind::WORKGROUP, BarrierOp::COMPLETE) => {
                if event.header.instruction.traits.has(Traits::ENDS) {
                    self.end();
                }
                self.group.barriers.complete();
                self.group.has_stale_records = true;
            }
            (BarrierKind::WORKGROUP, BarrierOp::DEPART) => {
                group.barriers.depart(&mut wave.passage);
                if group.has_stale_records {
                    self.forget_ordered_lds();
                }
            }
            (BarrierKind::NAMED, BarrierOp::COMPLETE) => group.barriers.complete_named(id),
            (BarrierKind::NAMED, BarrierOp::DEPART) => group.barriers.depart_named(id, &mut wave.passage),
            (BarrierKind::CLUSTER | BarrierKind::GWS, _) => self.barrier_of_workgroups(event),
            _ => {}
        }
    }

    /// A wave that has signalled and not yet waited can still race with what came before.
    fn forget_ordered_lds(&mut self) {
        let group = &mut *self.group;
        let is_beyond = |wave: &crate::wave::Wave| {
            let is_parked = wave.place.as_ref().is_some_and(|place| place.block.parks);
            wave.has_ended || is_parked || group.barriers.is_past_latest(&wave.passage)
        };
        if group.waves[..group.wave_count].iter().all(is_beyond) {
            group.lds.forget(group.barriers.latest());
            group.has_stale_records = false;
        }
    }

    /// A wave ends when all its accesses are complete, and later barriers wait for that.
    pub(super) fn end(&mut self) {
        self.fence_before(usize::MAX);
        let wave = &mut self.group.waves[self.wave];
        wave.has_ended = true;
        let mut all = Marks([u32::MAX; _]);
        all.0[Marks::WRITTEN_THROUGH..].fill(0);
        self.group.barriers.arrive(self.wave, &mut wave.passage, &all, &all);
    }

    #[cold]
    fn barrier_of_workgroups(&mut self, event: &BarrierEvent) {
        let run = self.run;
        let in_cluster = event.barrier == BarrierKind::CLUSTER;
        let position = run.position_of(self.group.number);
        let channel = match in_cluster {
            true => Channel::Cluster([0, 1, 2].map(|axis| position[axis] / run.cluster[axis].max(1))),
            false => Channel::GlobalWaveSync(event.id),
        };
        // The workgroups of a cluster share a cache, so they need no fence for the device.
        if event.op == BarrierOp::ARRIVE {
            let waves = self.offer_to_device(event.header.index as usize, None, in_cluster);
            self.send(&waves, [channel]);
        } else if event.op == BarrierOp::DEPART {
            let mut heard = Foreign::default();
            lock(&run.releases).receive(channel, &mut heard);
            let known = self.learning();
            known.heard.join(&heard);
            if in_cluster {
                known.acquired.join(&heard);
            }
        }
    }

    #[cold]
    pub(super) fn apply_fences(&mut self, before: usize) {
        let due = self.unfenced.start..self.unfenced.end.min(before);
        self.unfenced.start = due.end.max(due.start);
        let (place, own) = (*self.group.waves[self.wave].place(), self.wave);
        for &index in place.block.fences.iter().filter(|index| due.contains(index)) {
            let traits = place.block.instructions[index].traits;
            self.group.has_fenced = true;
            let known = self.learning();
            if traits.has(Traits::WRITES_BACK) {
                known.waves.iter_mut().for_each(|it| it.0[Marks::WRITTEN_BACK] = it[Class::GlobalWrite]);
                known.waves[own].0[Marks::WRITTEN_BACK] = place.number(index, Class::GlobalWrite);
            }
            if traits.has(Traits::INVALIDATES) {
                known.acquired = known.heard.clone();
            }
        }
    }

    /// The marks that other workgroups can rely on if they synchronise with the wave here.
    fn offer_to_device(&mut self, index: usize, flag: Option<&Stamp>, shares_cache: bool) -> Vec<Marks> {
        let (mut waves, caches) = (self.known().waves.clone(), self.run.caches);
        let wave = &mut self.group.waves[self.wave];
        let place = *wave.place();
        (wave.epoch, self.group.has_released) = (place.issued(index), true);
        waves[self.wave].join(&place.offered(index, caches).including(flag));
        for (number, marks) in waves.iter_mut().enumerate() {
            let waited = if number == self.wave { place.done(index).including(flag) } else { *marks }
                [Class::GlobalWrite];
            let must_write_back = caches.has(Caches::WRITE_BACK) && !shares_cache;
            let is_next = |flag: &Stamp| {
                flag.class == Class::GlobalWrite && flag.number == marks.0[Marks::WRITTEN_BACK]
            };
            let reaches_flag = number == self.wave && flag.is_some_and(is_next);
            let written_back =
                if must_write_back && !reaches_flag { marks.0[Marks::WRITTEN_BACK] } else { waited };
            (marks.0[Marks::WRITTEN_THROUGH], marks.0[Marks::WRITTEN_BACK]) =
                (waited, written_back.min(waited));
        }
        waves
    }

    fn send(&self, waves: &[Marks], channels: impl IntoIterator<Item = Channel>) {
        let run = self.run;
        let mut released = Foreign::of_workgroup(run.work, self.group.number, waves);
        released.join(&self.known().heard);
        let mut releases = lock(&run.releases);
        channels.into_iter().for_each(|channel| releases.send(channel, &released));
    }

    /// Publishes what a global write releases, and gives the kind to record it with.
    pub(super) fn release(&mut self, flag: &Stamp, footprint: Footprint, index: usize) -> Kind {
        let (kind, is_atomic) = (flag.kind, flag.kind.has(Kind::ATOMIC));
        if !is_atomic {
            let (known, done) = (self.known(), self.group.waves[self.wave].place().done(index));
            let has_writes = known.waves.iter().chain([&done]).any(|marks| marks[Class::GlobalWrite] != 0);
            if !has_writes && known.heard.is_empty() {
                // It still releases the workgroup's reads, which its records must then go on naming.
                self.group.has_released |= footprint.only_address().is_some();
                return kind;
            }
        }
        let waves = self.offer_to_device(index, Some(flag), false);
        if is_atomic && let Some(address) = footprint.only_address() {
            self.send(
                &waves,
                (address / 4..(address + u64::from(footprint.bytes)).div_ceil(4)).map(Channel::Dword),
            );
            return kind;
        }
        lock(&self.run.releases).send_latest(self.group.number, &waves, &self.known().heard, is_atomic);
        kind.with(Kind::WIDE, is_atomic)
    }

    /// Learns what the writes that an access may have read have released.
    pub(super) fn acquire(&mut self, sources: &[Met]) {
        let (run, number) = (self.run, self.group.number);
        let mut heard = Foreign::default();
        for source in sources {
            let stamp = &source.stamp;
            if stamp.work == run.work && stamp.workgroup == number {
                self.acquire_from_wave(stamp);
            }
            let is_global = !matches!(stamp.class, Class::Lds) && !stamp.class.is_copy();
            if is_global && stamp.kind.has(Kind::ATOMIC.and(Kind::DEVICE)) {
                self.receive(source, &mut heard);
            }
        }
        if !heard.is_empty() {
            let known = self.learning();
            known.heard.join(&heard);
            known.join_waves(heard.waves(run.work, number).unwrap_or_default());
        }
    }

    fn acquire_from_wave(&mut self, flag: &Stamp) {
        let writer = &self.group.waves[usize::from(flag.wave)];
        let (mut marks, further) = (writer.flagged, writer.passage.own().cloned());
        // LDS serves a wave's accesses in order, and a copy arrives at its barrier after its data.
        if !matches!(flag.class, Class::GlobalRead | Class::GlobalWrite) {
            marks[flag.class] = flag.number.wrapping_add(1);
        }
        let known = self.learning();
        known.waves[usize::from(flag.wave)].join(&marks);
        further.inspect(|further| known.join(further));
    }

    fn receive(&self, source: &Met, heard: &mut Foreign) {
        let (own, stamp) = (self.run, &source.stamp);
        let other;
        let run = if stamp.work == own.work {
            own
        } else if own.follows(stamp.work) {
            return;
        } else if let Some(run) = self.race.runs.find(stamp.work) {
            heard.join(&Foreign::of_queues(run.clock.clone()));
            other = run;
            &*other
        } else {
            // It ended long ago, which released all that it did.
            let mut queues = vec![0; stamp.work.queue.into()];
            queues.push(stamp.work.position.into());
            return heard.join(&Foreign::of_queues(queues));
        };
        let mut releases = lock(&run.releases);
        if stamp.kind.has(Kind::WIDE) {
            releases.receive_wide(run.work, heard);
        } else if stamp.kind.has(Kind::ATOMIC) {
            for dword in (0..LINE / 4).filter(|dword| source.bytes >> (4 * dword) & 0xf != 0) {
                releases.receive(Channel::Dword(source.line * LINE / 4 + dword), heard);
            }
        } else {
            releases.receive_latest(stamp, run.waves, heard);
        }
    }
}
