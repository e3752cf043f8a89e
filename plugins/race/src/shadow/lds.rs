//! The shadow of one workgroup's LDS.
//!
//! Between two barriers most of LDS is only read, or only updated atomically. Such accesses are logged,
//! and become records only if one that could race with them comes near.

use super::footprint::Saved;
use super::page::{LINES, Page, Sameness};
use super::{Footprint, LINE, Meetings};
use crate::order::{Knowledge, Viewpoint};
use crate::stamp::{Kind, Stamp};

const LONGEST_LOG: usize = 2048;

/// A bit for each 64th of LDS.
type Zones = u64;

#[derive(Default)]
struct Log {
    entries: Vec<(Stamp, Saved)>,
    offsets: Vec<u32>,
    /// Of the first `measured` entries.
    zones: Zones,
    measured: usize,
}

impl Log {
    fn clear(&mut self) {
        self.entries.clear();
        self.offsets.clear();
        (self.zones, self.measured) = (0, 0);
    }

    fn zones(&mut self, zone_bits: u32) -> Zones {
        for (_, saved) in &self.entries[self.measured..] {
            self.zones |= zones(saved.footprint(&self.offsets), zone_bits);
        }
        self.measured = self.entries.len();
        self.zones
    }
}

#[inline(always)]
fn zones(footprint: Footprint, zone_bits: u32) -> Zones {
    let (low, high) = footprint.bounds();
    let [low, high] = [low, high].map(|address| (address >> zone_bits).min(63));
    Zones::MAX << low & Zones::MAX >> (63 - high)
}

// Accesses of one sort do not race with each other, unless they are `OTHER`.
const READS: usize = 0;
const ATOMICS: usize = 1;
const OTHER: usize = 2;

#[derive(Default)]
pub struct LdsShadow {
    pages: Vec<Page>,
    lines: u64,
    zone_bits: u32,
    logs: [Log; OTHER],
    /// Where there are records of each sort.
    recorded: [Zones; OTHER + 1],
    /// A mask for each line, all zero between uses.
    gathered: Vec<u64>,
}

impl LdsShadow {
    pub fn clear(&mut self) {
        self.logs.iter_mut().for_each(Log::clear);
        self.pages.iter_mut().filter(|page| !page.is_empty()).for_each(Page::clear);
        self.recorded = Default::default();
    }

    #[inline(always)]
    pub fn set_size(&mut self, bytes: usize) {
        let lines = bytes.div_ceil(LINE as usize);
        if self.lines != lines as u64 {
            self.pages.resize_with(lines.div_ceil(LINES), Page::default);
            self.gathered.resize(lines, 0);
            (self.lines, self.zone_bits) = (lines as u64, lines.next_power_of_two().ilog2());
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let of_log = |log: &Log| size_of_val(&log.entries[..]) + size_of_val(&log.offsets[..]);
        self.logs.iter().map(of_log).chain(self.pages.iter().map(Page::heap_bytes)).sum()
    }

    /// Logs an access if nothing at all could race with it, or else gives false.
    #[inline(always)]
    pub fn defer(&mut self, stamp: Stamp, footprint: Footprint) -> bool {
        let sort = sort_of(stamp.kind);
        if sort == OTHER || stamp.kind.has(Kind::ACQUIRES) {
            return false;
        }
        let rival = READS + ATOMICS - sort;
        if self.recorded[OTHER] | self.recorded[rival] != 0 || !self.logs[rival].entries.is_empty() {
            let busy = self.recorded[OTHER] | self.recorded[rival] | self.logs[rival].zones(self.zone_bits);
            if zones(footprint, self.zone_bits) & busy != 0 {
                return false;
            }
        }
        let log = &mut self.logs[sort];
        log.entries.push((stamp, Saved::new(footprint, &mut log.offsets)));
        if log.entries.len() == LONGEST_LOG {
            self.condense(sort);
        }
        true
    }

    pub fn access(
        &mut self,
        view: &Viewpoint,
        footprint: Footprint,
        sameness: &impl Sameness,
        met: &mut Meetings,
    ) {
        let (kind, own) = (view.stamp.kind, zones(footprint, self.zone_bits));
        for sort in [READS, ATOMICS] {
            let matters = sort != sort_of(kind) || kind.has(Kind::ACQUIRES);
            if matters
                && !self.logs[sort].entries.is_empty()
                && self.logs[sort].zones(self.zone_bits) & own != 0
            {
                self.record_log(sort, |_| true);
            }
        }
        self.recorded[sort_of(kind)] |= own;
        footprint.lines(|line, bytes| {
            if line < self.lines {
                self.pages[line as usize / LINES].access((line, bytes), view, sameness, met);
            }
        });
    }

    /// Empties a log, and makes records of the entries that are `wanted`.
    fn record_log(&mut self, sort: usize, wanted: impl Fn(&Stamp) -> bool) {
        let log = &mut self.logs[sort];
        for (stamp, saved) in log.entries.iter().filter(|(stamp, _)| wanted(stamp)) {
            let footprint = saved.footprint(&log.offsets);
            self.recorded[sort] |= zones(footprint, self.zone_bits);
            footprint.lines(|line, bytes| {
                if line < self.lines {
                    self.pages[line as usize / LINES].insert(line, bytes, *stamp);
                }
            });
        }
        log.clear();
    }

    /// Empties a long log at less cost, by dating all that one wave did with one instruction to the first time.
    #[cold]
    fn condense(&mut self, sort: usize) {
        let log = &mut self.logs[sort];
        let key = |stamp: &Stamp| (stamp.wave, stamp.site);
        log.entries.sort_by_key(|(stamp, _)| key(stamp));
        for group in log.entries.chunk_by(|a, b| key(&a.0) == key(&b.0)) {
            for (_, saved) in group {
                saved.footprint(&log.offsets).lines(|line, bytes| {
                    if let Some(gathered) = self.gathered.get_mut(line as usize) {
                        *gathered |= bytes;
                    }
                });
            }
            for (line, bytes) in (0..).zip(&mut self.gathered).filter(|(_, bytes)| **bytes != 0) {
                self.pages[line as usize / LINES].insert(line, std::mem::take(bytes), group[0].0);
                self.recorded[sort] |= zones_of_line(line, self.zone_bits);
            }
        }
        log.clear();
    }

    /// Forgets the accesses that every wave knows to be complete.
    pub fn forget(&mut self, known: &Knowledge) {
        let is_pending = |stamp: &Stamp| !known.waves[usize::from(stamp.wave)].covers(stamp);
        self.pages.iter_mut().filter(|page| !page.is_empty()).for_each(|page| page.retain(is_pending));
        self.recorded = Default::default();
        for (first, page) in (0..).step_by(LINES).zip(&mut self.pages).filter(|(_, page)| !page.is_empty()) {
            page.each(|line, stamp, _| {
                self.recorded[sort_of(stamp.kind)] |= zones_of_line(first + line, self.zone_bits)
            });
        }
        self.record_log(READS, is_pending);
        self.record_log(ATOMICS, is_pending);
    }
}

fn zones_of_line(line: u64, zone_bits: u32) -> Zones {
    let addresses = rj_plugin::Addresses::Strided { base: line * LINE, stride: 0 };
    zones(Footprint { lanes: 1, bytes: LINE as u32, addresses }, zone_bits)
}

#[inline(always)]
fn sort_of(kind: Kind) -> usize {
    match (kind.has(Kind::ATOMIC), kind.has(Kind::WRITES)) {
        (false, false) => READS,
        (true, true) => ATOMICS,
        _ => OTHER,
    }
}
