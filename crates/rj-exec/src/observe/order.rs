//! Locks that keep an access and its delivery together, so that observers see the order that memory saw.

use std::sync::atomic::{AtomicU64, Ordering};

/// A bit for each stripe of global memory. A wave takes all that it needs at once.
static TAKEN: AtomicU64 = AtomicU64::new(0);
const STRIPE_BYTES: u64 = 256;

/// The stripes of an access of at most [`STRIPE_BYTES`].
pub fn stripes(address: u64, bytes: u32) -> u64 {
    let stripe = |address: u64| 1 << (address / STRIPE_BYTES % 64);
    stripe(address) | stripe(address.wrapping_add(bytes.into()).wrapping_sub(1))
}

pub struct Held(u64);

impl Held {
    pub fn take(stripes: u64) -> Self {
        let claim = |taken: u64| (taken & stripes == 0).then_some(taken | stripes);
        let mut tries = 0;
        while TAKEN.fetch_update(Ordering::Acquire, Ordering::Relaxed, claim).is_err() {
            tries += 1;
            if tries < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        Self(stripes)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        TAKEN.fetch_and(!self.0, Ordering::Release);
    }
}
