//! The tables of functions through which the host and a plugin call each other.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use crate::numbers::flags;
use crate::{
    Allocation, Batch, Block, Dispatch, Instruction, OperandsEvent, RegisterAccess, SourceLocation, Text,
    Transfer, Workgroup,
};

/// Changes only if old plugins can no longer work.
pub const VERSION: c_int = 1;
/// Rises whenever the ABI grows. A host takes plugins of its own revision and earlier ones.
pub const REVISION: u32 = 1;
/// Tells [`Hooks`] from the C++ object that a plugin for AMD's rocjitsu gives.
pub const MAGIC: u64 = u64::from_le_bytes(*b"RJHOOKS\xff");

/// What `rocjitsu_plugin_metadata` gives.
#[repr(C)]
pub struct Metadata {
    pub abi: c_int,
    pub name: Text<'static>,
    pub contact: Text<'static>,
    pub version: Text<'static>,
    pub config_schema: Text<'static>,
}

/// A pointer that belongs to the other side.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct State(pub *mut c_void);

impl State {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

// SAFETY: only its owner looks behind it, and the ABI tells the owner on which threads.
unsafe impl Send for State {}
// SAFETY: likewise.
unsafe impl Sync for State {}

flags! {
    /// What a plugin wants to be told. It may also get what other plugins want.
    Wants: u32 {
        /// The workgroup hooks, and [`crate::EndEvent`]s. Wanting any event at all implies it, but
        /// the `instruction` hook cannot turn it on.
        WORKGROUPS = 1,
        /// [`crate::RunEvent`]s. It cannot be asked for single instructions.
        RUNS = 2,
        BARRIERS = 4,
        /// [`crate::MemoryEvent`]s in this space.
        LDS = 8,
        GLOBAL = 0x10,
        SCRATCH = 0x20,
        /// The data of stores and atomics in those events.
        DATA = 0x40,
        /// The results of loads and atomics in those events.
        RESULTS = 0x80,
        /// Batches are delivered in an order that agrees with global memory, on any number of threads.
        /// A store, and an arrival at a barrier that spans workgroups, is delivered before anyone can see it.
        /// An atomic or a load that bypasses a cache comes alone in its batch, while no other that
        /// overlaps it can happen.
        ORDER = 0x100,
        /// [`crate::OperandsEvent`]s. Such an instruction starts a block.
        OPERANDS = 0x200,
        /// The `reached` hook.
        REACHED = 0x400,
        /// The `allocation` hook, for more than mappings.
        ALLOCATIONS = 0x800,
        /// A store or an atomic in LDS ends its batch, which is delivered before it takes effect.
        /// An atomic whose results are recorded, as those of a flat one are with `ORDER`, is the exception.
        LDS_ORDER = 0x1000,
    }
}

/// What the host does for one plugin. It lasts as long as the process.
#[repr(C)]
pub struct HostTable {
    pub revision: u32,
    /// The plugin's index in [`Block::states`].
    pub slot: u32,
    pub state: State,
    /// The instance is the launcher's, made before the program starts and then destroyed. This is the time to
    /// empty output files, which the program's processes then add to.
    pub is_trial: bool,
    /// Writes to the plugin's sinks, in one piece.
    pub write: unsafe extern "C" fn(host: &HostTable, text: *const u8, bytes: usize),
    /// Says that the plugin has found something, for `--error-exitcode`.
    pub found: extern "C" fn(host: &HostTable),
    /// Copies global memory as it is now. Gives false if some of it is not mapped.
    pub read:
        unsafe extern "C" fn(host: &HostTable, device: u32, address: u64, to: *mut u8, bytes: usize) -> bool,
    pub instruction: extern "C" fn(host: &HostTable, id: u32) -> Option<&'static Instruction>,
    pub locate: extern "C" fn(host: &HostTable, instruction: &Instruction) -> &'static SourceLocation,
    /// Calls `each` for every read, then for every write, with the register and lanes that it really reached.
    pub exact_registers: unsafe extern "C" fn(
        host: &HostTable,
        operands: *const OperandsEvent,
        each: unsafe extern "C" fn(state: State, access: &RegisterAccess, is_write: bool),
        state: State,
    ),
}

/// What `rocjitsu_plugin_create` gives. A hook may be null, and takes `state` first.
///
/// Any number of threads call the hooks at once, but only one at a time for one workgroup.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hooks {
    pub magic: u64,
    /// Of this struct, as the plugin knows it.
    pub size: u32,
    pub revision: u32,
    pub state: State,
    /// Checks the arguments and sets `wants`. Gives null, or why the plugin cannot run.
    pub configure:
        Option<unsafe extern "C" fn(State, &'static HostTable, wants: &mut Wants) -> Text<'static>>,
    /// Before all the following.
    pub init: Option<unsafe extern "C" fn(State)>,
    /// After all the following, when the process ends in whatever way.
    pub shutdown: Option<unsafe extern "C" fn(State)>,
    /// When an instruction is first translated. Gives what is wanted of it besides the plugin's `wants`.
    pub instruction: Option<unsafe extern "C" fn(State, &'static Instruction) -> Wants>,
    /// When a block is first translated, if the plugin wants workgroups.
    pub block: Option<unsafe extern "C" fn(State, &Block) -> State>,
    pub dispatch_begin: Option<unsafe extern "C" fn(State, &Dispatch) -> State>,
    pub dispatch_end: Option<unsafe extern "C" fn(State, dispatch: State)>,
    /// When a dispatch first gets to an instruction for which [`Wants::REACHED`] was given.
    pub reached: Option<unsafe extern "C" fn(State, dispatch: State, &'static Instruction)>,
    pub workgroup_begin: Option<unsafe extern "C" fn(State, dispatch: State, &Workgroup) -> State>,
    pub workgroup_end: Option<unsafe extern "C" fn(State, dispatch: State, workgroup: State)>,
    pub batch: Option<unsafe extern "C" fn(State, dispatch: State, workgroup: State, &Batch)>,
    /// Before the transfer happens.
    pub transfer: Option<unsafe extern "C" fn(State, &Transfer)>,
    pub allocation: Option<unsafe extern "C" fn(State, &Allocation)>,
}

impl Hooks {
    pub const NONE: Self = Self {
        magic: MAGIC,
        size: size_of::<Self>() as u32,
        revision: REVISION,
        state: State::NULL,
        configure: None,
        init: None,
        shutdown: None,
        instruction: None,
        block: None,
        dispatch_begin: None,
        dispatch_end: None,
        reached: None,
        workgroup_begin: None,
        workgroup_end: None,
        batch: None,
        transfer: None,
        allocation: None,
    };
}
