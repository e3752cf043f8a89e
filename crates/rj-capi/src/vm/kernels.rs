//! Memory and kernels for a VM that has no driver.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use rj_launch::{Geometry, Value};
use rj_vm::{Device, Machine};

use super::{no_gpu, rj_vm_t};
use crate::code::rj_code_object_t;
use crate::status::*;

#[repr(C)]
pub struct rj_vm_launch_t {
    /// The symbol or the C++ name. Of several, the one that was loaded last.
    pub kernel: *const c_char,
    /// In workgroups.
    pub grid: [u32; 3],
    /// In work-items.
    pub block: [u32; 3],
    pub dynamic_lds_bytes: u32,
    pub argument_count: u32,
    /// A pointer to each argument's value, as for `hipModuleLaunchKernel`.
    pub arguments: *const *const c_void,
}

fn with_device(vm: Option<&rj_vm_t>, action: impl FnOnce(&mut Device) -> Result) -> Result {
    given(vm, "vm")?.with_machine(|vm| match &mut vm.machine {
        Machine::Gpu(device) => action(device),
        Machine::RiscV(_) => Err(no_gpu()),
    })
}

/// Gives the address of zeroed GPU memory. It is the same in a restored VM.
#[unsafe(no_mangle)]
pub extern "C" fn rj_vm_allocate(
    vm: Option<&rj_vm_t>,
    size: u64,
    address: Option<&mut MaybeUninit<u64>>,
) -> rj_status_t {
    guard(|| {
        with_device(vm, |device| {
            given(address, "address")?.write(device.session.allocate(size)?);
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rj_vm_free(vm: Option<&rj_vm_t>, address: u64) -> rj_status_t {
    let unknown = || invalid(format!("no allocation starts at {address:#x}"));
    guard(|| with_device(vm, |device| device.session.free(address).then_some(()).ok_or_else(unknown)))
}

/// Copies into the memory of a GPU or a hart.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rj_vm_write_memory(
    vm: Option<&rj_vm_t>,
    address: u64,
    bytes: *const c_void,
    size: usize,
) -> rj_status_t {
    guard(|| {
        // SAFETY: the caller gives `size` bytes.
        let bytes = unsafe { array(bytes.cast::<u8>(), size, "bytes") }?;
        given(vm, "vm")?.with_machine(|vm| match &mut vm.machine {
            Machine::Gpu(device) => {
                device.session.memory().write(address, bytes).map_err(|e| invalid(e.to_string()))
            }
            Machine::RiscV(hart) => {
                hart.hart().memory.fill(address, bytes).map_err(|e| invalid(e.to_string()))
            }
        })
    })
}

/// Copies out of the memory of a GPU or a hart.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rj_vm_read_memory(
    vm: Option<&rj_vm_t>,
    address: u64,
    bytes: *mut c_void,
    size: usize,
) -> rj_status_t {
    guard(|| {
        let vm = given(vm, "vm")?;
        // SAFETY: the caller gives room for `size` bytes, which are made zeros before they count as bytes.
        let bytes = unsafe {
            array(bytes.cast::<MaybeUninit<u8>>(), size, "bytes")?;
            let start = if size == 0 { std::ptr::dangling_mut() } else { bytes.cast::<u8>() };
            start.write_bytes(0, size);
            std::slice::from_raw_parts_mut(start, size)
        };
        vm.with_machine(|vm| match &mut vm.machine {
            Machine::Gpu(device) => {
                device.session.memory().read_into(address, bytes).map_err(|e| invalid(e.to_string()))
            }
            Machine::RiscV(hart) => hart
                .hart()
                .memory
                .read(rj_riscv::Access::Load, address, bytes)
                .map_err(|e| invalid(e.to_string())),
        })
    })
}

/// Makes the code object's kernels ready to enqueue. The VM keeps a copy.
#[unsafe(no_mangle)]
pub extern "C" fn rj_vm_load_code_object(
    vm: Option<&rj_vm_t>,
    obj: Option<&rj_code_object_t>,
) -> rj_status_t {
    guard(|| with_device(vm, |device| Ok(device.session.load(&given(obj, "obj")?.elf).map(drop)?)))
}

/// Adds a launch, which starts when those before it have ended. The arguments are copied now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rj_vm_enqueue(vm: Option<&rj_vm_t>, launch: Option<&rj_vm_launch_t>) -> rj_status_t {
    guard(|| {
        let &rj_vm_launch_t { kernel, grid, block, dynamic_lds_bytes, argument_count, arguments } =
            given(launch, "launch")?;
        // SAFETY: the caller gives a C string, and so many pointers.
        let (name, arguments) =
            unsafe { (text(kernel, "kernel")?, array(arguments, argument_count as usize, "arguments")?) };
        with_device(vm, |device| {
            let kernel = device.session.kernel_called(name)?;
            let sizes: Vec<usize> = kernel.parameters().map(|parameter| parameter.size as usize).collect();
            if sizes.len() != arguments.len() {
                return Err(invalid(format!(
                    "{kernel} takes {} arguments, and got {}",
                    sizes.len(),
                    arguments.len()
                )));
            }
            // SAFETY: each pointer leads to a value of its parameter's type.
            let value =
                |(at, size): (&*const c_void, usize)| unsafe { array(at.cast::<u8>(), size, "an argument") };
            let values =
                arguments.iter().zip(sizes).map(|argument| Ok(Value::Bytes(value(argument)?.to_vec())));
            let geometry = Geometry { dynamic_lds_bytes, ..Geometry::new(grid, block) };
            let launch = device.session.prepare(&kernel, &geometry, &values.collect::<Result<Vec<_>>>()?)?;
            device.enqueue(launch);
            Ok(())
        })
    })
}
