//! Delivers the failure of a queue to the program as hardware would.

use std::sync::atomic::Ordering;

use rj_exec::{FaultKind, LaunchError};
use rj_gpu::{Cause, Failure};
use zerocopy::{FromZeros, transmute};

use crate::machine::{PageFault, QueueOrigin, Stoppage};
use crate::{Listener, abi, complain, events};

// The exception codes of `kfd_dbg_trap_exception_code`.
const WAVE_ABORT: u32 = 1;
const WAVE_TRAP: u32 = 2;
const ILLEGAL_INSTRUCTION: u32 = 4;
const APERTURE_VIOLATION: u32 = 6;
const DIMENSIONS_INVALID: u32 = 16;
const LDS_SIZE_INVALID: u32 = 17;
const CODE_INVALID: u32 = 18;
const PACKET_UNSUPPORTED: u32 = 20;
const WORKGROUP_SIZE_INVALID: u32 = 21;

pub(crate) fn describe(origin: QueueOrigin, Failure { cause, report }: &Failure) -> Stoppage {
    let kind = match cause.fault_kind() {
        Some(FaultKind::ReadOnly { .. }) => PageFault::ReadOnly,
        Some(FaultKind::NotExecutable { .. }) => PageFault::NoExecute,
        _ => PageFault::NotPresent,
    };
    let page_fault = cause.page_fault().map(|address| (address, kind));
    Stoppage { origin, report: report.clone(), page_fault, exception: exception_code(cause) }
}

impl Listener {
    pub(crate) fn deliver(&self, Stoppage { origin, report, page_fault, exception }: Stoppage) {
        complain("error", &report);
        self.faulted.store(true, Ordering::Release);
        let gpu_id = self.gpu_ids[origin.card];
        let heard = page_fault.is_some_and(|(address, kind)| self.page_fault(gpu_id, address, kind))
            || self.queue_exception(origin.save_area, exception).is_some()
            || self.hang(gpu_id);
        if !heard {
            complain(
                "error",
                &"the program has no event to hear of this by, and would wait for ever: aborting it",
            );
            std::process::abort();
        }
    }

    fn page_fault(&self, gpu_id: u32, address: u64, kind: PageFault) -> bool {
        let mut data = abi::MemoryException { address, gpu_id, ..FromZeros::new_zeroed() };
        match kind {
            PageFault::NotPresent => data.not_present = 1,
            PageFault::ReadOnly => data.read_only = 1,
            PageFault::NoExecute => data.no_execute = 1,
        }
        self.events.raise(events::MEMORY, transmute!(data))
    }

    fn queue_exception(&self, save_area: u64, code: u32) -> Option<()> {
        let header: abi::SaveAreaHeader = self.caller.read(save_area).ok()?;
        self.caller.write(header.error_payload, &(1u64 << (code - 1))).ok()?;
        // A runtime that polls its signals has no event.
        let _ = self.events.set(header.error_event);
        Some(())
    }

    /// A queue with no save area, such as a copy engine's, can only be found to hang.
    fn hang(&self, gpu_id: u32) -> bool {
        let data = abi::HardwareException { reset_type: 1, gpu_id, ..FromZeros::new_zeroed() };
        self.events.raise(events::HARDWARE_EXCEPTION, transmute!(data))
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
        (Cause::Launch(LaunchError::GridSize(_)), _) => DIMENSIONS_INVALID,
        (Cause::Launch(_), _) => CODE_INVALID,
        (Cause::MalformedPacket(_) | Cause::UnsupportedPacket(_), _) => PACKET_UNSUPPORTED,
        _ => WAVE_TRAP,
    }
}
