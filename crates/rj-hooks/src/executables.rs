//! Loads patched code objects in place of the program's, each with host memory for its tools' data.

use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rj_code::CodeObject;
use rj_dbi::{Instrumenter, Patched, Rewriter, bind_data, print};

use crate::api::{self, BREAK, Handle, INVALID_CODE_OBJECT, OUT_OF_RESOURCES, Pointer, SUCCESS, Status};
use crate::lifecycle::state;
use crate::{queues, readers};

const LOAD_DELTA: u32 = 8;
const REGION_FLAGS: u32 = 1;
/// The region for kernel arguments is host memory that every agent sees coherently.
const KERNARG_REGION: u32 = 1;

/// A patched code object that an executable holds. The runtime goes on reading its bytes.
pub(crate) struct Loaded {
    executable: Handle,
    reader: Handle,
    patched: Patched,
    data: usize,
    /// The kernel objects whose packets are changed.
    kernels: Vec<u64>,
}

pub(crate) fn install(core: &mut [usize]) -> bool {
    api::LOAD_AGENT_CODE_OBJECT.take(core, Some(load_from_reader))
        && api::LOAD_CODE_OBJECT.take(core, Some(load_from_memory))
        && api::EXECUTABLE_DESTROY.take(core, Some(destroy))
}

impl Loaded {
    pub fn collect(&self, instrumenter: &mut Instrumenter) {
        // SAFETY: the memory has this size, and lives until `release`. A running kernel can only make the copy stale.
        let data =
            unsafe { std::slice::from_raw_parts(self.data as *const u8, self.patched.data_size) }.to_vec();
        instrumenter.collect(&self.patched.elf, &data);
    }

    fn release(self) {
        queues::forget(&self.kernels);
        // SAFETY: both were made for this code object, which no longer runs.
        unsafe {
            api::READER_DESTROY.next()(self.reader);
            api::MEMORY_FREE.next()(self.data as Pointer);
        }
    }
}

/// Collects the data of the code objects whose executables are gone, and frees it.
pub(crate) fn retire(is_gone: impl Fn(Handle) -> bool) {
    let mut state = state();
    let Some(state) = state.as_mut() else { return };
    for loaded in state.loaded.extract_if(.., |loaded| is_gone(loaded.executable)) {
        loaded.collect(&mut state.instrumenter);
        loaded.release();
    }
}

unsafe extern "C" fn destroy(executable: Handle) -> Status {
    // The handle may be given out again as soon as it is destroyed, so ours get one that cannot be.
    let retired = executable | 1;
    let rename = |from, to| {
        state()
            .iter_mut()
            .flat_map(|state| &mut state.loaded)
            .filter(|loaded| loaded.executable == from)
            .for_each(|loaded| loaded.executable = to)
    };
    rename(executable, retired);
    // SAFETY: it is the caller's argument.
    let status = unsafe { api::EXECUTABLE_DESTROY.next()(executable) };
    if status == SUCCESS {
        retire(|handle| handle == retired)
    } else {
        rename(retired, executable)
    }
    status
}

unsafe extern "C" fn load_from_reader(
    executable: Handle,
    agent: Handle,
    reader: Handle,
    options: *const c_char,
    result: *mut Handle,
) -> Status {
    let source = readers::source(reader);
    // SAFETY: the reader exists throughout the call, and the rest are the caller's arguments.
    unsafe {
        let elf = source.as_ref().map_or(Err("its reader was not seen being made".into()), |source| {
            source.bytes().map_err(|error| format!("it cannot be read: {error}"))
        });
        load(executable, agent, elf, options, result)
            .unwrap_or_else(|| api::LOAD_AGENT_CODE_OBJECT.next()(executable, agent, reader, options, result))
    }
}

/// The older call, whose code object is the address of a file with its section headers at the end.
unsafe extern "C" fn load_from_memory(
    executable: Handle,
    agent: Handle,
    elf: *const u8,
    options: *const c_char,
) -> Status {
    // SAFETY: these are the caller's arguments, and the runtime reads the same header fields to find the size.
    unsafe {
        let bytes = (!elf.is_null() && elf.cast::<[u8; 5]>().read() == *b"\x7fELF\x02").then(|| {
            let header = elf.cast::<libc::Elf64_Ehdr>().read_unaligned();
            std::slice::from_raw_parts(
                elf,
                header.e_shoff as usize + usize::from(header.e_shnum) * usize::from(header.e_shentsize),
            )
        });
        let bytes = bytes.ok_or_else(|| "it is no 64-bit ELF file".to_owned());
        load(executable, agent, bytes, options, std::ptr::null_mut())
            .unwrap_or_else(|| api::LOAD_CODE_OBJECT.next()(executable, agent, elf, options))
    }
}

/// Gives `None` if the original is to be loaded. `options` and `result` are the program's.
unsafe fn load(
    executable: Handle,
    agent: Handle,
    elf: Result<&[u8], String>,
    options: *const c_char,
    result: *mut Handle,
) -> Option<Status> {
    let patched = {
        let mut state = state();
        let instrumenter = &mut state.as_mut()?.instrumenter;
        let patch = |elf| {
            catch_unwind(AssertUnwindSafe(|| instrumenter.patch(&mut Rewriter::default(), elf)))
                .map_err(|_| "a tool panicked".to_owned())
        };
        match elf.clone().and_then(patch) {
            Ok(Ok(patched)) => patched?,
            Ok(Err(_)) => return Some(INVALID_CODE_OBJECT),
            Err(reason) => return (!instrumenter.give_up(&reason)).then_some(INVALID_CODE_OBJECT),
        }
    };
    let Some(data) = allocate(agent, patched.data_size) else {
        print(
            "error",
            format_args!("cannot allocate {} bytes of host memory for the tools' data", patched.data_size),
        );
        return Some(OUT_OF_RESOURCES);
    };
    let mut loaded = Loaded { executable, reader: 0, patched, data, kernels: Vec::new() };
    let new = &mut loaded.patched.elf;
    let (mut code_object, mut delta) = (0, 0_u64);
    let mut status = bind_data(new, data as u64)
        .map_err(|error| print("error", error))
        .map_or(INVALID_CODE_OBJECT, |()| SUCCESS);
    // SAFETY: the bytes outlive the reader and the executable, and each result has its type.
    unsafe {
        if status == SUCCESS {
            status = api::READER_FROM_MEMORY.next()(new.as_ptr(), new.len(), &mut loaded.reader);
        }
        if status == SUCCESS {
            status = api::LOAD_AGENT_CODE_OBJECT.next()(
                executable,
                agent,
                loaded.reader,
                options,
                &mut code_object,
            );
        }
        if status == SUCCESS {
            status = api::LOADED_GET_INFO.next()(code_object, LOAD_DELTA, (&raw mut delta).cast());
            result.as_mut().into_iter().for_each(|result| *result = code_object);
        }
    }
    if let (SUCCESS, Ok(Ok(old)), Ok(new)) = (status, elf.map(CodeObject::parse), CodeObject::parse(new)) {
        loaded.kernels = queues::note_growth(&old, &new, delta);
    }
    // Even an executable that failed to load it may refer to the bytes.
    match state().as_mut() {
        Some(state) => state.loaded.push(loaded),
        None => std::mem::forget(loaded),
    }
    Some(status)
}

/// Zeroed host memory that `agent` can write.
fn allocate(agent: Handle, size: usize) -> Option<usize> {
    unsafe extern "C" fn visit(region: Handle, found: Pointer) -> Status {
        let mut flags = 0_u32;
        // SAFETY: the attribute is 32 bits wide, and `found` is the handle below.
        unsafe {
            api::REGION_GET_INFO.next()(region, REGION_FLAGS, (&raw mut flags).cast());
            *found.cast() = region;
        }
        if flags & KERNARG_REGION != 0 { BREAK } else { SUCCESS }
    }
    let (mut region, mut memory): (Handle, _) = (0, std::ptr::null_mut());
    // SAFETY: each result has its type, and the memory has `size` bytes.
    unsafe {
        let is_found = api::ITERATE_REGIONS.next()(agent, visit, (&raw mut region).cast()) == BREAK;
        (is_found && api::MEMORY_ALLOCATE.next()(region, size.max(1), &mut memory) == SUCCESS).then(|| {
            memory.cast::<u8>().write_bytes(0, size);
            memory as usize
        })
    }
}
