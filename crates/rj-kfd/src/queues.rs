//! Creates queues, and delivers their failures to the program as hardware would.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use rj_exec::{FaultKind, LaunchError};
use rj_gpu::{Cause, Doorbell, Failure, Gpu, Queue, QueueKind, QueueLayout};
use zerocopy::{FromZeros, transmute};

use crate::{Errno, Kfd, Listener, Result, abi, complain, events, lock};

/// As many as a doorbell page has room for. A queue's id is the index of its doorbell.
const MOST_QUEUES: u32 = 1024;

// The exception codes of `kfd_dbg_trap_exception_code`.
const WAVE_ABORT: u32 = 1;
const WAVE_TRAP: u32 = 2;
const ILLEGAL_INSTRUCTION: u32 = 4;
const APERTURE_VIOLATION: u32 = 6;
const LDS_SIZE_INVALID: u32 = 17;
const CODE_INVALID: u32 = 18;
const PACKET_UNSUPPORTED: u32 = 20;
const WORKGROUP_SIZE_INVALID: u32 = 21;

pub(crate) type Queues = BTreeMap<u32, Entry>;

pub(crate) struct Entry {
    queue: Queue,
    ring: u64,
}

impl Kfd {
    pub(crate) fn create_queue(&self, args: &mut abi::CreateQueue) -> Result<()> {
        let card = self.card_index(args.gpu_id)?;
        let gpu = &self.cards[card].gpu;
        let kind = match args.kind {
            0 => QueueKind::Pm4,
            2 => QueueKind::Aql,
            1 | 3 | 4 => QueueKind::Sdma,
            kind => return Err(self.refuse(format!("queue type {kind}"), Errno::INVAL)),
        };
        let ring_bytes = u64::from(args.ring_bytes);
        if !ring_bytes.is_power_of_two() || ring_bytes < 1024 || args.percentage as u8 > 100 {
            return Err(Errno::INVAL);
        }
        for address in
            [args.ring, args.ring.wrapping_add(ring_bytes - 8), args.read_pointer, args.write_pointer]
        {
            gpu.memory().load_u64(address).map_err(|_| Errno::FAULT)?;
        }
        let (read_pointer, write_pointer) = (args.read_pointer, args.write_pointer);
        let layout = QueueLayout { kind, ring: args.ring, ring_bytes, read_pointer, write_pointer };
        let doorbells = self.doorbells(card)?;
        let mut queues = lock(&self.queues);
        let id = (0..MOST_QUEUES).find(|id| !queues.contains_key(id)).ok_or(Errno::NOMEM)?;
        let doorbell = Doorbell { page: doorbells.buffer.clone(), index: id.into() };
        let route = Route { gpu: gpu.clone(), gpu_id: args.gpu_id, save_area: args.save_area };
        let listener = self.listener.clone();
        let queue =
            Queue::new(gpu, layout, doorbell, Box::new(move |failure| route.deliver(&listener, failure)));
        queue.set_enabled(args.percentage as u8 != 0);
        queues.insert(id, Entry { queue, ring: args.ring });
        (args.queue_id, args.doorbell_offset) = (id, doorbells.mmap_offset + u64::from(id) * 8);
        Ok(())
    }

    pub(crate) fn destroy_queue(&self, id: u32) -> Result<()> {
        lock(&self.queues).remove(&id).map(drop).ok_or(Errno::INVAL)
    }

    pub(crate) fn with_queue(&self, id: u32, action: impl FnOnce(&Entry) -> Result<()>) -> Result<()> {
        action(lock(&self.queues).get(&id).ok_or(Errno::INVAL)?)
    }

    /// All queues take turns, whatever their priority.
    pub(crate) fn update_queue(&self, args: &abi::UpdateQueue) -> Result<()> {
        self.with_queue(args.queue_id, |entry| {
            if args.ring != 0 && args.ring != entry.ring {
                return Err(self.refuse("moving a queue's ring".into(), Errno::INVAL));
            }
            entry.queue.set_enabled(args.ring != 0 && args.ring_bytes != 0 && args.percentage as u8 != 0);
            Ok(())
        })
    }
}

/// Where the failure of one queue goes.
struct Route {
    gpu: Gpu,
    gpu_id: u32,
    save_area: u64,
}

impl Route {
    fn deliver(&self, listener: &Listener, failure: &Failure) {
        complain("error", failure);
        listener.faulted.store(true, Ordering::Release);
        let cause = &failure.cause;
        let heard = cause.page_fault().is_some_and(|address| self.page_fault(listener, cause, address))
            || self.queue_exception(listener, exception_code(cause)).is_some()
            || self.hang(listener);
        if !heard {
            complain(
                "error",
                &"the program has no event to hear of this by, and would wait for ever: aborting it",
            );
            std::process::abort();
        }
    }

    fn page_fault(&self, listener: &Listener, cause: &Cause, address: u64) -> bool {
        let mut data = abi::MemoryException { address, gpu_id: self.gpu_id, ..FromZeros::new_zeroed() };
        match cause.fault_kind() {
            Some(FaultKind::ReadOnly { .. }) => data.read_only = 1,
            Some(FaultKind::NotExecutable { .. }) => data.no_execute = 1,
            _ => data.not_present = 1,
        }
        listener.events.raise(events::MEMORY, transmute!(data))
    }

    fn queue_exception(&self, listener: &Listener, code: u32) -> Option<()> {
        let header: abi::SaveAreaHeader = self.gpu.memory().read(self.save_area).ok()?;
        self.gpu.memory().store_u64(header.error_payload, 1 << (code - 1)).ok()?;
        // A runtime that polls its signals has no event.
        let _ = listener.events.set(header.error_event);
        Some(())
    }

    /// A queue with no save area, such as a copy engine's, can only be found to hang.
    fn hang(&self, listener: &Listener) -> bool {
        let data = abi::HardwareException { reset_type: 1, gpu_id: self.gpu_id, ..FromZeros::new_zeroed() };
        listener.events.raise(events::HARDWARE_EXCEPTION, transmute!(data))
    }
}

fn exception_code(cause: &Cause) -> u32 {
    match (cause, cause.fault_kind()) {
        _ if cause.page_fault().is_some() => APERTURE_VIOLATION,
        (_, Some(FaultKind::MisalignedAtomic { .. } | FaultKind::ScratchOverflow { .. })) => {
            APERTURE_VIOLATION
        }
        (_, Some(FaultKind::IllegalInstruction { .. } | FaultKind::Unsupported { .. })) => {
            ILLEGAL_INSTRUCTION
        }
        (_, Some(FaultKind::Trap { id: 2 })) => WAVE_ABORT,
        (Cause::Launch(LaunchError::WorkgroupSize(_)), _) => WORKGROUP_SIZE_INVALID,
        (Cause::Launch(LaunchError::LdsSize { .. } | LaunchError::ScratchSize { .. }), _) => LDS_SIZE_INVALID,
        (Cause::Launch(_), _) => CODE_INVALID,
        (Cause::MalformedPacket(_) | Cause::UnsupportedPacket(_), _) => PACKET_UNSUPPORTED,
        _ => WAVE_TRAP,
    }
}
