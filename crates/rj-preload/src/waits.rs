//! Lets the program's threads sleep while they wait for the GPU.
//!
//! HIP asks the HSA runtime to wait by spinning. That costs nothing beside a real GPU, but here it takes a core
//! from the kernel that it waits for. How to wait is only a hint, so we wait first, and the runtime then
//! finds that the wait is over.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use rj_kfd::Kfd;

use crate::driver;
use crate::next::RuntimeFunction;

const ACTIVE: u32 = 1;
/// Where `amd_signal_t` has its value.
const VALUE_OFFSET: usize = 8;
/// A short kernel is over before a sleeping thread could be woken.
const SPIN: Duration = Duration::from_micros(60);
/// Queues wake us, but a kernel or another thread can change a signal without.
const LONGEST_SLEEP: Duration = Duration::from_millis(4);
/// How long the runtime gets to hear of a fault, after which a wait that has a time limit ends early.
const FAULT_GRACE: Duration = Duration::from_millis(50);

type Wait = unsafe extern "C" fn(*const u8, u32, i64, u64, u32) -> i64;

/// `timeout` is in ticks of the system's clock, which are nanoseconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_signal_wait_scacquire(
    signal: *const u8,
    condition: u32,
    compared: i64,
    mut timeout: u64,
    hint: u32,
) -> i64 {
    static RUNTIME_WAIT: RuntimeFunction =
        RuntimeFunction::new("libhsa-runtime64", c"hsa_signal_wait_scacquire");
    // SAFETY: it has this type.
    let runtime_wait = unsafe { std::mem::transmute::<*mut c_void, Wait>(RUNTIME_WAIT.address()) };
    crate::fork::refuse_inherited_runtime();
    let holds = [i64::eq, i64::ne, i64::lt, i64::ge].get(condition as usize).copied();
    if let (Some(kfd), Some(holds), ACTIVE, false) = (driver::running(), holds, hint, signal.is_null()) {
        // SAFETY: a handle is the address of its signal.
        let value = unsafe { &*signal.add(VALUE_OFFSET).cast::<AtomicI64>() };
        let limit = (timeout != u64::MAX).then(|| Duration::from_nanos(timeout));
        let done = || holds(&value.load(Ordering::SeqCst), &compared);
        wait(kfd, limit, done);
        timeout = if limit.is_some() { 0 } else { timeout };
    }
    // SAFETY: the caller's arguments.
    unsafe { runtime_wait(signal, condition, compared, timeout, hint) }
}

fn wait(kfd: &Kfd, limit: Option<Duration>, done: impl Fn() -> bool) {
    if done() {
        return;
    }
    kfd.pool().kick();
    let start = Instant::now();
    let mut end = limit.unwrap_or(Duration::MAX);
    while !done() {
        let waited = start.elapsed();
        // HIP looks for errors only between waits of several seconds.
        if limit.is_some() && kfd.has_faulted() {
            end = end.min(waited + FAULT_GRACE);
        }
        if waited >= end {
            return;
        } else if waited < SPIN {
            std::thread::yield_now();
        } else {
            kfd.pool().wait_for_signal((waited / 4).clamp(SPIN * 4, LONGEST_SLEEP).min(end - waited), &done);
        }
    }
}
