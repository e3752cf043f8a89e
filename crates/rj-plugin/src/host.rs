//! What the simulator does for a plugin.
#![allow(unsafe_code)]

use crate::{HostTable, Instruction, OperandsEvent, RegisterAccess, SourceLocation, State, Stored};

#[derive(Clone, Copy)]
pub struct Host(pub(crate) &'static HostTable);

impl Host {
    /// See [`HostTable::is_trial`].
    pub fn is_trial(self) -> bool {
        self.0.is_trial
    }

    /// Writes to the plugin's sinks, in one piece.
    pub fn write(self, text: &str) {
        // SAFETY: the pointer and the length are those of one string.
        unsafe { (self.0.write)(self.0, text.as_ptr(), text.len()) }
    }

    /// Says that the plugin has found something, for `--error-exitcode`.
    pub fn found(self) {
        (self.0.found)(self.0);
    }

    /// Copies global memory as it is now. Gives false if some of it is not mapped.
    pub fn read(self, device: u32, address: u64, to: &mut [u8]) -> bool {
        // SAFETY: the pointer and the length are those of one slice.
        unsafe { (self.0.read)(self.0, device, address, to.as_mut_ptr(), to.len()) }
    }

    pub fn instruction(self, id: u32) -> Option<&'static Instruction> {
        (self.0.instruction)(self.0, id)
    }

    pub fn locate(self, instruction: &Instruction) -> &'static SourceLocation {
        (self.0.locate)(self.0, instruction)
    }

    /// Calls `each` with every read and `false`, then with every write and `true`. The registers and
    /// lanes are those that the instruction really reached.
    pub fn exact_registers<F: FnMut(&RegisterAccess, bool)>(
        self,
        operands: Stored<OperandsEvent>,
        mut each: F,
    ) {
        unsafe extern "C" fn call<F: FnMut(&RegisterAccess, bool)>(
            each: State,
            access: &RegisterAccess,
            is_write: bool,
        ) {
            // SAFETY: it is the closure below, which nothing else uses meanwhile.
            unsafe { (*each.0.cast::<F>())(access, is_write) }
        }
        // SAFETY: the event is in a batch, and `call` suits the state.
        unsafe {
            (self.0.exact_registers)(self.0, operands.as_ptr(), call::<F>, State((&raw mut each).cast()))
        }
    }
}
