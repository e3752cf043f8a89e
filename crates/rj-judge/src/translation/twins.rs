//! A kernel and its translation, loaded once to run on many inputs.

use rj_code::CodeObject;
use rj_dbt::Translator;
use rj_exec::{FaultKind, Strict};
use rj_isa::{Instruction, Role};

use super::Pair;
use super::container::Container;
use super::harness::{Harness, Room};
use super::opcodes::machine;
use crate::kernels::load;
use crate::machine::Machine;

pub struct Twins {
    harness: Harness,
    /// The first row of the instruction's inputs.
    first: usize,
    /// Of the inputs, the records, and what the instruction may access.
    pub addresses: [u64; 3],
    kernels: [(u64, Machine); 2],
}

impl Twins {
    /// The kernel runs one instruction, whose operands with these roles are its inputs.
    pub fn new(
        pair: Pair,
        container: &Container,
        room: Room,
        instruction: &Instruction,
        roles: &[Role],
    ) -> Self {
        let (original, addresses) = machine(pair.guest, pair.wave, 1);
        let mut harness = Harness::new(pair.guest, pair.wave, room, 1, addresses);
        let first = harness.add_with_inputs(instruction, roles);
        let elf = container.filled(pair.wave, &harness.finish(), u32::from(room.vgprs) + 12, &[]);
        let translation = Translator::new(pair.host).translate(&elf).unwrap();
        translation.kernels[0].result.as_ref().unwrap();
        let mut translated = machine(pair.host, pair.host_wave(), 1).0;
        translated.strict = Some(Strict { except: vec!["lds".into()] });
        let kernels = [(original, elf), (translated, translation.elf)]
            .map(|(machine, elf)| (load(&machine, &CodeObject::parse(&elf).unwrap()), machine));
        Self { harness, first, addresses, kernels }
    }

    /// What the instruction writes in the original and in the translation. `rows` has 64 lanes for each input dword.
    pub fn run(&mut self, rows: &[u32]) -> [Result<Vec<u32>, FaultKind>; 2] {
        self.harness.inputs[64 * self.first..][..rows.len()].copy_from_slice(rows);
        let results = self.harness.records.iter().filter(|record| record.0.is_some()).count();
        self.kernels.each_ref().map(|(kernel, machine)| {
            machine.overwrite(self.addresses[0], &self.harness.inputs);
            let ended = machine.dispatch(*kernel, self.addresses[0]).map_err(|fault| fault.kind);
            ended.map(|()| machine.read(self.addresses[1])[..64 * results].to_vec())
        })
    }
}
