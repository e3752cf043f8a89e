//! Counts the device's share of the cost of starting up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::Buffer;
use crate::gate::lock;

/// What has been spent when the first dispatch starts.
pub struct StartupCost {
    /// By workers, on packets.
    pub time: Duration,
    /// The pages of buffers that take room on the host.
    pub resident_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Startup {
    counting: AtomicBool,
    tally: Mutex<Option<Tally>>,
}

struct Tally {
    report: Box<dyn FnOnce(StartupCost) + Send>,
    time: Duration,
    buffers: Vec<Weak<Buffer>>,
}

impl Startup {
    pub fn count(&self, report: Box<dyn FnOnce(StartupCost) + Send>) {
        *lock(&self.tally) = Some(Tally { report, time: Duration::ZERO, buffers: Vec::new() });
        self.counting.store(true, Ordering::Relaxed);
    }

    pub fn is_counting(&self) -> bool {
        self.counting.load(Ordering::Relaxed)
    }

    pub fn add_time(&self, time: Duration) {
        lock(&self.tally).iter_mut().for_each(|tally| tally.time += time);
    }

    pub fn add_buffer(&self, buffer: &Arc<Buffer>) {
        lock(&self.tally).iter_mut().for_each(|tally| tally.buffers.push(Arc::downgrade(buffer)));
    }

    pub fn finish(&self) {
        if self.is_counting()
            && let Some(Tally { report, time, buffers }) = lock(&self.tally).take()
        {
            self.counting.store(false, Ordering::Relaxed);
            let resident_bytes =
                buffers.iter().filter_map(Weak::upgrade).map(|buffer| buffer.resident_bytes()).sum();
            report(StartupCost { time, resident_bytes });
        }
    }
}
