//! HIP's C functions. Callers keep the contracts in `hip_runtime_api.h`, which every `SAFETY` relies on.
#![allow(unsafe_code, non_snake_case)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::slice;

use anyhow::{bail, ensure};
use rj_launch::{Geometry, Value};

use crate::runtime::{LAST_ERROR, LAUNCH_FAILURE, NAMES, OUT_OF_MEMORY, SUCCESS, Status, call};

#[repr(C)]
#[derive(Clone, Copy)]
struct Dim3([u32; 3]);

thread_local! {
    /// What `<<<...>>>` gave: grid, block, LDS and stream.
    static CONFIGURATIONS: RefCell<Vec<(Dim3, Dim3, usize, usize)>> = const { RefCell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterFatBinary(wrapper: *const c_void) -> *const c_void {
    wrapper
}

#[unsafe(no_mangle)]
extern "C" fn __hipUnregisterFatBinary(_module: *const c_void) {}

/// Device variables are loaded with their code object. The host has no call here that could reach them.
#[unsafe(no_mangle)]
extern "C" fn __hipRegisterVar(_module: *const c_void) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterFunction(_module: *const c_void, host_address: usize, name: *const c_char) {
    // SAFETY: `name` is a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
    NAMES.lock().expect("no holder panics").insert(host_address, name);
}

#[unsafe(no_mangle)]
extern "C" fn __hipPushCallConfiguration(grid: Dim3, block: Dim3, lds: usize, stream: usize) -> Status {
    CONFIGURATIONS.with_borrow_mut(|stack| stack.push((grid, block, lds, stream)));
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipPopCallConfiguration(
    grid: *mut Dim3,
    block: *mut Dim3,
    lds: *mut usize,
    stream: *mut usize,
) -> Status {
    call(|_| {
        let Some(top) = CONFIGURATIONS.with_borrow_mut(Vec::pop) else {
            bail!("a launch has no configuration")
        };
        // SAFETY: each pointer is to a value of its type.
        unsafe { (*grid, *block, *lds, *stream) = top };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipLaunchKernel(
    host_address: usize,
    grid: Dim3,
    block: Dim3,
    arguments: *const *const u8,
    lds: usize,
    _stream: usize,
) -> Status {
    call(|runtime| {
        let kernel = runtime.kernel(host_address)?;
        let values = kernel.parameters().enumerate().map(|(index, parameter)| {
            // SAFETY: `arguments` has a pointer to each parameter's value.
            Value::Bytes(
                unsafe { slice::from_raw_parts(*arguments.add(index), parameter.size as usize) }.to_vec(),
            )
        });
        let geometry = Geometry { dynamic_lds_bytes: lds.try_into()?, ..Geometry::new(grid.0, block.0) };
        Ok(runtime.session.launch(kernel, &geometry, &values.collect::<Vec<_>>())?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMalloc(address: *mut u64, size: u64) -> Status {
    call(|runtime| {
        let allocated = runtime.session.allocate(size)?;
        // SAFETY: `address` is where the caller wants the pointer.
        unsafe { address.write(allocated) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFree(address: u64) -> Status {
    call(|runtime| {
        ensure!(address == 0 || runtime.session.free(address), "hipFree: {address:#x} is not allocated");
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpy(to: *mut u8, from: *const u8, size: usize, kind: i32) -> Status {
    const HOST_TO_DEVICE: i32 = 1;
    const DEVICE_TO_HOST: i32 = 2;
    const DEVICE_TO_DEVICE: i32 = 3;
    call(|runtime| {
        let memory = runtime.session.memory();
        match kind {
            _ if size == 0 => {}
            // SAFETY: the host has `size` bytes at `from`.
            HOST_TO_DEVICE => memory.write(to as u64, unsafe { slice::from_raw_parts(from, size) })?,
            DEVICE_TO_HOST => {
                // SAFETY: the host has `size` bytes at `to`.
                memory.read_into(from as u64, unsafe { slice::from_raw_parts_mut(to, size) })?
            }
            DEVICE_TO_DEVICE => memory.copy(to as u64, from as u64, size as u64)?,
            _ => bail!("hipMemcpy of kind {kind} is not implemented"),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset(address: u64, byte: i32, size: u64) -> Status {
    call(|runtime| Ok(runtime.session.memory().fill(address, size, u32::from_le_bytes([byte as u8; 4]))?))
}

/// Launches are over when they return, so this only reports one that failed.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceSynchronize() -> Status {
    if LAST_ERROR.get() == LAUNCH_FAILURE { LAUNCH_FAILURE } else { SUCCESS }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> Status {
    LAST_ERROR.replace(SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: Status) -> *const c_char {
    match status {
        SUCCESS => c"no error",
        OUT_OF_MEMORY => c"out of memory",
        LAUNCH_FAILURE => c"unspecified launch failure",
        _ => c"invalid argument",
    }
    .as_ptr()
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: a preloaded library is never unloaded.
    unsafe { libc::atexit(handler) };
}
