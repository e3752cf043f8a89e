//! Starts the tools with the runtime, and has them sum up when the program ends.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rj_dbi::{Instrumenter, Verdict, print};

use crate::api::{self, Table, Tables};
use crate::executables::{self, Loaded};
use crate::{queues, readers};

pub(crate) struct State {
    pub instrumenter: Instrumenter,
    pub loaded: Vec<Loaded>,
}

/// It lasts from the first `hsa_init` to the end, through any number of shutdowns.
static STATE: Mutex<Option<State>> = Mutex::new(None);
static PROCESS: OnceLock<u32> = OnceLock::new();
static VERDICT: OnceLock<Verdict> = OnceLock::new();

pub(crate) fn state() -> MutexGuard<'static, Option<State>> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
/// `tables` is the runtime's `HsaApiTable`.
pub unsafe fn on_load(tables: *mut c_void, make: fn() -> Result<Instrumenter, String>) -> bool {
    PROCESS.get_or_init(|| {
        let instrumenter = make().unwrap_or_else(|error| fail(&error));
        *state() = Some(State { instrumenter, loaded: Vec::new() });
        stay_loaded();
        // SAFETY: the handler's code now stays mapped.
        unsafe { libc::atexit(at_exit) };
        std::process::id()
    });
    // SAFETY: the caller vouches for the tables, and nothing else uses them while tools load.
    let (core, amd) = unsafe {
        let tables = &*tables.cast::<Tables>();
        (Table::entries(tables.core), Table::entries(tables.amd))
    };
    let calls = [
        api::ITERATE_REGIONS.take(core, None),
        api::REGION_GET_INFO.take(core, None),
        api::MEMORY_ALLOCATE.take(core, None),
        api::MEMORY_FREE.take(core, None),
    ];
    if calls.contains(&false)
        || !readers::install(core)
        || !executables::install(core)
        || !queues::install(core, amd)
    {
        fail("this HSA runtime is too old");
    }
    true
}

/// The runtime is about to free its memory.
pub fn on_unload() {
    executables::retire(|_| true);
    readers::forget_all();
}

/// Without running exit handlers, which would wait for the runtime that is starting.
fn fail(reason: &str) -> ! {
    print("error", reason);
    // SAFETY: these have no preconditions.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(1)
    }
}

/// The runtime closes its tools when it shuts down, and may start again.
fn stay_loaded() {
    // SAFETY: `dladdr` fills `info` with the name of this library, which is already open.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(at_exit as *const c_void, &mut info) != 0 {
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

/// Reports what has been recorded so far, if that has not been done.
pub(crate) fn sum_up() {
    let Some(mut state) = state().take() else { return };
    state.loaded.iter().for_each(|loaded| loaded.collect(&mut state.instrumenter));
    // Kernels may still be running, and the runtime still reads the files.
    std::mem::forget(state.loaded);
    VERDICT.get_or_init(|| state.instrumenter.finish());
}

extern "C" fn at_exit() {
    // A forked child has a copy of the parent's findings, and perhaps of a held lock.
    if PROCESS.get() != Some(&std::process::id()) {
        return;
    }
    sum_up();
    if let Some(code) = VERDICT.wait().exit_code {
        // SAFETY: glibc lets a handler call it again. It runs the remaining handlers, and keeps the later status.
        unsafe { libc::exit(code.into()) };
    }
}
