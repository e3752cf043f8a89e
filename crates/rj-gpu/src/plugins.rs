//! What a device tells its plugins.

use std::ffi::CStr;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rj_exec::Dispatch;
use rj_plugin_host::{AllocationKind, Device, DeviceMemory, Host, Queue};

use crate::transfer::Transfer;
use crate::{Gpu, Memory, Pool};

/// How long kernels may go on once the program has called `exit`: time for a last one to print what it has to say.
pub const EXIT_GRACE: Duration = Duration::from_secs(2);

impl Pool {
    pub(crate) fn wait_for_idle_at_exit(&self, host: &Host) {
        let is_idle = self.idleness();
        host.before_exit(move || {
            let start = Instant::now();
            while !is_idle() {
                if start.elapsed() > EXIT_GRACE {
                    let text = "the program exited without waiting for the GPU, so plugins miss the rest of its kernels";
                    return drop(writeln!(std::io::stderr(), "rocjitsu: warning: {text}"));
                }
                std::thread::sleep(Duration::from_millis(1));
            }
        });
    }

    /// The program is ending: has the plugins write their summaries. Returns whether any found something.
    pub fn finish_plugins(&self) -> bool {
        self.plugins().is_some_and(|host| host.exit())
    }

    /// Whether some plugin wants to hear of [`Pool::note_allocation`].
    pub fn wants_allocations(&self) -> bool {
        self.plugins().is_some_and(|host| host.wants_allocations())
    }

    /// `function` of a runtime has handed out `bytes` at `address`, or with `None` has taken them back.
    pub fn note_allocation(&self, kind: AllocationKind, function: &CStr, address: u64, bytes: Option<u64>) {
        if let Some(host) = self.plugins() {
            host.allocation(kind, function, address, bytes.unwrap_or(0), bytes.is_none());
        }
    }
}

impl DeviceMemory for Memory {
    fn read(&self, address: u64, to: &mut [u8]) -> bool {
        self.read_into(address, to).is_ok()
    }
}

impl Memory {
    pub(crate) fn note_mapping(&self, range: &Range<u64>, freed: bool) {
        if let Some(device) = &self.plugins {
            device.host().allocation(
                AllocationKind::MAPPING,
                c"",
                range.start,
                range.end - range.start,
                freed,
            );
        }
    }
}

impl Gpu {
    /// The same device, as a new queue sees it.
    pub(crate) fn for_new_queue(&self, is_serial: bool) -> Self {
        self.with_queue(self.memory().plugins.as_ref().map(|device| device.add_queue(is_serial)))
    }

    fn observed(&self) -> Option<(&Arc<Device>, Queue)> {
        self.memory().plugins.as_ref().zip(self.queue())
    }

    /// The queue has waited for all of its earlier packets.
    pub(crate) fn note_barrier(&self) {
        self.observed().into_iter().for_each(|(device, queue)| device.barrier(queue));
    }

    /// The queue is about to tell others that its work is done.
    pub(crate) fn note_signal(&self) {
        self.observed().into_iter().for_each(|(device, queue)| device.signal(queue));
    }

    pub(crate) fn note_transfer(&self, transfer: &Transfer) {
        self.observed().into_iter().for_each(|(device, queue)| device.transfer(queue, transfer.rows()));
    }

    pub(crate) fn observe(&self, dispatch: &mut Dispatch) {
        if let Some((device, queue)) = self.observed() {
            let find_code = |pc| self.code_at(pc).map(|code| (code.base, code.elf));
            device.observe(queue, dispatch, self.memory().code.epoch(), find_code);
        }
    }
}
