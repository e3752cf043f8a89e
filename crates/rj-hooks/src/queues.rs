//! Intercepts queues, to fit each dispatch packet to the kernel that was loaded in place of the program's.
//!
//! HIP fills a packet from its own copy of the original metadata.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use rj_code::DispatchPacket as Packet;
use rj_guest::{Needs, Sizes};

use crate::api::{self, Handle, PacketWriter, Pointer, QueueError, SUCCESS, Status};
use crate::lifecycle::client;
use crate::{executables, guest_packets};

const COOPERATIVE: u32 = 2;

/// By kernel object.
static NEEDS: RwLock<BTreeMap<u64, Arc<Needs>>> = RwLock::new(BTreeMap::new());
/// An agent has one cooperative queue, which counts its users. Destroying an interceptor would destroy that queue
/// whatever the count, so the interceptor is kept, and the queue that is noted here is released in its stead.
static COOPERATIVE_QUEUES: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

pub(crate) fn install(core: &mut [usize], amd: &mut [usize]) -> bool {
    api::INTERCEPT_CREATE.take(amd, Some(create_interceptor))
        && api::INTERCEPT_REGISTER.take(amd, None)
        && api::QUEUE_CREATE.take(core, Some(create))
        && api::QUEUE_DESTROY.take(core, Some(destroy))
}

/// Notes what the kernels of a file that was loaded at `delta` need, and gives their kernel objects.
pub(crate) fn note(mut needs: Vec<(u64, Needs)>, delta: u64) -> Vec<u64> {
    needs.retain(|(_, needs)| needs.changes_launches());
    needs.iter_mut().for_each(|(address, _)| *address = address.wrapping_add(delta));
    needs.sort_by_key(|(kernel, _)| *kernel);
    let kernels = needs.iter().map(|(kernel, _)| *kernel).collect();
    NEEDS
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(needs.into_iter().map(|(kernel, needs)| (kernel, needs.into())));
    kernels
}

pub(crate) fn forget(kernels: &[u64]) {
    let mut needs = NEEDS.write().unwrap_or_else(PoisonError::into_inner);
    kernels.iter().for_each(|kernel| _ = needs.remove(kernel));
}

fn cooperative_queues() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    COOPERATIVE_QUEUES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the packets of a queue are fitted for.
#[derive(Clone, Copy)]
struct Queue {
    agent: Handle,
    is_cooperative: bool,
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
    // SAFETY: these are the caller's arguments, and `queue` is set on success.
    unsafe {
        let status = create_interceptor(agent, size, kind, on_error, data, private, group, queue);
        let mut shared = std::ptr::null_mut();
        if (status, kind) == (SUCCESS, COOPERATIVE)
            && api::QUEUE_CREATE.next()(agent, size, kind, None, data, private, group, &mut shared) == SUCCESS
        {
            api::QUEUE_DESTROY.next()(shared);
            cooperative_queues().insert(*queue as usize, shared as usize);
        }
        status
    }
}

/// A tool that was loaded after this one makes its queues here.
#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn create_interceptor(
    agent: Handle,
    size: u32,
    kind: u32,
    on_error: QueueError,
    data: Pointer,
    private: u32,
    group: u32,
    queue: *mut Pointer,
) -> Status {
    // The runtime may use these for as long as the process lives.
    let own = Box::into_raw(Box::new(Queue { agent, is_cooperative: kind == COOPERATIVE }));
    let handler = on_error.map(|on_error| Box::into_raw(Box::new(ErrorHandler(on_error, data))));
    let (on_error, data): (QueueError, _) =
        handler.map_or((None, data), |handler| (Some(report_error), handler.cast()));
    // SAFETY: these are the caller's arguments, and `queue` is set on success.
    unsafe {
        match api::INTERCEPT_CREATE.next()(agent, size, kind, on_error, data, private, group, queue) {
            SUCCESS => api::INTERCEPT_REGISTER.next()(*queue, submit, own.cast()),
            failure => failure,
        }
    }
}

unsafe extern "C" fn destroy(queue: Pointer) -> Status {
    let queue = cooperative_queues().get(&(queue as usize)).map_or(queue, |&shared| shared as Pointer);
    // SAFETY: it is the caller's argument, or a queue that this holds one use of.
    unsafe { api::QUEUE_DESTROY.next()(queue) }
}

/// The program may abort in its handler, as after a probe's trap, so the tools report first.
unsafe extern "C" fn report_error(status: Status, queue: Pointer, handler: Pointer) {
    client().sum_up();
    // SAFETY: `create` made the handler, and never frees it.
    unsafe {
        let ErrorHandler(on_error, data) = *handler.cast();
        on_error(status, queue, data);
    }
}

fn needs_of(packet: &Packet) -> Option<Arc<Needs>> {
    let needs = NEEDS.read().unwrap_or_else(PoisonError::into_inner);
    needs.get(&packet.kernel_object).filter(|_| packet.kind == Packet::KIND).cloned()
}

fn for_host(packet: Packet, queue: Queue) -> Packet {
    let Some(needs) = needs_of(&packet) else { return packet };
    let twin = |what: &str| match executables::twin(packet.kernel_object, packet.lds_bytes, queue.agent) {
        Ok(kernel_object) => Ok(for_host(Packet { kernel_object, ..packet }, queue)),
        Err(cause) => Err(format!("{what}: {cause}")),
    };
    let fitted = match fitted(packet, &needs, queue) {
        _ if needs.is_deferred => twin(&format!("{} cannot be translated", needs.kernel)),
        Err(reason) if needs.lacks_lds(packet.lds_bytes) => {
            twin(&format!("{reason}. It cannot be moved to global memory now"))
        }
        fitted => fitted,
    };
    fitted.unwrap_or_else(|reason| refused(packet, &needs, &reason))
}

fn fitted(packet: Packet, needs: &Needs, Queue { agent, is_cooperative }: Queue) -> Result<Packet, String> {
    let fit = if is_cooperative { Needs::fit_cooperative } else { Needs::fit };
    let Packet { workgroup, grid, scratch_bytes, lds_bytes, mut guest_packet, .. } = packet;
    let Sizes { workgroup, grid, scratch_bytes, lds_bytes } =
        fit(needs, Sizes { workgroup, grid, scratch_bytes, lds_bytes })?;
    if needs.wants_guest_packet {
        // SAFETY: a packet is longer than its shape, and has no padding.
        let shape = unsafe { std::mem::transmute_copy(&packet) };
        guest_packet =
            guest_packets::address_of(shape, agent).ok_or("there is no memory to copy a packet to")? as u64;
    }
    Ok(Packet { workgroup, grid, scratch_bytes, lds_bytes, guest_packet, ..packet })
}

/// Makes the queue stop with an error, which the runtime passes on to the program.
fn refused(packet: Packet, needs: &Needs, reason: &str) -> Packet {
    client().print_error(reason);
    match needs.refusal {
        // Its code is a trap.
        Some(_) => Packet { lds_bytes: 0, ..packet },
        // No packet processor takes a dispatch with no dimensions, or with no code.
        None => Packet { setup: 0, kernel_object: 0, ..packet },
    }
}

unsafe extern "C" fn submit(packets: *const c_void, count: u64, _: u64, queue: Pointer, write: PacketWriter) {
    // SAFETY: the runtime passes this many packets from a queue, which are aligned.
    let packets = unsafe { std::slice::from_raw_parts(packets.cast::<Packet>(), count as usize) };
    // SAFETY: `create_interceptor` made it, and never frees it.
    let queue = unsafe { *queue.cast::<Queue>() };
    let fitted: Vec<_> = packets.iter().map(|&packet| for_host(packet, queue)).collect();
    // SAFETY: there are `count` packets, which the writer copies.
    unsafe { write(fitted.as_ptr().cast(), count) }
}
