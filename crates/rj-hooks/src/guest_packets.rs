//! Keeps dispatch packets as the program wrote them, for translated kernels that read their sizes from theirs.
//!
//! Nothing says when a kernel has stopped reading, so a copy is never changed, and serves every launch of its shape.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::api::Handle;
use crate::host_memory::allocate;

const PACKET_BYTES: usize = rj_code::DispatchPacket::SIZE;
const CHUNK_BYTES: usize = 1 << 16;

/// The part of a packet before its addresses, which differ from launch to launch.
pub(crate) type Shape = [u8; 32];

struct Copies {
    addresses: BTreeMap<Shape, usize>,
    free: Range<usize>,
}

const NONE: Copies = Copies { addresses: BTreeMap::new(), free: 0..0 };
static COPIES: Mutex<Copies> = Mutex::new(NONE);

/// Gives `None` if there is no memory for a new copy.
pub(crate) fn address_of(shape: Shape, agent: Handle) -> Option<usize> {
    let mut copies = COPIES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&address) = copies.addresses.get(&shape) {
        return Some(address);
    }
    if copies.free.is_empty() {
        copies.free = allocate(agent, CHUNK_BYTES).map(|chunk| chunk..chunk + CHUNK_BYTES)?;
    }
    let address = copies.free.start;
    copies.free.start += PACKET_BYTES;
    // SAFETY: it lies in a chunk that the runtime has not yet freed, and nothing else uses it.
    unsafe { (address as *mut Shape).write(shape) };
    copies.addresses.insert(shape, address);
    Some(address)
}

/// The runtime frees the memory when it shuts down.
pub(crate) fn forget_all() {
    *COPIES.lock().unwrap_or_else(PoisonError::into_inner) = NONE;
}
