//! Makes kernels fail when they are launched, while the rest of their file still loads.

use rj_analysis::flow::entry_addresses;
use rj_code::{CodeObject, Error, Result};
use rj_isa::{Builder, Field};

/// The `s_trap` that makes the runtime end a dispatch with an error.
pub const ABORT_TRAP: u16 = 2;

/// Puts a trap at the entries of the kernels with these places in [`CodeObject::kernels`].
pub fn disable_kernels(elf: &mut [u8], kernels: &[usize]) -> Result<()> {
    let object = CodeObject::parse(elf)?;
    let target = object
        .target_id
        .target()
        .ok_or_else(|| Error::Unsupported(format!("code for {}", object.target_id)))?;
    let trap =
        Builder::new(target, target.default_wave_size(), "s_trap").field(Field::Simm16, ABORT_TRAP.into());
    let trap = trap.build().expect("every target has it").to_bytes();
    let entries = kernels.iter().filter_map(|&kernel| object.kernels.get(kernel)).flat_map(|kernel| {
        entry_addresses(kernel, target)
            .filter_map(|entry| object.sections[kernel.section].bytes_from(entry)?.get(..trap.len()))
    });
    let offsets: Vec<_> = entries.map(|entry| entry.as_ptr().addr() - elf.as_ptr().addr()).collect();
    offsets.into_iter().for_each(|offset| elf[offset..][..trap.len()].copy_from_slice(&trap));
    Ok(())
}
