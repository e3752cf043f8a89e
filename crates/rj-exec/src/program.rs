//! A block of machine code, ready to run.

use rj_lane::ir::Exit;

use crate::frame::{Extent, Registers, Slot};
use crate::step::transfer::Transfer;
use crate::step::{Context, Detail, Step, StepFault};

pub struct Program {
    pub steps: Box<[Step]>,
    /// The address of the instruction that each step comes from.
    pub step_addresses: Box<[u64]>,
    pub extent: Extent,
    pub exit: Exit,
    /// The halves of the value that the exit looks at.
    pub exit_value: [Slot; 2],
    /// The address of the last instruction.
    pub last_address: u64,
    /// Roughly how many simple steps take as long.
    pub cost: i64,
}

impl Program {
    /// Runs the steps. A fault comes with its instruction's address.
    #[inline(always)]
    pub fn run(&self, registers: &mut Registers, context: &mut Context) -> Result<(), (u64, Box<StepFault>)> {
        let mut frame = registers.frame(&self.extent);
        for step in &self.steps {
            if let Err(fault) = step.routine.call(step, frame.reborrow(), context) {
                return Err((self.address_of(step), fault));
            }
        }
        Ok(())
    }

    /// What the exit looks at, once the block has run.
    #[inline(always)]
    pub fn exit_value(&self, registers: &mut Registers) -> u64 {
        registers.frame(&self.extent).pair(self.exit_value[0], self.exit_value[1])
    }

    /// Its memory accesses, in order.
    pub fn transfers(&self) -> Vec<&Transfer> {
        let details = self.steps.iter().filter_map(|step| step.detail.as_deref());
        details
            .filter_map(|detail| if let Detail::Memory(transfer) = detail { Some(transfer) } else { None })
            .collect()
    }

    #[cold]
    fn address_of(&self, step: &Step) -> u64 {
        self.steps.element_offset(step).map_or(self.last_address, |index| self.step_addresses[index])
    }
}
