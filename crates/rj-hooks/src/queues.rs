//! Intercepts queues, to give patched kernels the scratch memory that their spills need.
//!
//! HIP fills a packet's `private_segment_size` from its own copy of the original metadata.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{PoisonError, RwLock};

use rj_code::CodeObject;

use crate::api::{self, Handle, PacketWriter, Pointer, QueueError, SUCCESS, Status};
use crate::lifecycle;

/// A device has one such queue, which all share.
const COOPERATIVE: u32 = 2;
const KERNEL_DISPATCH: u8 = 2;

/// `hsa_kernel_dispatch_packet_t`.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Packet {
    kind: u8,
    sizes: [u8; 23],
    private_segment_size: u32,
    group_segment_size: u32,
    kernel_object: u64,
    rest: [u64; 3],
}

#[derive(Clone, Copy)]
struct Need {
    least: u32,
    /// How far a dynamic stack was moved up.
    more: u32,
}

/// By kernel object.
static NEEDS: RwLock<BTreeMap<u64, Need>> = RwLock::new(BTreeMap::new());

pub(crate) fn install(core: &mut [usize], amd: &mut [usize]) -> bool {
    api::INTERCEPT_CREATE.take(amd, None)
        && api::INTERCEPT_REGISTER.take(amd, None)
        && api::QUEUE_CREATE.take(core, Some(create))
}

/// Notes the kernels whose scratch memory has grown, and gives their addresses. `delta` is where `new` was loaded.
pub(crate) fn note_growth(old: &CodeObject, new: &CodeObject, delta: u64) -> Vec<u64> {
    let grown = old.kernels.iter().zip(&new.kernels).filter_map(|(old, new)| {
        let least = new.descriptor.private_segment_size();
        let growth = least.checked_sub(old.descriptor.private_segment_size()).filter(|&growth| growth > 0)?;
        let more = if new.descriptor.uses_dynamic_stack() { growth } else { 0 };
        Some((new.descriptor_symbol.address.wrapping_add(delta), Need { least, more }))
    });
    let grown: Vec<_> = grown.collect();
    NEEDS.write().unwrap_or_else(PoisonError::into_inner).extend(grown.iter().copied());
    grown.into_iter().map(|(kernel, _)| kernel).collect()
}

pub(crate) fn forget(kernels: &[u64]) {
    let mut needs = NEEDS.write().unwrap_or_else(PoisonError::into_inner);
    kernels.iter().for_each(|kernel| _ = needs.remove(kernel));
}

/// The program's own handler for a queue's errors, and its argument.
struct ErrorHandler(unsafe extern "C" fn(Status, Pointer, Pointer), Pointer);

#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn create(
    agent: Handle,
    size: u32,
    kind: u32,
    on_error: QueueError,
    data: Pointer,
    private: u32,
    group: u32,
    queue: *mut Pointer,
) -> Status {
    // The runtime may call it for as long as the process lives.
    let handler = on_error.map(|on_error| Box::into_raw(Box::new(ErrorHandler(on_error, data))));
    let (on_error, data): (QueueError, _) =
        handler.map_or((None, data), |handler| (Some(report_error), handler.cast()));
    // SAFETY: these are the caller's arguments, and `queue` is set on success.
    unsafe {
        if kind == COOPERATIVE {
            return api::QUEUE_CREATE.next()(agent, size, kind, on_error, data, private, group, queue);
        }
        match api::INTERCEPT_CREATE.next()(agent, size, kind, on_error, data, private, group, queue) {
            SUCCESS => api::INTERCEPT_REGISTER.next()(*queue, submit, std::ptr::null_mut()),
            failure => failure,
        }
    }
}

/// The program may abort in its handler, as after a probe's trap, so the tools report first.
unsafe extern "C" fn report_error(status: Status, queue: Pointer, handler: Pointer) {
    lifecycle::sum_up();
    // SAFETY: `create` made the handler, and never frees it.
    unsafe {
        let ErrorHandler(on_error, data) = *handler.cast();
        on_error(status, queue, data);
    }
}

unsafe extern "C" fn submit(packets: *const c_void, count: u64, _: u64, _: Pointer, write: PacketWriter) {
    // SAFETY: the runtime passes this many packets from a queue, which are aligned.
    let packets = unsafe { std::slice::from_raw_parts(packets.cast::<Packet>(), count as usize) };
    let needs = NEEDS.read().unwrap_or_else(PoisonError::into_inner);
    let raise = |mut packet: Packet| {
        if let Some(need) = needs.get(&packet.kernel_object).filter(|_| packet.kind == KERNEL_DISPATCH) {
            packet.private_segment_size =
                packet.private_segment_size.saturating_add(need.more).max(need.least);
        }
        packet
    };
    let raised: Option<Vec<_>> = (!needs.is_empty()).then(|| packets.iter().copied().map(raise).collect());
    drop(needs);
    // SAFETY: there are `count` packets, which the writer copies.
    unsafe { write(raised.as_deref().unwrap_or(packets).as_ptr().cast(), count) }
}
