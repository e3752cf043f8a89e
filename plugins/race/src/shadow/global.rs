//! The shadow of one process's global memory, which all worker threads share.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use rj_plugin::{Host, MemoryEvent, Stored};
use rustc_hash::FxHashMap;

use super::page::{LINES, Page, SCATTERED};
use super::{Footprint, LINE, Meetings, Met, Store};
use crate::lock;
use crate::order::Viewpoint;
use crate::run::Run;
use crate::stamp::Kind;

const PAGES: usize = 512;
/// A line with more records than this has them merged when their workgroup ends.
const CROWDED: u32 = 3;
const MOST_CROWDED_LINES: usize = 1 << 16;

struct SharedPage {
    /// The dispatch that `settled` is about.
    dispatch: AtomicU64,
    /// For each line, the bytes that it can read with no effect on the records, and so with no lock.
    settled: [AtomicU64; LINES],
    records: Mutex<Page>,
}

impl SharedPage {
    fn new() -> Box<Self> {
        Box::new(Self { dispatch: 0.into(), settled: [0; LINES].map(Into::into), records: Mutex::default() })
    }

    /// The caller holds the lock.
    #[inline(always)]
    fn settle(&self, dispatch: u64, line: u64, bytes: u64) {
        if bytes != 0 {
            self.settle_for(dispatch);
            let settled = &self.settled[line as usize % LINES];
            settled.store(settled.load(Relaxed) | bytes, Relaxed);
        }
    }

    fn settle_for(&self, dispatch: u64) {
        if self.dispatch.load(Relaxed) != dispatch {
            self.settled.iter().for_each(|bytes| bytes.store(0, Relaxed));
            self.dispatch.store(dispatch, Relaxed);
        }
    }
}

type Chunk = [OnceLock<Box<SharedPage>>; PAGES];

fn pages(chunk: &Chunk) -> impl Iterator<Item = (u64, &SharedPage)> {
    (0..).zip(chunk).filter_map(|(index, page)| Some((index, &**page.get()?)))
}

pub struct GlobalShadow {
    chunks: Mutex<FxHashMap<u64, Arc<Chunk>>>,
    /// Changes when a chunk goes. No two shadows ever share a value.
    version: AtomicU64,
    /// The latest store of each [`Cursor`]. It is recorded before it happens, so memory may not show it yet.
    stores: Mutex<Vec<Weak<Mutex<Store>>>>,
}

fn new_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

impl Default for GlobalShadow {
    fn default() -> Self {
        Self { chunks: Mutex::default(), version: new_version().into(), stores: Mutex::default() }
    }
}

impl GlobalShadow {
    /// Drops the records of the pages that lie within `range`.
    pub fn forget(&self, range: Range<u64>) {
        let page_bytes = LINE * LINES as u64;
        let gone = range.start.div_ceil(page_bytes)..range.end / page_bytes;
        lock(&self.chunks).retain(|&number, chunk| {
            let first = number * PAGES as u64;
            if first >= gone.end || first + PAGES as u64 <= gone.start {
                return true;
            }
            for (_, page) in pages(chunk).filter(|(index, _)| gone.contains(&(first + index))) {
                *lock(&page.records) = Page::default();
                page.settle_for(0);
            }
            let is_used = pages(chunk).any(|(_, page)| !lock(&page.records).is_empty());
            if !is_used {
                self.version.store(new_version(), Relaxed);
            }
            is_used
        });
    }

    /// The bytes that the shadow takes, and the bytes that it has records of.
    pub fn usage(&self) -> (usize, usize) {
        let (mut taken, mut covered) = (0, 0);
        for chunk in lock(&self.chunks).values() {
            taken += size_of::<Chunk>();
            for (_, page) in pages(chunk) {
                let mut records = lock(&page.records);
                taken += size_of::<SharedPage>() + records.heap_bytes();
                covered += records.covered_bytes();
            }
        }
        (taken, covered)
    }

    /// A line as it will be once the stores of `writers` have happened.
    fn contents(&self, host: Host, device: u32, line: u64, writers: &[Met]) -> [u8; LINE as usize] {
        let mut coming = [0; LINE as usize];
        let mut is_coming = 0;
        // Before memory is read: a store that is no longer listed has happened.
        for store in lock(&self.stores).iter().filter_map(Weak::upgrade) {
            let store = lock(&store);
            if writers.iter().any(|writer| store.is_by_wave_of(&writer.stamp)) {
                is_coming |= store.apply(line, &mut coming);
            }
        }
        let mut bytes = [0; LINE as usize];
        if !host.read(device, line * LINE, &mut bytes) {
            // An allocation ends inside the line.
            (line * LINE..).zip(bytes.chunks_mut(1)).for_each(|(at, byte)| _ = host.read(device, at, byte));
        }
        std::array::from_fn(|byte| if is_coming >> byte & 1 != 0 { coming[byte] } else { bytes[byte] })
    }
}

/// One workgroup's way into a [`GlobalShadow`].
pub struct Cursor {
    version: u64,
    /// By the low bits of their numbers.
    chunks: [Option<(u64, Arc<Chunk>)>; 64],
    store: Arc<Mutex<Store>>,
    crowded: Vec<u64>,
}

impl Default for Cursor {
    fn default() -> Self {
        let chunks = [const { None }; _];
        Self { version: 0, chunks, store: Arc::default(), crowded: Vec::new() }
    }
}

impl Cursor {
    #[inline(always)]
    fn attach(&mut self, shadow: &GlobalShadow) {
        if self.version != shadow.version.load(Relaxed) {
            self.attach_again(shadow);
        }
    }

    #[cold]
    fn attach_again(&mut self, shadow: &GlobalShadow) {
        (self.version, self.chunks) = (shadow.version.load(Relaxed), [const { None }; _]);
        let mut stores = lock(&shadow.stores);
        stores.retain(|store| store.strong_count() > 0 && store.as_ptr() != Arc::as_ptr(&self.store));
        stores.push(Arc::downgrade(&self.store));
    }

    #[inline(always)]
    fn page<'a>(
        chunks: &'a mut [Option<(u64, Arc<Chunk>)>; 64],
        shadow: &GlobalShadow,
        line: u64,
    ) -> &'a SharedPage {
        let page = line / LINES as u64;
        let number = page / PAGES as u64;
        let slot = &mut chunks[(number ^ number >> 6) as usize % 64];
        slot.take_if(|(held, _)| *held != number);
        let (_, chunk) = slot.get_or_insert_with(|| (number, Self::chunk(shadow, number)));
        chunk[page as usize % PAGES].get_or_init(SharedPage::new)
    }

    #[cold]
    fn chunk(shadow: &GlobalShadow, number: u64) -> Arc<Chunk> {
        lock(&shadow.chunks).entry(number).or_insert_with(|| Arc::new([const { OnceLock::new() }; _])).clone()
    }

    pub fn access(
        &mut self,
        shadow: &GlobalShadow,
        host: Host,
        view: &Viewpoint,
        event: Stored<MemoryEvent>,
        met: &mut Meetings,
    ) {
        self.attach(shadow);
        let (kind, dispatch) = (view.stamp.kind, view.run.id);
        if kind.is_plain_write() {
            lock(&self.store).set(view.stamp, event);
        }
        let sameness = |line, writers: &[Met]| {
            let mut store = Store::default();
            store.set(view.stamp, event);
            store.unchanged(line, &shadow.contents(host, view.run.device, line, writers))
        };
        // A wave that has synchronised may follow the reads that settled a line, and must replace them.
        let may_skip = kind == Kind::READ && view.known.heard.is_empty();
        Footprint::of(event).lines(|line, bytes| {
            let page = Self::page(&mut self.chunks, shadow, line);
            let settled = &page.settled[line as usize % LINES];
            if may_skip && bytes & !settled.load(Relaxed) == 0 && page.dispatch.load(Relaxed) == dispatch {
                return;
            }
            let mut records = lock(&page.records);
            let visit = records.access((line, bytes), view, &sameness, met);
            if !may_skip {
                settled.store(0, Relaxed);
            } else {
                page.settle(dispatch, line, visit.settled);
            }
            let is_scattered =
                || may_skip && bytes.count_ones() <= SCATTERED && records.has_scattered_readers();
            if (visit.records > CROWDED || is_scattered()) && self.crowded.len() < MOST_CROWDED_LINES {
                self.crowded.push(line);
            }
        });
    }

    pub fn end_workgroup(&mut self, shadow: &GlobalShadow, run: &Run, workgroup: u32, has_released: bool) {
        if !has_released && !self.crowded.is_empty() {
            self.attach(shadow);
            self.crowded.dedup();
            for &line in &self.crowded {
                let page = Self::page(&mut self.chunks, shadow, line);
                let mut records = lock(&page.records);
                page.settle(run.id, line, records.merge(line, run, workgroup));
            }
        }
        self.crowded.clear();
    }
}
