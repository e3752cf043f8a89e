//! `plugin_abi.h` says what `rj-plugin-abi` does, and neither has moved anything that a released plugin uses.

use std::fmt::Write;
use std::mem::offset_of;
use std::process::Command;

use rj_plugin_abi::*;

use crate::support::succeed;
use crate::{Folder, headers};

/// The offset of each field. Never change a number: add fields at the end.
macro_rules! layouts {
    ($($rust:ident = $c:ident { $($field:ident: $offset:literal),* })*) => {{
        let mut checks = String::new();
        $(
            let c = stringify!($c);
            writeln!(checks, "SAME(sizeof({c}), {})", size_of::<$rust>()).unwrap();
            $(
                assert_eq!(offset_of!($rust, $field), $offset, stringify!($rust, $field));
                let field = if stringify!($field) == "register" { "reg" } else { stringify!($field) };
                writeln!(checks, "SAME(offsetof({c}, {field}), {})", $offset).unwrap();
            )*
        )*
        checks
    }};
}

macro_rules! constants {
    ($($rust:ident = $prefix:literal),*) => {
        [$($rust::KNOWN.iter().map(|(name, value)| format!("SAME(RJ_{}_{name}, {})\n", $prefix, value.0)).collect::<String>()),*].concat()
    };
}

#[test]
fn the_header_agrees_with_the_host_and_with_every_release() {
    let layouts = layouts! {
        CodeObject = rj_code_object { base: 0, elf: 8 }
        RegisterAccess = rj_register_access { lanes: 0, register: 8, bytes: 10, flags: 11 }
        MemoryEffect = rj_memory_effect { bytes: 0, kind: 4, space: 5, scope: 6 }
        CounterUse = rj_counter_use { counter: 0, queue: 1, limit: 2 }
        Wait = rj_wait { counter: 0, most: 1 }
        Instruction = rj_instruction {
            pc: 0, id: 8, traits: 12, text: 16, mnemonic: 24, encoding: 32, reads: 48, writes: 64, memory: 80,
            counters: 96, waits: 112, code_object: 128, target: 136, mode: 144, vector_registers: 148,
            accum_offset: 150, wave_size: 152, cache_scope: 153, result_order: 154
        }
        Block = rj_block { instructions: 0, states: 16 }
        SourceFrame = rj_source_frame { function: 0, file: 8, line: 16, column: 20 }
        SourceLocation = rj_source_location { function: 0, offset: 8, frames: 16, approximate: 32 }
        EventHeader = rj_event { kind: 0, size: 2, index: 4, instruction: 8 }
        RunEvent = rj_run_event { block: 16, exec: 24, end: 32 }
        MemoryEvent = rj_memory_event {
            lanes: 16, base: 24, bytes: 32, stride: 36, offsets_at: 40, data_at: 42, results_at: 44, kind: 46,
            space: 47, width: 48, data_dwords: 49, effect: 50, first_dword: 51
        }
        BarrierEvent = rj_barrier_event { id: 16, waves: 20, op: 24, barrier: 25 }
        OperandsEvent = rj_operands_event { exec: 16, values_at: 24 }
        EndEvent = rj_end_event { faulted: 16 }
        Order = rj_order { position: 0, clock: 8, queue: 24 }
        Dispatch = rj_dispatch {
            id: 0, order: 8, kernel_object: 40, entry_pc: 48, kernarg_address: 56, workgroup_count: 64, name: 72,
            symbol: 80, target: 88, grid: 96, workgroup: 108, cluster: 120, wave_size: 132, waves_per_workgroup: 136,
            sgprs: 140, vgprs: 144, id_vgprs: 148, lds_bytes: 152, scratch_bytes: 156, initial_scalars: 160,
            descriptor: 192, device: 256, caches: 260
        }
        Workgroup = rj_workgroup { number: 0, position: 8, waves: 20, work_items: 24 }
        Batch = rj_batch { events: 0, lds: 16, wave: 32 }
        Transfer = rj_transfer { order: 0, source: 32, destination: 40, bytes: 48 }
        Allocation = rj_allocation { address: 0, bytes: 8, function: 16, kind: 24, freed: 28, red_zone: 32 }
        HostTable = rj_host {
            revision: 0, slot: 4, state: 8, is_trial: 16, write: 24, found: 32, read: 40, instruction: 48, locate: 56,
            exact_registers: 64
        }
        Hooks = rj_hooks {
            magic: 0, size: 8, revision: 12, state: 16, configure: 24, init: 32, shutdown: 40, instruction: 48,
            block: 56, dispatch_begin: 64, dispatch_end: 72, reached: 80, workgroup_begin: 88, workgroup_end: 96,
            batch: 104, transfer: 112, allocation: 120
        }
        Metadata = PluginMetadata { abi: 0, name: 8, contact: 16, version: 24, config_schema: 32 }
    };
    // These lie in arrays or inside other structs, and so cannot grow.
    let fixed =
        [size_of::<RegisterAccess>(), size_of::<MemoryEffect>(), size_of::<CounterUse>(), size_of::<Wait>()];
    assert_eq!((fixed, size_of::<SourceFrame>()), ([16, 8, 3, 2], 24));
    let constants = constants!(
        Register = "REGISTER",
        RegisterFlags = "REGISTER_FLAGS",
        Scope = "SCOPE",
        Space = "SPACE",
        AccessKind = "ACCESS_KIND",
        Counter = "COUNTER",
        Traits = "TRAITS",
        EventKind = "EVENT_KIND",
        BarrierKind = "BARRIER_KIND",
        BarrierOp = "BARRIER_OP",
        AllocationKind = "ALLOCATION_KIND",
        Caches = "CACHES",
        Wants = "WANTS"
    );
    let versions = format!(
        "SAME(RJ_ABI_VERSION, {VERSION}) SAME(RJ_ABI_REVISION, {REVISION}) SAME(RJ_HOOKS_MAGIC, {MAGIC}u)"
    );
    let folder = Folder::new();
    let start = "#include \"plugin_abi.h\"\n#define SAME(a, b) _Static_assert((a) == (b), #a);";
    folder.write("check.c", &format!("{start}\n{layouts}{constants}{versions}\n"));
    let flags = ["-std=c11", "-pedantic", "-Werror", "-fsyntax-only", "check.c", "-I"];
    succeed(Command::new("gcc").args(flags).arg(headers()).current_dir(&folder.0));
}
