//! The C types that the simulator and its plugins exchange, as `plugin_abi.h` declares them.
//!
//! The ABI only grows. Structs gain fields at their end and are reached through pointers, and a plugin
//! skips the events and ignores the codes and flags that it does not know.

mod borrowed;
mod code;
mod events;
mod numbers;
mod table;
mod work;

pub use borrowed::{List, Text};
pub use code::{
    Block, CodeObject, Counter, CounterUse, Instruction, MemoryEffect, Register, RegisterAccess,
    RegisterFlags, Scope, SourceFrame, SourceLocation, Traits, Wait,
};
pub use events::{
    AccessKind, Addresses, BarrierEvent, BarrierKind, BarrierOp, EndEvent, Event, EventBuffer, EventHeader,
    EventKind, Events, MemoryEvent, OperandsEvent, Record, RunEvent, Space, Stored,
};
pub use table::{Hooks, HostTable, MAGIC, Metadata, REVISION, State, VERSION, Wants};
pub use work::{Allocation, AllocationKind, Batch, Caches, Dispatch, Order, Transfer, Workgroup};
