//! The records of one page, and the rule that compares an access with them.
//!
//! A line has a short list of records, each for some of its bytes. An access replaces those that it follows
//! and that can race with nothing that it cannot, so the lists do not grow with time.

use super::LINE;
use super::readers::Readers;
use crate::order::Viewpoint;
use crate::run::Run;
use crate::stamp::{Class, Kind, SEVERAL, Stamp};

pub const LINES: usize = 64;
/// A read of at most this many bytes of a line counts as scattered.
pub const SCATTERED: u32 = 16;
/// Links count from 1.
const END: u32 = 0;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Record {
    bytes: u64,
    stamp: Stamp,
    next: u32,
}

/// An earlier access that the present one has met.
#[derive(Clone, Copy)]
pub struct Met {
    pub stamp: Stamp,
    pub line: u64,
    pub bytes: u64,
}

impl Met {
    pub fn address(&self) -> u64 {
        self.line * LINE + u64::from(self.bytes.trailing_zeros())
    }
}

#[derive(Default)]
pub struct Meetings {
    pub races: Vec<Met>,
    /// These would race, but that two waves wrote the same value.
    pub harmless: Vec<Met>,
    /// The writes whose value an access that acquires may have read.
    pub sources: Vec<Met>,
}

impl Meetings {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.races.len() | self.harmless.len() | self.sources.len() == 0
    }

    pub fn clear(&mut self) {
        [&mut self.races, &mut self.harmless, &mut self.sources].into_iter().for_each(Vec::clear);
    }
}

/// Tells which of the bytes that a store writes in a line get the value that these writers gave them.
pub trait Sameness: Fn(u64, &[Met]) -> u64 {}
impl<F: Fn(u64, &[Met]) -> u64> Sameness for F {}

/// How a line stands after an access.
pub struct Visit {
    /// Bytes in which further accesses of the kind, by other workgroups, would change nothing.
    pub settled: u64,
    pub records: u32,
}

pub struct Page {
    heads: [u32; LINES],
    records: Vec<Record>,
    free: u32,
    readers: Option<Box<Readers>>,
}

impl Default for Page {
    fn default() -> Self {
        Self { heads: [END; LINES], records: Vec::new(), free: END, readers: None }
    }
}

impl Page {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.readers.is_none()
    }

    pub fn heap_bytes(&self) -> usize {
        self.records.capacity() * size_of::<Record>() + self.readers.as_ref().map_or(0, |it| it.heap_bytes())
    }

    /// Lets `edit` change each record of a line, and drops those that it leaves with no byte.
    #[inline(always)]
    fn edit(&mut self, line: u64, mut edit: impl FnMut(&mut Stamp, u64) -> u64) {
        let head = &mut self.heads[line as usize % LINES];
        let (mut previous, mut link) = (END, *head);
        while link != END {
            let record = &mut self.records[link as usize - 1];
            let next = record.next;
            record.bytes = edit(&mut record.stamp, record.bytes);
            if record.bytes != 0 {
                previous = link;
            } else {
                record.next = std::mem::replace(&mut self.free, link);
                match previous {
                    END => *head = next,
                    _ => self.records[previous as usize - 1].next = next,
                }
            }
            link = next;
        }
    }

    #[inline(always)]
    fn push(&mut self, line: u64, bytes: u64, stamp: Stamp) {
        let head = &mut self.heads[line as usize % LINES];
        let record = Record { bytes, stamp, next: *head };
        if self.free == END {
            self.records.push(record);
            *head = self.records.len() as u32;
        } else {
            *head = self.free;
            self.free = std::mem::replace(&mut self.records[*head as usize - 1], record).next;
        }
    }

    /// Checks an access against a line's records, and adds its own.
    #[inline(always)]
    pub fn access(
        &mut self,
        (line, bytes): (u64, u64),
        view: &Viewpoint,
        sameness: &impl Sameness,
        met: &mut Meetings,
    ) -> Visit {
        let me = &view.stamp;
        if self.readers.is_some() && me.kind.has(Kind::WRITES) {
            self.record_readers(line);
        }
        if self.heads[line as usize % LINES] == END {
            self.push(line, bytes, *me);
            return Visit { settled: 0, records: 1 };
        }
        let races = met.races.len();
        // Concurrent accesses of one kind are many. A later access is foreign to a finished workgroup, or to
        // one of any two, so those stand for the rest.
        let (mut finished, mut once, mut twice, mut first) = (0, 0, 0, None);
        let (mut unrecorded, mut written_before, mut records) = (bytes, 0, 0);
        self.edit(line, |old, mut held| {
            let shared = held & bytes;
            if shared != 0 {
                let meeting = Met { stamp: *old, line, bytes: shared };
                if me.kind.has(Kind::ACQUIRES) && old.kind.has(Kind::RELEASES) {
                    met.sources.push(meeting);
                }
                if view.follows(old) {
                    written_before |= if old.kind.is_plain_write() { shared } else { 0 };
                    held &= if replaces(me, old) { !shared } else { !0 };
                } else if me.kind.conflicts_with(old.kind, me.shares_workgroup(old)) {
                    met.races.push(meeting);
                } else if old.kind == me.kind && old.work == me.work && old.workgroup != me.workgroup {
                    finished |= if view.run.has_finished(old.workgroup) { shared } else { 0 };
                    if *first.get_or_insert(old.workgroup) == old.workgroup {
                        once |= shared;
                    } else {
                        twice |= shared;
                    }
                }
            }
            if old.site == me.site && is_like(old, me) && old.number >= view.indistinct_from {
                held |= std::mem::take(&mut unrecorded);
            }
            records += u32::from(held != 0);
            held
        });
        if met.races.len() > races {
            finished = 0;
            self.judge(line, view, written_before, sameness, races, met);
        }
        if unrecorded & !(finished | once & twice) != 0 {
            self.push(line, unrecorded, *me);
            records += 1;
        }
        Visit { settled: finished, records }
    }

    #[cold]
    fn record_readers(&mut self, line: u64) {
        while let Some((stamp, bytes)) = self.readers.as_mut().and_then(|readers| readers.take(line)) {
            self.push(line, bytes, stamp);
        }
    }

    pub fn has_scattered_readers(&self) -> bool {
        self.readers.is_some()
    }

    /// Sets apart the races from `from` on that equal values make harmless. A store leaves only the records
    /// of plain writes that gave the same value, so any two for one byte agree.
    #[cold]
    #[inline(never)]
    fn judge(
        &mut self,
        line: u64,
        view: &Viewpoint,
        written_before: u64,
        sameness: &impl Sameness,
        from: usize,
        met: &mut Meetings,
    ) {
        let (me, found) = (&view.stamp, met.races.split_off(from));
        let writes: Vec<Met> = found.iter().filter(|met| met.stamp.kind.is_plain_write()).copied().collect();
        let same = if me.kind.is_plain_write() && !writes.is_empty() { sameness(line, &writes) } else { 0 };
        for &Met { stamp, bytes, .. } in &found {
            let excused = match (me.kind.has(Kind::WRITES), stamp.kind.has(Kind::WRITES)) {
                (true, true) if stamp.kind.is_plain_write() => same,
                // A reader gets what it wrote itself, whichever write wins.
                (false, true) if stamp.kind.is_plain_write() => written_before,
                (true, false) => {
                    let own = writes.iter().filter(|write| write.stamp.shares_wave(&stamp));
                    same & own.fold(0, |bytes, write| bytes | write.bytes)
                }
                _ => 0,
            };
            match bytes & !excused {
                0 => met.harmless.push(Met { stamp, line, bytes }),
                bytes => met.races.push(Met { stamp, line, bytes }),
            }
        }
        if me.kind.is_plain_write() {
            let overwritten = writes.iter().fold(0, |bytes, write| bytes | write.bytes);
            self.edit(line, |old, held| {
                let is_running = old.work == me.work && !view.run.has_finished(old.workgroup);
                let is_other = old.kind.is_plain_write() && !(is_like(old, me) && old.site == me.site);
                let excuses = |read: &Met| !read.stamp.kind.has(Kind::WRITES) && read.stamp.shares_wave(old);
                let lost =
                    if is_running || found.iter().any(excuses) { overwritten & !same } else { overwritten };
                if is_other { held & !lost } else { held }
            });
        }
    }

    /// Adds an access that is known to race with none of the records.
    pub fn insert(&mut self, line: u64, mut bytes: u64, stamp: Stamp) {
        self.edit(line, |old, held| {
            if !is_like(old, &stamp) {
                held
            } else if old.number > stamp.number {
                bytes &= !held;
                held
            } else {
                held & !bytes
            }
        });
        if bytes != 0 {
            self.push(line, bytes, stamp);
        }
    }

    /// Merges, by instruction, the records of a workgroup that has ended with nothing released. Nobody
    /// can follow one of them and not another. Gives the bytes that it only read, and that nobody has
    /// written meanwhile.
    pub fn merge(&mut self, line: u64, run: &Run, ended: u32) -> u64 {
        let mut readers = self.readers.take();
        let (mut merged, mut read, mut written) = (Vec::<(Stamp, u64)>::new(), 0, 0);
        self.edit(line, |old, held| {
            written |= if old.kind.has(Kind::WRITES) && !run.follows(old.work) { held } else { 0 };
            if old.work != run.work || old.workgroup != ended && old.workgroup != SEVERAL {
                return held;
            }
            let stamp = Stamp { workgroup: SEVERAL, wave: 0, ..*old };
            if old.kind == Kind::READ && held.count_ones() <= SCATTERED {
                read |= held;
                if readers.get_or_insert_with(Readers::new).add(line, held, stamp, run) {
                    return 0;
                }
            }
            match merged.iter_mut().find(|(stamp, _)| stamp.site == old.site && stamp.kind == old.kind) {
                Some((_, bytes)) => *bytes |= held,
                None => merged.push((stamp, held)),
            }
            0
        });
        self.readers = readers;
        merged.into_iter().for_each(|(stamp, bytes)| self.push(line, bytes, stamp));
        read & !written
    }

    pub fn covered_bytes(&mut self) -> usize {
        let mut lines: [u64; LINES] =
            std::array::from_fn(|line| self.readers.as_ref().map_or(0, |it| it.bytes(line as u64)));
        self.each(|line, _, bytes| lines[line as usize] |= bytes);
        lines.iter().map(|bytes| bytes.count_ones() as usize).sum()
    }

    /// Calls `each` with every record's line in the page, stamp and bytes.
    pub fn each(&mut self, mut each: impl FnMut(u64, &Stamp, u64)) {
        for line in 0..LINES as u64 {
            self.edit(line, |stamp, held| {
                each(line, stamp, held);
                held
            });
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Stamp) -> bool) {
        if self.records.iter().any(|record| record.bytes != 0 && keep(&record.stamp)) {
            (0..LINES as u64)
                .for_each(|line| self.edit(line, |stamp, held| if keep(stamp) { held } else { 0 }));
        } else {
            self.clear();
        }
    }

    pub fn clear(&mut self) {
        self.records.clear();
        (self.heads, self.free) = ([END; LINES], END);
    }
}

/// Whether they differ at most in their instruction and time.
#[inline(always)]
fn is_like(a: &Stamp, b: &Stamp) -> bool {
    a.shares_wave(b) && a.kind == b.kind && a.class == b.class
}

/// Whether all that can race with `old` can race with `new`, which follows it.
#[inline(always)]
fn replaces(new: &Stamp, old: &Stamp) -> bool {
    let may_finish_later = new.shares_wave(old) && new.class != old.class && old.class != Class::GlobalRead;
    match new.kind.is_plain_write() {
        true => old.kind.is_plain_write() || !may_finish_later,
        false => old.kind == new.kind && !may_finish_later,
    }
}
