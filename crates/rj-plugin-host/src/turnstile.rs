//! Keeps `shutdown` after every other hook, while workers may still be running.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// A thread that crashed inside never leaves.
const PATIENCE: Duration = Duration::from_secs(1);
const LANES: usize = 32;

#[derive(Default)]
#[repr(align(128))]
struct Count(AtomicUsize);

#[derive(Default)]
pub struct Turnstile {
    closed: AtomicBool,
    /// Threads count themselves apart, so that they share no cache line.
    inside: [Count; LANES],
}

impl Turnstile {
    /// Runs `action`, unless the turnstile is closed.
    #[inline(always)]
    pub fn pass<R>(&self, action: impl FnOnce() -> R) -> Option<R> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static LANE: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let count = &self.inside[LANE.with(|lane| lane % LANES)].0;
        count.fetch_add(1, Ordering::SeqCst);
        let result = self.is_open().then(action);
        count.fetch_sub(1, Ordering::Release);
        result
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        !self.closed.load(Ordering::SeqCst)
    }

    /// Waits for those inside to leave. Returns false if it was closed already.
    pub fn close(&self) -> bool {
        let (was_open, start) = (!self.closed.swap(true, Ordering::SeqCst), Instant::now());
        let is_occupied = || self.inside.iter().any(|count| count.0.load(Ordering::SeqCst) != 0);
        while was_open && is_occupied() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
        }
        was_open
    }
}
