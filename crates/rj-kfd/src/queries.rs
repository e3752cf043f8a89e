//! The requests that only ask about the device.

use std::sync::OnceLock;

use rj_exec::{LDS_APERTURE, REALTIME_HZ, SCRATCH_APERTURE, realtime};
use rustix::time::{ClockId, clock_gettime};

use crate::{Kfd, Result, abi};

/// The addresses that the runtime may choose from: all of the process's.
pub(crate) const ADDRESSES: [u64; 2] = [0x1_0000, (1 << 47) - 1];

impl Kfd {
    pub(crate) fn clock_counters(&self, args: &mut abi::ClockCounters) -> Result<()> {
        let nanos = |clock| {
            let time = clock_gettime(clock);
            time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
        };
        // The runtime divides by the difference of two readings, so a call lasts at least one tick.
        let before = realtime();
        args.gpu = std::iter::repeat_with(realtime).find(|&now| now > before).unwrap_or(before);
        // The runtime scales timestamps by the ratio of the two clocks, so jitter between them would change how long
        // a kernel seems to take.
        static ORIGIN: OnceLock<u64> = OnceLock::new();
        let elapsed = args.gpu * (1_000_000_000 / REALTIME_HZ);
        args.system = ORIGIN.get_or_init(|| nanos(ClockId::Boottime).saturating_sub(elapsed)) + elapsed;
        args.cpu = nanos(ClockId::MonotonicRaw);
        args.system_hz = 1_000_000_000;
        Ok(())
    }

    pub(crate) fn apertures(&self, args: &mut abi::AperturesArgs) -> Result<()> {
        let all = self.cards.iter().map(|card| abi::Apertures {
            lds: [LDS_APERTURE, LDS_APERTURE | 0xffff_ffff],
            scratch: [SCRATCH_APERTURE, SCRATCH_APERTURE | 0xffff_ffff],
            gpuvm: ADDRESSES,
            gpu_id: card.gpu_id,
            pad: 0,
        });
        // A count of 0 asks how many there are.
        let list: Vec<_> = all.take(args.count as usize).collect();
        args.count = if list.is_empty() { self.cards.len() } else { list.len() } as u32;
        self.caller.write(args.pointer, &list[..])
    }
}
