//! Compares each opcode's translation with the original.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rj_code::{CodeObject, DescriptorField as F};
use rj_dbt::Translator;
use rj_exec::Strict;
use rj_isa::{Format, Instruction, Location, Opcode, Target, WaveSize};

use super::container::Container;
use super::harness::{Harness, Room, SCRATCH_BYTES, is_matrix};
use super::{Pair, pairs};
use crate::kernels::load;
use crate::machine::Machine;
use crate::sweep::{is_runnable, parts};
use crate::{corners, matches_any};

/// Each generation is a guest and a host, and so is each wave size. A pair takes about five seconds.
const USUAL_PAIRS: &str = "gfx950:gfx908 gfx942:gfx1201 gfx1250:gfx1100 gfx1201:gfx942 gfx1030:gfx1250";

/// What may be refused: typed accesses between generations, and what only one target's hardware can do.
const REFUSABLE: &str = "*buffer_*format* ds_gws_* *barrier* tensor_* s_setvskip ds_permute_b32";

/// Batches take turns with these. In the second, temporaries must be borrowed, and some registers go to memory.
const ROOMS: [Room; 2] = [Room { vgprs: 44, sgprs: 40 }, Room { vgprs: 252, sgprs: 95 }];
const MODE_FIELDS: [F; 6] = [
    F::RoundMode32,
    F::RoundMode16And64,
    F::DenormMode32,
    F::DenormMode16And64,
    F::Fp16Overflow,
    F::IeeeMode,
];
const BATCH: usize = 100;
const MEMORY_DWORDS: usize = 2048;
const ROWS: usize = 4096;

/// The units in the last place by which a lowered `v_tanh_f32` may differ.
const TANH_TOLERANCE: u32 = 4;

/// The instruction with its registers inside the room, which makes them overlap more often.
fn confined(instruction: &Instruction, room: Room) -> Option<Instruction> {
    let confine = |part: &Instruction| {
        let builder = part.operands().fold(part.edit(), |builder, (role, operand)| {
            let fold = |index: u16, count: u16| {
                if index + u16::from(operand.dwords) <= count {
                    index
                } else {
                    index % ((count - u16::from(operand.dwords).min(count - 4)) & !3)
                }
            };
            match (operand.location, operand.half) {
                (Location::Vgpr(index), Some(half)) => {
                    builder.half_operand(role, fold(index, room.vgprs), half)
                }
                (Location::Vgpr(index), None) => {
                    builder.operand(role, Location::Vgpr(fold(index, room.vgprs)))
                }
                (Location::Agpr(index), _) => builder.operand(role, Location::Agpr(fold(index, room.vgprs))),
                (Location::Sgpr(index), _) => {
                    builder.operand(role, Location::Sgpr(fold(index.into(), room.sgprs.into()) as u8))
                }
                _ => builder,
            }
        });
        builder.build().ok()
    };
    match instruction.dual() {
        Some([first, second]) => Instruction::pair(&confine(&first)?, &confine(&second)?).ok(),
        None => confine(instruction),
    }
}

/// Whether hardware defines what it does, and an index stays among the registers.
fn is_meaningful(instruction: &Instruction, room: Room) -> bool {
    let ranges = parts(instruction)
        .into_iter()
        .flat_map(|part| part.operands().collect::<Vec<_>>())
        .filter_map(|(role, operand)| {
            let (first, count) = match operand.location {
                Location::Vgpr(index) => (index, room.vgprs),
                Location::Agpr(index) => (256 + index, 256 + room.vgprs),
                Location::Sgpr(index) => (512 + u16::from(index), 512 + u16::from(room.sgprs)),
                Location::Ttmp(index) => (768 + u16::from(index), 784),
                _ => return None,
            };
            Some((role, first..first + u16::from(operand.dwords), count))
        });
    let (ranges, name): (Vec<_>, _) = (ranges.collect(), instruction.name());
    let is_indexed = name.contains("rel");
    let overlap = ranges
        .iter()
        .enumerate()
        .any(|(index, a)| ranges[..index].iter().any(|b| a.1.start < b.1.end && b.1.start < a.1.end));
    let writes_twice =
        instruction.dual().is_some_and(|[x, y]| x.operand(rj_isa::Role::Dst) == y.operand(rj_isa::Role::Dst));
    let has_odd_operand = instruction.operands().any(|(_, operand)| {
        !matches!(operand.location, Location::Vgpr(_) | Location::Agpr(_) | Location::Sgpr(_))
    });
    ranges.iter().all(|(_, range, count)| range.end + 10 * u16::from(is_indexed) <= *count)
        && !writes_twice
        && !(overlap
            && (is_matrix(name)
                || instruction.format() >= Format::Ds
                || instruction.format() == Format::Smem))
        && !(has_odd_operand && (is_indexed || is_matrix(name)))
        && !matches_any("s_getreg* s_setreg* s_sendmsg* s_set_* *pc_?64 s_cbranch*", name)
}

fn is_close(instruction: Option<&Instruction>, expected: u32, actual: u32) -> bool {
    let name = instruction.map_or("", Instruction::name);
    let halves = |test: &dyn Fn(u32, u32) -> bool| {
        test(expected & 0xffff, actual & 0xffff) && test(expected >> 16, actual >> 16)
    };
    match name {
        "v_tanh_f32" => expected.abs_diff(actual) <= TANH_TOLERANCE,
        _ if name.contains("tanh") => halves(&|a, b| a.abs_diff(b) <= 1),
        // The inputs make every sum exact, which leaves the sign of a zero.
        _ if is_matrix(name) => halves(&|a, b| a == b || (a | b) & 0x7fff == 0),
        _ => expected == actual,
    }
}

struct Comparison {
    pair: Pair,
    container: Container,
    translator: Translator,
    compared: BTreeSet<&'static str>,
    refused: BTreeMap<&'static str, String>,
    failures: Vec<String>,
}

enum Verdict {
    Agrees,
    /// The original faults, or is refused, at the instruction with this text.
    Without(String, Option<String>),
    /// With the instruction that is to blame, if that is known.
    Differs(Option<Instruction>, String),
}

pub fn machine(target: Target, wave: WaveSize, seed: u64) -> (Machine, [u64; 3]) {
    let (mut machine, mut random) = (Machine::new(target, wave), Rng::with_seed(seed));
    (machine.launch.lds_bytes, machine.launch.scratch_bytes) = (64 << 10, 0);
    let memory: Vec<u32> = (0..MEMORY_DWORDS).map(|_| corners::filled(&mut random, "f32") as u32).collect();
    let addresses = [vec![0; 64 * ROWS], vec![0; 64 * ROWS], memory].map(|dwords| machine.buffer(&dwords));
    (machine, addresses)
}

impl Comparison {
    fn judge(&mut self, batch: &[Instruction], room: Room, seed: u64) -> Verdict {
        let Pair { guest, wave, host } = self.pair;
        let (original, addresses) = machine(guest, wave, seed);
        let mut harness = Harness::new(guest, wave, room, seed, addresses);
        let mut fields = vec![(F::PrivateSegmentSize, SCRATCH_BYTES)];
        let mut random = Rng::with_seed(!seed);
        match seed / 2 % 4 {
            0 => {}
            // As in OpenCL kernels.
            1 => fields.extend([(F::DenormMode32, 0), (F::IeeeMode, 0)]),
            2 => fields.extend(MODE_FIELDS.map(|field| (field, random.u32(..1 << field.bits().len())))),
            _ => harness.set_mode(random.u32(..)),
        }
        batch.iter().for_each(|instruction| harness.add(instruction));
        let elf = self.container.filled(wave, &harness.finish(), u32::from(room.vgprs) + 4, &fields);
        let run = |machine: &Machine, elf: &[u8]| {
            machine.overwrite(addresses[0], &harness.inputs);
            let ended = machine.dispatch(load(machine, &CodeObject::parse(elf).unwrap()), addresses[0]);
            ended.map(|()| [addresses[1], addresses[2]].map(|address| machine.read(address)))
        };
        let [expected, expected_memory] = match run(&original, &elf) {
            Ok(results) => results,
            Err(fault) => return Verdict::Without(fault.instruction.unwrap_or_default(), None),
        };
        let translation = self.translator.translate(&elf).unwrap();
        match &translation.kernels[0].result {
            Err(rj_dbt::Refusal { instruction: Some(text), reason, .. }) => {
                return Verdict::Without(text.clone(), Some(reason.clone()));
            }
            Err(refusal) => return Verdict::Differs(None, refusal.to_string()),
            Ok(_) => {}
        }
        let mut translated = machine(host, self.pair.host_wave(), seed).0;
        translated.strict = Some(Strict { except: vec!["lds".into()] });
        let [actual, memory] = match run(&translated, &translation.elf) {
            Ok(results) => results,
            Err(fault) => {
                return Verdict::Differs(None, format!("{:x?} at {:?}", fault.kind, fault.instruction));
            }
        };
        let record = |at: usize| harness.records.get(at / 64).and_then(|record| record.0.as_ref());
        let Some(at) = (0..64 * harness.records.len())
            .find(|&at| expected[at] != actual[at] && !is_close(record(at), expected[at], actual[at]))
        else {
            return if memory == expected_memory {
                Verdict::Agrees
            } else {
                Verdict::Differs(None, "memory differs".into())
            };
        };
        let mut text = format!(
            "{:?} has {:#x} in lane {}, not {:#x}",
            harness.records[at / 64].1,
            actual[at],
            at % 64,
            expected[at]
        );
        let changes = rj_dbt::changes(&elf, &translation).unwrap();
        for change in changes.iter().filter(|change| Some(&change.source) == record(at)) {
            change.target.iter().take(24).for_each(|line| text += &format!("\n        {line}"));
        }
        Verdict::Differs(record(at).copied(), text)
    }

    fn run(&mut self, mut batch: Vec<Instruction>, room: Room, seed: u64) {
        while !batch.is_empty() && self.failures.len() < 12 {
            let culprit = match self.judge(&batch, room, seed) {
                Verdict::Agrees => {
                    return self.compared.extend(batch.iter().flat_map(parts).map(|part| part.name()));
                }
                Verdict::Without(text, reason) => {
                    let culprit = batch.iter().position(|instruction| instruction.to_string() == text);
                    let culprit = culprit.unwrap_or_else(|| {
                        panic!("{}: the harness stops at `{text}`: {reason:?}", self.pair)
                    });
                    self.refused
                        .extend(reason.map(|reason| (batch[culprit].name(), format!("`{text}`: {reason}"))));
                    culprit
                }
                Verdict::Differs(None, text) if batch.len() > 1 => {
                    let (second, known) = (batch.split_off(batch.len() / 2), self.failures.len());
                    [batch, second].into_iter().for_each(|half| self.run(half, room, seed));
                    return self.failures.extend((self.failures.len() == known).then_some(text));
                }
                Verdict::Differs(blamed, text) => {
                    let culprit =
                        batch.iter().position(|instruction| Some(*instruction) == blamed).unwrap_or(0);
                    self.failures
                        .push(format!("`{}` with {} VGPRs, seed {seed}: {text}", batch[culprit], room.vgprs));
                    culprit
                }
            };
            batch.remove(culprit);
        }
    }
}

fn compare(pair: Pair, seed: u64, wanted: &str) -> Comparison {
    let is_wanted = |opcode: &Opcode| {
        let is_typed = opcode.name().contains("format") && pair.guest.generation() != pair.host.generation();
        rj_lane::is_lifted(opcode.name())
            && !opcode.is_alias()
            && !is_typed
            && matches_any(wanted, opcode.name())
    };
    let mut opcodes: Vec<Opcode> = rj_isa::opcodes(pair.guest).filter(is_wanted).collect();
    Rng::with_seed(seed).shuffle(&mut opcodes);
    let (compared, refused, failures) = Default::default();
    let mut comparison = Comparison {
        pair,
        container: Container::new(pair.guest),
        translator: Translator::new(pair.host),
        compared,
        refused,
        failures,
    };
    for (number, opcodes) in (seed * 1001..).zip(opcodes.chunks(BATCH)) {
        let room = ROOMS[number as usize % ROOMS.len()];
        let instance = |opcode: &Opcode| {
            let samples = (1..12)
                .map(|attempt| attempt + 16 * number)
                .chain([0])
                .map_while(|seed| opcode.sample(pair.wave, seed));
            samples
                .filter_map(|sample| confined(&sample, room))
                .find(|sample| is_meaningful(sample, room) && is_runnable(sample))
        };
        comparison.run(opcodes.iter().filter_map(instance).collect(), room, number);
    }
    comparison
}

#[test]
fn every_opcode_gives_the_same_bits_when_translated() {
    let seed = std::env::var("TRANSLATION_SEED")
        .map_or(0, |seed| seed.parse().expect("TRANSLATION_SEED is a number"));
    let wanted = std::env::var("OPCODES").unwrap_or_else(|_| "*".into());
    let mut has_failed = false;
    for pair in pairs(USUAL_PAIRS) {
        let Comparison { compared, refused, mut failures, .. } = compare(pair, seed, &wanted);
        println!("{pair}: {} mnemonics agree, and {} are refused", compared.len(), refused.len());
        failures.extend(
            refused
                .into_iter()
                .filter(|(name, _)| !matches_any(REFUSABLE, name))
                .map(|(_, reason)| format!("refused {reason}")),
        );
        failures.extend((wanted == "*" && compared.len() < 600).then(|| "too few were compared".into()));
        failures.iter().for_each(|failure| println!("  {failure}"));
        has_failed |= !failures.is_empty();
    }
    assert!(!has_failed);
}
