//! The functions that a plugin calls.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock, Weak};

use rj_plugin_abi::{
    HostTable, Instruction, OperandsEvent, REVISION, RegisterAccess, SourceLocation, State, Stored,
};

use crate::DeviceMemory;
use crate::catalogue::Catalogue;
use crate::sinks::Sinks;

/// What all the plugins of a host can reach.
#[derive(Default)]
pub struct Shared {
    pub catalogue: Catalogue,
    /// By the number of their device.
    pub memories: RwLock<Vec<Weak<dyn DeviceMemory>>>,
    pub has_findings: AtomicBool,
    pub findings_file: Option<std::path::PathBuf>,
}

struct Services {
    name: String,
    sinks: Sinks,
    shared: Arc<Shared>,
    has_found: AtomicBool,
}

/// The table lasts as long as the process.
pub fn table(
    name: &str,
    slot: usize,
    sinks: Sinks,
    shared: Arc<Shared>,
    is_trial: bool,
) -> &'static HostTable {
    let services = Box::new(Services { name: name.to_owned(), sinks, shared, has_found: false.into() });
    Box::leak(Box::new(HostTable {
        revision: REVISION,
        slot: slot as u32,
        state: State(Box::into_raw(services).cast()),
        is_trial,
        write,
        found,
        read,
        instruction,
        locate,
        exact_registers,
    }))
}

fn services(host: &HostTable) -> &'static Services {
    // SAFETY: `table` leaked it.
    unsafe { &*host.state.0.cast() }
}

unsafe extern "C" fn write(host: &HostTable, text: *const u8, bytes: usize) {
    if bytes > 0 && !host.is_trial {
        // SAFETY: the plugin passes that many bytes.
        services(host).sinks.write(unsafe { std::slice::from_raw_parts(text, bytes) });
    }
}

extern "C" fn found(host: &HostTable) {
    let Services { name, shared, has_found, .. } = services(host);
    if !has_found.swap(true, Ordering::Relaxed) {
        shared.has_findings.store(true, Ordering::Relaxed);
        shared.findings_file.iter().for_each(|file| rj_config::handoff::note_finding_in(file, name));
    }
}

unsafe extern "C" fn read(host: &HostTable, device: u32, address: u64, to: *mut u8, bytes: usize) -> bool {
    let memories = services(host).shared.memories.read();
    let memory = memories.ok().and_then(|memories| memories.get(device as usize)?.upgrade());
    // SAFETY: the plugin passes room for that many bytes.
    bytes == 0
        || memory
            .is_some_and(|memory| memory.read(address, unsafe { std::slice::from_raw_parts_mut(to, bytes) }))
}

extern "C" fn instruction(host: &HostTable, id: u32) -> Option<&'static Instruction> {
    Some(services(host).shared.catalogue.entry(id)?.instruction)
}

extern "C" fn locate(host: &HostTable, instruction: &Instruction) -> &'static SourceLocation {
    services(host)
        .shared
        .catalogue
        .entry(instruction.id)
        .map_or(&crate::source::NOWHERE, |entry| entry.location())
}

unsafe extern "C" fn exact_registers(
    host: &HostTable,
    operands: *const OperandsEvent,
    each: unsafe extern "C" fn(State, &RegisterAccess, bool),
    state: State,
) {
    // SAFETY: the plugin passes an event of the batch that it is handling, and a function that suits its state.
    unsafe {
        let operands = Stored::from_ptr(operands);
        if let Some(entry) = services(host).shared.catalogue.entry(operands.header.instruction.id) {
            crate::exact::registers(entry, operands, |access, is_write| each(state, &access, is_write));
        }
    }
}
