//! `ROCJITSU_STATS=1`: what the library costs before the first dispatch.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rj_gpu::{Pool, StartupCost};

static COUNTING: AtomicBool = AtomicBool::new(false);
static NANOS: AtomicU64 = AtomicU64::new(0);
static HEAP: AtomicI64 = AtomicI64::new(0);
static PEAK_HEAP: AtomicI64 = AtomicI64::new(0);

pub fn read_environment() {
    COUNTING.store(std::env::var_os("ROCJITSU_STATS").is_some_and(|value| value == "1"), Relaxed);
}

/// Counts the time until it is dropped.
pub struct Timer(Option<Instant>);

impl Timer {
    pub fn start() -> Self {
        Self(COUNTING.load(Relaxed).then(Instant::now))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if let Some(start) = self.0 {
            NANOS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        }
    }
}

pub fn report_at_first_dispatch(pool: &Pool) {
    let report = |device: StartupCost| {
        COUNTING.store(false, Relaxed);
        let milliseconds = (device.time + Duration::from_nanos(NANOS.load(Relaxed))).as_secs_f64() * 1e3;
        let bytes = PEAK_HEAP.load(Relaxed) as u64 + library_bytes() + device.resident_bytes;
        let mebibytes = bytes as f64 / f64::from(1 << 20);
        rj_kfd::complain("stats", &format_args!("startup_ms={milliseconds:.2} startup_mib={mebibytes:.2}"));
    };
    if COUNTING.load(Relaxed) {
        pool.on_first_dispatch(report);
    }
}

/// All of the library's segments, whether or not they have been paged in.
fn library_bytes() -> u64 {
    unsafe extern "C" {
        static __ehdr_start: u8;
        static _end: u8;
    }
    ((&raw const _end).addr() - (&raw const __ehdr_start).addr()) as u64
}

/// Sees the library's own allocations only.
struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn count(bytes: i64) {
    if COUNTING.load(Relaxed) {
        PEAK_HEAP.fetch_max(HEAP.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as i64);
        // SAFETY: the caller's arguments.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as i64);
        // SAFETY: the caller's arguments.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as i64 - layout.size() as i64);
        // SAFETY: the caller's arguments.
        unsafe { System.realloc(old, layout, size) }
    }

    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        count(-(layout.size() as i64));
        // SAFETY: the caller's arguments.
        unsafe { System.dealloc(old, layout) }
    }
}
