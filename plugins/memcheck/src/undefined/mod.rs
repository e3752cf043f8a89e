//! Follows values that were never written, and reports those that a result depends on.
//!
//! Registers, LDS and scratch memory start as zeros here, and as anything on hardware. So each is imagined to
//! start with other contents in a few *worlds*, and every value carries its difference from the real one in each.
//! An instruction that reads a differing value is evaluated in every world. What is masked off, selected away or
//! never used thus stops differing by itself, and a report is a proof that the result would change.

mod memory;
mod origin;
mod registers;
mod worlds;

use rj_plugin::{AccessKind, Instruction, MemoryEvent, OperandsEvent, Register, Space, Stored};

use crate::Scene;
use memory::{Cell, Cells};
use origin::{Origin, Origins, Source, Use};
use registers::Registers;
pub use worlds::Lifted;
use worlds::{Inputs, Outcome};

const WORLDS: usize = 3;

/// How a dword differs from the real one, in each world and lane.
type Delta = [[u32; 64]; WORLDS];

/// What `place` holds at first in `world`: a large number, a large negative one, and a NaN, as an integer or as
/// any float. Between them they set every bit.
fn garbage(world: usize, place: usize) -> u32 {
    let varying = (place as u32).wrapping_mul(0x9e37_79b9) >> 28;
    [0x7a7a_7a70 | varying, 0xf5f5_f5f0 | varying, u32::MAX][world]
}

/// One workgroup's state.
#[derive(Default)]
pub struct Definedness {
    waves: Vec<Option<Wave>>,
    lds: Cells,
    origins: Origins,
}

struct Wave {
    registers: Registers,
    /// Interleaved by lane.
    scratch: Cells,
    running: Option<Running>,
}

/// The instruction whose accesses come next.
struct Running {
    lifted: &'static Lifted,
    exec: u64,
    /// For each of its accesses, each dword of data. Empty if none differs.
    stored: Vec<Vec<Delta>>,
    origin: Origin,
}

fn wave<'a>(waves: &'a mut Vec<Option<Wave>>, scene: &Scene, instruction: &Instruction) -> &'a mut Wave {
    let index = scene.wave as usize;
    if waves.len() <= index {
        waves.resize_with(index + 1, || None);
    }
    let new = || Wave {
        registers: Registers::new(scene.kernel, instruction),
        scratch: Cells::default(),
        running: None,
    };
    waves[index].get_or_insert_with(new)
}

impl Definedness {
    /// An instruction is about to run. What it loads counts as defined, until [`Self::access`] knows better.
    #[inline]
    pub fn execute(&mut self, scene: &Scene, lifted: &'static Lifted, operands: Stored<OperandsEvent>) {
        let (instruction, exec) = (operands.header.instruction, operands.exec);
        let wave = wave(&mut self.waves, scene, instruction);
        if !instruction.memory.is_empty() {
            wave.running = Some(Running { lifted, exec, stored: Vec::new(), origin: Origin::NONE });
        }
        if !wave.registers.try_plain_step(instruction, exec) {
            self.evaluate(scene, lifted, operands);
        }
    }

    #[inline(never)]
    fn evaluate(&mut self, scene: &Scene, lifted: &Lifted, operands: Stored<OperandsEvent>) {
        let (instruction, exec) = (operands.header.instruction, operands.exec);
        let wave = wave(&mut self.waves, scene, instruction);
        let Some(outcome) = lifted.evaluate(instruction, exec, Inputs::Registers(&wave.registers, operands))
        else {
            return;
        };
        let origin = wave.registers.blame(instruction, exec, &mut self.origins);
        let Outcome { writes, stored, mut uses } = outcome;
        for write in &writes {
            match write.register {
                // Lanes that are active in one world and not in another cannot be followed further.
                Register::EXEC_LO | Register::EXEC_HI if write.differs() => uses.push((Use::Control, 0)),
                _ => wave.registers.replace(write, origin),
            }
        }
        uses.into_iter().for_each(|(how, lanes)| self.origins.report(scene, origin, how, instruction, lanes));
        if let Some(running) = wave.running.as_mut().filter(|_| !instruction.memory.is_empty()) {
            (running.stored, running.origin) = (stored, origin);
        }
    }

    pub fn access(&mut self, scene: &Scene, access: Stored<MemoryEvent>) {
        let instruction = access.header.instruction;
        let Wave { registers, scratch, running: Some(running) } = wave(&mut self.waves, scene, instruction)
        else {
            return;
        };
        let data = running.stored.get(usize::from(access.effect)).map_or(&[][..], Vec::as_slice);
        let (cells, size) = match access.space {
            Space::LDS => (&mut self.lds, scene.kernel.lds_bytes),
            Space::SCRATCH => (scratch, scene.kernel.scratch_bytes),
            _ => {
                let lanes = memory::differing_lanes(access, data);
                if lanes != 0 {
                    self.origins.report(scene, running.origin, Use::Stored, instruction, lanes);
                }
                return;
            }
        };
        let loaded = if access.kind == AccessKind::STORE { None } else { cells.load(access, size) };
        if access.kind != AccessKind::LOAD {
            let is_combined = access.kind == AccessKind::ATOMIC && !running.lifted.swaps(instruction);
            cells.store(access, size, data, running.origin, is_combined);
        }
        let Some((results, (Cell { origin, .. }, offset))) = loaded else { return };
        let source = if access.space == Space::LDS { Source::Lds(offset) } else { Source::Scratch(offset) };
        let origin = self.origins.or_new(origin, source, instruction);
        if access.kind == AccessKind::ATOMIC {
            cells.blame(access, size, origin);
        }
        let inputs = Inputs::Loaded { effect: access.effect.into(), results: &results };
        if let Some(outcome) = running.lifted.evaluate(instruction, running.exec, inputs) {
            outcome.writes.iter().for_each(|write| registers.add(write, origin));
            // A copy stores what it has just loaded.
            if instruction.writes.is_empty() && access.kind == AccessKind::LOAD {
                (running.stored, running.origin) = (outcome.stored, origin);
            }
        }
    }
}
